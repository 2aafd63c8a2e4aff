//! The output of processes that outlive their command. Nobody is there to read it, and closing it
//! would end a server the first time that it logs.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, open};
use rustix::io::{Errno, read};

use crate::base::bell::readable;

/// Past this many, a stream is closed.
const MOST_DRAINED: usize = 256;

/// A way back to a pipe that counts as neither of its ends.
pub struct Pipe(OwnedFd);

fn reopen(fd: &OwnedFd, flags: OFlags) -> Option<OwnedFd> {
    let path = format!("/proc/self/fd/{}", fd.as_raw_fd());
    open(path, flags | OFlags::CLOEXEC, Mode::empty()).ok()
}

impl Pipe {
    pub fn of(end: &OwnedFd) -> Option<Pipe> {
        reopen(end, OFlags::PATH).map(Pipe)
    }

    pub fn reader(&self) -> Option<OwnedFd> {
        reopen(&self.0, OFlags::RDONLY | OFlags::NONBLOCK)
    }
}

/// Throws away what is written to a pipe or a terminal, until its last writer has gone.
pub fn drain(source: OwnedFd) {
    static DRAINED: AtomicUsize = AtomicUsize::new(0);
    let has_writer = poll(
        &mut [PollFd::new(&source, PollFlags::empty())],
        Some(&Timespec::default()),
    ) == Ok(0);
    if !has_writer || DRAINED.load(Relaxed) >= MOST_DRAINED {
        return;
    }
    let _ = thread::Builder::new().spawn(move || {
        DRAINED.fetch_add(1, Relaxed);
        let mut buffer = vec![0; 64 << 10];
        while let Ok(1..) | Err(Errno::AGAIN | Errno::INTR) = read(&source, &mut buffer) {
            // This thread is under none of the box's ceilings.
            thread::sleep(Duration::from_millis(2));
            readable(&[source.as_fd()], None);
        }
        DRAINED.fetch_sub(1, Relaxed);
    });
}
