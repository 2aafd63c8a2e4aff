//! Removing a tree of any depth and any modes.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use super::Interruption;
use super::directory::{Directory, entries_in, open_directory, set_directory_mode};
use crate::base::os::fd::{AsFd, BorrowedFd, OwnedFd};
use crate::base::os::fs::{AtFlags, CWD, FileType, Mode, fchmod, fstat, renameat, unlinkat};
use crate::base::os::io::Errno;

/// A directory this deep is moved to the top, which bounds the stack and the open descriptors.
const DEEPEST: usize = 24;

/// Removes an entry and all beneath it, following no link. A missing entry is not an error.
pub fn remove_all(path: &Path) -> io::Result<()> {
    remove_all_until(CWD, path.as_os_str(), &Interruption::default())
}

impl Directory {
    pub fn remove_all(&self, name: &OsStr) -> io::Result<()> {
        remove_all_until(self.as_fd(), name, &Interruption::default())
    }
}

/// As [`remove_all`], but it can be cut short.
pub fn remove_all_until(parent: BorrowedFd, name: &OsStr, stop: &Interruption) -> io::Result<()> {
    unlock(parent, name);
    if unlink(parent, name)? {
        return Ok(());
    }
    let top = open_widened(parent, name)?;
    while empty(top.as_fd(), top.as_fd(), 0, stop)? {}
    Ok(unlinkat(parent, name, AtFlags::REMOVEDIR)?)
}

/// On macOS a command can set flags that forbid removal. If they stay, the removal says so.
#[cfg(target_os = "macos")]
fn unlock(parent: BorrowedFd, name: &OsStr) {
    let _ = stockade_sys::macos::unlock(parent, name);
}

#[cfg(not(target_os = "macos"))]
fn unlock(_: BorrowedFd, _: &OsStr) {}

/// Whether the entry is gone. It is not when it is a directory.
fn unlink(parent: BorrowedFd, name: &OsStr) -> io::Result<bool> {
    match unlinkat(parent, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => Ok(true),
        Err(Errno::ISDIR | Errno::PERM) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Returns whether it moved anything to `top`, which then needs another pass.
fn empty(
    directory: BorrowedFd,
    top: BorrowedFd,
    depth: usize,
    stop: &Interruption,
) -> io::Result<bool> {
    let mut moved = false;
    for (name, file_type) in entries_in(directory)? {
        stop.check()?;
        unlock(directory, &name);
        let gone = match file_type {
            FileType::Directory => unlinkat(directory, &name, AtFlags::REMOVEDIR).is_ok(),
            _ => unlink(directory, &name)?,
        };
        if gone {
            continue;
        }
        let child = open_widened(directory, &name)?;
        if depth < DEEPEST {
            moved |= empty(child.as_fd(), top, depth + 1, stop)?;
            unlinkat(directory, &name, AtFlags::REMOVEDIR)?;
        } else {
            renameat(directory, &name, top, crate::base::id::new_id())?;
            moved = true;
        }
    }
    Ok(moved)
}

fn open_widened(parent: BorrowedFd, name: &OsStr) -> io::Result<OwnedFd> {
    let directory = open_directory(parent, name).or_else(|_| {
        set_directory_mode(parent, name, 0o700)?;
        open_directory(parent, name)
    })?;
    if fstat(&directory)?.st_mode & 0o700 != 0o700 {
        fchmod(&directory, Mode::RWXU)?;
    }
    Ok(directory)
}

#[cfg(test)]
mod tests {
    use rustix::fs::{mkdirat, symlinkat};

    use super::*;

    #[test]
    fn removes_a_deep_closed_tree_and_nothing_that_it_links_to() {
        let scratch = tempfile::tempdir().unwrap();
        std::fs::write(scratch.path().join("kept"), "").unwrap();
        let mut level = open_directory(CWD, scratch.path()).unwrap();
        for depth in 0..3000 {
            mkdirat(&level, "deep", Mode::RWXU).unwrap();
            let next = open_directory(&level, "deep").unwrap();
            symlinkat(scratch.path(), &next, "link").unwrap();
            if depth > 0 {
                fchmod(&level, Mode::empty()).unwrap();
            }
            level = next;
        }
        remove_all(&scratch.path().join("deep")).unwrap();
        assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 1);
        assert!(scratch.path().join("kept").exists());
    }
}
