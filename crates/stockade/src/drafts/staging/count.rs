//! Counting what a run changed.

use std::io;
use std::path::Path;

use stockade_policy::Changes;

use super::{Staging, TreeLayer};
use crate::base::files::{Directory, Node, Tree};
use crate::base::os::fs::{fstat, lstat};
use crate::base::os::io::Errno;
use crate::drafts::layer::{Depth, Layer, Ledger, Settling, UPPER, layer_directory};
use crate::drafts::summary::Tally;

impl Staging {
    /// Settles each layer that may hold changes. `layers` gets them even if that fails. It also says
    /// whether the run took back a change of the draft that it started from.
    pub(super) fn count(&self, layers: &mut Vec<Layer>) -> io::Result<(Changes, bool)> {
        let is_touched =
            |tree: &&TreeLayer| !is_untouched(&layer_directory(&self.run.path, &tree.root), tree);
        let (record, roots): (_, Vec<_>) = match self.named_draft() {
            Some(draft) => (&draft.record, draft.record.roots.iter().collect()),
            None => {
                let touched = self.trees.iter().filter(is_touched);
                (&self.record, touched.map(|tree| &tree.root).collect())
            }
        };
        let mut tally = Tally::new(&record.workspace, self.record.began);
        let (mut is_kept, mut took_back) = (self.is_kept(), false);
        for root in roots {
            let tree = self.tree_at(root);
            let gone = tree.filter(|tree| tree.is_gone());
            let directory = self.layer_of(root);
            let ledger = Ledger::read(self.base(), root)?;
            let mut layer = match gone {
                Some(tree) => {
                    let real = Tree::on(tree.real.try_clone()?);
                    Layer::open_over(real, root, &directory, &record.hidden, ledger)?
                }
                None => Layer::open(root, &directory, &record.hidden, ledger)?,
            };
            if record.named {
                layer = layer.hiding(&record.hidden_globs)?;
            }
            layer.seeded = tree.map(|tree| tree.seeded.clone()).unwrap_or_default();
            layer.interruption = self.interruption.clone();
            // Nothing in a tree that has taken the place of the command's is what the command saw.
            let is_replaced = tree.is_some_and(TreeLayer::is_replaced);
            let settling = Settling {
                run_began: Some(if is_replaced { 0 } else { self.at_risk_since() }),
                keep_times: record.named,
                depth: Depth::Everything,
            };
            // A layer is settled only over the tree that it will be applied to.
            is_kept &= gone.is_none();
            let entries = match gone {
                Some(_) => layer.scan(Depth::Everything),
                None => layer.settle(settling),
            };
            let added = entries.map(|mut entries| {
                took_back |= (self.origin.iter()).any(|it| it.disown(root, &mut entries));
                tally.add(&layer, &entries);
            });
            layers.push(layer);
            added.and_then(|()| self.interruption.check())?;
        }
        Ok((tally.into_changes(is_kept), took_back))
    }

    pub(super) fn tree_at(&self, root: &Path) -> Option<&TreeLayer> {
        self.trees.iter().find(|tree| tree.root == root)
    }
}

impl TreeLayer {
    /// Whether there is no longer a directory at its path.
    pub(super) fn is_gone(&self) -> bool {
        match lstat(&self.root) {
            Ok(found) => !Node::from(found).is_directory(),
            Err(error) => matches!(error, Errno::NOENT | Errno::NOTDIR),
        }
    }

    fn is_replaced(&self) -> bool {
        let found = lstat(&self.root).ok().zip(fstat(&self.real).ok());
        found.is_some_and(|(found, held)| found.st_ino != held.st_ino)
    }

    /// A sentence, if the host took the tree from under the run.
    pub(super) fn upheaval(&self) -> Option<String> {
        let fate = match self.is_gone() {
            true if fstat(&self.real).is_ok_and(|held| held.st_nlink == 0) => "deleted",
            true => "moved",
            false if self.is_replaced() => "replaced by another directory",
            false => return None,
        };
        Some(format!("{} was {fate} during the run", self.root.display()))
    }
}

/// The usual case, which is worth answering without a scan.
pub(super) fn is_untouched(directory: &Path, tree: &TreeLayer) -> bool {
    let look = || -> io::Result<bool> {
        let upper = Directory::open(&directory.join(UPPER))?;
        let seeded = tree.seeded.get(Path::new("")).map(|top| top.mode);
        Ok(seeded == Some(upper.own_node()?.mode) && upper.is_empty()?)
    };
    look().unwrap_or(false)
}
