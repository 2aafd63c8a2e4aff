//! The ways of confining a command. No backend imports another.

#[cfg_attr(not(target_os = "linux"), path = "choice_elsewhere.rs")]
pub(crate) mod choice;
mod copied_tree;
pub(crate) mod in_copy;
mod kept_home;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod linux_landlock;
#[cfg(target_os = "linux")]
pub(crate) mod linux_namespaces;
#[cfg(any(target_os = "macos", all(unix, test)))]
#[cfg_attr(
    not(target_os = "macos"),
    allow(dead_code, reason = "only its planning is tested here")
)]
mod macos_seatbelt;
mod program;
mod running;
#[cfg(target_os = "linux")]
pub(crate) mod spare;
mod steering;
mod unavailable;
#[cfg_attr(not(target_os = "linux"), path = "wasi/absent.rs")]
pub(crate) mod wasi;
#[cfg(any(windows, test))]
#[warn(dead_code)]
pub(crate) mod windows;
#[cfg(any(windows, test))]
#[warn(dead_code)]
mod windows_job_object;

use std::path::PathBuf;

use stockade_policy::{GrantSet, SandboxError};

pub(crate) use crate::drafts::SharedDraft;
use crate::drafts::StagingRequest;
use crate::request::Command;
use crate::view::View;
#[cfg(target_os = "linux")]
pub(crate) use linux_namespaces::SharedNetwork;
pub(crate) use running::Running;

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
    /// Refuses to copy a tree in an overlay's stead, for finding out whether there are overlays.
    #[cfg(target_os = "linux")]
    pub needs_overlay: bool,
    /// These become the program's descriptors 3, 4 and so on.
    #[cfg(unix)]
    pub descriptors: Vec<std::os::fd::BorrowedFd<'a>>,
    /// The network to join, whose grant then stands in for this one's. With none, the run has its own.
    #[cfg(target_os = "linux")]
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
            #[cfg(target_os = "linux")]
            needs_overlay: false,
            #[cfg(unix)]
            descriptors: Vec::new(),
            #[cfg(target_os = "linux")]
            network: None,
        }
    }
}

/// The status of a process that has ended, from what `wait` gave.
#[cfg(unix)]
pub(crate) fn status_of(wait_status: i32) -> stockade_policy::Status {
    use std::os::unix::process::ExitStatusExt;

    use stockade_policy::Status;

    let exit = std::process::ExitStatus::from_raw(wait_status);
    match exit.signal() {
        Some(signal) => Status::Signalled { signal },
        None => Status::Exited {
            exit_code: exit.code().unwrap_or(-1),
        },
    }
}

fn staging_request(request: &Request<'_>, view: &View) -> StagingRequest {
    StagingRequest {
        workspace: view.workspace.clone(),
        keep: request.grant.keep.clone(),
        command: request.command.map(Command::words).unwrap_or_default(),
        hidden: view.hidden.iter().cloned().collect(),
        hidden_globs: view.hidden_globs(),
        in_place: view.writes_in_place(),
        files: request.grant.files.clone(),
        cancellation: request.command.and_then(|it| it.cancellation.clone()),
    }
}

fn no_streams(error: std::io::Error) -> SandboxError {
    let recovery = "raise the limit on open files, threads or terminals";
    SandboxError::setup("connect the command's streams", error.to_string(), recovery)
}
