//! The directories of live runs.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::Record;
use super::record::RECORD;
use crate::base::files::{Interruption, Lock, make_directory, remove_all_until};
use crate::base::id::new_id;
use crate::base::os::fd::{AsFd, BorrowedFd};
use crate::base::os::fs::CWD;

pub(super) const RUNS: &str = "runs";
const ATTEMPTS: usize = 64;

/// Locked while it lives, so that one that is not locked is known to be a leftover.
#[derive(Debug)]
pub struct RunDirectory {
    pub id: String,
    pub path: PathBuf,
    /// Leaves the rest of its removal to the next sweep.
    pub interruption: Interruption,
    lock: Lock,
    has_record: bool,
    is_left: bool,
}

impl RunDirectory {
    pub fn create(state: &Path) -> io::Result<RunDirectory> {
        let runs = state.join(RUNS);
        for _ in 0..ATTEMPTS {
            let id = new_id();
            let path = runs.join(&id);
            // A sweep may take the directory between its making and its locking.
            let locked = make_directory(&path).and_then(|made| match made {
                true => Lock::exclusive(&path),
                false => Ok(None),
            });
            match locked {
                Ok(Some(lock)) => {
                    return Ok(RunDirectory {
                        id,
                        path,
                        lock,
                        interruption: Interruption::default(),
                        has_record: false,
                        is_left: false,
                    });
                }
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::NotFound => _ = make_directory(&runs)?,
                Err(error) => return Err(error),
            }
        }
        Err(io::Error::other("no run directory could be locked"))
    }

    /// The paths of all that there are, leftovers too.
    #[cfg(target_os = "linux")]
    pub fn all(state: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        crate::base::paths::children(&state.join(RUNS))
    }

    /// With a record, the directory becomes a draft if this process dies.
    pub fn write_record(&mut self, record: &Record) -> io::Result<()> {
        // Writing over the old one would make the file system flush it.
        self.remove_record();
        self.has_record = true;
        record.write_hastily(&self.path)
    }

    pub fn remove_record(&mut self) {
        if std::mem::take(&mut self.has_record) {
            let _ = std::fs::remove_file(self.path.join(RECORD));
        }
    }

    /// Leaves the directory to the next sweep, as this process's death would.
    pub fn leave(&mut self) {
        self.is_left = true;
    }

    /// Leaves its removal to whoever gets this descriptor, which keeps it from being swept.
    #[cfg(target_os = "linux")]
    pub fn hand_over(&mut self) -> Option<std::os::fd::OwnedFd> {
        self.remove_record();
        self.lock.hand_over().ok()
    }
}

impl AsFd for RunDirectory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.lock.as_fd()
    }
}

impl Drop for RunDirectory {
    fn drop(&mut self) {
        // The next sweep retries whatever is left.
        if !self.lock.is_handed_over() && !self.is_left {
            self.remove_record();
            let _ = remove_all_until(CWD, self.path.as_os_str(), &self.interruption);
        }
    }
}
