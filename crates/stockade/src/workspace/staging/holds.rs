//! Keeps the cost of freeing directories off a short run's clock.

use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags, chmod, open};

use super::Staging;
use crate::workspace::layer::{UPPER, WORK};
use crate::workspace::store::tree_directory;

impl Staging {
    /// Descriptors on the innermost directories of the mounted layers, which hold those above too.
    ///
    /// Removing a directory is quick, but freeing its block can wait on the disk, and that happens
    /// only when its last holder lets go.
    pub fn hold_directories(&self) -> Vec<OwnedFd> {
        let trees = self.trees.iter();
        let trees = trees.map(|tree| self.base().join(tree_directory(&tree.root)));
        let innermost = trees.chain(self.caches.clone()).flat_map(|layer| {
            let kernels = layer.join(WORK).join("work");
            let _ = chmod(&kernels, Mode::RWXU);
            [layer.join(UPPER), kernels.join("incompat/volatile/dirty")]
        });
        let flags = OFlags::PATH | OFlags::CLOEXEC | OFlags::NOFOLLOW;
        let held = innermost.filter_map(|path| open(&path, flags, Mode::empty()).ok());
        held.collect()
    }
}
