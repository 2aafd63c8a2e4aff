//! Layers that were mounted before their command was known.

use std::path::Path;

use rustix::fs::stat;

use super::disk::Reserve;
use super::{Staging, TreeLayer, unmapped};
use crate::base::files::{Directory, Node, now, set_modified};
use crate::drafts::apply::recover;
use crate::drafts::layer::UPPER;
use crate::drafts::store::DraftStore;

impl Staging {
    /// Counts the run from now, so that what the host did meanwhile is no conflict. Returns whether
    /// the layers are as new ones would be.
    pub fn begin_again(&mut self, command: Vec<String>) -> bool {
        let workspace = &self.record.workspace;
        let Ok(recovered) = recover(&DraftStore::of(&self.places.state, workspace)) else {
            return false;
        };
        self.notes.extend(recovered.iter().map(ToString::to_string));
        self.record.command = command;
        self.record.began = now();
        self.record.finished = self.record.began;
        self.reserve = Reserve::on(&self.run);
        if self.has_copies() {
            let stale = |error| format!("the command saw the tree as it was earlier: {error}");
            let failure = self.refresh_copies().err().map(stale);
            self.notes.extend(failure.clone());
            return failure.is_none();
        }
        let mut renewals = Vec::new();
        let mut needs_no_seed = |root: &Path| {
            rustix::process::geteuid().is_root() || {
                let (paths, renewal) = unmapped::find(root, &self.places.cache);
                renewals.extend(renewal);
                paths.is_empty()
            }
        };
        let is_current = |tree: &TreeLayer| {
            // Anything but the top that is in the layer already may be out of date.
            tree.seeded.len() == 1 && needs_no_seed(&tree.root) && self.copy_time(tree).is_some()
        };
        let are_current = self.trees.iter().all(is_current);
        self.renewals = renewals;
        are_current
    }

    /// The top of the copy is the upper directory, which has a time of its own.
    fn copy_time(&self, tree: &TreeLayer) -> Option<()> {
        let modified = Node::from(stat(&tree.root).ok()?).modified;
        if tree.seeded.get(Path::new(""))?.modified != modified {
            let upper = self.layer_of(&tree.root).join(UPPER);
            set_modified(&Directory::open(&upper).ok()?, modified).ok()?;
        }
        Some(())
    }
}
