//! How much a command's files have grown, wherever it can write.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, Stat};
use rustix::fs::{lstat, openat, stat, statat, statfs, statvfs};

use crate::backends::contract::ProcessTree;
use crate::base::files::Directory;
use crate::base::paths::children;

/// Each level holds a descriptor.
const DEEPEST: usize = 64;
/// An empty file takes an inode.
const SMALLEST: u64 = 256;
const TMPFS_MAGIC: u64 = 0x0102_1994;

/// A device and an inode.
type Identity = (u64, u64);

#[derive(Default)]
pub(super) struct Footprint {
    /// What was last measured.
    pub bytes: u64,
    places: Vec<PathBuf>,
    before: Listing,
    /// What was in use on each file system at the start, and at the last listing.
    in_use: HashMap<u64, [u64; 2]>,
    /// The earliest time for the next listing, and the latest.
    next: Option<[Instant; 2]>,
}

#[derive(Default)]
struct Listing {
    sizes: HashMap<Identity, u64>,
    /// The directories that could not be looked into.
    closed: HashSet<Identity>,
}

impl Footprint {
    pub fn before(places: Vec<PathBuf>) -> Footprint {
        Footprint {
            before: Listing::of(&places),
            in_use: in_use(&places)
                .map(|(device, it)| (device, [it; 2]))
                .collect(),
            places,
            ..Footprint::default()
        }
    }

    /// Many files are listed seldom, unless their file systems are filling fast enough to matter.
    pub fn may_have_passed(&mut self, limit: u64, tree: &dyn ProcessTree, pids: &[u32]) -> bool {
        let now = Instant::now();
        let is_due = self.next.is_none_or(|[earliest, latest]| {
            let taken = || self.taken_since(1, tree, |_| true);
            now >= latest || (now >= earliest && self.bytes + taken() > limit)
        });
        // Once it has, the run is killed, and its removed files are gone at the next look.
        if is_due && self.bytes <= limit {
            self.measure(tree, pids);
            self.next = Some([2, 20].map(|times| now + now.elapsed() * times));
        }
        self.bytes > limit
    }

    /// It includes the files with no name that these processes have open for writing.
    pub fn measure(&mut self, tree: &dyn ProcessTree, pids: &[u32]) -> u64 {
        let places = self.all_places(tree);
        for (device, bytes) in in_use(&places) {
            self.in_use.entry(device).or_default()[1] = bytes;
        }
        let mut now = Listing::of(&places);
        (pids.iter().flat_map(|&pid| removed_but_open(pid))).for_each(|file| _ = now.add(&file));
        let earlier = |it| self.before.sizes.get(it).copied().unwrap_or(0);
        let grown = now
            .sizes
            .iter()
            .map(|(it, size)| size.saturating_sub(earlier(it)));
        // What is behind a directory that the command has closed is known only to its file system.
        let closed =
            HashSet::<u64>::from_iter(now.closed.difference(&self.before.closed).map(|it| it.0));
        let unseen = self.taken_since(0, tree, |device| closed.contains(&device));
        self.bytes = unseen.max(grown.sum());
        self.bytes
    }

    fn all_places(&self, tree: &dyn ProcessTree) -> Vec<PathBuf> {
        let private = tree.unkept().into_iter().map(|(_, place)| place);
        self.places.iter().cloned().chain(private).collect()
    }

    /// How much more is in use than at one of the two moments, on the file systems that `count`.
    fn taken_since(
        &self,
        moment: usize,
        tree: &dyn ProcessTree,
        count: impl Fn(u64) -> bool,
    ) -> u64 {
        let earlier = |device| self.in_use.get(&device).map_or(0, |it| it[moment]);
        let each = in_use(&self.all_places(tree)).filter(|(device, _)| count(*device));
        each.map(|(device, bytes)| bytes.saturating_sub(earlier(device)))
            .sum()
    }
}

/// What the files in its private directories take of the machine's memory.
pub(super) fn in_memory(tree: &dyn ProcessTree) -> u64 {
    let is_own = |it: &PathBuf| {
        it.starts_with("/proc") && statfs(it).is_ok_and(|it| it.f_type as u64 == TMPFS_MAGIC)
    };
    let places = tree
        .unkept()
        .into_iter()
        .map(|(_, place)| place)
        .find(is_own);
    in_use(places.as_slice()).map(|(_, bytes)| bytes).sum()
}

fn in_use(places: &[PathBuf]) -> impl Iterator<Item = (u64, u64)> + use<> {
    let of = |place: &PathBuf| {
        let disk = statvfs(place).ok()?;
        let blocks = disk.f_blocks.saturating_sub(disk.f_bfree);
        Some((
            stat(place).ok()?.st_dev,
            blocks.saturating_mul(disk.f_frsize),
        ))
    };
    HashMap::<_, _>::from_iter(places.iter().filter_map(of)).into_iter()
}

fn removed_but_open(pid: u32) -> impl Iterator<Item = Stat> {
    // The first thread may have exited, and then has no descriptors to tell of.
    let threads = children(format!("/proc/{pid}/task").as_ref());
    let mut lists = threads.map(|it| Vec::from_iter(children(&it.join("fd"))));
    let links = lists.find(|it| !it.is_empty()).unwrap_or_default();
    links.into_iter().filter_map(|link| {
        let file = lstat(&link)
            .ok()
            .filter(|it| it.st_mode & 0o200 != 0)
            .and_then(|_| stat(&link).ok())?;
        let is_removed = file.st_nlink == 0 && kind(&file) == FileType::RegularFile;
        let is_memory = |path: PathBuf| path.to_string_lossy().starts_with("/memfd:");
        (is_removed && !link.read_link().is_ok_and(is_memory)).then_some(file)
    })
}

fn kind(entry: &Stat) -> FileType {
    FileType::from_raw_mode(entry.st_mode)
}

impl Listing {
    fn of(places: &[PathBuf]) -> Listing {
        let mut listing = Listing::default();
        (places.iter().map(PathBuf::as_path).map(Path::as_os_str))
            .for_each(|it| _ = listing.visit(CWD, it, 0));
        listing
    }

    /// Says whether it is new to the listing.
    fn add(&mut self, entry: &Stat) -> bool {
        let size = SMALLEST.max(entry.st_blocks as u64 * 512);
        (self.sizes.insert((entry.st_dev, entry.st_ino), size)).is_none()
    }

    /// It is false if the directory around the entry is closed.
    fn visit(&mut self, parent: BorrowedFd<'_>, name: &OsStr, depth: usize) -> bool {
        let entry = match statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(entry) => entry,
            Err(error) => return error.kind() != ErrorKind::PermissionDenied,
        };
        if self.add(&entry) && kind(&entry) == FileType::Directory {
            let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let opened = openat(parent, name, flags, Mode::empty()).map(Directory::on);
            let is_seen = match opened
                .map_err(Into::into)
                .and_then(|it| Ok((it.names()?, it)))
            {
                Ok((names, directory)) => {
                    depth < DEEPEST
                        && names
                            .iter()
                            .all(|it| self.visit(directory.as_fd(), it, depth + 1))
                }
                Err::<_, std::io::Error>(error) => error.kind() != ErrorKind::PermissionDenied,
            };
            self.closed
                .extend((!is_seen).then_some((entry.st_dev, entry.st_ino)));
        }
        true
    }
}
