//! Where one of a command's outputs goes.

use std::io;
use std::sync::Arc;

use stockade_policy::{Capture, Captured};

use super::{Allowance, Own};
use crate::base::sync::lock;
use crate::request::{Command, Output, Sink, usually_kept};

pub(super) struct Destination {
    target: Target,
    allowance: Arc<Allowance>,
}

enum Target {
    Capture(Capture),
    Descriptor(Own),
    Sink(Sink),
}

impl Destination {
    pub fn new(output: &Output, own: Own, command: &Command, allowance: &Arc<Allowance>) -> Self {
        let kept = command.max_output.unwrap_or(usually_kept(allowance.limit));
        let target = match output {
            Output::Capture => Target::Capture(Capture::new(kept)),
            Output::Inherit => Target::Descriptor(own),
            Output::Sink(sink) => Target::Sink(sink.clone()),
        };
        let allowance = allowance.clone();
        Destination { target, allowance }
    }

    #[cfg(unix)]
    pub fn is_captured(&self) -> bool {
        matches!(self.target, Target::Capture(_))
    }

    pub fn take(&mut self, bytes: &[u8]) -> io::Result<()> {
        let bytes = self.allowance.admit(bytes);
        match &mut self.target {
            Target::Capture(capture) => capture.push(bytes),
            Target::Descriptor(own) => write_all(own, bytes)?,
            Target::Sink(sink) => {
                let mut sink = lock(&sink.0);
                sink.write_all(bytes)?;
                sink.flush()?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Option<Captured> {
        match self.target {
            Target::Capture(capture) => Some(capture.finish()),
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
