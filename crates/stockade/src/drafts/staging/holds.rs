//! Keeps the cost of removing directories off a short run's clock.

use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags, chmod, open};

use super::Staging;
use super::count::is_untouched;
use crate::base::files::names_in;
use crate::drafts::layer::{UPPER, WORK};

/// What a volatile overlay makes in its work directory.
const KERNELS_MARK: &str = "work/incompat/volatile/dirty";

impl Staging {
    fn layers(&self) -> impl Iterator<Item = PathBuf> {
        let trees = self.trees.iter().map(|tree| self.layer_of(&tree.root));
        trees.chain(self.caches.clone())
    }

    /// All that is in the run's directory if the command writes nothing, innermost first.
    pub fn skeleton(&self) -> Vec<PathBuf> {
        if self.named_draft().is_some() {
            return Vec::new();
        }
        let mut paths = Vec::new();
        for layer in self.layers() {
            let mark = layer.join(WORK).join(KERNELS_MARK);
            paths.push(layer.join(UPPER));
            let inside = mark.ancestors().take_while(|at| at.starts_with(&layer));
            paths.extend(inside.map(PathBuf::from));
        }
        paths.push(self.run.path.clone());
        paths
    }

    /// Call it once every process has ended, and give the descriptors to whoever removes the
    /// skeleton. If the command wrote nothing, that is all the clearing up that there is.
    pub fn hand_over(&mut self) -> Vec<OwnedFd> {
        let is_empty = |layer: &PathBuf| names_in(&layer.join(UPPER)).is_ok_and(|it| it.is_empty());

        let mut trees = self.trees.iter().zip(self.layers());
        let wrote_nothing = self.named_draft().is_none()
            && !self.has_copies()
            && self.layers().next().is_some()
            && trees.all(|(tree, layer)| is_untouched(&layer, tree))
            && self.caches.iter().all(is_empty);
        drop(trees);
        if wrote_nothing {
            return self.run.hand_over().into_iter().collect();
        }
        self.hold_directories()
    }

    /// Descriptors on the innermost directories of the mounted layers, which hold those above too.
    ///
    /// Removing a directory is quick, but freeing its block can wait on the disk, and that happens
    /// only when its last holder lets go.
    fn hold_directories(&self) -> Vec<OwnedFd> {
        let innermost = self.layers().flat_map(|layer| {
            let _ = chmod(layer.join(WORK).join("work"), Mode::RWXU);
            [layer.join(UPPER), layer.join(WORK).join(KERNELS_MARK)]
        });
        let flags = OFlags::PATH | OFlags::CLOEXEC | OFlags::NOFOLLOW;
        let held = innermost.filter_map(|path| open(&path, flags, Mode::empty()).ok());
        held.collect()
    }
}
