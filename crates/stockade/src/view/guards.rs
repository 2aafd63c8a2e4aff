//! Keeping what the host would later run or trust read-only under `--write`.

use std::io;
use std::path::{Path, PathBuf};

use super::sensitive::sensitive_paths;
use super::{Entry, View};

impl View {
    /// The directories that are written in place.
    pub fn written_trees(&self) -> impl Iterator<Item = &Path> {
        let is_hosts = |path: &&Path| self.agent_home.as_deref() != Some(path) && path.is_dir();
        self.paths_with(Entry::Write).filter(is_hosts)
    }

    /// Whether `path` is read-only because the host trusts it, and would be writable if named.
    pub fn guards(&self, path: &Path) -> bool {
        self.entries.at(path) == Some(&Entry::Read)
            && !self.granted.contains(path)
            && self.grant_over(path) == Some(&Entry::Write)
    }

    pub(super) fn guard_sensitive_paths(&mut self, cache: &Path) -> io::Result<()> {
        let mut roots: Vec<PathBuf> = self.written_trees().map(Into::into).collect();
        // The workspace's git settings may lead to a file in any of its directories.
        if roots.iter().any(|root| self.in_workspace(root)) {
            roots.retain(|root| !self.in_workspace(root));
            roots.extend(self.workspace.clone());
        }
        let mut paths = Vec::new();
        for root in roots {
            let search = || sensitive_paths(&root, &self.listings);
            paths.extend(self.listings.remembering(&root, cache, search)?);
        }
        // Ancestors come first, and cover what is in them.
        paths.sort();
        for path in paths {
            let is_writable = matches!(self.entries.covering(&path), Some((_, Entry::Write)));
            if is_writable && !self.granted.contains(&path) && (path.is_file() || path.is_dir()) {
                self.entries.set(path, Entry::Read);
            }
        }
        Ok(())
    }
}
