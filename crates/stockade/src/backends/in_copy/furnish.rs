//! A private home that looks like the view's: generated files, and links to what is shown in it.
//!
//! A named draft keeps its home, in which a command may have left links of its own. So nothing here
//! follows one, and whatever is already in a place stays.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::Site;
use crate::os::fd::OwnedFd;
use crate::os::fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, symlinkat, unlinkat};
use crate::view::{Entry, View};

/// Where the stand-ins for directories outside the home go, inside it.
const ELSEWHERE: &str = ".stockade";

/// A larger file is not copied into a cache's stand-in.
const MAX_COPIED: u64 = 1 << 20;

/// Toolchains are too large to copy, and a link to one is read-only. Tools must write to a cache,
/// so it gets real directories down to a depth, and links below.
struct Cache {
    /// The end of its path.
    name: &'static str,
    /// The variable that moves it, or "".
    variable: &'static str,
    /// With none, it starts empty.
    depth: usize,
    /// The ends of the names that mark a project which uses it. With none, any project may.
    markers: &'static [&'static str],
}

#[rustfmt::skip]
const CACHES: &[Cache] = &[
    Cache { name: "registry", variable: "", depth: 3, markers: &["Cargo.toml"] },
    Cache { name: "git", variable: "", depth: 3, markers: &["Cargo.toml"] },
    Cache { name: "repository", variable: "", depth: 1, markers: &["pom.xml"] },
    Cache { name: "pre-commit", variable: "PRE_COMMIT_HOME", depth: 1, markers: &[] },
    Cache { name: "virtualenvs", variable: "POETRY_VIRTUALENVS_PATH", depth: 1, markers: &[] },
    Cache { name: ".virtualenvs", variable: "WORKON_HOME", depth: 1, markers: &[] },
    Cache { name: "ruby", variable: "GEM_HOME", depth: 3, markers: &["Gemfile", ".gemspec", ".gem"] },
    Cache { name: ".bun/install", variable: "", depth: 2, markers: &["bun.lock", "bun.lockb"] },
    Cache { name: "pypoetry/cache", variable: "", depth: 0, markers: &[] },
    Cache { name: "deno/gen", variable: "", depth: 0, markers: &[] },
    Cache { name: "go-build", variable: "GOCACHE", depth: 0, markers: &[] },
    Cache { name: "pip", variable: "PIP_CACHE_DIR", depth: 0, markers: &[] },
    Cache { name: "uv", variable: "UV_CACHE_DIR", depth: 0, markers: &[] },
    Cache { name: "_cacache", variable: "", depth: 0, markers: &[] },
    Cache { name: "_npx", variable: "", depth: 0, markers: &[] },
];

/// Files of a cache that its tool changes in place, so that each run needs a copy.
const CHANGED_IN_PLACE: &[&str] = &["db.db", ".lock", "envs.toml"];

pub(super) struct Home<'a> {
    view: &'a View,
    site: &'a Site,
}

fn cache_at(path: &Path, entry: &Entry) -> Option<&'static Cache> {
    let is_moved_here = |variable: &str| {
        let named = (!variable.is_empty())
            .then(|| std::env::var_os(variable))
            .flatten();
        named.is_some_and(|named| crate::places::resolve(named.as_ref()) == path)
    };
    let mut caches = CACHES.iter().filter(|_| *entry == Entry::Toolchain);
    caches.find(|cache| path.ends_with(cache.name) || is_moved_here(cache.variable))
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
            let made = match (entry, cache_at(path, entry)) {
                (_, Some(cache)) if self.is_used(cache, start) => {
                    // An earlier run of the draft, before there was a project, left a link.
                    let _ = unlinkat(&parent, name, AtFlags::empty());
                    self.mirror(&parent, name, path, cache.depth)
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

    fn is_used(&self, cache: &Cache, start: &Path) -> bool {
        let above = start.ancestors().take_while(|at| self.view.shows(at));
        let mut entries = above.flat_map(Path::read_dir).flatten().flatten();
        let is_marker = |name: &str| cache.markers.iter().any(|end| name.ends_with(end));
        cache.markers.is_empty() || entries.any(|it| is_marker(&it.file_name().to_string_lossy()))
    }

    fn mirror(&self, parent: &OwnedFd, name: &Path, real: &Path, depth: usize) -> io::Result<()> {
        let directory = descend(parent, name)?;
        for entry in real.read_dir()?.flatten().take_while(|_| depth > 0) {
            let (name, real) = (PathBuf::from(entry.file_name()), entry.path());
            let _ = match entry.file_type() {
                _ if !self.view.shows(&real) => continue,
                Ok(kind) if kind.is_dir() && depth > 1 => {
                    self.mirror(&directory, &name, &real, depth - 1)
                }
                Ok(kind)
                    if kind.is_file() && CHANGED_IN_PLACE.iter().any(|it| name.ends_with(it)) =>
                {
                    copy(&directory, &name, &real).or_else(|_| link(&directory, &name, &real))
                }
                _ => link(&directory, &name, &real),
            };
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

fn copy(parent: &OwnedFd, name: &Path, real: &Path) -> io::Result<()> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut contents = Vec::new();
    let file = File::from(openat(CWD, real, flags, Mode::empty())?);
    match file.take(MAX_COPIED).read_to_end(&mut contents)? as u64 {
        MAX_COPIED => Err(io::ErrorKind::FileTooLarge.into()),
        _ => write(parent, name, &contents),
    }
}
