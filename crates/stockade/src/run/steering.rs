//! What other threads may do to a run.

#[cfg(unix)]
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

#[cfg(unix)]
use rustix::process::Signal;
use stockade_policy::{GrantSet, Keep, Status};

use crate::backends::contract::Remote;
use crate::request::{Command, Steerable};
use crate::streams::Terminal;
use crate::view::{Entry, View};

pub(crate) const GRACE: Duration = Duration::from_secs(1);

/// How long a run's processes have between `SIGTERM` and `SIGKILL`. They get it where a lock file
/// that they left would be in a later command's way.
pub(super) fn grace(view: &View, grant: &GrantSet) -> Duration {
    let writes_in_place = view.paths_with(Entry::Write).next().is_some();
    match writes_in_place || matches!(grant.keep, Keep::Named(_)) {
        true => GRACE,
        false => Duration::ZERO,
    }
}

pub(super) struct Steering {
    remote: Box<dyn Remote>,
    terminal: Option<Arc<Terminal>>,
    /// Why Stockade killed the run, if it did.
    pub verdict: OnceLock<Status>,
    grace: Duration,
    /// When the processes were first asked to end.
    asked_to_end: OnceLock<Instant>,
    #[cfg(unix)]
    asked_to_stop: AtomicBool,
}

impl Steering {
    /// The command's cancellation steers the run for as long as this lives.
    pub fn attach(
        remote: Box<dyn Remote>,
        terminal: Option<Arc<Terminal>>,
        command: &Command,
        grace: Duration,
    ) -> Arc<Steering> {
        let steering = Arc::new(Steering {
            remote,
            terminal,
            verdict: OnceLock::new(),
            grace,
            asked_to_end: OnceLock::new(),
            #[cfg(unix)]
            asked_to_stop: AtomicBool::new(false),
        });
        if let Some(cancellation) = &command.cancellation {
            cancellation.attach(&steering);
        }
        steering
    }

    pub fn kill(&self, status: Status) {
        let _ = self.verdict.set(status);
        self.remote.kill();
    }

    /// Ends the run, after its grace if it has one.
    pub fn stop(&self, status: Status) {
        if self.grace.is_zero() {
            return self.kill(status);
        }
        let _ = self.verdict.set(status);
        if self.asked_to_end.set(Instant::now()).is_ok() {
            self.remote.linger(self.grace);
            self.remote.terminate();
        }
        self.kill_if_overdue();
    }

    pub fn kill_if_overdue(&self) {
        let asked = self.verdict.get().and(self.asked_to_end.get());
        if asked.is_some_and(|asked| asked.elapsed() >= self.grace) {
            self.remote.kill();
        }
    }

    /// Stops along with the command, if that is how the user gets the terminal back.
    #[cfg(unix)]
    pub fn follow_stop(&self) {
        let asked = self.asked_to_stop.swap(false, Ordering::Relaxed);
        match &self.terminal {
            Some(terminal) if asked || terminal.is_raw() => terminal.suspend(),
            _ if asked => stockade_sys::suspend(false),
            _ => return,
        }
        self.signal(Signal::CONT.as_raw());
    }
}

impl Steerable for Steering {
    fn cancel(&self) {
        self.stop(Status::Cancelled);
    }

    #[cfg(windows)]
    fn signal(&self, number: i32) {
        self.remote.signal(number);
    }

    #[cfg(unix)]
    fn signal(&self, number: i32) {
        if number == Signal::TSTP.as_raw() {
            self.asked_to_stop.store(true, Ordering::Relaxed);
        }
        // A shell dies of these at once, while its children are still clearing up.
        let ending = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT];
        if !self.grace.is_zero() && ending.iter().any(|signal| signal.as_raw() == number) {
            self.remote.linger(self.grace);
        }
        if number == Signal::TERM.as_raw() {
            let _ = self.asked_to_end.set(Instant::now());
        }
        match &self.terminal {
            Some(terminal) if number == Signal::WINCH.as_raw() => terminal.copy_size(),
            _ => self.remote.signal(number),
        }
    }
}
