//! The copies in a pool: each is one run's, or waits for the next.

use std::cmp::Reverse;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::apart::pools;
use super::mark::{CARRYING, IDLE, Mark, SERVING, boot};
use super::{Placement, Surveyed};
use crate::base::files::{Directory, Lock, Nanos, names_in, now, remove_all};
use crate::base::fingerprint::{Fingerprint, key_of};
use crate::base::id::new_id;
use crate::base::paths::children;

const TOP: &str = "tree";
const CLOCK: &str = "clock";
const ATTEMPTS: usize = 64;

/// How many copies may wait, of one workspace and of all, and how large they may be.
pub const MOST_OF_A_KIND: usize = 4;
const MOST_IN_ALL: usize = 16;
const MOST_BYTES: u64 = 16 << 30;

/// No file system's clock moves in longer steps.
const LONGEST_TICK: Duration = Duration::from_secs(3);

/// One directory of the pool, locked. When this is dropped it goes back, or is removed.
pub struct Slot {
    pub path: PathBuf,
    draft: Option<PathBuf>,
    /// The directory that takes what commands write here, if that is to be kept.
    pub heir: Option<PathBuf>,
    mark: Option<Mark>,
    is_retired: bool,
    is_left: bool,
    _lock: Lock,
}

/// The start of the names of the slots that can serve these trees. It is short, since it ends up
/// in the paths of a command's sockets.
pub fn kind_of(roots: &[PathBuf], placement: Placement) -> String {
    let mut fingerprint = Fingerprint::default();
    fingerprint.add(&[placement as u8]);
    (roots.iter()).for_each(|root| fingerprint.add(key_of(root).as_bytes()));
    shortened(&fingerprint.to_string())
}

/// The last bytes that are hashed reach only some of a key's digits, so all of them are folded in.
fn shortened(key: &str) -> String {
    let key = u128::from_str_radix(key, 16).unwrap_or_default();
    format!("{:012x}", (key ^ key >> 48 ^ key >> 96) & 0xffff_ffff_ffff)
}

fn name_for(kind: &str, draft: Option<&Path>) -> String {
    let own = draft.map_or_else(new_id, |draft| shortened(&key_of(draft)));
    format!("{kind}-{own}")
}

impl Slot {
    /// The draft's own slot, or else the latest that no draft has a claim to.
    pub fn take_idle(pool: &Path, kind: &str, draft: Option<&Path>) -> Option<Slot> {
        let own = name_for(kind, draft);
        let mut waiting = tidy(pool);
        waiting.retain(|(name, idle)| {
            *name == own || (name.starts_with(kind) && idle.drafts.is_empty())
        });
        waiting.sort_by_key(|(name, _)| *name != own);
        waiting.into_iter().find_map(|(name, _)| {
            let path = pool.join(&name);
            let lock = Lock::exclusive(&path).ok()??;
            fs::remove_file(path.join(IDLE)).ok()?;
            let mut slot = Slot::holding(path, draft, lock);
            if name != own && draft.is_some() {
                fs::rename(&slot.path, pool.join(&own)).ok()?;
                slot.path = pool.join(&own);
            }
            Some(slot)
        })
    }

    pub fn create(pool: &Path, kind: &str, draft: Option<&Path>) -> io::Result<Slot> {
        crate::base::places::make_private(pool)?;
        for attempt in 0..ATTEMPTS {
            // A draft's own name may be taken by a copy that cannot be removed.
            let name = name_for(kind, draft.filter(|_| attempt < ATTEMPTS / 2));
            let path = pool.join(&name);
            // Another run may tidy the directory away between its making and its locking.
            let made = Directory::open(pool)?.make_directory(name.as_ref());
            match made.and_then(|()| Lock::exclusive(&path)) {
                Ok(Some(lock)) => {
                    let slot = Slot::holding(path, draft, lock);
                    // An inherited set-group-id bit would give the copy two groups.
                    Directory::open(pool)?.set_mode(name.as_ref(), 0o700)?;
                    Directory::open(&slot.path)?.make_directory(TOP.as_ref())?;
                    return Ok(slot);
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => remove_unused(&path),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Err(io::Error::other("no directory for a copy could be locked"))
    }

    /// The copy that a run left, which `began` then and wrote for `heir`. Dropping it removes it.
    pub fn left_by(state: &Path, heir: &Path, began: Nanos) -> io::Result<Option<(Slot, Mark)>> {
        let mut slots = Vec::new();
        for pool in pools(state) {
            match fs::read_dir(pool) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                listed => slots.extend(listed?.flatten().map(|entry| entry.path())),
            }
        }
        for path in slots {
            let is_sought = |mark: &Mark| mark.drafts == [heir] && mark.since >= began;
            if let Some(mark) = Mark::try_read(&path, SERVING)?.filter(is_sought) {
                // A process that is dying may let go of its run before its copy.
                let lock = Lock::wait_for(&path)?;
                return Ok(Some((Slot::holding(path, None, lock), mark)));
            }
        }
        Ok(None)
    }

    fn holding(path: PathBuf, draft: Option<&Path>, lock: Lock) -> Slot {
        Slot {
            path,
            draft: draft.map(Into::into),
            heir: None,
            mark: None,
            is_retired: false,
            is_left: false,
            _lock: lock,
        }
    }

    pub fn top(&self) -> PathBuf {
        self.path.join(TOP)
    }

    pub fn manifest(&self, root: &Path) -> PathBuf {
        self.path.join(format!("manifest-{}", key_of(root)))
    }

    /// Notes that it is now an exact copy of `trees`, and so worth keeping.
    pub fn keep(&mut self, trees: &[Surveyed], placement: Placement) {
        self.mark = Some(Mark {
            since: now(),
            bytes: trees.iter().map(|tree| tree.bytes).sum(),
            placement,
            boot: boot(),
            roots: trees.iter().map(|tree| tree.root.clone()).collect(),
            drafts: self.draft.iter().cloned().collect(),
        });
    }

    /// Says whether what differs from the manifests is the work of commands, which is rescued if
    /// this process is killed.
    pub fn set_serving(&mut self, is_serving: bool) -> io::Result<()> {
        match (&self.mark, &self.heir) {
            (Some(mark), Some(heir)) if is_serving => {
                let (drafts, mark) = (vec![heir.clone()], mark.clone());
                Mark { drafts, ..mark }.write(&self.path, SERVING)
            }
            _ => [SERVING, CARRYING]
                .iter()
                .try_for_each(|name| remove_all(&self.path.join(name))),
        }
    }

    /// Notes that files are about to leave the copy. If some already have, returns since when.
    pub fn begin_carrying(&self) -> io::Result<Option<Nanos>> {
        let directory = Directory::open(&self.path)?;
        let earlier = directory.node(CARRYING.as_ref())?;
        if earlier.is_none() {
            directory.write_file(CARRYING.as_ref(), &[], 0o600)?;
        }
        Ok(earlier.map(|note| note.changed))
    }

    /// Leaves it as it is, as this process's death would.
    pub fn leave(&mut self) {
        self.is_left = true;
    }

    pub fn retire(&mut self) {
        self.is_retired = true;
    }

    /// Whether any process has its working directory here, where the system says.
    pub fn has_a_process_inside(&self) -> bool {
        let mut directories = children("/proc".as_ref()).flat_map(|it| it.join("cwd").read_link());
        directories.any(|directory| directory.starts_with(&self.path))
    }

    /// Waits until any further change to a file here must give it a new change time.
    pub fn await_tick(&self) -> io::Result<()> {
        let directory = Directory::open(&self.path)?;
        if directory.node(CLOCK.as_ref())?.is_none() {
            directory.write_file(CLOCK.as_ref(), &[], 0o600)?;
        }
        let read_clock = || -> io::Result<Option<Nanos>> {
            directory.set_modified(CLOCK.as_ref(), now())?;
            Ok(directory.node(CLOCK.as_ref())?.map(|node| node.changed))
        };
        let (first, began) = (read_clock()?, Instant::now());
        while read_clock()? <= first && began.elapsed() < LONGEST_TICK {
            std::thread::sleep(Duration::from_micros(500));
        }
        Ok(())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.is_left {
            return;
        }
        // On Windows a command can leave access lists and streams that no manifest records.
        let mark = (self.mark.take()).filter(|_| !self.is_retired && !cfg!(windows));
        let idle = |mut mark: Mark| {
            self.set_serving(false)
                .and_then(|()| mark.write(&self.path, IDLE))
        };
        match mark.map(idle) {
            Some(Ok(())) => drop(self.path.parent().map(tidy)),
            _ => remove(&self.path),
        }
    }
}

/// For when a named draft has gone, whose files its copy holds too.
pub fn tidy_copies(state: &Path) {
    pools(state).for_each(|pool| drop(tidy(&pool)));
}

/// Removes what dead runs left and what is past the pool's limits. Returns the rest, latest first.
fn tidy(pool: &Path) -> Vec<(String, Mark)> {
    let names = names_in(pool);
    let mut waiting = Vec::new();
    for name in names.into_iter().flatten().flat_map(|it| it.into_string()) {
        let slot = pool.join(&name);
        let is_wanted = || {
            [SERVING, IDLE]
                .iter()
                .any(|it| !matches!(Mark::try_read(&slot, it), Ok(None)))
        };
        match Mark::read(&slot, IDLE) {
            Some(idle) => waiting.push((name, idle)),
            None if is_wanted() => {}
            // Its run may have ended since the last look.
            None => match Lock::exclusive(&slot) {
                Ok(Some(_lock)) if !is_wanted() => remove(&slot),
                _ => {}
            },
        }
    }
    waiting.sort_by_key(|(_, idle)| Reverse(idle.since));
    let mut kept: Vec<(String, Mark)> = Vec::new();
    for (name, idle) in waiting {
        let kind = name.split('-').next().unwrap_or_default();
        let alike = kept.iter().filter(|(other, _)| other.starts_with(kind));
        let bytes = (kept.iter()).fold(idle.bytes, |sum, it| sum.saturating_add(it.1.bytes));
        match alike.count() < MOST_OF_A_KIND && kept.len() < MOST_IN_ALL && bytes <= MOST_BYTES {
            true => kept.push((name, idle)),
            false => remove_unused(&pool.join(name)),
        }
    }
    kept
}

fn remove_unused(slot: &Path) {
    if let Ok(Some(_lock)) = Lock::exclusive(slot) {
        remove(slot);
    }
}

/// The next tidying retries whatever is left.
fn remove(slot: &Path) {
    for mark in [IDLE, SERVING] {
        let _ = fs::remove_file(slot.join(mark));
    }
    let _ = remove_all(slot);
}
