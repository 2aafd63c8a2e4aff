//! Locks on directories, which the kernel releases when their holder dies.
//!
//! Windows cannot lock a directory, nor rename one in which a file is open. So each directory has
//! one byte of a file that lies elsewhere: the one at its own id, which a rename keeps.

use std::fs::File;
use std::io;
use std::path::Path;

use stockade_sys::windows::files::{lock_byte, unlock_byte};

use super::directory::open_directory;
use crate::base::os::fd::{AsFd, BorrowedFd, OwnedFd};
use crate::base::os::fs::{CWD, fstat, lstat};
use crate::base::places::Places;

#[derive(Debug)]
pub struct Lock {
    directory: OwnedFd,
    held: Option<(File, u64)>,
}

impl Lock {
    /// None if anyone else holds it.
    pub fn exclusive(directory: &Path) -> io::Result<Option<Lock>> {
        Lock::take(directory, true, false)
    }

    /// None if someone holds it exclusively.
    pub fn shared(directory: &Path) -> io::Result<Option<Lock>> {
        Lock::take(directory, false, false)
    }

    pub fn wait_for(directory: &Path) -> io::Result<Lock> {
        Lock::take(directory, true, true)?.ok_or(io::ErrorKind::WouldBlock.into())
    }

    /// No lock at all, for work that this process's own lock covers.
    pub fn none(directory: &Path) -> io::Result<Lock> {
        let directory = open_directory(CWD, directory)?;
        let held = None;
        Ok(Lock { directory, held })
    }

    pub fn is_handed_over(&self) -> bool {
        false
    }

    fn take(directory: &Path, is_exclusive: bool, waits: bool) -> io::Result<Option<Lock>> {
        let mut lock = Lock::none(directory)?;
        let id = fstat(&lock.directory)?.st_ino;
        let places = Places::locate().map_err(io::Error::other)?;
        let mut options = File::options();
        let options = options.read(true).write(true).create(true).truncate(false);
        let (file, byte) = (options.open(places.state.join("locks"))?, id % (1 << 62));
        if !lock_byte(&file, byte, is_exclusive, waits)? {
            return Ok(None);
        }
        lock.held = Some((file, byte));
        // The last holder may have moved or removed the directory since it was opened.
        match lstat(directory)?.st_ino == id {
            true => Ok(Some(lock)),
            false => Err(io::ErrorKind::NotFound.into()),
        }
    }
}

impl AsFd for Lock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.directory.as_fd()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.held
            .iter()
            .for_each(|(file, byte)| unlock_byte(file, *byte));
    }
}
