//! A runtime that is started before its call.
//!
//! When one `Confined` runs Python twice under one grant, it starts the sandbox for a third run in
//! the background. That sandbox is as fresh as any other and is used once. It has looked at nothing
//! in the workspace but the way to its mounts, so it shows the tree as it is at the call, provided
//! that the view is the same and stands on the same directories. Otherwise it is thrown away.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::time::Duration;
use std::{fmt, process, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::compile::Code;
use super::process::{Launch, Process};
use crate::command::Output;
use crate::places::Places;
use crate::view::View;
use crate::{Command, Keep};

/// How long a spare waits. It keeps the workspace's file system busy.
const IDLE_LIMIT: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Default)]
pub(super) struct Spares(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// That of the last run, and of the spare if there is one.
    launch: Option<Launch>,
    spare: Option<Spare>,
}

struct Spare {
    /// Set once the start has succeeded or failed.
    slot: Arc<OnceLock<Mutex<Option<Standing>>>>,
    /// Dropping it ends the thread that keeps the time.
    _keeper: mpsc::Sender<()>,
    /// A fork of the caller must leave the spare to its parent.
    owner: u32,
}

struct Standing {
    process: Process,
    places: Places,
    footing: Footing,
    /// It polls as urgent once a mount has come or gone.
    host_mounts: File,
}

/// The device, inode, mode and owner of each granted path and of the directories above it.
type Footing = Vec<Option<(u64, u64, u32, u32, u32)>>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Spares {
    /// `None` for a run that no spare can serve. A named draft has one mount at a time, and the
    /// caller's own streams decide how a sandbox is set up.
    pub fn for_launch(&self, launch: &Launch, command: &Command) -> Option<&Self> {
        let inherits = |output| matches!(output, &Output::Inherit);
        let suits = matches!(launch.code, Code::Python(_))
            && !matches!(launch.grant.keep, Keep::Named(_))
            && command.get_stdin().is_some()
            && !inherits(&command.stdout)
            && !inherits(&command.stderr)
            && !command.is_cancelled();
        suits.then_some(self)
    }

    pub fn take(&self, launch: &Launch) -> Option<Process> {
        let mut state = lock(&self.0);
        let matches = state.launch.as_ref().is_some_and(|last| same(last, launch));
        let spare = state.spare.take_if(|_| matches);
        drop(state);
        let standing = spare?.claim()?;
        standing.is_current(launch).then_some(standing.process)
    }

    pub fn replenish(&self, launch: Launch) {
        let mut state = lock(&self.0);
        if !state
            .launch
            .as_ref()
            .is_some_and(|last| same(last, &launch))
        {
            let unwanted = state.spare.take();
            state.launch = Some(launch);
            drop((state, unwanted));
        } else if state.spare.is_none() {
            state.spare = Spare::start(launch);
        }
    }
}

fn same(a: &Launch, b: &Launch) -> bool {
    let settings = |Launch { wall, .. }: &Launch| format!("{wall:?}");
    (&a.runtime, &a.code, &a.grant) == (&b.runtime, &b.code, &b.grant) && settings(a) == settings(b)
}

impl Spare {
    fn start(launch: Launch) -> Option<Spare> {
        let slot = Arc::new(OnceLock::new());
        let (keeper, released) = mpsc::channel();
        let shared = Arc::clone(&slot);
        let keep = move || {
            // Whoever waits for the slot must not wait for ever.
            let start = std::panic::AssertUnwindSafe(|| Standing::start(&launch));
            let standing = std::panic::catch_unwind(start).ok().flatten();
            let slot = shared.get_or_init(|| Mutex::new(standing));
            let _ = released.recv_timeout(IDLE_LIMIT);
            lock(slot).take();
        };
        thread::Builder::new().spawn(keep).ok().map(|_| Spare {
            slot,
            _keeper: keeper,
            owner: process::id(),
        })
    }

    fn claim(&self) -> Option<Standing> {
        (self.owner == process::id()).then(|| lock(self.slot.wait()).take())?
    }
}

impl Drop for Spare {
    /// Here and not on the keeper's thread, so that nothing is left once a `Confined` has gone.
    fn drop(&mut self) {
        self.claim();
    }
}

impl Standing {
    fn start(launch: &Launch) -> Option<Standing> {
        // Noted first, so that a change during the start counts as a change.
        let host_mounts = File::open("/proc/self/mountinfo").ok()?;
        let places = Places::locate().ok()?;
        let view = View::new(&launch.grant, &places, &launch.own_files(), true).ok()?;
        // A run that writes the workspace in place is watched from its start.
        if view.writes_in_place() {
            return None;
        }
        let footing = footing(&view);
        let process = Process::start(launch, &Command::interactive_python().timeout(None)).ok()?;
        Some(Standing {
            process,
            places,
            footing,
            host_mounts,
        })
    }

    fn is_current(&self, launch: &Launch) -> bool {
        let mut mounts = [PollFd::new(&self.host_mounts, PollFlags::PRI)];
        let view = View::new(&launch.grant, &self.places, &launch.own_files(), true);
        !self.process.has_ended()
            && poll(&mut mounts, Some(&Timespec::default())) == Ok(0)
            && Places::locate().is_ok_and(|places| places == self.places)
            && view.is_ok_and(|view| view == *self.process.view() && footing(&view) == self.footing)
    }
}

fn footing(view: &View) -> Footing {
    let identity = |path: &Path| {
        let found = path.symlink_metadata().ok()?;
        Some((
            found.dev(),
            found.ino(),
            found.mode(),
            found.uid(),
            found.gid(),
        ))
    };
    let paths = view.entries.iter().map(|(path, _)| path);
    let granted = paths.filter(|path| view.is_granted(path));
    let hidden = view.hidden.iter().filter_map(|path| path.parent());
    (granted
        .chain(hidden)
        .flat_map(Path::ancestors)
        .map(identity))
    .collect()
}

impl fmt::Debug for Spares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Spares")
    }
}
