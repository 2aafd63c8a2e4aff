//! What a search needs of each directory, remembered for as long as the directory stays as it is.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::names::is_sensitive_name;
use crate::base::files::{Node, SECOND, now};
use crate::base::os::entries_of;
use crate::base::os::fs::lstat;
use crate::base::sync::lock;

/// A directory that changed more lately could change again and keep its time.
const SETTLED: i64 = 2 * SECOND;
const MOST_KEPT: usize = 50_000;

/// A view searches before a run, and again after it. Only that view's searches share these.
#[derive(Clone, Debug, Default)]
pub struct Listings(Arc<Mutex<HashMap<PathBuf, Arc<Listing>>>>);

/// They say nothing of what a view shows.
impl PartialEq for Listings {
    fn eq(&self, _: &Listings) -> bool {
        true
    }
}

#[derive(Debug, Default)]
pub(super) struct Listing {
    pub count: usize,
    /// The names that may matter, and whether each is a directory.
    pub notable: Vec<(OsString, bool)>,
    /// The directory as it was, if any change to it must show there.
    stamp: Option<Node>,
}

impl Listings {
    pub(super) fn of(&self, directory: &Path) -> io::Result<Arc<Listing>> {
        let node = lstat(directory).ok().map(Node::from);
        let known = lock(&self.0).get(directory).cloned();
        if let Some(known) = known.filter(|it| node.is_some() && it.stamp == node) {
            return Ok(known);
        }
        let stamp = node.filter(|it| it.changed < now() - SETTLED && keeps_times(directory));
        let mut listing = Listing {
            stamp,
            ..Listing::default()
        };
        for entry in entries_of(directory)? {
            let (name, kind) = (entry.file_name(), entry.file_type());
            let is_directory = kind.is_ok_and(|it| it.is_dir());
            let is_gits = name.eq_ignore_ascii_case(".git")
                || ["HEAD", "objects", "refs"].iter().any(|it| name == *it);
            if is_directory || is_gits || is_sensitive_name(&name) {
                listing.notable.push((name, is_directory));
            }
            listing.count += 1;
        }
        let (mut all, listing) = (lock(&self.0), Arc::new(listing));
        if all.len() >= MOST_KEPT {
            all.clear();
        }
        all.insert(directory.into(), listing.clone());
        Ok(listing)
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
