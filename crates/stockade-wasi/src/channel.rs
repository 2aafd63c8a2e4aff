//! The runtime's end of the socket that joins it to the library. No guest can name it.

use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use stockade_wasi_protocol::{self as protocol, Ending, Job, Report};

use crate::guest::failed;

pub struct Channel(UnixStream);

impl Channel {
    /// To be called once, before anything is opened.
    #[allow(unsafe_code)]
    pub fn take() -> Self {
        // SAFETY: the library opens the descriptor for this process, and nothing else owns it.
        Channel(unsafe { UnixStream::from_raw_fd(protocol::CHANNEL_DESCRIPTOR) })
    }

    pub fn announce_loaded(&self) -> Result<(), Ending> {
        (&self.0).write_all(&[protocol::LOADED]).map_err(failed)
    }

    /// False in a runtime that was started ahead of its call.
    pub fn job_has_come(&self) -> bool {
        let mut jobs = [PollFd::new(&self.0, PollFlags::IN)];
        poll(&mut jobs, Some(&Timespec::default())) != Ok(0)
    }

    /// Waits for the job. A runner first does all that it can without one.
    pub fn job(&self) -> Result<Job, Ending> {
        protocol::receive(&self.0).map_err(failed)
    }

    pub fn send(&self, report: &Report) -> io::Result<()> {
        protocol::send(&self.0, report)
    }
}
