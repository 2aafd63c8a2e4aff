//! One draft on disk.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::door::Visit;
use super::draft_store::{RUNNING, UNDO};
use super::{DraftStore, Record};
use crate::base::files::{Interruption, Lock, Nanos, about, failed, names_in, remove_all};
use crate::drafts::copied::{CopiedTrees, tidy_copies};
use crate::drafts::layer::{
    Depth, Layer, LayerEntry, Ledger, Settling, TREE_PREFIX, layer_directory,
};

pub type Open = fn(&DraftStore, &str) -> Result<Option<StoredDraft>, SandboxError>;

/// A draft that is locked for as long as this value lives.
#[derive(Debug)]
pub struct StoredDraft {
    pub name: String,
    pub directory: PathBuf,
    pub record: Record,
    pub interruption: Interruption,
    store: DraftStore,
    lock: Lock,
    /// Since when commands have been writing to it, if they still are.
    in_use: Option<Nanos>,
    /// If it is the draft of a box that is up, which holds the lock.
    pub visit: Option<Visit>,
}

impl StoredDraft {
    /// Opens a draft to change it. None if there is no such draft.
    pub fn hold(store: &DraftStore, name: &str) -> Result<Option<StoredDraft>, SandboxError> {
        StoredDraft::open(store, name, Lock::exclusive)
    }

    /// Opens a draft to look at it, which others may do at the same time.
    pub fn view(store: &DraftStore, name: &str) -> Result<Option<StoredDraft>, SandboxError> {
        match store.place_of(name)?.join(RUNNING).exists() {
            true => StoredDraft::hold(store, name),
            false => StoredDraft::open(store, name, Lock::shared),
        }
    }

    /// The same as `open`, but a draft whose box is up is opened as in use.
    pub fn or_visit(
        open: Open,
        store: &DraftStore,
        name: &str,
    ) -> Result<Option<StoredDraft>, SandboxError> {
        let visited = match open(store, name) {
            Err(SandboxError::Conflict(_)) => Visit::begin(store, name)?,
            opened => return opened,
        };
        let Some((visit, until)) = visited else {
            return open(store, name);
        };
        let draft = StoredDraft::open(store, name, |it| Lock::none(it).map(Some))?;
        let (in_use, visit) = (Some(until), Some(visit));
        Ok(draft.map(|draft| StoredDraft {
            in_use,
            visit,
            ..draft
        }))
    }

    fn open(
        store: &DraftStore,
        name: &str,
        lock: fn(&Path) -> io::Result<Option<Lock>>,
    ) -> Result<Option<StoredDraft>, SandboxError> {
        let directory = store.place_of(name)?;
        let Some(lock) = store.lock_draft(name, lock)? else {
            return Ok(None);
        };
        Ok(Record::read(&directory, name)?.map(|record| StoredDraft {
            name: name.to_owned(),
            directory,
            record,
            interruption: Interruption::default(),
            store: store.clone(),
            lock,
            in_use: None,
            visit: None,
        }))
    }

    /// The same draft, only to be read while commands write to it.
    pub fn in_use_since(&self, began: Nanos) -> io::Result<StoredDraft> {
        Ok(StoredDraft {
            name: self.name.clone(),
            directory: self.directory.clone(),
            record: self.record.clone(),
            interruption: Interruption::default(),
            store: self.store.clone(),
            lock: Lock::none(&self.directory)?,
            in_use: Some(began),
            visit: None,
        })
    }

    pub fn layer(&self, root: &Path) -> io::Result<Layer> {
        let directory = layer_directory(&self.directory, root);
        let ledger = Ledger::read(&self.directory, root)?;
        let opened = match self.in_use {
            Some(began) => Layer::in_use(root, &directory, &self.record.hidden, ledger, began),
            None => Layer::open(root, &directory, &self.record.hidden, ledger),
        };
        let mut layer = opened?.hiding(&self.record.hidden_globs)?;
        layer.interruption = self.interruption.clone();
        Ok(layer)
    }

    /// Whether it is one that undoes an apply.
    pub fn is_inverse(&self) -> bool {
        self.store.directory.ends_with(UNDO)
    }

    pub fn write_record(&self) -> io::Result<()> {
        self.record.write(&self.directory)
    }

    /// Settles one layer and stores its ledger.
    pub fn settle(
        &self,
        layer: &mut Layer,
        run_began: Option<Nanos>,
        depth: Depth,
    ) -> io::Result<Vec<LayerEntry>> {
        let keep_times = self.record.named;
        let settled = layer.settle(Settling {
            run_began,
            keep_times,
            depth,
        });
        let stored = settled.and_then(|entries| {
            layer.ledger.write(&self.directory, &layer.root)?;
            Ok(entries)
        });
        // Without the ledger, nothing remembers the modes that the scan widened.
        stored.inspect_err(|_| _ = layer.restore_modes())
    }

    /// Leaves word that the ledgers are about to fall behind, in case this process is killed.
    pub fn mark_running(&self, began: Nanos) -> io::Result<()> {
        StoredDraft::mark_unsettled(&self.directory, began)
    }

    /// The same for a draft that is not open.
    pub fn mark_unsettled(directory: &Path, since: Nanos) -> io::Result<()> {
        fs::write(directory.join(RUNNING), since.to_string())
    }

    pub fn mark_settled(&self) -> io::Result<()> {
        fs::remove_file(self.directory.join(RUNNING))
    }

    /// When the run began whose changes the ledgers lack, if there is one.
    pub fn unsettled_since(&self) -> io::Result<Option<Nanos>> {
        let mark = self.directory.join(RUNNING);
        match fs::read(&mark) {
            _ if self.in_use.is_some() => Ok(None),
            Ok(text) => {
                let began = String::from_utf8_lossy(&text).parse();
                Ok(Some(began.unwrap_or(self.record.began)))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(about(&mark, error)),
        }
    }

    /// Does what a run left undone, and says whether that run was killed.
    pub fn catch_up(&self) -> io::Result<bool> {
        let Some(began) = self.unsettled_since()? else {
            return Ok(false);
        };
        CopiedTrees::rescue(&self.store.state, &self.directory, began)?;
        for root in &self.record.roots {
            self.settle(&mut self.layer(root)?, Some(began), Depth::Everything)?;
        }
        self.mark_settled().map(|()| self.record.finished <= began)
    }

    pub fn remove(&self) -> io::Result<()> {
        self.store.remove(&self.name, &self.lock)?;
        if self.record.named {
            tidy_copies(&self.store.state);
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
        let is_listed = |path: &Path| {
            roots
                .iter()
                .any(|it| layer_directory(&self.directory, it) == path)
        };
        for name in names_in(&self.directory)? {
            let path = self.directory.join(&name);
            if name.to_string_lossy().starts_with(TREE_PREFIX) && !is_listed(&path) {
                remove_all(&path)?;
            }
        }
        Ok(())
    }

    pub fn unreadable(&self, error: &io::Error) -> SandboxError {
        let (name, place) = (&self.name, self.directory.display());
        let missing = self.record.roots.iter().find(|root| !root.is_dir());
        let recovery = match missing {
            Some(root) => format!(
                "move {} back or make it again; the draft's files are in {place}/tree-*/upper",
                root.display()
            ),
            _ => format!(
                "put that right, or copy what you need from {place}/tree-*/upper and run `stockade discard {name}`"
            ),
        };
        failed(format!("read draft {name}"), error, &recovery)
    }
}
