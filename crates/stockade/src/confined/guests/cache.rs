//! Compiled code, which only the library writes.
//!
//! An entry is a directory that is filled under another name and then renamed, so it is whole or
//! absent, and never changes. Its manifest lists the size of each file, which shows later damage.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};
use std::{io, process, thread};

use stockade_policy::SandboxError;

use crate::base::places::Places;

const MANIFEST: &str = "manifest.json";

/// Entries beyond this many go once nothing can still be using them.
const ENTRIES_KEPT: usize = 32;
const SURELY_UNUSED: Duration = Duration::from_secs(24 * 60 * 60);
const FORGOTTEN: Duration = SURELY_UNUSED.saturating_mul(90);

pub(super) struct Cache {
    directory: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct CacheEntry {
    pub path: PathBuf,
    /// Tells an entry from one that was built in its place.
    made: (u64, i64, i64),
}

/// An entry in the making. Dropping it removes it.
pub(super) struct Unfinished(pub PathBuf);

impl Cache {
    pub fn open(places: &Places) -> Result<Self, SandboxError> {
        let directory = places.cache.join("wasi");
        let cache = Cache { directory };
        let private = crate::base::places::make_private(&places.cache);
        private.map_err(|error| cache.unusable(error))?;
        Ok(cache)
    }

    pub fn unusable(&self, error: io::Error) -> SandboxError {
        SandboxError::setup(
            format!("use the cache {}", self.directory.display()),
            error.to_string(),
            "set XDG_CACHE_HOME to a writable directory of your own that has free space",
        )
    }

    /// The entry of this name, if it is whole.
    pub fn find(&self, name: &str) -> Option<CacheEntry> {
        let path = self.directory.join(name);
        let manifest = File::open(path.join(MANIFEST)).ok()?;
        let sizes: BTreeMap<String, u64> =
            serde_json::from_reader(io::BufReader::new(&manifest)).ok()?;
        let intact = |(file, &size): (&String, &u64)| {
            (path.join(file).metadata()).is_ok_and(|file| file.len() == size)
        };
        if sizes.is_empty() || !sizes.iter().all(intact) {
            return None;
        }
        if idle_time(&path) > SURELY_UNUSED / 24 {
            let _ = File::open(&path).and_then(|entry| entry.set_modified(SystemTime::now()));
        }
        let made = manifest.metadata().ok()?;
        let made = (made.ino(), made.mtime(), made.mtime_nsec());
        Some(CacheEntry { path, made })
    }

    /// Waits for the turn to do something slow, which ends when the file is dropped.
    /// `None` if `keep_waiting` said no.
    pub fn take_turn(&self, keep_waiting: impl Fn() -> bool) -> io::Result<Option<File>> {
        fs::create_dir_all(&self.directory)?;
        let lock = File::create(self.directory.join("lock"))?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Some(lock)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if !keep_waiting() => return Ok(None),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(50)),
            }
        }
    }

    pub fn begin(&self) -> io::Result<Unfinished> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        fs::create_dir_all(&self.directory)?;
        loop {
            let count = COUNT.fetch_add(1, Ordering::Relaxed);
            let path = (self.directory).join(format!(".unfinished-{}-{count}", process::id()));
            match fs::create_dir(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => return made.map(|()| Unfinished(path)),
            }
        }
    }

    /// Makes `built` the entry of this name, unless another run got there first.
    pub fn publish(&self, built: Unfinished, name: &str) -> io::Result<CacheEntry> {
        let mut sizes = BTreeMap::new();
        for file in fs::read_dir(&built.0)? {
            let file = file?;
            File::open(file.path())?.sync_all()?;
            sizes.insert(
                file.file_name().display().to_string(),
                file.metadata()?.len(),
            );
        }
        fs::write(built.0.join(MANIFEST), serde_json::to_vec(&sizes)?)?;
        self.sweep();

        let path = self.directory.join(name);
        let mut renamed = fs::rename(&built.0, &path);
        if renamed.is_err() && self.find(name).is_none() {
            self.remove(&path);
            renamed = fs::rename(&built.0, &path);
        }
        let vanished = || renamed.err().unwrap_or(io::ErrorKind::NotFound.into());
        self.find(name).ok_or_else(vanished)
    }

    /// Renames first, so that nobody finds half an entry.
    pub fn remove(&self, entry: &Path) {
        if let Ok(condemned) = self.begin() {
            let _ = fs::rename(entry, &condemned.0);
        }
    }

    fn sweep(&self) {
        let entries = fs::read_dir(&self.directory).into_iter().flatten();
        let directories = entries.flatten().map(|e| e.path()).filter(|e| e.is_dir());
        let mut entries: Vec<_> = directories.map(|path| (idle_time(&path), path)).collect();
        entries.sort();
        for (rank, (idle, path)) in entries.into_iter().enumerate() {
            let is_spare = rank >= ENTRIES_KEPT || !path.join(MANIFEST).exists();
            if idle > if is_spare { SURELY_UNUSED } else { FORGOTTEN } {
                self.remove(&path);
            }
        }
    }
}

fn idle_time(entry: &Path) -> Duration {
    let used = entry.metadata().and_then(|entry| entry.modified());
    (used.ok().and_then(|used| used.elapsed().ok())).unwrap_or_default()
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(cache: &Cache, name: &str, contents: &str) -> CacheEntry {
        let built = cache.begin().unwrap();
        fs::write(built.0.join("code"), contents).unwrap();
        cache.publish(built, name).unwrap()
    }

    fn scratch() -> (tempfile::TempDir, Cache) {
        let scratch = tempfile::tempdir().unwrap();
        let directory = scratch.path().join("wasi");
        (scratch, Cache { directory })
    }

    #[test]
    fn the_first_whole_entry_stays_and_a_damaged_one_is_replaced() {
        let (_scratch, cache) = scratch();
        let code = add(&cache, "a", "first").path.join("code");
        add(&cache, "a", "second");
        assert_eq!(fs::read_to_string(&code).unwrap(), "first");

        fs::write(&code, "fi").unwrap();
        assert_eq!(cache.find("a"), None);
        add(&cache, "a", "third");
        assert_eq!(fs::read_to_string(&code).unwrap(), "third");
        assert_eq!(fs::read_dir(&cache.directory).unwrap().count(), 1);
    }

    #[test]
    fn only_old_entries_beyond_the_newest_are_swept() {
        let (_scratch, cache) = scratch();
        let count = ENTRIES_KEPT as u32 + 4;
        let entries: Vec<_> = (0..count)
            .map(|n| add(&cache, &n.to_string(), ""))
            .collect();
        assert!(entries.iter().all(|entry| entry.path.exists()));
        for (days, entry) in (2..).zip(&entries) {
            let used = SystemTime::now() - SURELY_UNUSED * days;
            File::open(&entry.path).unwrap().set_modified(used).unwrap();
        }
        cache.sweep();
        let left = entries.iter().take_while(|entry| entry.path.exists());
        assert_eq!(left.count(), ENTRIES_KEPT);
        assert_eq!(
            fs::read_dir(&cache.directory).unwrap().count(),
            ENTRIES_KEPT
        );
    }
}
