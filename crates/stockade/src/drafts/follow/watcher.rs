//! Finds the paths that have changed in a tree: by inotify, and by looking where that falls short.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{AtFlags, StatxFlags, statx};

use super::{Excluded, file_clock};
use crate::base::bell::Bell;
use crate::base::files::{Directory, Nanos, Tree, birth_time, unless_shortage};
use crate::drafts::layer::LONGEST_PATH;

const WATCHED: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::EXCL_UNLINK);

/// A steady writer must not keep one look from ending. The rest wait for the next.
const MOST_EVENTS: usize = 1 << 20;

/// What a bounded watcher may spend on the paths of directories.
const MOST_PATH_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Change {
    /// Whether the path had an entry at the last look.
    pub was_there: bool,
    /// It is now a directory that it was not then. All that it holds is listed too.
    pub is_new_directory: bool,
    /// It was only closed after being open for writing, which may have been through a mapping.
    pub is_doubtful: bool,
    /// It is known to be the same file as before, with other contents or attributes.
    pub is_in_place: bool,
}

/// By the path from the top of the tree.
pub type Changes = BTreeMap<PathBuf, Change>;

struct Known {
    /// Its inode and its time of birth, since inode numbers are soon used again.
    identity: (u64, Nanos),
    watch: Option<i32>,
    /// Each ended by a NUL. After an overflow, only these say what was deleted.
    names: Box<[u8]>,
}

pub struct Watcher {
    tree: Tree,
    excluded: Excluded,
    inotify: Option<OwnedFd>,
    most_watches: usize,
    directories: BTreeMap<PathBuf, Known>,
    by_watch: HashMap<i32, PathBuf>,
    /// Every change before this has been reported.
    since: Nanos,
    must_look_everywhere: bool,
    path_bytes: usize,
    most_path_bytes: usize,
    is_full: bool,
    /// Cuts a long walk short.
    pub end: Option<Arc<Bell>>,
}

impl Watcher {
    /// Its first look reports what has changed `since`. It takes a `share` of the user's watches,
    /// which the programs in the sandbox need too.
    pub fn new(top: Directory, excluded: Excluded, since: Nanos, share: usize) -> Watcher {
        let limit = std::fs::read_to_string("/proc/sys/user/max_inotify_watches");
        let limit = limit.ok().and_then(|text| text.trim().parse().ok());
        Watcher {
            tree: Tree::on(top),
            excluded,
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(),
            most_watches: limit.unwrap_or(8192usize) / share,
            directories: BTreeMap::new(),
            by_watch: HashMap::new(),
            since,
            must_look_everywhere: false,
            path_bytes: 0,
            most_path_bytes: usize::MAX,
            is_full: false,
            end: None,
        }
    }

    /// For a tree that commands write, and could fill this process's memory with.
    pub fn bounded(mut self) -> Watcher {
        self.most_path_bytes = MOST_PATH_BYTES;
        self
    }

    /// Whether it has passed directories over, and so no longer sees every change.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// It can be read when there are changes.
    pub fn bell(&self) -> Option<BorrowedFd<'_>> {
        self.inotify.as_ref().map(AsFd::as_fd)
    }

    /// How many directories have no watch, and are looked through each time.
    pub fn unwatched(&self) -> usize {
        self.directories.len().saturating_sub(self.by_watch.len())
    }

    /// After an error, the next call finds the same changes again.
    pub fn changes(&mut self) -> io::Result<Changes> {
        let (began, mut changes) = (file_clock(), Changes::new());
        let mut replaced = self.read_events(&mut changes);
        let is_everywhere = std::mem::replace(&mut self.must_look_everywhere, true);
        self.tree.forget();
        if self.directories.is_empty() {
            let walked = self.add("".as_ref(), self.since, &mut changes);
            walked.inspect_err(|_| self.remove("".as_ref()))?;
        } else {
            if is_everywhere || self.unwatched() > 0 {
                self.look(is_everywhere, &mut changes, &mut replaced)?;
            }
            self.update(&mut changes, &replaced)?;
        }
        (self.since, self.must_look_everywhere) = (began, false);
        Ok(changes)
    }

    /// Returns the paths at which a directory came or went.
    fn read_events(&mut self, changes: &mut Changes) -> BTreeSet<PathBuf> {
        let (mut replaced, mut buffer) = (BTreeSet::new(), [MaybeUninit::uninit(); 16 << 10]);
        let Some(inotify) = &self.inotify else {
            return replaced;
        };
        let mut events = inotify::Reader::new(inotify, &mut buffer);
        for _ in 0..MOST_EVENTS {
            let Ok(event) = events.next() else { break };
            let kinds = event.events();
            self.must_look_everywhere |=
                kinds.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            let path = match (self.by_watch.get(&event.wd()), event.file_name()) {
                (Some(directory), Some(name)) => directory.join(OsStr::from_bytes(name.to_bytes())),
                (Some(top), None) if *top == *"" && kinds.contains(ReadFlags::ATTRIB) => {
                    top.clone()
                }
                _ => continue,
            };
            if self.excluded.has(&path) {
                continue;
            }
            let in_place = ReadFlags::MODIFY | ReadFlags::ATTRIB | ReadFlags::CLOSE_WRITE;
            if kinds.contains(ReadFlags::ISDIR) && !kinds.intersects(in_place) {
                replaced.insert(path.clone());
            }
            let change = changes.entry(path).or_insert(Change {
                is_doubtful: true,
                is_in_place: true,
                ..Change::default()
            });
            change.is_doubtful &= kinds.contains(ReadFlags::CLOSE_WRITE);
            change.is_in_place &= kinds.intersects(in_place);
        }
        replaced
    }

    /// Compares directories with what is known of them.
    fn look(
        &self,
        is_everywhere: bool,
        changes: &mut Changes,
        replaced: &mut BTreeSet<PathBuf>,
    ) -> io::Result<()> {
        let all = self.directories.iter();
        for (path, known) in all.filter(|(_, it)| is_everywhere || it.watch.is_none()) {
            let Some((directory, identity, names)) = self.list(path)? else {
                continue;
            };
            if identity != known.identity {
                replaced.insert(path.clone());
                changes.entry(path.clone()).or_default();
                continue;
            }
            let mut missing: HashSet<_> = names_in(&known.names).collect();
            let mut changed = Vec::new();
            for name in &names {
                let is_recent =
                    |since| matches!(directory.node(name), Ok(Some(it)) if it.changed >= since);
                if !missing.remove(&**name) || is_recent(self.since) {
                    changed.push(&**name);
                }
            }
            let changed = changed.into_iter().chain(missing).map(|it| path.join(it));
            for path in changed.filter(|path| !self.excluded.has(path)) {
                let change = changes.entry(path).or_default();
                (change.is_doubtful, change.is_in_place) = (false, false);
            }
        }
        Ok(())
    }

    /// Brings what is known up to date, and completes `changes`.
    fn update(&mut self, changes: &mut Changes, replaced: &BTreeSet<PathBuf>) -> io::Result<()> {
        let (mut gone, mut new) = (Vec::new(), Vec::new());
        let mut by_directory: BTreeMap<&Path, Vec<(&OsStr, bool, &mut Change)>> = BTreeMap::new();
        for (path, change) in changes.iter_mut() {
            let Some((parent, name)) = path.parent().zip(path.file_name()) else {
                continue;
            };
            let node = self
                .tree
                .node(path)
                .or_else(|it| unless_shortage(it).map(|()| None))?;
            let is_directory = node.is_some_and(|it| it.is_directory());
            let was_known = self.directories.contains_key(path);
            let is_same = was_known && is_directory && !replaced.contains(path);
            gone.extend((was_known && !is_same).then(|| path.clone()));
            new.extend((is_directory && !is_same).then(|| path.clone()));
            change.is_new_directory = is_directory && !is_same;
            by_directory
                .entry(parent)
                .or_default()
                .push((name, node.is_some(), change));
        }
        for (directory, entries) in by_directory {
            let Some(known) = self.directories.get_mut(directory) else {
                continue;
            };
            let mut names: HashSet<_> = names_in(&known.names).collect();
            for (name, is_there, change) in entries {
                change.was_there = names.remove(name);
                names.extend(is_there.then_some(name));
            }
            known.names = joined(names);
        }
        // A directory that was moved keeps its watch, which its old path must give up first.
        gone.iter().for_each(|path| self.remove(path));
        for path in new {
            if !self.directories.contains_key(&path) {
                self.add(&path, Nanos::MIN, changes)?;
            }
        }
        Ok(())
    }

    /// Watches `top` and all beneath it, and reports what has changed there `since`.
    fn add(&mut self, top: &Path, since: Nanos, changes: &mut Changes) -> io::Result<()> {
        let mut pending = vec![(top.to_owned(), since)];
        while let Some((path, mut since)) = pending.pop() {
            if self.path_bytes > self.most_path_bytes {
                self.is_full = true;
                return Ok(());
            }
            self.path_bytes += path.as_os_str().len();
            // The watch comes first, so that nothing falls between it and the listing.
            let watch = self.watch(&path);
            let listed = self.list(&path)?;
            let identity = listed.as_ref().map_or((0, 0), |it| it.1);
            if identity.1 >= since && path != *"" {
                changes.entry(path.clone()).or_default().is_new_directory = true;
                since = Nanos::MIN;
            }
            let mut names = Box::default();
            if let Some((directory, _, found)) = listed {
                for name in &found {
                    let path = path.join(name);
                    let node = directory.node(name).ok().flatten();
                    let Some(node) = node.filter(|_| !self.excluded.has(&path)) else {
                        continue;
                    };
                    if node.changed >= since {
                        changes.entry(path.clone()).or_default();
                    }
                    if node.is_directory() && path.as_os_str().len() <= LONGEST_PATH {
                        pending.push((path, since));
                    }
                }
                names = joined(found.iter().map(|it| &**it));
            }
            self.by_watch.extend(watch.map(|it| (it, path.clone())));
            let known = Known {
                identity,
                watch,
                names,
            };
            self.directories.insert(path, known);
        }
        Ok(())
    }

    fn watch(&self, path: &Path) -> Option<i32> {
        let has_room = self.by_watch.len() < self.most_watches;
        let directory = self
            .tree
            .directory(path)
            .ok()
            .filter(|it| has_room && !it.is_remote())?;
        let exact = format!("/proc/self/fd/{}", directory.as_fd().as_raw_fd());
        let watch = inotify::add_watch(self.inotify.as_ref()?, exact, WATCHED).ok();
        // One directory may be mounted at two paths.
        watch.filter(|it| !self.by_watch.contains_key(it))
    }

    fn remove(&mut self, top: &Path) {
        let onward = self
            .directories
            .range(top.to_owned()..)
            .map(|(path, _)| path);
        for path in Vec::from_iter(onward.take_while(|it| it.starts_with(top)).cloned()) {
            self.path_bytes = self.path_bytes.saturating_sub(path.as_os_str().len());
            let watch = self.directories.remove(&path).and_then(|known| known.watch);
            if let Some((inotify, watch)) = self.inotify.as_ref().zip(watch) {
                self.by_watch.remove(&watch);
                let _ = inotify::remove_watch(inotify, watch);
            }
        }
    }

    /// None for a directory that has gone, cannot be read, or is the kernel's.
    fn list(&self, path: &Path) -> io::Result<Option<Listing>> {
        if self
            .end
            .as_ref()
            .is_some_and(|it| it.rings_within(Duration::ZERO))
        {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let list = || -> io::Result<Listing> {
            let directory = self.tree.directory(path)?;
            let wanted = StatxFlags::INO | StatxFlags::BTIME;
            let it = statx(&*directory, "", AtFlags::EMPTY_PATH, wanted)?;
            let names = (!directory.is_kernels()).then(|| directory.names());
            Ok((
                directory,
                (it.stx_ino, birth_time(&it).unwrap_or_default()),
                names.transpose()?.unwrap_or_default(),
            ))
        };
        (list().map(Some)).or_else(|error| unless_shortage(error).map(|()| None))
    }
}

type Listing = (Arc<Directory>, (u64, Nanos), Vec<OsString>);

fn names_in(joined: &[u8]) -> impl Iterator<Item = &OsStr> {
    let names = joined.split(|byte| *byte == 0);
    names.filter(|it| !it.is_empty()).map(OsStr::from_bytes)
}

fn joined<'a>(names: impl IntoIterator<Item = &'a OsStr>) -> Box<[u8]> {
    let ended = names.into_iter().flat_map(|it| [it.as_bytes(), b"\0"]);
    ended.flatten().copied().collect()
}
