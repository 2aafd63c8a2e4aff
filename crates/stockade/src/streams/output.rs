//! From the command to wherever its output goes.

use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::sync::PoisonError;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, read, write};
use stockade_policy::Capture;

use super::{CHUNK, Finish, Relayed};
use crate::command::{Output, Sink};
use crate::denials::Tail;

pub(super) enum Destination {
    Capture(Capture),
    Descriptor(BorrowedFd<'static>),
    Sink(Sink),
}

impl Destination {
    pub fn new(output: &Output, own: BorrowedFd<'static>, limit: usize) -> Self {
        match output {
            Output::Capture => Destination::Capture(Capture::new(limit)),
            Output::Inherit => Destination::Descriptor(own),
            Output::Sink(sink) => Destination::Sink(sink.clone()),
        }
    }

    fn take(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Destination::Capture(capture) => capture.push(bytes),
            Destination::Descriptor(fd) => write_all(*fd, bytes)?,
            Destination::Sink(sink) => {
                let mut sink = sink.0.lock().unwrap_or_else(PoisonError::into_inner);
                sink.write_all(bytes)?;
                sink.flush()?;
            }
        }
        Ok(())
    }
}

/// Whether every writer has closed `source` by `limit`, and what is left can be relayed without
/// waiting for a reader.
pub(super) fn is_over_by(limit: Instant, source: BorrowedFd<'_>, to: &Destination) -> bool {
    let left = Timespec::try_from(limit.saturating_duration_since(Instant::now()));
    let mut hang_up = [PollFd::new(&source, PollFlags::empty())];
    poll(&mut hang_up, Some(&left.unwrap_or_default())) == Ok(1)
        && hang_up[0].revents() == PollFlags::HUP
        && (matches!(to, Destination::Capture(_)) || ioctl_fionread(source) == Ok(0))
}

/// When the destination's reader goes away this returns, and closing `source` tells the command.
pub(super) fn relay(source: BorrowedFd<'_>, mut to: Destination, finish: &Finish) -> Relayed {
    ioctl_fionbio(source, true)?;
    let mut buffer = Vec::with_capacity(CHUNK);
    let (mut running, mut tail) = (true, Tail::default());
    loop {
        tail.push(&buffer);
        buffer.clear();
        match read(source, rustix::buffer::spare_capacity(&mut buffer)) {
            Ok(1..) => match to.take(&buffer) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                result => result?,
            },
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) if running => running = finish.until(source, PollFlags::IN),
            Ok(0) | Err(_) => break,
        }
    }
    let captured = match to {
        Destination::Capture(capture) => Some(capture.finish()),
        _ => None,
    };
    Ok((captured, tail))
}

/// The caller's descriptor may have been left non-blocking by another program.
fn write_all(fd: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match write(fd, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => {
                let _ = poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None);
            }
            Err(Errno::CONNRESET) => return Err(ErrorKind::BrokenPipe.into()),
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}
