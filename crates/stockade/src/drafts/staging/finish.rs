//! Keeping what a run changed, or not.

use std::io;

use stockade_policy::{Changes, SandboxError};

use super::postpone::Obstacle;
use super::{Destination, Staging, TreeLayer, cut_off};
use crate::base::files::{now, remove_all};
use crate::base::text::some_of;
use crate::drafts::layer::{Layer, WORK, layer_directory};
use crate::drafts::store::{DraftStore, Holds, StoredDraft, UNNAMED_DRAFTS_KEPT, flush_contents};

impl Staging {
    /// Call it once every process has ended. The command has run by then, so trouble with its
    /// changes is a note in the result, and they are kept for a later command to count.
    pub fn finish(mut self, disk_full: bool) -> Result<Changes, SandboxError> {
        self.expect_files_placed()?;
        (self.notes).extend(self.trees.iter().filter_map(TreeLayer::upheaval));
        match &mut self.destination {
            Destination::Unnamed(_) if disk_full => {
                self.keep_no_unnamed_draft();
                self.notes
                    .push("the changes were not kept, so that the disk has room again".into());
            }
            Destination::Named { draft, .. } => {
                draft.record.command = self.record.command.clone();
                (draft.record.began, draft.record.finished) = (self.record.began, now());
                self.notes.extend(disk_full.then(|| {
                    let name = &draft.name;
                    format!(
                        "draft {name} still takes up the space; `stockade discard {name}` frees it"
                    )
                }));
            }
            _ => {}
        }
        let mut changes = Changes::default();
        if let Err(obstacle) = self.conclude(&mut changes, disk_full) {
            self.postpone(&mut changes, &obstacle);
        }
        self.destination = Destination::Nowhere;
        if let Some(store) = self.store.as_ref().filter(|it| it.may_hold_unsettled()) {
            self.notes
                .extend(cut_off::settle(store, &self.interruption));
        }
        changes.notes.append(&mut self.notes);
        Ok(changes)
    }

    /// `changes` gets the count even if what follows it fails.
    fn conclude(&mut self, changes: &mut Changes, disk_full: bool) -> Result<(), Obstacle> {
        match self.close_copies(disk_full) {
            Err(_) if disk_full => {}
            carried => carried?,
        }
        let mut layers = Vec::new();
        let counted = self.count(&mut layers).map_err(Obstacle::from);
        let kept = counted.and_then(|(counted, took_back)| {
            *changes = counted;
            self.keep(changes, &layers, took_back)
        });
        // Without the ledgers, nothing remembers the modes that the scans widened.
        kept.inspect_err(|_| layers.iter_mut().for_each(|it| _ = it.restore_modes()))
    }

    fn keep(
        &mut self,
        changes: &mut Changes,
        layers: &[Layer],
        took_back: bool,
    ) -> Result<(), Obstacle> {
        let is_gone = |layer: &&Layer| self.tree_at(&layer.root).is_some_and(TreeLayer::is_gone);
        match (&self.destination, layers.iter().find(is_gone)) {
            (Destination::Nowhere, _) => {}
            (Destination::Unnamed(_), _) if changes.total() == 0 && !took_back => {}
            (_, Some(layer)) => return Err(Obstacle::Gone(layer.root.clone())),
            (Destination::Unnamed(store), None) => {
                let holds = match took_back {
                    true => Holds::Edits,
                    false => Holds::of(changes),
                };
                self.store_run(&store.clone(), layers, holds)?;
                changes.draft = Some(self.run.id.clone());
                (self.notes).extend(
                    self.origin
                        .iter()
                        .map(|it| it.note(&self.run.id, took_back)),
                );
            }
            (Destination::Named { draft, .. }, None) => {
                self.store(draft, layers)?;
                changes.draft = Some(draft.name.clone());
            }
        }
        Ok(())
    }

    /// Makes a draft of the run's own directory.
    fn store_run(&mut self, store: &DraftStore, layers: &[Layer], holds: Holds) -> io::Result<()> {
        for layer in layers {
            let directory = layer_directory(&self.run.path, &layer.root);
            remove_all(&directory.join(WORK))?;
            layer.ledger.write(&self.run.path, &layer.root)?;
            self.record.roots.push(layer.root.clone());
        }
        self.caches.iter().try_for_each(|cache| remove_all(cache))?;
        flush_contents(&self.run.path, self.record.began)?;
        (self.record.finished, self.record.holds) = (now(), holds);
        self.record.write(&self.run.path)?;
        store.put(&self.run.path, &self.run.id)?;
        let removed = store.trim(holds);
        if holds == Holds::Edits && !removed.is_empty() {
            self.notes.push(format!(
                "removed draft {}: only the newest {UNNAMED_DRAFTS_KEPT} unnamed drafts are kept, so use --draft NAME for one that should last",
                some_of(removed.iter())
            ));
        }
        Ok(())
    }

    fn store(&self, draft: &StoredDraft, layers: &[Layer]) -> io::Result<()> {
        let trees = (layers.iter()).map(|layer| layer_directory(&draft.directory, &layer.root));
        for layer in trees.chain(self.caches.iter().cloned()) {
            remove_all(&layer.join(WORK))?;
        }
        flush_contents(&draft.directory, self.record.began)?;
        for layer in layers {
            layer.ledger.write(&draft.directory, &layer.root)?;
        }
        draft.write_record()?;
        draft.mark_settled()
    }
}

impl Drop for Staging {
    /// A run that never started leaves no empty draft behind.
    fn drop(&mut self) {
        let mut changes = Changes::default();
        if let Destination::Named { is_new, .. } = self.destination
            && self.conclude(&mut changes, false).is_ok()
            && let (true, 0, Some(draft)) = (is_new, changes.total(), self.named_draft())
        {
            let _ = draft.remove();
        }
    }
}
