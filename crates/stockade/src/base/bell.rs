//! A descriptor that one thread makes readable to wake others.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

#[derive(Debug)]
pub struct Bell {
    heard: OwnedFd,
    /// Where it is rung, unless that is the same descriptor.
    rung: Option<OwnedFd>,
}

impl Bell {
    #[cfg(target_os = "linux")]
    pub fn new() -> io::Result<Bell> {
        let heard = rustix::event::eventfd(0, rustix::event::EventfdFlags::CLOEXEC)?;
        Ok(Bell { heard, rung: None })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new() -> io::Result<Bell> {
        let (heard, rung) = io::pipe()?;
        rustix::io::ioctl_fionbio(&rung, true)?;
        let (heard, rung) = (heard.into(), Some(rung.into()));
        Ok(Bell { heard, rung })
    }

    pub fn ring(&self) {
        let end = self.rung.as_ref().unwrap_or(&self.heard);
        let _ = rustix::io::write(end, &1u64.to_ne_bytes());
    }

    /// Whether it has been rung, or is within `limit`.
    pub fn rings_within(&self, limit: Duration) -> bool {
        readable(&[self.as_fd()], Some(limit))[0]
    }

    /// Takes back one ring or more. There must have been one.
    pub fn silence(&self) {
        let _ = rustix::io::read(&self.heard, &mut [0; 8]);
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.heard.as_fd()
    }
}

/// Waits until one of these can be read or has hung up, and says which.
pub fn readable(all: &[BorrowedFd<'_>], limit: Option<Duration>) -> Vec<bool> {
    let mut watches = Vec::from_iter(all.iter().map(|it| PollFd::new(it, PollFlags::IN)));
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    let _ = rustix::io::retry_on_intr(|| poll(&mut watches, limit.as_ref()));
    watches.iter().map(|it| !it.revents().is_empty()).collect()
}
