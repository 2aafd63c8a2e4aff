//! Links beside the copy of the workspace, so that `../sibling` leads to what was granted.

use std::path::PathBuf;

use super::Site;
use crate::base::os::fs::{CWD, symlinkat};
use crate::view::View;

impl Site {
    /// No command can write beside its copy, and the links go when the copy is next used.
    pub(super) fn link_neighbours(&self, view: &View) -> Option<()> {
        let workspace = view.workspace.as_deref()?;
        let copy = Some(self.copy_of(workspace)).filter(|copy| copy != workspace)?;
        let (above, above_copy) = (workspace.parent()?, copy.parent()?);
        let neighbours: Vec<PathBuf> = match view.shows(above) {
            true => (above.read_dir().ok()?.flatten())
                .map(|entry| entry.path())
                .collect(),
            false => (view.entries.beneath(above))
                .filter(|(path, _)| view.is_granted(path))
                .map(|(path, _)| path.into())
                .collect(),
        };
        let is_uncopied = |path: &&PathBuf| view.shows(path) && self.copy_of(path) == **path;
        for real in neighbours.iter().filter(is_uncopied) {
            let link = above_copy.join(real.strip_prefix(above).ok()?);
            // What lies beneath an earlier link comes with it.
            if link.symlink_metadata().is_err() {
                let _ = link.parent().map(std::fs::create_dir_all);
                let _ = symlinkat(real, CWD, &link);
            }
        }
        Some(())
    }
}
