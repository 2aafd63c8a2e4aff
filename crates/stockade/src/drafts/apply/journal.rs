//! The record that lets an interrupted apply be finished or undone.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stockade_policy::{SandboxError, shell_words};

use crate::base::files::{shortage, write_json};
use crate::base::id::new_id;
use crate::base::os::flush_directory;
use crate::base::stored_path;
use crate::drafts::layer::Stamp;
use crate::drafts::store::{DraftStore, FORMAT};

/// The journal's name says how far it got. No draft's name starts with a dot.
const PREPARING: &str = ".preparing.json";
const COMMITTED: &str = ".committed.json";

const TEMPORARY_PREFIX: &str = ".stockade-";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// New entries are being written under temporary names. Recovery removes them.
    Preparing,
    /// All of them are on disk. Recovery takes the remaining steps.
    Committed,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Journal {
    pub version: u64,
    pub draft: String,
    /// Makes the temporary names unique, and unknown to the command that wrote the draft.
    pub token: String,
    /// Whether nothing worth keeping is left in the draft afterwards.
    pub exhausts_draft: bool,
    pub trees: Vec<TreeSteps>,
    /// For an undo, the name of the inverse that it applies. `draft` then names none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<String>,
    /// Whether an entry that gives way to another kind waits beside it. If not, it is removed first.
    #[serde(default)]
    pub sets_aside: bool,
}

/// What to do to one real tree, in the order of the fields.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TreeSteps {
    #[serde(with = "stored_path")]
    pub root: PathBuf,
    /// Read-only directories that are made writable meanwhile, with their modes.
    pub opened: Vec<DirectoryMode>,
    /// Deepest first.
    pub remove: Vec<Replacement>,
    /// Each is prepared under a temporary name in the same directory, with all beneath it.
    pub put: Vec<Replacement>,
    /// Deepest first.
    pub modes: Vec<DirectoryMode>,
    /// What can then go from the draft, with all beneath it.
    #[serde(with = "stored_path::list")]
    pub spent: Vec<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Replacement {
    #[serde(with = "stored_path")]
    pub path: PathBuf,
    /// What may be destroyed there. Anything else is someone's later work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old: Option<Stamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DirectoryMode {
    #[serde(with = "stored_path")]
    pub path: PathBuf,
    pub mode: u32,
}

impl Phase {
    fn file(self, store: &DraftStore) -> PathBuf {
        store.directory.join(match self {
            Phase::Preparing => PREPARING,
            Phase::Committed => COMMITTED,
        })
    }

    /// Looks in the order that an apply goes in, so that one under way is not missed.
    pub fn of(store: &DraftStore) -> Option<Phase> {
        [Phase::Preparing, Phase::Committed]
            .into_iter()
            .find(|phase| phase.file(store).exists())
    }
}

impl Journal {
    pub fn new(draft: &str, exhausts_draft: bool) -> Journal {
        Journal {
            version: FORMAT,
            draft: draft.into(),
            token: new_id(),
            exhausts_draft,
            trees: Vec::new(),
            undoes: None,
            sets_aside: true,
        }
    }

    pub fn read(store: &DraftStore, phase: Phase) -> Result<Journal, SandboxError> {
        let file = phase.file(store);
        let refusal = |cause: String, recovery: String| {
            let action = format!("finish an apply to {}", store.workspace.display());
            let subject = format!("its journal {} {cause}", file.display());
            SandboxError::setup(action, subject, recovery)
        };
        // What was applied already equals the draft's, so a new apply takes just the rest.
        let start_again = format!(
            "remove the journal with `rm -r {}`, and any {TEMPORARY_PREFIX}* left in the workspace; `stockade apply` then applies what the draft still holds",
            shell_words([file.to_string_lossy()])
        );
        let bytes = fs::read(&file).map_err(|error| {
            let otherwise = || format!("make it readable, or {start_again}");
            let recovery = shortage(&error).map_or_else(otherwise, String::from);
            refusal(format!("cannot be read: {error}"), recovery)
        })?;
        let damaged = |error: serde_json::Error| match bytes.is_empty() {
            true => refusal("is empty".into(), start_again.clone()),
            false => refusal(format!("is damaged ({error})"), start_again.clone()),
        };
        let json: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        match json["version"].as_u64() {
            Some(version) if version != FORMAT => Err(refusal(
                format!("has format version {version}, and this Stockade reads version {FORMAT}"),
                format!("run `stockade apply` with the Stockade that wrote it, or {start_again}"),
            )),
            _ => serde_json::from_value(json).map_err(damaged),
        }
    }

    pub fn begin(&self, store: &DraftStore) -> io::Result<()> {
        write_json(&Phase::Preparing.file(store), self)
    }

    pub fn commit(store: &DraftStore) -> io::Result<()> {
        fs::rename(Phase::Preparing.file(store), Phase::Committed.file(store))?;
        flush_directory(&store.directory)
    }

    pub fn end(store: &DraftStore, phase: Phase) -> io::Result<()> {
        fs::remove_file(phase.file(store))?;
        flush_directory(&store.directory)
    }

    /// Where the entry that is `number`th in a `put` list is prepared.
    pub fn temporary(&self, number: usize, path: &Path) -> PathBuf {
        path.with_file_name(format!("{TEMPORARY_PREFIX}{}-{number}", self.token))
    }
}
