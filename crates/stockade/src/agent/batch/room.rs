//! Has a line wait while the process has too few descriptors left for it.

use std::sync::{Condvar, Mutex, OnceLock};
use std::time::Duration;

use stockade_policy::GrantSet;

use crate::agent::open_files;
use crate::base::sync::{lock, unpoisoned};
use crate::request::Cancellation;

/// How often a waiting line looks whether it has been cancelled.
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(super) struct Room {
    running: Mutex<u64>,
    freed: Condvar,
    /// The descriptors that the caller had open before any line ran.
    callers_own: OnceLock<u64>,
}

/// One line's share of the descriptors, for this many runs.
pub(super) struct Seat<'a>(&'a Room, u64);

impl Room {
    /// Returns once the line fits, is alone, or is cancelled and so will start nothing.
    pub fn enter(&self, grant: &GrantSet, runs: u64, cancellation: &Cancellation) -> Seat<'_> {
        let mut running = lock(&self.running);
        let callers_own = *self.callers_own.get_or_init(open_files::in_use);
        let fits = |runs| open_files::make_room(callers_own, runs, grant);
        while *running > 0 && !fits(*running + runs) && !cancellation.is_cancelled() {
            running = unpoisoned(self.freed.wait_timeout(running, LOOK_EVERY)).0;
        }
        *running += runs;
        Seat(self, runs)
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        *lock(&self.0.running) -= self.1;
        self.0.freed.notify_one();
    }
}
