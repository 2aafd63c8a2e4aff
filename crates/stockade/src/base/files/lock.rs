//! Locks on directories, which the kernel releases when their holder dies.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, FlockOperation, flock, fstat, lstat};
use rustix::io::{Errno, retry_on_intr};

use super::directory::open_directory;

#[derive(Debug)]
pub struct Lock {
    handle: OwnedFd,
    is_handed_over: bool,
}

impl Lock {
    /// None if anyone else holds it.
    pub fn exclusive(directory: &Path) -> io::Result<Option<Lock>> {
        Lock::take(directory, FlockOperation::NonBlockingLockExclusive)
    }

    /// None if someone holds it exclusively.
    pub fn shared(directory: &Path) -> io::Result<Option<Lock>> {
        Lock::take(directory, FlockOperation::NonBlockingLockShared)
    }

    pub fn wait_for(directory: &Path) -> io::Result<Lock> {
        Lock::take(directory, FlockOperation::LockExclusive)?.ok_or(Errno::WOULDBLOCK.into())
    }

    /// No lock at all, for work that this process's own lock covers.
    pub fn none(directory: &Path) -> io::Result<Lock> {
        open_directory(CWD, directory).map(Lock::on)
    }

    /// A descriptor that keeps the lock after this is dropped.
    #[cfg(target_os = "linux")]
    pub fn hand_over(&mut self) -> io::Result<OwnedFd> {
        let copy = self.handle.try_clone()?;
        self.is_handed_over = true;
        Ok(copy)
    }

    pub fn is_handed_over(&self) -> bool {
        self.is_handed_over
    }

    fn on(handle: OwnedFd) -> Lock {
        Lock {
            handle,
            is_handed_over: false,
        }
    }

    fn take(directory: &Path, operation: FlockOperation) -> io::Result<Option<Lock>> {
        let handle = open_directory(CWD, directory)?;
        match retry_on_intr(|| flock(&handle, operation)) {
            Err(Errno::WOULDBLOCK) => return Ok(None),
            other => other?,
        }
        // The last holder may have moved or removed the directory since it was opened.
        match fstat(&handle)?.st_ino == lstat(directory)?.st_ino {
            true => Ok(Some(Lock::on(handle))),
            false => Err(Errno::NOENT.into()),
        }
    }
}

impl AsFd for Lock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.handle.as_fd()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread forked shares the descriptor.
        if !self.is_handed_over {
            let _ = flock(&self.handle, FlockOperation::Unlock);
        }
    }
}
