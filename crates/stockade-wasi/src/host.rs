//! What both interfaces offer a guest besides files: clocks, waiting and random bytes.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, Result};
use stockade_wasi_protocol::{Ending, Job};

use crate::fs::{Follow, Mounts};
use crate::guest::Stop;

#[derive(Default)]
pub struct Host {
    pub mounts: Mounts,
    started: Option<Instant>,
}

impl Host {
    pub fn new(job: &Job) -> wasmtime::Result<Self> {
        let mounts = Mounts::open(&job.mounts, &job.links)?;
        let directory = [job.directory.as_encoded_bytes(), b"/."].concat();
        if let Err(error) = mounts.resolve("/".as_ref(), &directory, Follow::Yes) {
            return Err(Stop(Ending::NoDirectory(error.to_string())).into());
        }
        let started = Some(Instant::now());
        Ok(Host { mounts, started })
    }

    /// The monotonic clock, which stands at zero until the guest has its job.
    pub fn uptime(&self) -> Duration {
        self.started.map(|at| at.elapsed()).unwrap_or_default()
    }

    /// Waits until one of `events` has happened, and says which have.
    pub fn wait(&self, events: &[Event]) -> Result<Vec<bool>> {
        let mut streams: Vec<PollFd> = Vec::new();
        for event in events {
            if let Event::Readable(stream) = event {
                streams.push(PollFd::new(stream, PollFlags::IN));
            }
        }
        let deadline = events.iter().filter_map(Event::time).min();
        loop {
            let left = deadline.map(|deadline| deadline.saturating_sub(self.uptime()));
            let left = left.and_then(|left| Timespec::try_from(left).ok());
            rustix::io::retry_on_intr(|| poll(&mut streams, left.as_ref()))?;
            let now = self.uptime();
            let mut readable = streams.iter().map(|stream| !stream.revents().is_empty());
            let happened = |event: &Event| match event {
                Event::Time(time) => *time <= now,
                Event::Readable(_) => readable.next() == Some(true),
            };
            let happened: Vec<bool> = events.iter().map(happened).collect();
            if happened.contains(&true) {
                return Ok(happened);
            }
        }
    }
}

/// Something to wait for.
#[derive(Clone, Copy)]
pub enum Event {
    /// The monotonic clock reaches this value.
    Time(Duration),
    Readable(BorrowedFd<'static>),
}

impl Event {
    /// What never has to be waited for, such as a file.
    pub const AT_ONCE: Event = Event::Time(Duration::ZERO);

    fn time(&self) -> Option<Duration> {
        match self {
            Event::Time(time) => Some(*time),
            Event::Readable(_) => None,
        }
    }
}

pub fn wall_clock() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub fn nanoseconds(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

pub fn fill_random(buffer: &mut [u8]) -> Result<()> {
    getrandom::fill(buffer).map_err(|_| Errno::IO)
}
