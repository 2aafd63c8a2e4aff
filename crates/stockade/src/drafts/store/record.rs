//! What a draft says of itself.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stockade_policy::{Changes, SandboxError};

use crate::base::files::{Nanos, about, read_json, remove_all, shortage, write_json};
use crate::base::stored_path;

/// The version of the stored format.
pub const FORMAT: u64 = 1;

pub(super) const RECORD: &str = "draft.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub version: u64,
    pub named: bool,
    #[serde(with = "stored_path")]
    pub workspace: PathBuf,
    /// The real trees that it changes.
    #[serde(with = "stored_path::list")]
    pub roots: Vec<PathBuf>,
    /// What any of its runs could not see.
    #[serde(with = "stored_path::list")]
    pub hidden: Vec<PathBuf>,
    /// The absolute globs that its latest run hid, which the host's later files may match.
    #[serde(default)]
    pub hidden_globs: Vec<String>,
    /// Its latest run.
    pub command: Vec<String>,
    pub began: Nanos,
    pub finished: Nanos,
    #[serde(default)]
    pub holds: Holds,
    /// Whether Stockade was killed during the run of this unnamed draft.
    #[serde(default)]
    pub cut_off: bool,
}

/// The most that an unnamed draft holds. A lesser one never stands in for, or pushes out, a greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holds {
    Caches,
    Ignored,
    #[default]
    Edits,
}

impl Holds {
    pub fn of(changes: &Changes) -> Holds {
        match changes.total() {
            total if total > changes.ignored => Holds::Edits,
            total if total > changes.caches() => Holds::Ignored,
            _ => Holds::Caches,
        }
    }
}

/// Why a directory has no record that can be used.
pub(super) enum Fault {
    /// The record is missing, or is not one.
    Damaged(io::Error),
    OtherVersion(u64),
    /// It may be sound.
    Unreadable(io::Error),
}

impl Record {
    pub(super) fn load(draft: &Path) -> Result<Record, Fault> {
        let path = draft.join(RECORD);
        let fault = |error: io::Error| match error.raw_os_error() {
            Some(_) => Fault::Unreadable(about(&path, error)),
            None if shortage(&error).is_some() => Fault::Unreadable(about(&path, error)),
            None => Fault::Damaged(about(&path, error)),
        };
        let json = read_json::<serde_json::Value>(&path).map_err(fault)?;
        let json =
            json.ok_or_else(|| fault(io::Error::new(ErrorKind::NotFound, "it is missing")))?;
        match json["version"].as_u64() {
            Some(version) if version != FORMAT => Err(Fault::OtherVersion(version)),
            _ => serde_json::from_value(json).map_err(|error| fault(error.into())),
        }
    }

    /// None if there is no such draft.
    pub fn read(draft: &Path, name: &str) -> Result<Option<Record>, SandboxError> {
        let place = draft.display();
        let (why, recovery) = match Record::load(draft) {
            Ok(record) => return Ok(Some(record)),
            Err(_) if !draft.is_dir() => return Ok(None),
            Err(Fault::Damaged(error)) => (
                format!("its record is damaged: {error}"),
                format!(
                    "copy what you need from {place}/tree-*/upper, then run `stockade discard {name}`"
                ),
            ),
            Err(Fault::OtherVersion(version)) => (
                format!(
                    "it has format version {version}, and this Stockade reads version {FORMAT}"
                ),
                format!("use the Stockade that made it, or remove {place} yourself"),
            ),
            Err(Fault::Unreadable(error)) => (
                error.to_string(),
                shortage(&error).unwrap_or("make that file readable").into(),
            ),
        };
        Err(SandboxError::setup(
            format!("read draft {name}"),
            why,
            recovery,
        ))
    }

    pub fn write(&self, draft: &Path) -> io::Result<()> {
        write_json(&draft.join(RECORD), self)
    }

    /// The record goes first, so that half a draft is never taken for a whole one.
    pub fn remove_with_draft(draft: &Path) -> io::Result<()> {
        remove_all(&draft.join(RECORD))?;
        remove_all(draft)
    }

    /// Every start pays for this, so it waits for no disk, and is not atomic.
    pub(super) fn write_hastily(&self, run: &Path) -> io::Result<()> {
        fs::write(run.join(RECORD), serde_json::to_vec(self)?)
    }
}
