//! Root's command owns root's files, so those in `/etc` that not everyone may read need a hole.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::base::os::entries_of;

pub(super) const TOP: &str = "/etc";

/// A set-up that took longer, as a large copy does, searches again.
const FRESH_FOR: Duration = Duration::from_millis(100);

/// The search takes longer than the rest of a short set-up, so it goes on beside that.
#[derive(Default)]
pub(super) struct PrivateFiles(Option<(Instant, JoinHandle<io::Result<Vec<PathBuf>>>)>);

impl PrivateFiles {
    pub fn begin() -> PrivateFiles {
        let began = Instant::now();
        PrivateFiles((thread::Builder::new().spawn(search).ok()).map(|it| (began, it)))
    }

    pub fn take(&mut self) -> io::Result<Vec<PathBuf>> {
        let fresh = self.0.take().filter(|it| it.0.elapsed() < FRESH_FOR);
        (fresh.and_then(|it| it.1.join().ok())).unwrap_or_else(search)
    }
}

fn search() -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    add(TOP.as_ref(), &mut found).map(|()| found)
}

fn add(directory: &Path, private: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in entries_of(directory)? {
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        match (!is_link).then(|| entry.metadata()) {
            Some(Ok(found)) if found.is_dir() && found.mode() & 0o001 != 0 => {
                add(&entry.path(), private)?;
            }
            Some(Ok(found)) if !found.is_dir() && found.mode() & 0o004 != 0 => {}
            Some(_) => private.push(entry.path()),
            None => {}
        }
    }
    Ok(())
}
