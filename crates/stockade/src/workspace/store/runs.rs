//! Scratch directories that last as long as their process, however it ends.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::new_id;
use crate::os::fd::{AsFd, BorrowedFd};
use crate::os::fs::CWD;
use crate::workspace::files::{Lock, make_directory, names_in, open_directory, remove_all};

const RUNS: &str = "runs";
const ATTEMPTS: usize = 64;

/// Locked while it lives, so that one that is not locked is known to be a leftover.
#[derive(Debug)]
pub struct RunDirectory {
    pub id: String,
    pub path: PathBuf,
    lock: Lock,
}

impl RunDirectory {
    pub fn create(state: &Path) -> io::Result<RunDirectory> {
        let runs = state.join(RUNS);
        for _ in 0..ATTEMPTS {
            let id = new_id();
            let path = runs.join(&id);
            // A sweep may take the directory between its making and its locking.
            let locked = make_directory(CWD, &path).and_then(|made| match made {
                true => Lock::exclusive(&path),
                false => Ok(None),
            });
            match locked {
                Ok(Some(lock)) => return Ok(RunDirectory { id, path, lock }),
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    _ = make_directory(CWD, &runs)?
                }
                Err(error) => return Err(error),
            }
        }
        Err(io::Error::other("no run directory could be locked"))
    }

    /// Leaves its removal to whoever gets this descriptor, which keeps it from being swept.
    #[cfg(target_os = "linux")]
    pub fn hand_over(&mut self) -> Option<std::os::fd::OwnedFd> {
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
        if !self.lock.is_handed_over() {
            let _ = remove_all(CWD, &self.path);
        }
    }
}

/// Removes the directories of dead runs, and returns their ids.
pub fn sweep(state: &Path) -> Vec<String> {
    let runs = state.join(RUNS);
    let names = open_directory(CWD, &runs)
        .and_then(names_in)
        .unwrap_or_default();
    let remove_if_dead = |name: std::ffi::OsString| {
        let path = runs.join(&name);
        let _lock = Lock::exclusive(&path).ok()??;
        // The dead run's monitor may be removing a part of it at the same time.
        (0..3).find_map(|_| remove_all(CWD, &path).ok())?;
        name.into_string().ok()
    };
    names
        .into_iter()
        .filter_map(|(name, _)| remove_if_dead(name))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_the_dead_and_spares_the_living() {
        let state = tempfile::tempdir().unwrap();
        let living = RunDirectory::create(state.path()).unwrap();
        std::fs::create_dir_all(state.path().join("runs/dead/upper")).unwrap();
        assert_eq!(sweep(state.path()), ["dead"]);
        assert!(living.path.exists());
        drop(living);
        assert_eq!(
            std::fs::read_dir(state.path().join(RUNS)).unwrap().count(),
            0
        );
    }
}
