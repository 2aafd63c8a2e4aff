//! A sandbox that is set up before its call.
//!
//! When one `Confined` has run twice in the same way, it sets up the sandbox for a third run in the
//! background. That sandbox is as fresh as any other and is used once. It has looked at nothing in
//! the workspace but the way to its mounts, so it shows the tree as it is at the call, provided that
//! the view and the host's snapshot are the same. Otherwise it is thrown away.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, mem, process, thread};

use crate::base::sync::lock;

/// A caller that is back this soon gains nothing from a spare, and its own set-up is the cheaper.
const PAUSE: Duration = Duration::from_millis(1);

/// How long a spare waits. It keeps the workspace's file system busy.
const IDLE_LIMIT: Duration = Duration::from_secs(5 * 60);

/// All that decides how a sandbox is set up.
pub(super) trait Recipe: Send + 'static {
    type Sandbox: Send;

    fn is_same(&self, other: &Self) -> bool;

    /// With `None`, the call sets up its own, and finds out what is wrong.
    fn prepare(&self) -> Option<Self::Sandbox>;
}

/// Its clones share one spare, which goes with the last of them.
pub(super) struct Spares<R: Recipe>(Arc<Mutex<State<R>>>);

struct State<R: Recipe> {
    /// That of the last run, and of the spare if there is one.
    recipe: Option<R>,
    spare: Option<Spare<R::Sandbox>>,
}

struct Spare<S> {
    /// Locked while the sandbox is set up.
    slot: Arc<Mutex<Slot<S>>>,
    /// Dropping it ends the thread that keeps the time.
    _keeper: mpsc::Sender<()>,
    /// A fork of the caller must leave the spare to its parent.
    owner: u32,
}

enum Slot<S> {
    Wanted,
    Ready(S),
    Empty,
}

impl<R: Recipe> Spares<R> {
    /// The spare, if it was made to this recipe. The caller checks that it is still current.
    pub fn take(&self, recipe: &R) -> Option<R::Sandbox> {
        let mut state = lock(&self.0);
        let matches = state.repeats(recipe);
        let spare = state.spare.take_if(|_| matches);
        drop(state);
        spare?.claim()
    }

    /// Notes a run that has ended.
    pub fn replenish(&self, recipe: R) {
        let mut state = lock(&self.0);
        if !state.repeats(&recipe) {
            let unwanted = state.spare.take();
            state.recipe = Some(recipe);
            drop((state, unwanted));
        } else if state.spare.is_none() {
            state.spare = Spare::start(recipe);
        }
    }
}

impl<R: Recipe> State<R> {
    fn repeats(&self, recipe: &R) -> bool {
        (self.recipe.as_ref()).is_some_and(|last| last.is_same(recipe))
    }
}

impl<S: Send + 'static> Spare<S> {
    fn start(recipe: impl Recipe<Sandbox = S>) -> Option<Self> {
        let slot = Arc::new(Mutex::new(Slot::Wanted));
        let (keeper, released) = mpsc::channel();
        let shared = Arc::clone(&slot);
        let keep = move || {
            let is_kept_for = |time| released.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if is_kept_for(PAUSE)
                && let slot @ Slot::Wanted = &mut *lock(&shared)
            {
                let sandbox = catch_unwind(AssertUnwindSafe(|| recipe.prepare()));
                *slot = sandbox.ok().flatten().map_or(Slot::Empty, Slot::Ready);
            }
            if is_kept_for(IDLE_LIMIT) {
                *lock(&shared) = Slot::Empty;
            }
        };
        thread::Builder::new().spawn(keep).ok().map(|_| Spare {
            slot,
            _keeper: keeper,
            owner: process::id(),
        })
    }
}

impl<S> Spare<S> {
    fn claim(&self) -> Option<S> {
        let take = || mem::replace(&mut *lock(&self.slot), Slot::Empty);
        match (self.owner == process::id()).then(take)? {
            Slot::Ready(sandbox) => Some(sandbox),
            Slot::Wanted | Slot::Empty => None,
        }
    }
}

impl<S> Drop for Spare<S> {
    /// Here and not on the keeper's thread, so that nothing is left once a `Confined` has gone.
    fn drop(&mut self) {
        self.claim();
    }
}

impl<R: Recipe> Default for Spares<R> {
    fn default() -> Self {
        let (recipe, spare) = (None, None);
        Spares(Arc::new(Mutex::new(State { recipe, spare })))
    }
}

impl<R: Recipe> Clone for Spares<R> {
    fn clone(&self) -> Self {
        Spares(self.0.clone())
    }
}

impl<R: Recipe> fmt::Debug for Spares<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Spares")
    }
}
