//! What other threads may do to a run.

#[cfg(unix)]
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

#[cfg(unix)]
use rustix::process::Signal;

use crate::cancellation::Steerable;
use crate::streams::Terminal;
use crate::{Command, Status};

/// Reaches a run's processes from any thread. Neither method may block, and both do nothing once
/// the processes have ended.
pub(crate) trait Remote: Send + Sync {
    /// Ends every process.
    fn kill(&self);
    /// Signals the command's process group.
    fn signal(&self, number: i32);
}

pub(super) struct Steering {
    remote: Box<dyn Remote>,
    terminal: Option<Arc<Terminal>>,
    /// Why Stockade killed the run, if it did.
    pub verdict: OnceLock<Status>,
    #[cfg(unix)]
    asked_to_stop: AtomicBool,
}

impl Steering {
    /// The command's cancellation steers the run for as long as this lives.
    pub fn attach(
        remote: Box<dyn Remote>,
        terminal: Option<Arc<Terminal>>,
        command: &Command,
    ) -> Arc<Steering> {
        let steering = Arc::new(Steering {
            remote,
            terminal,
            verdict: OnceLock::new(),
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
        self.kill(Status::Cancelled);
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
        match &self.terminal {
            Some(terminal) if number == Signal::WINCH.as_raw() => terminal.copy_size(),
            _ => self.remote.signal(number),
        }
    }
}
