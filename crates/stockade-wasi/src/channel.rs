//! The runtime's end of the descriptors that join it to the library. No guest can name them.

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use stockade_wasi_protocol::{self as protocol, Ending, Job, Report};

use crate::guest::failed;

pub struct Channel {
    jobs: File,
    reports: File,
}

impl Channel {
    /// To be called once, before anything is opened.
    #[allow(unsafe_code)]
    pub fn take() -> Self {
        // SAFETY: the library opens both descriptors for this process, and nothing else owns them.
        unsafe {
            Channel {
                jobs: File::from_raw_fd(protocol::JOB_DESCRIPTOR),
                reports: File::from_raw_fd(protocol::REPORT_DESCRIPTOR),
            }
        }
    }

    /// False in a runtime that was started ahead of its call.
    pub fn job_has_come(&self) -> bool {
        let mut jobs = [PollFd::new(&self.jobs, PollFlags::IN)];
        poll(&mut jobs, Some(&Timespec::default())) != Ok(0)
    }

    /// Waits for the job. A runner first does all that it can without one.
    pub fn job(&self) -> Result<Job, Ending> {
        protocol::receive(&self.jobs).map_err(failed)
    }

    pub fn send(&self, report: &Report) -> io::Result<()> {
        protocol::send(&self.reports, report)
    }
}
