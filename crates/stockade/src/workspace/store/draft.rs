//! One draft on disk.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stockade_policy::SandboxError;

use super::{Shelf, TREE_PREFIX, stored_path, tree_directory};
use crate::os::fs::CWD;
use crate::workspace::copied::{CopiedTrees, tidy_copies};
use crate::workspace::files::{Lock, Nanos, read_json, remove_all, write_json};
use crate::workspace::layer::{Depth, Entry, Layer, Ledger, Settling};

/// The version of the stored format.
pub const FORMAT: u64 = 1;

const RECORD: &str = "draft.json";
const LEDGER: &str = "ledger.json";
const RUNNING: &str = "running";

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
}

impl Record {
    /// None if there is no such draft.
    pub fn read(draft: &Path, name: &str) -> Result<Option<Record>, SandboxError> {
        let refusal = |why: String, recovery: &str| {
            let recovery = format!("{recovery}, or remove {} yourself", draft.display());
            SandboxError::setup(format!("read draft {name}"), why, recovery)
        };
        let damaged = |error: io::Error| {
            refusal(
                format!("its record is damaged ({error})"),
                "restore it from a backup",
            )
        };
        let Some(json) = read_json::<serde_json::Value>(&draft.join(RECORD)).map_err(damaged)?
        else {
            return Ok(None);
        };
        if json["version"] != FORMAT {
            let why = format!(
                "it has format version {:.40}, and this Stockade reads version {FORMAT}",
                json["version"].to_string()
            );
            return Err(refusal(why, "use the Stockade that made it"));
        }
        serde_json::from_value(json).map_err(|error| damaged(error.into()))
    }

    pub fn write(&self, draft: &Path) -> io::Result<()> {
        write_json(&draft.join(RECORD), self)
    }

    /// The record goes first, so that half a draft is never taken for a whole one.
    pub fn remove_with_draft(draft: &Path) -> io::Result<()> {
        fs::remove_file(draft.join(RECORD))?;
        remove_all(CWD, draft)
    }
}

/// A draft that is locked for as long as this value lives.
#[derive(Debug)]
pub struct StoredDraft {
    pub name: String,
    pub directory: PathBuf,
    pub record: Record,
    shelf: Shelf,
    lock: Lock,
    /// Since when commands have been writing to it, if they still are.
    in_use: Option<Nanos>,
}

impl StoredDraft {
    /// Opens a draft to change it. None if there is no such draft.
    pub fn hold(shelf: &Shelf, name: &str) -> Result<Option<StoredDraft>, SandboxError> {
        StoredDraft::open(shelf, name, Lock::exclusive)
    }

    /// Opens a draft to look at it, which others may do at the same time.
    pub fn view(shelf: &Shelf, name: &str) -> Result<Option<StoredDraft>, SandboxError> {
        match shelf.place_of(name)?.join(RUNNING).exists() {
            true => StoredDraft::hold(shelf, name),
            false => StoredDraft::open(shelf, name, Lock::shared),
        }
    }

    fn open(
        shelf: &Shelf,
        name: &str,
        lock: fn(&Path) -> io::Result<Option<Lock>>,
    ) -> Result<Option<StoredDraft>, SandboxError> {
        let directory = shelf.place_of(name)?;
        let action = format!("use draft {name}");
        let lock = match lock(&directory) {
            Ok(Some(lock)) => lock,
            Ok(None) => {
                let recovery = "wait for that command to end, or use another draft";
                return Err(SandboxError::conflict(
                    action,
                    "another Stockade command is using it",
                    recovery,
                ));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => {
                let recovery = format!("check that {} is yours", directory.display());
                return Err(SandboxError::setup(action, error.to_string(), recovery));
            }
        };
        Ok(Record::read(&directory, name)?.map(|record| StoredDraft {
            name: name.to_owned(),
            directory,
            record,
            shelf: shelf.clone(),
            lock,
            in_use: None,
        }))
    }

    /// The same draft, only to be read while commands write to it.
    pub fn in_use_since(&self, began: Nanos) -> io::Result<StoredDraft> {
        Ok(StoredDraft {
            name: self.name.clone(),
            directory: self.directory.clone(),
            record: self.record.clone(),
            shelf: self.shelf.clone(),
            lock: Lock::none(&self.directory)?,
            in_use: Some(began),
        })
    }

    pub fn layer(&self, root: &Path) -> io::Result<Layer> {
        let directory = self.directory.join(tree_directory(root));
        let ledger = StoredDraft::read_ledger(&self.directory, root)?;
        let opened = match self.in_use {
            Some(began) => Layer::in_use(root, &directory, &self.record.hidden, ledger, began),
            None => Layer::open(root, &directory, &self.record.hidden, ledger),
        };
        let opened = opened.and_then(|layer| layer.hiding(&self.record.hidden_globs));
        opened.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", root.display())))
    }

    pub fn read_ledger(draft: &Path, root: &Path) -> io::Result<Ledger> {
        let path = draft.join(tree_directory(root)).join(LEDGER);
        Ok(read_json(&path)?.unwrap_or_default())
    }

    pub fn write_ledger(draft: &Path, root: &Path, ledger: &Ledger) -> io::Result<()> {
        let path = draft.join(tree_directory(root)).join(LEDGER);
        match read_json::<Ledger>(&path) {
            Ok(Some(stored)) if stored == *ledger => Ok(()),
            _ => write_json(&path, ledger),
        }
    }

    /// Settles one layer and stores its ledger.
    pub fn settle(
        &self,
        layer: &mut Layer,
        run_began: Option<Nanos>,
        depth: Depth,
    ) -> io::Result<Vec<Entry>> {
        let keep_times = self.record.named;
        let entries = layer.settle(Settling {
            run_began,
            keep_times,
            depth,
        })?;
        StoredDraft::write_ledger(&self.directory, &layer.root, &layer.ledger)?;
        Ok(entries)
    }

    /// Leaves word that the ledgers are about to fall behind, in case this process is killed.
    pub fn mark_running(&self, began: Nanos) -> io::Result<()> {
        fs::write(self.directory.join(RUNNING), began.to_string())
    }

    pub fn mark_settled(&self) -> io::Result<()> {
        fs::remove_file(self.directory.join(RUNNING))
    }

    /// Does what a killed run left undone, and says whether there was one.
    pub fn catch_up(&self) -> io::Result<bool> {
        let (Ok(mark), None) = (
            fs::read_to_string(self.directory.join(RUNNING)),
            self.in_use,
        ) else {
            return Ok(false);
        };
        let began = mark.parse().unwrap_or(self.record.finished);
        CopiedTrees::rescue(&self.shelf.state, &self.directory, began)?;
        for root in &self.record.roots {
            self.settle(&mut self.layer(root)?, Some(began), Depth::Everything)?;
        }
        self.mark_settled().map(|()| true)
    }

    pub fn remove(&self) -> io::Result<()> {
        self.shelf.remove(&self.name, &self.lock)?;
        if self.record.named {
            tidy_copies(&self.shelf.state);
        }
        Ok(())
    }

    /// Forgets every change, and keeps the caches and the home directory.
    pub fn remove_trees(&self) -> io::Result<()> {
        let record = Record {
            roots: Vec::new(),
            hidden: Vec::new(),
            ..self.record.clone()
        };
        record.write(&self.directory)?;
        self.remove_unlisted_trees(&[])
    }

    /// A kill can leave a tree's directory behind after the record has stopped listing it.
    pub fn remove_unlisted_trees(&self, roots: &[PathBuf]) -> io::Result<()> {
        let listed: Vec<_> = roots.iter().map(|root| tree_directory(root)).collect();
        for entry in fs::read_dir(&self.directory)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name.starts_with(TREE_PREFIX) && !listed.contains(&name) {
                remove_all(CWD, self.directory.join(name))?;
            }
        }
        Ok(())
    }

    pub fn unreadable(&self, error: &io::Error) -> SandboxError {
        let recovery = format!("put that right, or run `stockade discard {}`", self.name);
        SandboxError::setup(
            format!("read draft {}", self.name),
            error.to_string(),
            recovery,
        )
    }
}
