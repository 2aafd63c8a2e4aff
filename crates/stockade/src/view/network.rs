//! The network's part of the view: granted sockets, and the files that steer lookups.

use std::fs::Metadata;
use std::path::Path;
#[cfg(target_os = "linux")]
use std::path::PathBuf;

use stockade_policy::SandboxError;

use super::{Entry, View};
use crate::base::resolve::resolve;

impl View {
    pub(super) fn add_socket(&mut self, given: &Path) -> Result<(), SandboxError> {
        let invalid = |subject: String, recovery: String| {
            let action = format!("grant the socket {}", given.display());
            SandboxError::invalid_args(action, subject, recovery)
        };
        let found = given
            .metadata()
            .and_then(|found| Ok((found, resolve(given)?)));
        let recovery = "start its server first, or correct the path";
        let (found, resolved) = found.map_err(|it| invalid(it.to_string(), recovery.into()))?;
        if !is_socket(&found) {
            let recovery = "name the socket itself; files are granted with --read";
            return Err(invalid("it is not a socket".into(), recovery.into()));
        }
        let mut writable = (self.entries.iter())
            .filter(|(_, entry)| matches!(entry, Entry::Copy | Entry::Write))
            .map(|(tree, _)| tree)
            .chain(self.workspace.as_deref());
        if let Some(link) = writable.find_map(|tree| resolved.escape_from(tree)) {
            let (subject, recovery) = resolved.distrust(link);
            return Err(invalid(subject, recovery));
        }
        drop(writable);
        self.links.extend(resolved.links);
        self.entries.set(&resolved.path, Entry::Socket);
        self.granted.insert(resolved.path);
        Ok(())
    }

    /// The host's sockets that may be connected to.
    pub fn sockets(&self) -> impl Iterator<Item = &Path> {
        self.paths_with(Entry::Socket)
    }

    /// Makes a path of another root's a link to `target`, unless the way there has one already.
    #[cfg(target_os = "linux")]
    pub fn link_in_root(&mut self, path: &Path, target: PathBuf) {
        if self
            .root
            .as_ref()
            .is_some_and(|it| it.obstacle(path).is_none())
        {
            self.links.push((path.into(), target));
            self.add_links();
        }
    }

    /// Puts `contents` in place of a system file, if the command would find that file.
    pub fn replace_file(&mut self, path: &Path, contents: Vec<u8>) {
        let Some(resolved) = self.shows(path).then(|| resolve(path).ok()).flatten() else {
            return;
        };
        let is_in_host =
            |path| (self.entries.covering(path)).is_some_and(|(_, at)| at.shows_host());
        // A mount needs something to cover, and none is made among the host's files.
        let real = &resolved.path;
        if !is_in_host(real) || (self.shows(real) && real.is_file()) {
            self.entries.set(resolved.path, Entry::File(contents));
            self.links.extend(resolved.links);
            self.add_links();
        }
    }
}

#[cfg(unix)]
fn is_socket(found: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_socket(&found.file_type())
}

#[cfg(windows)]
fn is_socket(_: &Metadata) -> bool {
    false
}
