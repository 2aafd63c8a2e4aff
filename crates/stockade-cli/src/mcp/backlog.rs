//! Counts what the server holds for its client, so that one who reads no answers is made to wait.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The bytes of requests in hand and of messages yet to be written.
const MOST_BYTES: usize = 8 << 20;
/// What any message counts as, at least. No more than 1,024 fit.
const LEAST_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct Backlog {
    bytes: Mutex<usize>,
    shrunk: Condvar,
}

/// A part of the backlog, until it is dropped.
pub struct Share(Arc<Backlog>, usize);

impl Backlog {
    pub fn add(self: &Arc<Self>, bytes: usize) -> Share {
        let bytes = bytes.max(LEAST_BYTES);
        *self.lock() += bytes;
        Share(self.clone(), bytes)
    }

    pub fn has_room_within(&self, patience: Duration) -> bool {
        let is_full = |bytes: &mut usize| *bytes >= MOST_BYTES;
        let waited = (self.shrunk).wait_timeout_while(self.lock(), patience, is_full);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    fn lock(&self) -> MutexGuard<'_, usize> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        *self.0.lock() -= self.1;
        self.0.shrunk.notify_one();
    }
}
