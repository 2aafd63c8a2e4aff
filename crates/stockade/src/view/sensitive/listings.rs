//! What a search needs of each directory, remembered for as long as the directory stays as it is.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::names::{fingerprint, is_sensitive_name};
use crate::base::files::{Nanos, Node, SECOND, now, read_json};
use crate::base::fingerprint::key_of;
use crate::base::os::fs::lstat;
use crate::base::os::{entries_of, make_private_directories};
use crate::base::paths::{children, is_older_than};
use crate::base::stored_path;
use crate::base::sync::lock;

/// A directory that changed more lately could change again and keep its time.
const SETTLED: i64 = 2 * SECOND;
const MOST_KEPT: usize = 50_000;
/// Reading fewer names again takes less time than storing them.
const WORTH_STORING: usize = 500;
const STORED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// A view searches before a run, and again after it.
#[derive(Clone, Debug, Default)]
pub struct Listings(Arc<Mutex<Known>>);

/// They say nothing of what a view shows.
impl PartialEq for Listings {
    fn eq(&self, _: &Listings) -> bool {
        true
    }
}

#[derive(Debug, Default)]
struct Known {
    by_path: HashMap<OsString, Arc<Listing>>,
    /// How many names have been read into listings that can be used again.
    names_read: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Listing {
    pub count: usize,
    pub notable: Vec<Notable>,
    /// The directory's inode and change time, if any change to it must show there.
    stamp: Option<(u64, Nanos)>,
}

/// A name that may matter, and whether it is a directory's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Notable(#[serde(with = "stored_path")] pub PathBuf, pub bool);

/// One tree's listings in the cache directory, which no command can write to.
#[derive(Serialize, Deserialize)]
struct Stored {
    /// Another version may look for other names.
    names: String,
    listings: Vec<(Relative, Listing)>,
}

#[derive(Serialize, Deserialize)]
struct Relative(#[serde(with = "stored_path")] PathBuf);

impl Listings {
    pub(super) fn of(&self, directory: &Path) -> io::Result<Arc<Listing>> {
        let node = lstat(directory).ok().map(Node::from);
        let stamp = node.map(|it| (it.inode, it.changed));
        let known = lock(&self.0).by_path.get(directory.as_os_str()).cloned();
        if let Some(known) = known.filter(|it| stamp.is_some() && it.stamp == stamp) {
            return Ok(known);
        }
        let stamp = stamp.filter(|it| it.1 < now() - SETTLED && keeps_times(directory));
        let mut listing = Listing::default();
        for entry in entries_of(directory)? {
            let (name, kind) = (entry.file_name(), entry.file_type());
            let is_directory = kind.is_ok_and(|it| it.is_dir());
            let is_gits = name.eq_ignore_ascii_case(".git")
                || ["HEAD", "objects", "refs"].iter().any(|it| name == *it);
            if is_directory || is_gits || is_sensitive_name(&name) {
                listing.notable.push(Notable(name.into(), is_directory));
            }
            listing.count += 1;
        }
        // One that seems empty may be closed to this user today, and open tomorrow.
        listing.stamp = stamp.filter(|_| listing.count > 0);
        let (mut known, listing) = (lock(&self.0), Arc::new(listing));
        if known.by_path.len() >= MOST_KEPT {
            known.by_path.clear();
        }
        known.names_read += listing.stamp.map_or(0, |_| listing.count);
        known.by_path.insert(directory.into(), listing.clone());
        Ok(listing)
    }

    /// Has `search` start from what earlier runs listed beneath `root`, and stores what it adds.
    pub fn remembering<T>(&self, root: &Path, cache: &Path, search: impl FnOnce() -> T) -> T {
        let directory = cache.join("listings");
        let file = directory.join(key_of(root));
        let stored = read_json::<Stored>(&file).ok().flatten();
        let usable = stored.into_iter().filter(|it| it.names == fingerprint());
        let mut known = lock(&self.0);
        for (Relative(path), listing) in usable.flat_map(|it| it.listings) {
            let path = PathBuf::from_iter(root.components().chain(path.components()));
            known.by_path.insert(path.into(), listing.into());
        }
        known.names_read = 0;
        drop(known);

        let found = search();
        if lock(&self.0).names_read >= WORTH_STORING {
            for old in children(&directory).filter(|it| is_older_than(it, STORED_FOR)) {
                let _ = std::fs::remove_file(old);
            }
            // Without a writable cache, every run reads every name.
            let _ = make_private_directories(&directory).and_then(|()| {
                stockade_sys::files::replace(&file, &serde_json::to_vec(&self.beneath(root))?)
            });
        }
        found
    }

    /// Those that can still be reached from `root`.
    fn beneath(&self, root: &Path) -> Stored {
        let known = lock(&self.0);
        let (mut pending, mut listings) = (vec![root.to_owned()], Vec::new());
        while let Some(path) = pending.pop() {
            let Some(listing) = known.by_path.get(path.as_os_str()) else {
                continue;
            };
            let inner = listing.notable.iter().filter(|it| it.1);
            pending.extend(inner.map(|it| path.join(&it.0)));
            if let (Ok(relative), Some(_)) = (path.strip_prefix(root), listing.stamp) {
                listings.push((Relative(relative.into()), Listing::clone(listing)));
            }
        }
        let names = fingerprint();
        Stored { names, listings }
    }
}

/// ext4, XFS, Btrfs and tmpfs give a directory a new time with each new name.
#[cfg(target_os = "linux")]
fn keeps_times(directory: &Path) -> bool {
    const KINDS: [u32; 4] = [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994];
    rustix::fs::statfs(directory).is_ok_and(|it| KINDS.contains(&(it.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn keeps_times(_: &Path) -> bool {
    false
}
