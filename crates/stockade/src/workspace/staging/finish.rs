//! Counting what a run changed, and keeping it or not.

use std::io;
use std::path::{Path, PathBuf};

use stockade_policy::{Changes, SandboxError};

use super::{Destination, Staging, TreeLayer};
use crate::os::fs::{CWD, fstat};
use crate::workspace::files::{Node, flush_changed, names_in, now, open_directory, remove_all};
use crate::workspace::layer::{Depth, Layer, Ledger, Settling, UPPER, WORK};
use crate::workspace::store::{Shelf, StoredDraft, UNNAMED_DRAFTS_KEPT, tree_directory};
use crate::workspace::summary::{Tally, some_of};

impl Staging {
    /// Call it once every process has ended.
    pub fn finish(mut self, disk_full: bool) -> Result<Changes, SandboxError> {
        self.expect_files_placed()?;
        let carried = self.close_copies(disk_full);
        let counted = match std::mem::replace(&mut self.destination, Destination::Nowhere) {
            Destination::Named { mut draft, .. } => {
                draft.record.command = std::mem::take(&mut self.record.command);
                (draft.record.began, draft.record.finished) = (self.record.began, now());
                self.add_to(&draft, disk_full)
            }
            Destination::Unnamed(shelf) if !disk_full && carried.is_ok() => {
                self.count(Some(&shelf))
            }
            Destination::Unnamed(_) => {
                self.notes
                    .push("the changes were not kept, so that the disk has room again".into());
                self.count(None)
            }
            Destination::Nowhere => self.count(None),
        };
        let counted = match carried {
            Err(error) if !disk_full => Err(error),
            _ => counted,
        };
        let mut changes = counted.map_err(|error| {
            let recovery = format!(
                "free some space in {} and run it again",
                self.places.state.display()
            );
            SandboxError::setup(
                "record what the command changed",
                error.to_string(),
                recovery,
            )
        })?;
        changes.notes.append(&mut self.notes);
        changes
            .notes
            .extend(self.watch.take().and_then(|watch| watch.report()));
        Ok(changes)
    }

    /// Counts the changes in the run's own directory, which becomes a draft if there is a shelf.
    fn count(&mut self, shelf: Option<&Shelf>) -> io::Result<Changes> {
        let mut tally = Tally::new(&self.record.workspace);
        let mut ledgers = Vec::new();
        for tree in std::mem::take(&mut self.trees) {
            let directory = self.run.path.join(tree_directory(&tree.root));
            if is_untouched(&directory, &tree) {
                continue;
            }
            let ledger = StoredDraft::read_ledger(&self.run.path, &tree.root)?;
            let mut layer = Layer::open(&tree.root, &directory, &self.record.hidden, ledger)?;
            layer.seeded = tree.seeded;
            let entries = layer.settle(Settling {
                run_began: Some(self.record.began),
                keep_times: false,
                depth: Depth::Everything,
            })?;
            tally.add(&layer, &entries);
            ledgers.push((tree.root, layer.ledger));
        }
        let mut changes = tally.into_changes(shelf.is_some());
        if let Some(shelf) = shelf.filter(|_| changes.total() > 0) {
            for (root, ledger) in ledgers {
                remove_all(CWD, self.run.path.join(tree_directory(&root)).join(WORK))?;
                StoredDraft::write_ledger(&self.run.path, &root, &ledger)?;
                self.record.roots.push(root);
            }
            self.shelve(shelf)?;
            changes.draft = Some(self.run.id.clone());
        }
        Ok(changes)
    }

    fn shelve(&mut self, shelf: &Shelf) -> io::Result<()> {
        self.caches
            .iter()
            .try_for_each(|cache| remove_all(CWD, cache))?;
        flush_changed(&self.run.path, self.record.began)?;
        self.record.finished = now();
        self.record.write(&self.run.path)?;
        shelf.put(&self.run.path, &self.run.id)?;
        let removed = shelf.trim();
        if !removed.is_empty() {
            self.notes.push(format!(
                "removed draft {}: only the newest {UNNAMED_DRAFTS_KEPT} unnamed drafts are kept, so use --draft NAME for one that should last",
                some_of(removed.iter())
            ));
        }
        Ok(())
    }

    fn add_to(&mut self, draft: &StoredDraft, disk_full: bool) -> io::Result<Changes> {
        let mut tally = Tally::new(&self.record.workspace);
        let mut ledgers = Vec::new();
        for root in &draft.record.roots {
            let mut layer = draft.layer(root)?;
            if let Some(tree) = self.trees.iter_mut().find(|tree| tree.root == *root) {
                layer.seeded = std::mem::take(&mut tree.seeded);
            }
            let entries = layer.settle(Settling {
                run_began: Some(self.record.began),
                keep_times: true,
                depth: Depth::Everything,
            })?;
            tally.add(&layer, &entries);
            ledgers.push((root.clone(), layer.ledger));
        }
        let stored = self.store(draft, &ledgers);
        if disk_full {
            // If there was no room for the ledgers, the next use of the draft writes them.
            self.notes.push(format!(
                "draft {0} still takes up the space; `stockade discard {0}` frees it",
                draft.name
            ));
        } else {
            stored?;
        }
        let mut changes = tally.into_changes(true);
        changes.draft = Some(draft.name.clone());
        Ok(changes)
    }

    fn store(&self, draft: &StoredDraft, ledgers: &[(PathBuf, Ledger)]) -> io::Result<()> {
        let trees = ledgers
            .iter()
            .map(|(root, _)| draft.directory.join(tree_directory(root)));
        for layer in trees.chain(self.caches.iter().cloned()) {
            remove_all(CWD, layer.join(WORK))?;
        }
        flush_changed(&draft.directory, self.record.began)?;
        for (root, ledger) in ledgers {
            StoredDraft::write_ledger(&draft.directory, root, ledger)?;
        }
        draft.record.write(&draft.directory)?;
        draft.mark_settled()
    }
}

impl Drop for Staging {
    /// A run that never started leaves no empty draft behind.
    fn drop(&mut self) {
        if let Destination::Named { .. } = self.destination {
            let _ = self.close_copies(false);
        }
        let destination = std::mem::replace(&mut self.destination, Destination::Nowhere);
        if let Destination::Named { draft, is_new } = destination
            && self
                .add_to(&draft, false)
                .is_ok_and(|changes| changes.total() == 0)
            && is_new
        {
            let _ = draft.remove();
        }
    }
}

/// The usual case, which is worth answering without a scan.
pub(super) fn is_untouched(directory: &Path, tree: &TreeLayer) -> bool {
    let look = || -> io::Result<bool> {
        let upper = open_directory(CWD, directory.join(UPPER))?;
        let mode = Node::from(fstat(&upper)?).mode;
        let same_mode = tree
            .seeded
            .get(Path::new(""))
            .is_some_and(|top| top.mode == mode);
        Ok(same_mode && names_in(&upper)?.is_empty())
    };
    look().unwrap_or(false)
}
