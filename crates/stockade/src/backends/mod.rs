//! The ways of confining a command. No backend imports another.

pub(crate) mod linux_namespaces;
mod program;
pub(crate) mod wasi;

use std::os::fd::BorrowedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use crate::{Command, GrantSet, Status};
pub(crate) use linux_namespaces::{Running, SharedDraft, SharedNetwork};

/// What a backend is asked to start.
#[derive(Clone)]
pub(crate) struct Request<'a> {
    /// With none, the sandbox is set up and nothing runs.
    pub command: Option<&'a Command>,
    pub grant: &'a GrantSet,
    /// Real paths that Stockade itself needs inside, read-only, whatever is hidden.
    pub own_files: Vec<PathBuf>,
    /// Leaves toolchains and identity files out of the view, for a program of Stockade's own.
    pub bare: bool,
    /// These become the program's descriptors 3, 4 and so on.
    pub descriptors: Vec<BorrowedFd<'a>>,
    /// The network to join, whose grant then stands in for this one's. With none, the run has its own.
    pub network: Option<&'a SharedNetwork>,
}

impl<'a> Request<'a> {
    pub fn new(command: &'a Command, grant: &'a GrantSet) -> Self {
        Request {
            command: Some(command),
            ..Request::rehearsal(grant)
        }
    }

    pub fn rehearsal(grant: &'a GrantSet) -> Self {
        Request {
            command: None,
            grant,
            own_files: Vec::new(),
            bare: false,
            descriptors: Vec::new(),
            network: None,
        }
    }
}

/// The status of a process that has ended, from what `wait` gave.
pub(crate) fn status_of(wait_status: i32) -> Status {
    let exit = ExitStatus::from_raw(wait_status);
    match exit.signal() {
        Some(signal) => Status::Signalled { signal },
        None => Status::Exited {
            exit_code: exit.code().unwrap_or(-1),
        },
    }
}
