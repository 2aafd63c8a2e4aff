use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use crate::base::sync::lock;

/// Ends or signals runs from another thread. Clones are one handle, and runs may share it.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    cancelled: bool,
    abandoned: bool,
    runs: Vec<Weak<dyn Steerable>>,
}

/// A run in progress. Neither method may block.
pub(crate) trait Steerable: Send + Sync {
    fn cancel(&self);
    fn signal(&self, signal: i32);
}

impl Cancellation {
    /// A handle that has not been cancelled.
    pub fn new() -> Self {
        Cancellation::default()
    }

    /// Kills every process of the runs that hold this handle, now or later. They end as
    /// [`Status::Cancelled`](crate::Status::Cancelled). A run that writes in place or to a named
    /// draft gets `SIGTERM` first, and a second to clear up.
    pub fn cancel(&self) {
        let mut state = lock(&self.0);
        state.cancelled = true;
        let runs = state.runs.iter().filter_map(Weak::upgrade);
        runs.for_each(|run| run.cancel());
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        lock(&self.0).cancelled
    }

    /// Sends a signal to the commands that are running now, and returns whether there was one.
    ///
    /// For a command on a terminal, `SIGWINCH` copies the size of this process's terminal. When
    /// `SIGTSTP` stops a command, this process stops with it.
    pub fn signal(&self, signal: i32) -> bool {
        let state = lock(&self.0);
        let runs = state.runs.iter().filter_map(Weak::upgrade);
        runs.map(|run| run.signal(signal)).count() > 0
    }

    /// Cancels, and has the runs keep no unnamed draft, since nobody will learn its id.
    pub(crate) fn abandon(&self) {
        lock(&self.0).abandoned = true;
        self.cancel();
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        lock(&self.0).abandoned
    }

    /// Steers `run` for as long as it lives.
    pub(crate) fn attach(&self, run: &Arc<impl Steerable + 'static>) {
        let mut state = lock(&self.0);
        if state.cancelled {
            run.cancel();
        }
        state.runs.retain(|run| run.strong_count() > 0);
        state.runs.push(Arc::downgrade(run) as _);
    }
}

impl fmt::Debug for Cancellation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Cancellation");
        fields.field("cancelled", &self.is_cancelled()).finish()
    }
}
