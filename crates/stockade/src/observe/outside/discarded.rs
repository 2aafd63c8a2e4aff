//! Finds the writes to a private directory or a toolchain that the user might miss.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::rescue::Rescue;
use super::{Outside, Written};
use crate::base::files::{Directory, Nanos, Node, names_in, read_at_most};
use crate::base::resolve::real_path_of;
use crate::base::text::some_paths;
use crate::view::{Entry, View};

/// In each private directory or toolchain.
const MOST_EXAMINED: usize = 20_000;
/// With more files than this, their directories are named.
const MOST_FILES_NAMED: usize = 10;
const DEEPEST: usize = 32;

/// File times come from a clock that may be a tick behind.
const TICK: Nanos = 10_000_000;

/// What tools keep for themselves in a dot directory, and make again when it is gone.
#[rustfmt::skip]
const DISPOSABLE: &[&str] = &[
    ".dbus", ".dotnet", ".gradle", ".ivy2", ".java", ".lesshst", ".m2", ".node-gyp", ".npm",
    ".nuget", ".pki", ".pnpm-state", ".pnpm-store", ".rnd", ".sbt", ".stockade", ".viminfo",
    ".wget-hsts", "_npx", "configstore", "downloads", "known_hosts", "logs", "pkgs", "registry",
    "specs", "state", "store", "telemetry", "tmp", "virtualenv", "virtualenvs",
];
const DISPOSABLE_ENDINGS: &[&str] = &["history", ".lock", ".log", ".pid", ".pyc", ".tmp"];
const DISPOSABLE_PATHS: &[&str] = &["go/pkg", ".cargo/git", "__pycache__"];

/// What a toolchain rewrites in the course of any command.
const HOUSEKEEPING: &[&str] = &[
    "shims",
    "update-hashes",
    "settings.toml",
    "envs.toml",
    ".temp",
];

/// Where a toolchain keeps what was installed. A write beneath one is named by it.
#[rustfmt::skip]
const INSTALLED: &[&str] = &[
    "bin", "candidates", "gems", "installs", "node_modules", "site-packages", "toolchains",
];

struct Search<'a> {
    view: &'a View,
    began: Nanos,
    is_kept: bool,
    /// The directories that a variable such as `GOCACHE` names.
    caches: Vec<PathBuf>,
    examined: usize,
    told: &'a Written,
    written: Written,
    found: BTreeSet<PathBuf>,
    rescue: Option<Rescue>,
}

pub(super) fn note<'a>(
    view: &View,
    outside: &mut Outside,
    unkept: impl Iterator<Item = (&'a Path, PathBuf)>,
) -> Option<String> {
    let is_cache = |name: &&&str| name.to_ascii_lowercase().contains("cache");
    let caches = view.variables.iter().filter(is_cache);
    let told = std::mem::take(&mut outside.told);
    let mut search = Search {
        view,
        began: outside.began,
        is_kept: outside.is_kept,
        caches: Vec::from_iter(
            caches
                .filter_map(std::env::var_os)
                .map(|it| real_path_of(it.as_ref())),
        ),
        examined: 0,
        told: &told,
        written: Written::new(),
        found: BTreeSet::new(),
        rescue: outside.can_lose_files.then(Rescue::default),
    };
    let mut unfinished = Vec::new();
    for (path, place) in unkept {
        search.examined = 0;
        if let Ok(directory) = Directory::open(&place) {
            search.visit(&directory, path, 0, false);
        }
        unfinished.extend((search.examined > MOST_EXAMINED).then_some(path));
    }
    outside.told = search.written.into();
    let mut found = search.found;
    if found.len() > MOST_FILES_NAMED {
        found = (found.iter().map(|path| outermost_new(view, path).into())).collect();
    }
    let rescued = search.rescue.map_or(String::new(), |mut rescue| {
        rescue.is_partial |= !unfinished.is_empty();
        rescue.clause()
    });
    // A large tree that is kept would be named after every command.
    unfinished.retain(|_| !outside.is_kept);
    let unseen = (!unfinished.is_empty()).then(|| {
        let trees = some_paths(&unfinished);
        format!("what lies past the first {MOST_EXAMINED} names in {trees}")
    });
    let named = (!found.is_empty()).then(|| some_paths(&found));
    let list = Vec::from_iter(named.into_iter().chain(unseen)).join(", and ");
    let fate = match outside.is_kept && found.iter().all(|it| it.starts_with(&view.home)) {
        true => "kept only in the draft's home",
        false => "discarded",
    };
    (!list.is_empty()).then(|| {
        format!(
            "{fate}, since only the workspace and what --write grants reach the host: \
            {list}{rescued}"
        )
    })
}

/// `upper` has what was written to another root.
pub(super) fn note_on_root(upper: &Path) -> Option<String> {
    let mut names = names_in(upper).ok()?;
    names.retain(|name| !["dev", "run", "tmp"].iter().any(|it| name == it));
    let list = some_paths(&BTreeSet::from_iter(
        names.iter().map(|it| Path::new("/").join(it)),
    ));
    let why = "since only a box or a named draft keeps changes to the root";
    (!names.is_empty()).then(|| format!("discarded, {why}: what it wrote in {list}"))
}

fn is_temporary(entry: &Entry) -> bool {
    matches!(entry, Entry::Private(mode) if mode & 0o002 != 0)
}

/// Whether `path` is in a private directory, and set-up did not make it.
fn is_commands(view: &View, path: &Path) -> bool {
    matches!(view.entries.covering(path), Some((top, Entry::Private(_))) if top != path)
        && view.entries.beneath(path).next().is_none()
}

/// The highest directory on the way to `path` that a command made.
fn outermost_new<'a>(view: &View, path: &'a Path) -> &'a Path {
    let made = path.ancestors().take_while(|at| is_commands(view, at));
    made.last().unwrap_or(path)
}

impl Search<'_> {
    /// With `is_new`, the run put the whole directory there.
    fn visit(&mut self, directory: &Directory, path: &Path, depth: usize, is_new: bool) {
        for name in self.names_worth_a_look(directory, path) {
            self.examined += 1;
            let path = path.join(&name);
            if self.examined > MOST_EXAMINED {
                return;
            }
            let node = (!self.is_passed_over(&path)).then(|| directory.node(&name));
            let Some(Ok(Some(node))) = node else {
                continue;
            };
            let child = (node.is_directory() && depth < DEEPEST).then(|| directory.child(&name));
            match child {
                Some(Ok(child)) => {
                    let is_new = is_new || self.came_whole(&path, &node);
                    self.visit(&child, &path, depth + 1, is_new);
                }
                _ if is_new || self.was_written(directory, &name, &path, &node) => {
                    let file = (path.clone(), node.inode, node.changed);
                    let was_told = self.told.contains(&file);
                    self.written.insert(file);
                    if was_told {
                        continue;
                    }
                    let is_link = directory.link_target(&name).is_ok();
                    let Some(named) = self.name_for(&path, is_link) else {
                        continue;
                    };
                    // A move keeps a file's time. So does an installer, deep in a toolchain.
                    let is_moved =
                        node.modified < self.began - TICK && !is_link && !node.is_directory();
                    let is_near = path.ancestors().take(2).any(|at| at == named);
                    if let Some(rescue) = self.rescue.as_mut().filter(|_| is_moved && is_near) {
                        rescue.save(directory, &name, &path, &node);
                    }
                    self.found.insert(named.into());
                }
                _ => {}
            }
        }
    }

    /// A temporary directory may have any number of names, and only one that leads to the workspace.
    fn names_worth_a_look(&self, directory: &Directory, path: &Path) -> Vec<OsString> {
        if !self.view.entries.at(path).is_some_and(is_temporary) {
            return directory.names().unwrap_or_default();
        }
        let workspace = self.view.workspace.as_deref();
        let way = workspace.and_then(|it| it.strip_prefix(path).ok());
        Vec::from_iter(way.into_iter().flatten().take(1).map(Into::into))
    }

    fn is_passed_over(&self, path: &Path) -> bool {
        let workspace = self.view.workspace.as_deref();
        if workspace.is_some_and(|workspace| workspace.starts_with(path)) {
            return workspace == Some(path);
        }
        let parent = path.parent().and_then(|it| self.view.entries.at(it));
        if parent.is_some_and(is_temporary) {
            return true;
        }
        let inside = path.strip_prefix(&self.view.home);
        // Beside the workspace, a name such as `build.log` is the user's.
        let is_tools = match inside {
            Ok(inside) if inside.as_os_str().as_encoded_bytes().starts_with(b".") => true,
            _ => self
                .view
                .entries
                .covering(path)
                .is_some_and(|(at, entry)| at != self.view.home && !is_temporary(entry)),
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_disposable = name.to_ascii_lowercase().contains("cache")
            || DISPOSABLE.contains(&&*name)
            || DISPOSABLE_ENDINGS.iter().any(|end| name.ends_with(end));
        (is_tools && is_disposable) || DISPOSABLE_PATHS.iter().any(|end| path.ends_with(end))
    }

    /// A rename leaves the times of the files in a directory as they were.
    fn came_whole(&self, path: &Path, node: &Node) -> bool {
        let was_renamed = node.modified < self.began - TICK && node.changed >= self.began - TICK;
        is_commands(self.view, path) && (was_renamed || !self.is_kept)
    }

    fn was_written(&self, directory: &Directory, name: &OsStr, path: &Path, node: &Node) -> bool {
        match self.view.entries.at(path) {
            None => node.changed >= self.began - TICK,
            Some(Entry::File(given)) => {
                let longest = given.len() as u64 + 1;
                let read = (directory.file(name)).and_then(|it| read_at_most(it, longest));
                node.changed >= self.began - TICK && !read.is_ok_and(|found| found == *given)
            }
            // A mount point or a link of the view's.
            Some(_) => false,
        }
    }

    /// How the user is told of a write to `path`, if they are.
    fn name_for<'a>(&self, path: &'a Path, is_link: bool) -> Option<&'a Path> {
        let Some((root, Entry::Toolchain)) = self.view.entries.covering(path) else {
            return Some(path);
        };
        let is_installed = |at: &&Path| INSTALLED.iter().any(|name| at.ends_with(name));
        let above = path
            .ancestors()
            .skip(1)
            .take_while(|at| at.starts_with(root));
        // Without an overlay, a toolchain is a directory of links to the host's files.
        let is_hosts = is_link && path.symlink_metadata().is_ok();
        let is_in_home = |at: &Path| at.starts_with(&self.view.home) && at != self.view.home;
        let mut own = root
            .ancestors()
            .take_while(|at| *at == root || is_in_home(at));
        let is_cache = own.any(|at| self.is_passed_over(at))
            || self.caches.iter().any(|cache| root.starts_with(cache));
        let is_routine = path
            .iter()
            .any(|name| HOUSEKEEPING.iter().any(|it| name == *it));
        (!is_hosts && !is_cache && !is_routine)
            .then(|| above.filter(is_installed).last().unwrap_or(path))
    }
}
