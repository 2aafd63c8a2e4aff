//! A private home that looks like the view's: generated files, and links to what is shown in it.
//!
//! A named draft keeps its home, in which a command may have left links of its own. So nothing here
//! follows one, and whatever is already in a place stays.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use stockade_policy::GrantSet;

use super::Site;
use crate::base::files::Directory;
use crate::base::os::fd::OwnedFd;
use crate::base::os::fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, symlinkat, unlinkat};
use crate::view::{Entry, View};

/// Where the stand-ins for directories outside the home go, inside it.
const ELSEWHERE: &str = ".stockade";

/// A larger file is not copied into a cache's stand-in.
const MAX_COPIED: u64 = 1 << 20;

/// Files of a cache that its tool changes in place, so that each run needs a copy.
const CHANGED_IN_PLACE: &[&str] = &["db.db", ".lock", "envs.toml"];

/// Toolchains are too large to copy, and a link to one is read-only. So a cache gets real
/// directories down to a depth, and links below.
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
    Cache { name: "pnpm", variable: "PNPM_HOME", depth: 1, markers: &[] },
    Cache { name: "store", variable: "", depth: 3, markers: &["package.json"] },
    Cache { name: ".bun/install", variable: "", depth: 2, markers: &["package.json"] },
    Cache { name: "pypoetry/cache", variable: "", depth: 0, markers: &[] },
    Cache { name: "deno/gen", variable: "", depth: 0, markers: &[] },
    Cache { name: "go-build", variable: "GOCACHE", depth: 0, markers: &[] },
    Cache { name: "pip", variable: "PIP_CACHE_DIR", depth: 0, markers: &[] },
    Cache { name: "uv", variable: "UV_CACHE_DIR", depth: 0, markers: &[] },
    Cache { name: "_cacache", variable: "", depth: 0, markers: &[] },
    Cache { name: "_npx", variable: "", depth: 0, markers: &[] },
];

/// These can be read or take new entries, not both. A run that can download starts them empty.
#[rustfmt::skip]
const DOWNLOADS: &[&str] = &[
    "store", ".pnpm-store", ".cache/pnpm", ".cache/yarn", ".yarn/berry", "node/corepack",
    "node-gyp", "pypoetry/artifacts", "deno/deps", "deno/npm", "deno/remote", ".nuget/packages",
];

impl Cache {
    fn at(path: &Path, entry: &Entry) -> Option<&'static Cache> {
        let mut caches = CACHES.iter().filter(|_| *entry == Entry::Toolchain);
        let found = caches.find(|it| path.ends_with(it.name) || is_named_by(it.variable, path));
        // An installation may have the name of its tool's cache.
        found.filter(|cache| cache.depth > 0 || !path.join("bin").exists())
    }

    /// Whether a command that starts in `start` may use it.
    fn is_used(&self, view: &View, start: &Path) -> bool {
        let above = start.ancestors().take_while(|at| view.shows(at));
        let mut entries = above.flat_map(Path::read_dir).flatten().flatten();
        let is_marker = |name: &str| self.markers.iter().any(|end| name.ends_with(end));
        self.markers.is_empty() || entries.any(|it| is_marker(&it.file_name().to_string_lossy()))
    }
}

fn is_named_by(variable: &str, path: &Path) -> bool {
    let named = std::env::var_os(variable).filter(|_| !variable.is_empty());
    named.is_some_and(|named| crate::base::resolve::real_path_of(named.as_ref()) == path)
}

/// Gives pnpm's store an entry of its own, and empties the caches that the run can fill again.
pub fn prepare_caches(view: &mut View, grant: &GrantSet) {
    let toolchains = (view.entries.iter()).filter(|(_, entry)| **entry == Entry::Toolchain);
    let is_pnpm = |path: &Path| path.ends_with("pnpm") || is_named_by("PNPM_HOME", path);
    let places = toolchains.map(
        |(path, _)| match is_pnpm(path) && path.join("store").is_dir() {
            true => path.join("store"),
            false => path.into(),
        },
    );
    let is_download = |path: &PathBuf| DOWNLOADS.iter().any(|end| path.ends_with(end));
    let is_own = |path: &PathBuf| view.shows(path) && !view.is_granted(path) && !path.is_symlink();
    let downloads: Vec<PathBuf> = places.filter(is_download).filter(is_own).collect();
    let entry = match !grant.leads_out() && grant.host_ports.is_empty() {
        true => Entry::Toolchain,
        false => Entry::Private(0o755),
    };
    for path in downloads {
        view.entries.set(path, entry.clone());
    }
}

pub(super) struct Home<'a> {
    view: &'a View,
    site: &'a Site,
}

impl<'a> Home<'a> {
    pub fn new(view: &'a View, site: &'a Site) -> Self {
        Home { view, site }
    }

    /// What stands in for a real path that is private or a cache.
    pub fn stand_in(&self, path: &Path) -> Option<PathBuf> {
        let (root, entry) = self.view.entries.covering(path)?;
        let is_own = !entry.shows_host() || Cache::at(root, entry).is_some();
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
            entry => entry.is_some_and(|entry| Cache::at(at, entry).is_some()),
        };
        let rest = path.components().skip_while(|it| !is_name(it));
        (path.ancestors().any(is_tools))
            .then(|| Path::new(ELSEWHERE).join(rest.collect::<PathBuf>()))
    }

    /// `start` is the directory that the command starts in.
    pub fn furnish(&self, start: &Path) -> io::Result<()> {
        self.link_version_files();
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
            let made = match (entry, Cache::at(path, entry)) {
                (_, Some(cache)) if cache.is_used(self.view, start) => {
                    // An earlier run of the draft, before there was a project, left a link.
                    let _ = unlinkat(&parent, name, AtFlags::empty());
                    self.mirror(&parent, name, path, cache.depth)
                }
                (Entry::Private(_), _) => descend(&parent, name).map(drop),
                (Entry::File(contents), _) => write(&parent, name, contents),
                (Entry::Link(_), _) => {
                    let real = crate::base::resolve::real_path_of(path);
                    let own = self.stand_in(&real).filter(|_| real != path);
                    link(&parent, name, &own.unwrap_or(real))
                }
                _ => {
                    remove_mount_point(&parent, name);
                    link(&parent, name, &self.site.copy_of(path))
                }
            };
            match made {
                Err(error) if error.kind() == io::ErrorKind::StorageFull => return Err(error),
                _ => {}
            }
        }
        if self.view.shows(&self.view.home) {
            self.link_the_rest(&top, &self.view.home);
        }
        Ok(())
    }

    /// Where a grant shows the whole home, links all that has no entry of its own.
    fn link_the_rest(&self, directory: &OwnedFd, real: &Path) {
        let entries = &self.view.entries;
        for child in real.read_dir().into_iter().flatten().flatten() {
            let (name, path) = (PathBuf::from(child.file_name()), child.path());
            if !self.view.shows(&path) || entries.0.contains_key(&path) {
                continue;
            }
            match entries
                .beneath(&path)
                .next()
                .map(|_| open(directory, &name))
            {
                Some(Ok(inner)) => self.link_the_rest(&inner, &path),
                _ => drop(link(directory, &name, &self.site.copy_of(&path))),
            }
        }
    }

    /// A version manager searches the directories above the copy, and must find the nearest file
    /// of each name there. The links go when the copy is next used.
    fn link_version_files(&self) -> Option<()> {
        let workspace = self.view.workspace.as_deref()?;
        let copy = Some(self.site.copy_of(workspace)).filter(|copy| copy != workspace)?;
        for path in self.view.version_files() {
            let target = self.stand_in(&path).unwrap_or_else(|| path.clone());
            let _ = symlinkat(target, CWD, copy.with_file_name(path.file_name()?));
        }
        Some(())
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

fn open(parent: impl crate::base::os::fd::AsFd, name: &Path) -> io::Result<OwnedFd> {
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

/// A backend with mounts leaves an empty directory or file where each was.
fn remove_mount_point(parent: &OwnedFd, name: &Path) {
    let found = parent.try_clone().map(Directory::on);
    let _ = match found.and_then(|it| it.node(name.as_ref())) {
        Ok(Some(it)) if it.is_directory() => unlinkat(parent, name, AtFlags::REMOVEDIR),
        Ok(Some(it)) if it.size == 0 => unlinkat(parent, name, AtFlags::empty()),
        _ => Ok(()),
    };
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
