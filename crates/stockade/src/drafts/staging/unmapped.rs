//! Finds the entries that overlayfs will refuse to copy up.
//!
//! An unprivileged user's namespace maps one user and one group, and copying up an entry with any
//! other fails with `EOVERFLOW`. Finding them all takes a walk of the tree, which a start cannot
//! afford. So each start looks at the top of the tree and trusts a remembered walk for the rest,
//! and a run that lasts long enough walks again in the background.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::fs::{Access, AtFlags, Dir, accessat, statat};
use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Serialize};

use crate::base::files::{Nanos, Node, Tree, now, read_json};
use crate::base::fingerprint::key_of;
use crate::base::os::make_private_directories;
use crate::base::stored_path;

/// How many entries are looked at by every start, by one that renews a small tree's walk, and by
/// the first start in a tree.
const EVERY_START: usize = 48;
const SMALL_TREE: usize = 2000;
const FIRST_START: usize = 20_000;

/// A walk is renewed once it is this old for each entry, which spends about 2% of the time on it.
const FRESH_FOR_EACH_ENTRY: Nanos = 100_000;

/// Short runs are over before a background walk would get anywhere.
const BACKGROUND_DELAY: Duration = Duration::from_millis(50);

pub const MOST_FOUND: usize = 20_000;

#[derive(Default, Serialize, Deserialize)]
struct Walk {
    root_inode: u64,
    ended: Nanos,
    visited: usize,
    is_complete: bool,
    #[serde(with = "stored_path::list")]
    found: Vec<PathBuf>,
}

/// A walk in the background, which is abandoned when this is dropped.
pub struct Renewal {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Renewal {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

pub fn is_unmapped(node: Node) -> bool {
    node.owner != geteuid().as_raw() || node.group != getegid().as_raw()
}

/// Paths beneath `root`, parents first. Some may have changed since they were found.
pub fn find(root: &Path, cache: &Path) -> (Vec<PathBuf>, Option<Renewal>) {
    let top = walk(root, |visited| visited < EVERY_START);
    if top.is_complete {
        return (top.found, None);
    }
    let memory = cache.join("unmapped").join(key_of(root));
    let is_stale = |known: &Walk| {
        !(0..known.visited as Nanos * FRESH_FOR_EACH_ENTRY).contains(&(now() - known.ended))
    };
    let walk_now = |most| remember(&memory, walk(root, |visited| visited < most));
    let known = read_json::<Walk>(&memory).ok().flatten();
    let known = match known.filter(|known| known.root_inode == top.root_inode) {
        None => walk_now(FIRST_START),
        Some(known) if known.visited < SMALL_TREE && is_stale(&known) => walk_now(FIRST_START),
        Some(known) => known,
    };
    let renewal = (!known.is_complete || is_stale(&known)).then(|| renew(root.to_owned(), memory));
    let mut found = [top.found, known.found].concat();
    found.sort();
    found.dedup();
    (found, renewal)
}

fn renew(root: PathBuf, memory: PathBuf) -> Renewal {
    let (stop, stopped) = mpsc::channel();
    let work = move || {
        if stopped.recv_timeout(BACKGROUND_DELAY) == Err(RecvTimeoutError::Timeout) {
            let walk = walk(&root, |_| stopped.try_recv() == Err(TryRecvError::Empty));
            if walk.is_complete {
                remember(&memory, walk);
            }
        }
    };
    Renewal {
        stop,
        thread: thread::Builder::new().spawn(work).ok(),
    }
}

/// Without a writable cache, every start is a first start.
fn remember(memory: &Path, walk: Walk) -> Walk {
    let _ = make_private_directories(memory.parent().unwrap_or(memory))
        .and_then(|()| stockade_sys::files::replace(memory, &serde_json::to_vec(&walk)?));
    walk
}

/// Goes level by level. It finds what the user may change, and unmapped directories above that.
fn walk(root: &Path, mut go_on: impl FnMut(usize) -> bool) -> Walk {
    let mut walk = Walk::default();
    let Ok(tree) = Tree::open(root) else {
        return walk;
    };
    let Ok(top) = rustix::fs::fstat(tree.root()) else {
        return walk;
    };
    walk.root_inode = Node::from(top).inode;
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // Each directory comes with whether one at or above it is unmapped and has not been listed.
    let mut pending = VecDeque::from([(PathBuf::new(), false)]);
    while let Some((path, mut is_blocked)) = pending
        .pop_front()
        .filter(|_| walk.found.len() < MOST_FOUND)
    {
        let Ok(directory) = tree.directory(&path) else {
            continue;
        };
        for entry in Dir::read_from(&*directory)
            .into_iter()
            .flatten()
            .map_while(Result::ok)
        {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            if !go_on(walk.visited) {
                walk.ended = now();
                return walk;
            }
            walk.visited += 1;
            let Some(stat) = statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW)
                .ok()
                .filter(|stat| stat.st_dev == top.st_dev)
            else {
                continue;
            };
            let node = Node::from(stat);
            let is_unmapped = node.owner != user || node.group != group;
            let may_change = node.owner == user
                || accessat(&directory, name, Access::WRITE_OK, AtFlags::empty()).is_ok();
            if may_change && is_unmapped {
                walk.found.push(path.join(name));
            } else if may_change && std::mem::take(&mut is_blocked) {
                walk.found.push(path.clone());
            }
            if node.is_directory() {
                pending.push_back((path.join(name), !may_change && (is_blocked || is_unmapped)));
            }
        }
    }
    (walk.ended, walk.is_complete) = (now(), true);
    walk
}
