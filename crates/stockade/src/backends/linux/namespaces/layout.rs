//! Chooses the kind of mount for each entry of a view.

use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::fallbacks::{Fallbacks, no_overlay};
use super::host::{DEVICES, Host, STATE_IS_OVERLAID, is_kernel};
use super::purpose::Upper;
use crate::backends::linux::mount_table::HostMount;
use crate::view::{Entry, Table, View};

const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Mount {
    /// The host's own files. `as_caller` gives root's command root's rights to them.
    Bind {
        writable: bool,
        as_caller: bool,
    },
    /// A part of an overlay on `root`, through which no socket or pipe of the host's works.
    Overlay {
        root: PathBuf,
        upper: Upper,
        as_caller: bool,
    },
    /// A copy of the tree, which lacks what is hidden and has no socket or pipe of the host's.
    Copy,
    /// What is already there, mounted on itself so that it cannot be renamed or replaced.
    Pin {
        writable: bool,
    },
    /// An empty thing over a hidden one.
    Mask,
    /// An empty directory in memory, with this mode.
    Scratch(u32),
    File(Vec<u8>),
    Link(PathBuf),
    /// The host's device at this path.
    Device(PathBuf),
    /// What is at this other path of the host's, such as a cgroup, read-only.
    Alias(PathBuf),
    Processes,
    Terminals,
}

impl Mount {
    pub fn is_writable(&self) -> bool {
        match *self {
            Mount::Bind { writable, .. } | Mount::Pin { writable } => writable,
            Mount::Overlay { upper, .. } => upper != Upper::None,
            Mount::Copy | Mount::Scratch(_) => true,
            _ => false,
        }
    }

    pub fn writes_in_place(&self) -> bool {
        matches!(self, Mount::Bind { .. } | Mount::Pin { .. }) && self.is_writable()
    }
}

/// A hidden path that only a mask covers. The mask goes if the host replaces the path.
pub(super) struct Masked {
    pub path: PathBuf,
    /// Whether it is Stockade's own directory, which nothing replaces.
    pub is_own: bool,
    pub identity: Option<(u32, u32, u64)>,
}

#[derive(Default)]
pub(super) struct Layout {
    /// By the paths that the command knows.
    pub mounts: Table<Mount>,
    /// The real paths of those that are elsewhere on the host.
    pub sources: Table<PathBuf>,
    /// With another root, the directories on the way to what lies on it, and their modes.
    pub ways: Table<u32>,
    pub masks: Vec<Masked>,
    /// Stockade's own directories that must be made and masked, or the command could fill them.
    pub missing: Vec<PathBuf>,
}

impl Layout {
    pub fn new(view: &View, host: &Host, fallbacks: &Fallbacks) -> Result<Layout, SandboxError> {
        let chooser = Chooser {
            view,
            host,
            fallbacks,
        };
        let mut layout = Layout::default();
        for (path, entry) in view.entries.iter() {
            if !chooser.is_shown_from_above(path, entry) {
                layout.mounts.set(path, chooser.mount(path, entry)?);
            }
        }
        layout.add_kernel_files(host);
        layout.mask_hidden(view, host);
        layout.mask_kernel_mounts(host);
        layout.pin_ancestors();
        Ok(layout)
    }

    pub fn source<'a>(&'a self, path: &'a Path) -> &'a Path {
        self.sources.at(path).map_or(path, |it| it)
    }

    /// Lets runtimes size their heaps and thread pools, unless a grant decides what is there.
    pub fn add_cgroup(&mut self, view: &View, cgroups: Vec<(PathBuf, &Path)>) {
        for (point, own) in cgroups {
            let mounts = &self.mounts;
            let is_bare = (mounts.covering(&point)).is_none_or(|it| it.0.parent().is_none());
            let is_free = is_bare && mounts.beneath(&point).count() == 0;
            if is_free && view.why_hidden(&point).is_none() {
                self.mounts.set(point, Mount::Alias(own.into()));
            }
        }
    }

    fn add_kernel_files(&mut self, host: &Host) {
        self.mounts.set("/proc", Mount::Processes);
        // It lists the keys of everyone who has the command's host uid.
        if host.stat("/proc/keys".as_ref()).is_some() {
            self.mounts
                .set("/proc/keys", Mount::Device("/dev/null".into()));
        }
        self.mounts.set("/dev/pts", Mount::Terminals);
        for path in DEVICES {
            if host.stat(path.as_ref()).is_some() {
                self.mounts.set(path, Mount::Device(path.into()));
            }
        }
        for (path, target) in DEVICE_LINKS {
            self.mounts.set(path, Mount::Link(target.into()));
        }
    }

    /// An overlay hides with a whiteout. A bind mount has only masks.
    fn mask_hidden(&mut self, view: &View, host: &Host) {
        let places = &host.places;
        for path in &view.hidden {
            if let Some((_, Mount::Overlay { .. } | Mount::Copy)) = self.mounts.covering(path) {
                continue;
            }
            let is_own = places.own().contains(&path.as_path());
            let is_writable = |(_, mount): (&Path, &Mount)| mount.writes_in_place();
            let identity = host.stat(path).map(|it| it.identity);
            if identity.is_some() {
                self.mounts.set(path, Mount::Mask);
            } else if is_own
                && (*path != places.config || self.mounts.covering(path).is_some_and(is_writable))
            {
                self.missing.push(path.clone());
            }
            let path = path.clone();
            self.masks.push(Masked {
                path,
                is_own,
                identity,
            });
        }
    }

    /// A bind brings along what is mounted inside it, such as the `/proc` of a chroot.
    fn mask_kernel_mounts(&mut self, host: &Host) {
        let mut inner = Vec::from_iter(host.mounts.0.iter().filter(|it| is_kernel(&it.kind)));
        inner.sort_by_key(|mount| &mount.point);
        for HostMount { point, kind, .. } in inner {
            let exposes = match self.mounts.covering(point) {
                Some((_, outer)) if outer.writes_in_place() => true,
                // These two give power even when they are read.
                Some((_, Mount::Bind { .. } | Mount::Pin { .. })) => {
                    kind == "proc" || kind == "mqueue"
                }
                _ => false,
            };
            if exposes && host.stat(point).is_some() {
                self.mounts.set(point, Mount::Mask);
            }
        }
    }

    /// A mount moves with a directory above it, and would leave its name free for an impostor.
    fn pin_ancestors(&mut self) {
        let mut pinned = Vec::new();
        for (path, _) in self
            .mounts
            .iter()
            .filter(|(_, mount)| !mount.writes_in_place())
        {
            let mut unmounted = Vec::new();
            for ancestor in path.ancestors().skip(1) {
                match self.mounts.0.get(ancestor) {
                    None => unmounted.push(ancestor.to_owned()),
                    Some(mount) if mount.writes_in_place() => pinned.append(&mut unmounted),
                    Some(_) => break,
                }
            }
        }
        for path in pinned {
            self.mounts.set(path, Mount::Pin { writable: true });
        }
    }
}

struct Chooser<'a> {
    view: &'a View,
    host: &'a Host,
    fallbacks: &'a Fallbacks,
}

impl Chooser<'_> {
    /// The entry above `path`, if that is written in place and nothing between them is hidden.
    fn written_tree_around(&self, path: &Path) -> Option<&Path> {
        let (above, entry) = self.view.entries.above(path)?;
        let mut between = path.ancestors().take_while(|at| *at != above);
        (*entry == Entry::Write && !between.any(|at| self.view.hidden.contains(at)))
            .then_some(above)
    }

    /// A mount point cannot be replaced or removed, so what is writable anyway gets no mount.
    fn is_shown_from_above(&self, path: &Path, entry: &Entry) -> bool {
        let around = self.written_tree_around(path);
        // Root's mounts are id-mapped to their owners, and another file system may be masked.
        around
            .filter(|_| *entry == Entry::Write)
            .is_some_and(|above| {
                let mut points = self.host.mounts.0.iter().map(|mount| &mount.point);
                self.host.owner_of(path) == self.host.owner_of(above)
                    && !points.any(|point| path.starts_with(point) && !above.starts_with(point))
            })
    }

    fn mount(&self, path: &Path, entry: &Entry) -> Result<Mount, SandboxError> {
        let as_caller = *entry != Entry::System && !self.fallbacks.not_mapped.contains(path);
        let bind = |writable| Mount::Bind {
            writable,
            as_caller,
        };
        let overlay = |root: &Path, upper| Mount::Overlay {
            root: root.into(),
            upper,
            as_caller,
        };
        let cache = match self.why_no_uppers() {
            None => Upper::Cache,
            Some(_) => Upper::Memory,
        };
        // A pin keeps what is at its place, so it cannot show anything beneath a mask.
        let in_place = self.written_tree_around(path).is_some();
        Ok(match entry {
            Entry::Write => bind(true),
            Entry::Copy => match self.why_trees_are_copied() {
                None => overlay(path, Upper::Tree),
                Some(why) if self.fallbacks.needs_overlay => return Err(no_overlay(path, why)),
                Some(_) => Mount::Copy,
            },
            // An overlay costs more than a dozen binds, so the toolchains in the home share one.
            Entry::Toolchain
                if path.starts_with(&self.view.home) && self.can_overlay(&self.view.home) =>
            {
                overlay(&self.view.home, cache)
            }
            Entry::Toolchain if self.can_overlay(path) => overlay(path, cache),
            Entry::Toolchain => bind(false),
            Entry::Read if in_place && !self.view.is_granted(path) && !self.hides_inside(path) => {
                Mount::Pin { writable: false }
            }
            Entry::System if self.host.landlock_judges_sockets() && !self.hides_inside(path) => {
                bind(false)
            }
            Entry::System | Entry::Read if self.can_overlay(path) => overlay(path, Upper::None),
            Entry::System | Entry::Read => bind(false),
            Entry::Socket => bind(false),
            Entry::Private(mode) => Mount::Scratch(*mode),
            Entry::File(contents) => Mount::File(contents.clone()),
            Entry::Alias(source) => Mount::Alias(source.clone()),
            Entry::Link(target) => Mount::Link(target.clone()),
        })
    }

    fn why_no_uppers(&self) -> Option<&'static str> {
        (self.fallbacks.no_uppers.then_some(STATE_IS_OVERLAID)).or(self.host.why_no_uppers)
    }

    /// A run's trees are all overlaid or all copied.
    fn why_trees_are_copied(&self) -> Option<String> {
        let mut trees = (self.view.entries.iter()).filter(|(_, entry)| **entry == Entry::Copy);
        let inner = trees.find_map(|(tree, _)| self.host.mount_inside(tree));
        let inner = inner.map(|at| format!("a file system is mounted at {}", at.display()));
        let state = self.why_no_uppers().map(String::from);
        self.fallbacks
            .trees_not_overlaid
            .clone()
            .or(state)
            .or(inner)
    }

    fn can_overlay(&self, path: &Path) -> bool {
        let declined = self.fallbacks.no_overlays
            || self.fallbacks.not_overlaid.contains(path)
            || path.starts_with("/sys");
        !declined && self.host.is_directory(path) && self.host.mount_inside(path).is_none()
    }

    fn hides_inside(&self, path: &Path) -> bool {
        self.view.hidden.iter().any(|it| it.starts_with(path))
    }
}
