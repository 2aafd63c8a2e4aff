//! The entries of a directory, with the mounts beneath it.

use std::collections::BTreeMap;
use std::ffi::OsString;

use cap_std::fs::ReadDir;
use rustix::io::{Errno, Result};

use super::{Follow, Kind, Place, Stat, errno};

#[derive(Clone)]
pub struct DirEntry {
    pub name: OsString,
    pub kind: Kind,
    pub inode: u64,
}

/// Reads as it goes, so that a guest cannot make the runtime hold a large directory many times.
pub struct Listing {
    on_host: Option<ReadDir>,
    mounted: BTreeMap<OsString, Stat>,
}

impl Place<'_> {
    pub fn list(&self) -> Result<Listing> {
        let mut mounted = BTreeMap::new();
        let beneath = self.mounts.beneath(&self.path);
        for name in beneath.filter_map(|rest| rest.iter().next()) {
            let bytes = name.as_encoded_bytes();
            let place = self.mounts.resolve(&self.path, bytes, Follow::No)?;
            mounted.insert(name.into(), place.stat()?);
        }
        let on_host =
            (self.on_host()).and_then(|(directory, path)| directory.read_dir(path).map_err(errno));
        let on_host = match on_host {
            Err(Errno::NOENT | Errno::NOTDIR) if !mounted.is_empty() => None,
            on_host => Some(on_host?),
        };
        Ok(Listing { on_host, mounted })
    }
}

impl Iterator for Listing {
    type Item = Result<DirEntry>;

    fn next(&mut self) -> Option<Result<DirEntry>> {
        for entry in self.on_host.iter_mut().flatten() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => return Some(Err(errno(error))),
            };
            let name = entry.file_name();
            if self.mounted.contains_key(&name) {
                continue;
            }
            // An entry that has just gone, or cannot be examined, is listed all the same.
            let stat = entry.metadata().map(|found| Stat::from(&found));
            let Stat { kind, inode, .. } = stat.unwrap_or_default();
            return Some(Ok(DirEntry { name, kind, inode }));
        }
        self.on_host = None;
        let (name, Stat { kind, inode, .. }) = self.mounted.pop_first()?;
        Some(Ok(DirEntry { name, kind, inode }))
    }
}
