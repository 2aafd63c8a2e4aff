//! The monitor's time limit, which can be set long after the monitor has started.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

/// The library keeps the exact time. The monitor's limit is for when it is stopped or stuck.
const SLACK: Duration = Duration::from_millis(250);
/// How long the rest of a set-up may take on top of the limit.
const SET_UP: Duration = Duration::from_secs(10);
const LONGEST: Duration = Duration::from_secs(u32::MAX as u64);

/// A descriptor that becomes readable when a run's time is up.
#[derive(Debug)]
pub struct Deadline(OwnedFd);

impl Deadline {
    /// One that never comes, until it is set.
    pub fn new() -> io::Result<Deadline> {
        let (clock, flags) = (TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC);
        Ok(Deadline(timerfd_create(clock, flags)?))
    }

    /// For before the command starts, since this process may be stopped as soon as that runs.
    pub fn set_early(&self, limit: Option<Duration>) -> io::Result<()> {
        self.set(limit.map(|it| it.saturating_add(SET_UP)))
    }

    /// Makes it come a little after `limit` from now.
    pub fn set(&self, limit: Option<Duration>) -> io::Result<()> {
        let Some(limit) = limit else {
            return Ok(());
        };
        let once = Itimerspec {
            it_interval: Timespec::default(),
            it_value: Timespec::try_from(limit.min(LONGEST) + SLACK).map_err(io::Error::other)?,
        };
        timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)?;
        Ok(())
    }
}

impl AsFd for Deadline {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
