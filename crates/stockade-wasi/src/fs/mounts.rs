//! The list of what a guest can reach.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use stockade_wasi_protocol as protocol;
use wasmtime::error::Context;

use super::refusals::Refusals;

#[derive(Default)]
pub struct Mounts {
    list: Vec<Mount>,
    links: Vec<(OsString, OsString)>,
    pub refusals: Refusals,
}

pub(super) struct Mount {
    pub path: PathBuf,
    pub writable: bool,
    /// The mounted directory, or the one that holds the mounted file.
    pub directory: Dir,
    /// `.`, or the name of the mounted file.
    pub root: PathBuf,
}

impl Mounts {
    pub fn open(
        mounts: &[protocol::Mount],
        links: &[(OsString, OsString)],
    ) -> wasmtime::Result<Self> {
        let mut list: Vec<Mount> = Vec::new();
        for mount in mounts {
            list.retain(|earlier| earlier.path != mount.path);
            let context = || format!("cannot mount {}", mount.path.display());
            list.push(Mount::open(mount).with_context(context)?);
        }
        Ok(Mounts {
            list,
            links: links.into(),
            refusals: Refusals::default(),
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.list.iter().map(|mount| mount.path.as_path())
    }

    /// The most specific mount that holds `path`, and the rest of the path.
    pub(super) fn holding<'p>(&self, path: &'p Path) -> Option<(&Mount, &'p Path)> {
        (self.list.iter())
            .filter_map(|mount| Some((mount, path.strip_prefix(&mount.path).ok()?)))
            .min_by_key(|(_, rest)| rest.as_os_str().len())
    }

    pub(super) fn link_at(&self, path: &Path) -> Option<&OsStr> {
        let link = self.links.iter().find(|(link, _)| link == path);
        link.map(|(_, target)| target.as_os_str())
    }

    /// The paths, relative to `directory`, of the mounts and links strictly beneath it.
    pub(super) fn beneath(&self, directory: &Path) -> impl Iterator<Item = &Path> {
        self.paths()
            .chain(self.links.iter().map(|(link, _)| Path::new(link)))
            .filter_map(move |path| path.strip_prefix(directory).ok())
            .filter(|rest| !rest.as_os_str().is_empty())
    }
}

impl Mount {
    fn open(mount: &protocol::Mount) -> io::Result<Self> {
        let source = match &mount.source {
            Some(source) => PathBuf::from(source),
            None => empty_directory()?,
        };
        let (directory, root) = match (source.is_dir(), source.parent(), source.file_name()) {
            (false, Some(parent), Some(name)) => (parent, Path::new(name)),
            _ => (source.as_path(), Path::new(".")),
        };
        Ok(Mount {
            path: mount.path.clone().into(),
            writable: mount.writable,
            directory: Dir::open_ambient_dir(directory, ambient_authority())?,
            root: root.into(),
        })
    }
}

/// A directory within the native sandbox's private one, which goes when the sandbox does.
fn empty_directory() -> io::Result<PathBuf> {
    let path = env::temp_dir().join(format!(".stockade-guest-{}", process::id()));
    fs::create_dir(&path)?;
    Ok(path)
}
