//! Gives each caller a thread. One that has finished waits for the next, which so starts sooner.

use std::os::unix::net::UnixListener;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, Scope};
use std::time::Duration;

use stockade_policy::SandboxError;
use stockade_policy::transfer::sent;

use super::connection;
use super::state::Kept;
use crate::base::link::Link;
use crate::base::sync::lock;

const MOST_CALLERS: usize = 1024;

/// Dropping it ends the thread that waits, and the others when they have finished.
pub struct Callers<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    kept: &'scope Kept,
    waiting: Arc<Mutex<Option<Sender<Arc<Link>>>>>,
}

impl<'scope, 'env> Callers<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>, kept: &'scope Kept) -> Self {
        let waiting = Arc::default();
        Callers {
            scope,
            kept,
            waiting,
        }
    }

    pub fn accept(&self, listener: &UnixListener) {
        let Ok((stream, _)) = listener.accept() else {
            // It is short of descriptors, which a command's end will free.
            return thread::sleep(Duration::from_millis(10));
        };
        let (kept, link) = (self.kept, self.kept.admit(Link::on(stream)));
        let has_room = kept.callers.fetch_add(1, Relaxed) < MOST_CALLERS;
        if !has_room || !self.hand_over(link.clone()) {
            kept.callers.fetch_sub(1, Relaxed);
            let (action, subject) = (
                format!("use box {}", kept.standing.name),
                "it has too many callers",
            );
            let refusal =
                SandboxError::conflict(action, subject, "wait for some of its commands to end");
            let _ = link.send(&sent::<()>(Err(refusal)));
        }
    }

    /// Returns whether a thread has taken it.
    fn hand_over(&self, link: Arc<Link>) -> bool {
        let waiting = lock(&self.waiting).take();
        if let Some(thread) = waiting {
            return thread.send(link).is_ok();
        }
        let (kept, waiting) = (self.kept, Arc::downgrade(&self.waiting));
        let next = move || {
            let (sender, receiver) = channel();
            // This takes the place of any other, whose wait then ends.
            *lock(&*waiting.upgrade()?) = Some(sender);
            receiver.recv().ok()
        };
        let work = move || {
            for link in [link].into_iter().chain(std::iter::from_fn(next)) {
                let _ = connection::answer(kept, &link);
                kept.callers.fetch_sub(1, Relaxed);
            }
        };
        (thread::Builder::new().spawn_scoped(self.scope, work)).is_ok()
    }
}
