//! From a path that a guest gave to a place in its view.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use rustix::io::{Errno, Result};

use super::{Kind, Mounts, Stat, errno};

// Linux's limits.
pub(super) const MAX_PATH: usize = 4096;
const MAX_LINKS: usize = 40;

/// Whether a symbolic link at the end of a path is followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Follow {
    Yes,
    No,
}

impl Follow {
    /// Reads the lookup flags of either version of WASI.
    pub fn from_flags(flags: u32, path: &[u8]) -> Self {
        if flags & 1 != 0 || path.ends_with(b"/") {
            Follow::Yes
        } else {
            Follow::No
        }
    }
}

/// An absolute path in the guest's view, with no `..` and no link before its last name.
/// Its parent exists; it may not.
pub struct Place<'a> {
    pub(super) mounts: &'a Mounts,
    pub(super) path: PathBuf,
    /// Whether the guest wrote the path with a trailing slash.
    pub(super) names_directory: bool,
}

impl Mounts {
    pub fn resolve(&self, base: &Path, path: &[u8], follow: Follow) -> Result<Place<'_>> {
        let mut place = Place {
            mounts: self,
            path: base.into(),
            names_directory: path.ends_with(b"/"),
        };
        let mut pending = Vec::new();
        place.continue_with(path, &mut pending)?;
        let mut links = 0;
        while let Some(name) = pending.pop() {
            match name.as_slice() {
                b"." => continue,
                b".." => {
                    place.path.pop();
                    continue;
                }
                name => place.path.push(OsStr::from_bytes(name)),
            }
            if place.path.as_os_str().len() >= MAX_PATH {
                return Err(Errno::NAMETOOLONG);
            }
            let last = pending.is_empty();
            if place.leads_to_a_mount() || last && follow == Follow::No && !place.names_directory {
                continue;
            }
            match place.stat().map(|stat| stat.kind) {
                Ok(Kind::Directory) => {}
                Ok(Kind::Symlink) if !last || follow == Follow::Yes => {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(Errno::LOOP);
                    }
                    let target = place.read_link()?;
                    place.path.pop();
                    place.continue_with(&target, &mut pending)?;
                }
                Ok(_) if !last || place.names_directory => return Err(Errno::NOTDIR),
                Err(error) if !last => return Err(error),
                _ => {}
            }
        }
        Ok(place)
    }
}

impl Place<'_> {
    /// Puts the names of `path` before those still to be walked, which are kept last first.
    fn continue_with(&mut self, path: &[u8], pending: &mut Vec<Vec<u8>>) -> Result<()> {
        match path {
            [] => return Err(Errno::NOENT),
            _ if path.len() >= MAX_PATH => return Err(Errno::NAMETOOLONG),
            _ if path.contains(&0) => return Err(Errno::INVAL),
            [b'/', ..] => self.path = "/".into(),
            _ => {}
        }
        let names = path.rsplit(|&byte| byte == b'/');
        pending.extend(names.filter(|name| !name.is_empty()).map(Vec::from));
        Ok(())
    }

    pub fn into_path(self) -> PathBuf {
        self.path
    }

    /// Whether a mount lies beneath. Such a place is a directory, whatever else is there.
    pub(super) fn leads_to_a_mount(&self) -> bool {
        self.mounts.beneath(&self.path).next().is_some()
    }

    /// The handle of the mount, and the path beneath it. For reading only.
    pub(super) fn on_host(&self) -> Result<(&Dir, PathBuf)> {
        let (mount, rest) = self.mounts.holding(&self.path).ok_or(Errno::NOENT)?;
        let mut path = mount.root.clone();
        path.extend(rest);
        Ok((&mount.directory, path))
    }

    pub fn stat(&self) -> Result<Stat> {
        if self.mounts.link_at(&self.path).is_some() {
            return Ok(Stat::of_passage(&self.path, Kind::Symlink));
        }
        let found = (self.on_host())
            .and_then(|(directory, path)| directory.symlink_metadata(path).map_err(errno))
            .map(|metadata| Stat::from(&metadata));
        match found {
            Ok(stat) if stat.kind == Kind::Directory => Ok(stat),
            _ if self.leads_to_a_mount() => Ok(Stat::of_passage(&self.path, Kind::Directory)),
            found => found,
        }
    }

    pub fn read_link(&self) -> Result<Vec<u8>> {
        if let Some(target) = self.mounts.link_at(&self.path) {
            return Ok(target.as_bytes().into());
        }
        if self.leads_to_a_mount() {
            return Err(Errno::INVAL);
        }
        let (directory, path) = self.on_host()?;
        let target = directory.read_link_contents(path).map_err(errno)?;
        Ok(target.into_os_string().into_vec())
    }
}
