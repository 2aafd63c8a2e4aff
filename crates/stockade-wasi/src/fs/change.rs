//! The operations that change a tree. Each gets its handle from `Place::for_writing`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;

use cap_std::fs::Dir;
use rustix::fs::{AtFlags, utimensat};
use rustix::io::{Errno, Result};
use stockade_wasi_protocol::Refused;

use super::{NewTime, Place, errno};

impl Place<'_> {
    pub(super) fn is_writable(&self) -> bool {
        (self.mounts.holding(&self.path)).is_some_and(|(mount, _)| mount.writable)
    }

    /// The handle of the mount and the path beneath it, if the guest may write there. `changed`
    /// is what a grant would have to name.
    fn for_writing(&self, changed: &Path) -> Result<(&Dir, PathBuf)> {
        if self.is_writable() {
            return self.on_host();
        }
        if let Some(changed) = changed.to_str() {
            self.mounts.refusals.add(Refused::Write(changed.into()));
        }
        Err(Errno::ROFS)
    }

    /// For changing what is here.
    pub(super) fn for_contents(&self) -> Result<(&Dir, PathBuf)> {
        self.for_writing(&self.path)
    }

    /// For adding, removing or replacing this name.
    pub(super) fn for_entry(&self) -> Result<(&Dir, PathBuf)> {
        let found = self.for_writing(self.path.parent().unwrap_or(&self.path))?;
        // Moving a mount's ancestor would take a read-only tree out from under its rule.
        if self.mounts.paths().any(|path| path.starts_with(&self.path)) {
            return Err(Errno::BUSY);
        }
        Ok(found)
    }

    fn for_new_entry(&self) -> Result<(&Dir, PathBuf)> {
        match self.stat() {
            Ok(_) => Err(Errno::EXIST),
            Err(_) => self.for_entry(),
        }
    }

    fn for_old_entry(&self) -> Result<(&Dir, PathBuf)> {
        self.stat()?;
        self.for_entry()
    }

    pub fn create_directory(&self) -> Result<()> {
        let (directory, path) = self.for_new_entry()?;
        directory.create_dir(path).map_err(errno)
    }

    pub fn create_symlink(&self, target: &[u8]) -> Result<()> {
        let (directory, path) = self.for_new_entry()?;
        if target.len() >= super::place::MAX_PATH {
            return Err(Errno::NAMETOOLONG);
        }
        (directory.symlink_contents(OsStr::from_bytes(target), path)).map_err(errno)
    }

    pub fn remove_directory(&self) -> Result<()> {
        let (directory, path) = self.for_old_entry()?;
        directory.remove_dir(path).map_err(errno)
    }

    pub fn remove_file(&self) -> Result<()> {
        let (directory, path) = self.for_old_entry()?;
        directory.remove_file(path).map_err(errno)
    }

    pub fn rename(&self, to: &Place) -> Result<()> {
        let ((directory, from), (other, to)) = (self.for_old_entry()?, to.for_entry()?);
        if !ptr::eq(directory, other) {
            return Err(Errno::XDEV);
        }
        directory.rename(from, directory, to).map_err(errno)
    }

    /// Only within one mount: a link from another would carry the file past that mount's rule.
    pub fn link(&self, to: &Place) -> Result<()> {
        let ((directory, from), (other, to)) = (self.on_host()?, to.for_new_entry()?);
        if !ptr::eq(directory, other) {
            return Err(Errno::XDEV);
        }
        directory.hard_link(from, directory, to).map_err(errno)
    }

    pub fn set_times(&self, accessed: NewTime, modified: NewTime) -> Result<()> {
        self.stat()?;
        let (directory, path) = self.for_contents()?;
        let parent = path.parent().filter(|path| !path.as_os_str().is_empty());
        let parent = (directory.open_dir(parent.unwrap_or(Path::new(".")))).map_err(errno)?;
        let name = path.file_name().unwrap_or(OsStr::new("."));
        let times = NewTime::pair(accessed, modified)?;
        utimensat(parent, name, &times, AtFlags::SYMLINK_NOFOLLOW)
    }
}
