//! A private home that looks like the view's: generated files, and links to what is shown in it.
//!
//! A named draft keeps its home, in which a command may have left links of its own. So nothing here
//! follows one, and whatever is already in a place stays.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Site;
use crate::os::fd::OwnedFd;
use crate::os::fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, symlinkat, unlinkat};
use crate::view::{Entry, View};

/// Where the stand-ins for directories outside the home go, inside it.
const ELSEWHERE: &str = ".stockade";

/// Toolchains are too large to copy, and a link to one is read-only. Tools must write to these, so
/// each gets real directories down to a depth and links below: the end of its path, the variable
/// that moves it, the file that marks a project which uses it, and that depth. With no depth it
/// starts empty.
const CACHES: &[(&str, &str, &str, usize)] = &[
    ("registry", "", "Cargo.toml", 3),
    ("git", "", "Cargo.toml", 3),
    ("repository", "", "pom.xml", 1),
    ("go-build", "GOCACHE", "", 0),
    ("pip", "PIP_CACHE_DIR", "", 0),
    ("uv", "UV_CACHE_DIR", "", 0),
    ("_cacache", "", "", 0),
    ("_npx", "", "", 0),
];

pub(super) struct Home<'a> {
    view: &'a View,
    site: &'a Site,
}

fn cache_at(path: &Path, entry: &Entry) -> Option<(&'static str, usize)> {
    let is_moved_here = |variable: &str| {
        let named = (!variable.is_empty())
            .then(|| std::env::var_os(variable))
            .flatten();
        named.is_some_and(|named| crate::places::resolve(named.as_ref()) == path)
    };
    let mut caches = CACHES.iter().filter(|_| *entry == Entry::Toolchain);
    let found = caches.find(|(name, variable, ..)| path.ends_with(name) || is_moved_here(variable));
    found.map(|&(.., marker, depth)| (marker, depth))
}

impl<'a> Home<'a> {
    pub fn new(view: &'a View, site: &'a Site) -> Self {
        Home { view, site }
    }

    /// What stands in for a real path that is private or a cache.
    pub fn stand_in(&self, path: &Path) -> Option<PathBuf> {
        let (root, entry) = self.view.entries.covering(path)?;
        let is_own = !entry.shows_host() || cache_at(root, entry).is_some();
        let inside = self.inside(path).filter(|_| is_own)?;
        Some(self.site.home.join(inside).components().collect())
    }

    /// The place in the home for a real path, unless it is a part of the system or of `/tmp`.
    fn inside(&self, path: &Path) -> Option<PathBuf> {
        if let Ok(rest) = path.strip_prefix(&self.view.home) {
            return Some(rest.into());
        }
        let is_tools = |at: &Path| match self.view.entries.0.get(at) {
            Some(Entry::Private(mode)) => mode & 0o002 == 0,
            entry => entry.is_some_and(|entry| cache_at(at, entry).is_some()),
        };
        let rest = path.components().skip_while(|it| !is_name(it));
        (path.ancestors().any(is_tools))
            .then(|| Path::new(ELSEWHERE).join(rest.collect::<PathBuf>()))
    }

    /// `start` is the directory that the command starts in.
    pub fn furnish(&self, start: &Path) -> io::Result<()> {
        let top = open(CWD, &self.site.home)?;
        for (path, entry) in self.view.entries.iter() {
            let Some(inside) = self.inside(path) else {
                continue;
            };
            let (Some(parent), Some(name)) = (inside.parent(), inside.file_name()) else {
                continue;
            };
            // What lies beneath a link comes with it.
            let Ok(parent) = descend(&top, parent) else {
                continue;
            };
            let name = Path::new(name);
            let is_used = |marker: &str| {
                let mut above = start.ancestors().take_while(|at| self.view.shows(at));
                marker.is_empty() || above.any(|at| at.join(marker).exists())
            };
            let made = match (entry, cache_at(path, entry)) {
                (_, Some((marker, depth))) if is_used(marker) => {
                    // An earlier run of the draft, before there was a project, left a link.
                    let _ = unlinkat(&parent, name, AtFlags::empty());
                    mirror(&parent, name, path, depth)
                }
                (Entry::Private(_), _) => descend(&parent, name).map(drop),
                (Entry::File(contents), _) => write(&parent, name, contents),
                (Entry::Link(_), _) => link(&parent, name, &crate::places::resolve(path)),
                _ => link(&parent, name, &self.site.copy_of(path)),
            };
            match made {
                Err(error) if error.kind() == io::ErrorKind::StorageFull => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}

fn is_name(component: &std::path::Component<'_>) -> bool {
    matches!(component, std::path::Component::Normal(_))
}

fn open(parent: impl crate::os::fd::AsFd, name: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(openat(parent, name, flags, Mode::empty())?)
}

/// Opens a directory beneath another, making what is missing.
fn descend(top: &OwnedFd, path: &Path) -> io::Result<OwnedFd> {
    path.iter().try_fold(top.try_clone()?, |at, name| {
        let _ = mkdirat(&at, name, Mode::RWXU);
        open(at, name.as_ref())
    })
}

fn link(parent: &OwnedFd, name: &Path, target: &Path) -> io::Result<()> {
    Ok(symlinkat(target, parent, name)?)
}

fn write(parent: &OwnedFd, name: &Path, contents: &[u8]) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    File::from(openat(parent, name, flags, Mode::RUSR | Mode::WUSR)?).write_all(contents)
}

fn mirror(parent: &OwnedFd, name: &Path, real: &Path, depth: usize) -> io::Result<()> {
    let directory = descend(parent, name)?;
    for entry in real.read_dir()?.flatten().take_while(|_| depth > 0) {
        let name = PathBuf::from(entry.file_name());
        let _ = match depth > 1 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            true => mirror(&directory, &name, &entry.path(), depth - 1),
            false => link(&directory, &name, &entry.path()),
        };
    }
    Ok(())
}
