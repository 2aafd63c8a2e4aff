//! The copies in the state directory: each is one run's, or waits for the next.

use std::cmp::Reverse;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Placement, Surveyed};
use crate::workspace::files::{Directory, Lock, Nanos, now, read_json};
use crate::workspace::store::{Fingerprint, key_of, new_id, stored_path};

const COPIES: &str = "copies";
const TOP: &str = "tree";
const IDLE: &str = "idle.json";
const CLOCK: &str = "clock";
const ATTEMPTS: usize = 64;

/// How many copies may wait, of one workspace and of all, how large they may be, and for how long.
pub const MOST_OF_A_KIND: usize = 4;
const MOST_IN_ALL: usize = 16;
const MOST_BYTES: u64 = 16 << 30;
const LONGEST_WAIT: Nanos = 7 * 24 * 3600 * 1_000_000_000;

/// No file system's clock moves in longer steps.
const LONGEST_TICK: Duration = Duration::from_secs(3);

/// Left by a run that ended in good order. Any other copy that is not locked is removed.
#[derive(Serialize, Deserialize)]
struct Idle {
    since: Nanos,
    bytes: u64,
    /// A copy is never flushed, so after a restart it may not be what its manifest says.
    boot: String,
    /// What it is a copy of. It goes when any of them does.
    #[serde(with = "stored_path::list")]
    roots: Vec<PathBuf>,
    /// The directory of the named draft that it served, if any.
    #[serde(with = "stored_path::list")]
    drafts: Vec<PathBuf>,
}

/// One directory of the pool, locked. When this is dropped it goes back, or is removed.
pub struct Slot {
    pub path: PathBuf,
    draft: Option<PathBuf>,
    /// What it holds and how much that is, once it is worth keeping.
    contents: Option<(Vec<PathBuf>, u64)>,
    is_retired: bool,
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
    pub fn take_idle(state: &Path, kind: &str, draft: Option<&Path>) -> Option<Slot> {
        let pool = state.join(COPIES);
        let own = name_for(kind, draft);
        let mut waiting = tidy(&pool);
        waiting.retain(|(name, idle)| {
            *name == own || (name.starts_with(kind) && !idle.drafts.iter().any(|it| it.exists()))
        });
        waiting.sort_by_key(|(name, _)| *name != own);
        waiting.into_iter().find_map(|(name, idle)| {
            let path = pool.join(&name);
            let lock = Lock::exclusive(&path).ok()??;
            fs::remove_file(path.join(IDLE)).ok()?;
            let mut slot = Slot::holding(path, draft, lock);
            if name != own && (draft.is_some() || !idle.drafts.is_empty()) {
                fs::rename(&slot.path, pool.join(&own)).ok()?;
                slot.path = pool.join(&own);
            }
            Some(slot)
        })
    }

    pub fn create(state: &Path, kind: &str, draft: Option<&Path>) -> io::Result<Slot> {
        let pool = state.join(COPIES);
        crate::places::make_private(&pool)?;
        for attempt in 0..ATTEMPTS {
            // A draft's own name may be taken by a copy that cannot be removed.
            let name = name_for(kind, draft.filter(|_| attempt < ATTEMPTS / 2));
            let path = pool.join(&name);
            // Another run may tidy the directory away between its making and its locking.
            let made = Directory::open(&pool)?.make_directory(name.as_ref());
            match made.and_then(|()| Lock::exclusive(&path)) {
                Ok(Some(lock)) => {
                    let slot = Slot::holding(path, draft, lock);
                    // An inherited set-group-id bit would give the copy two groups.
                    Directory::open(&pool)?.set_mode(name.as_ref(), 0o700)?;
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

    fn holding(path: PathBuf, draft: Option<&Path>, lock: Lock) -> Slot {
        Slot {
            path,
            draft: draft.map(Into::into),
            contents: None,
            is_retired: false,
            _lock: lock,
        }
    }

    pub fn top(&self) -> PathBuf {
        self.path.join(TOP)
    }

    pub fn manifest(&self, root: &Path) -> PathBuf {
        self.path.join(format!("manifest-{}", key_of(root)))
    }

    pub fn keep(&mut self, trees: &[Surveyed]) {
        let roots = trees.iter().map(|tree| tree.root.clone()).collect();
        self.contents = Some((roots, trees.iter().map(|tree| tree.bytes).sum()));
    }

    pub fn retire(&mut self) {
        self.is_retired = true;
    }

    /// Whether any process has its working directory here, where the system says.
    pub fn has_a_process_inside(&self) -> bool {
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut directories = processes.flat_map(|it| it.path().join("cwd").read_link());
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
        // On Windows a command can leave access lists and streams that no manifest records.
        let contents = (self.contents.take()).filter(|_| !self.is_retired && !cfg!(windows));
        let idle = contents.map(|(roots, bytes)| Idle {
            roots,
            since: now(),
            bytes,
            boot: boot(),
            drafts: self.draft.take().into_iter().collect(),
        });
        let mark = |idle| fs::write(self.path.join(IDLE), serde_json::to_vec(&idle)?);
        match idle.map(mark) {
            Some(Ok(())) => drop(self.path.parent().map(tidy)),
            _ => remove(&self.path),
        }
    }
}

/// Removes what dead runs left and what is past the pool's limits. Returns the rest, latest first.
fn tidy(pool: &Path) -> Vec<(String, Idle)> {
    let names = Directory::open(pool).and_then(|pool| pool.names());
    let (boot, mut waiting) = (boot(), Vec::new());
    let mark_of = |name: &str| {
        let idle = read_json::<Idle>(&pool.join(name).join(IDLE)).ok()?;
        idle.filter(|idle| idle.boot == boot && now() - idle.since < LONGEST_WAIT)
            .filter(|idle| idle.roots.iter().all(|root| root.exists()))
    };
    for name in names.into_iter().flatten().flat_map(|it| it.into_string()) {
        match mark_of(&name) {
            Some(idle) => waiting.push((name, idle)),
            // Its run may have ended since the first look.
            None => match Lock::exclusive(&pool.join(&name)) {
                Ok(Some(_lock)) if mark_of(&name).is_none() => remove(&pool.join(&name)),
                _ => {}
            },
        }
    }
    waiting.sort_by_key(|(_, idle)| Reverse(idle.since));
    let mut kept: Vec<(String, Idle)> = Vec::new();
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
    let _ = fs::remove_file(slot.join(IDLE));
    if let (Some(Ok(pool)), Some(name)) = (slot.parent().map(Directory::open), slot.file_name()) {
        let _ = pool.remove_all(name);
    }
}

/// Empty where the system does not say.
fn boot() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}
