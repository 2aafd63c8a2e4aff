//! Where one of a command's outputs goes.

use std::io;

use stockade_policy::{Capture, Captured};

use super::Own;
use crate::base::sync::lock;
use crate::request::{Output, Sink};

pub(super) enum Destination {
    Capture(Capture),
    Descriptor(Own),
    Sink(Sink),
}

impl Destination {
    pub fn new(output: &Output, own: Own, limit: usize) -> Self {
        match output {
            Output::Capture => Destination::Capture(Capture::new(limit)),
            Output::Inherit => Destination::Descriptor(own),
            Output::Sink(sink) => Destination::Sink(sink.clone()),
        }
    }

    pub fn take(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Destination::Capture(capture) => capture.push(bytes),
            Destination::Descriptor(own) => write_all(own, bytes)?,
            Destination::Sink(sink) => {
                let mut sink = lock(&sink.0);
                sink.write_all(bytes)?;
                sink.flush()?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Option<Captured> {
        match self {
            Destination::Capture(capture) => Some(capture.finish()),
            _ => None,
        }
    }
}

/// The caller's descriptor may have been left non-blocking by another program.
#[cfg(unix)]
fn write_all(fd: &Own, mut bytes: &[u8]) -> io::Result<()> {
    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::io::{Errno, write};

    while !bytes.is_empty() {
        match write(fd, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => {
                let _ = poll(&mut [PollFd::new(fd, PollFlags::OUT)], None);
            }
            Err(Errno::CONNRESET) => return Err(io::ErrorKind::BrokenPipe.into()),
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}

#[cfg(windows)]
pub(super) fn write_all(to: &Own, bytes: &[u8]) -> io::Result<()> {
    io::Write::write_all(&mut &**to, bytes)
}
