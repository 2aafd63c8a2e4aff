//! The floor: a copy of the workspace, a private home and a cleared environment, with no wall.

use stockade_policy::{Answers, Assurance, Backend, Offerings, SandboxError};

#[cfg(unix)]
use super::in_copy::process_group as processes;
use super::in_copy::{self, Launch, Setting, Spawned, Walls};
#[cfg(windows)]
use super::windows::job_tree as processes;
use super::{Request, Running};
use crate::confined::Confined;
use crate::view::View;

struct CopiedTree {
    /// Why nothing stronger is in use.
    excuse: String,
}

pub(super) fn start(
    confined: &Confined,
    request: &Request<'_>,
    machine: &Offerings,
) -> Result<Running, SandboxError> {
    in_copy::start(confined, request, |setting| {
        admit(setting)?;
        let excuse = match confined.backend {
            Some(_) => "copied_tree confines nothing".into(),
            None => format!("nothing confines it, since {}", machine.shortfall()),
        };
        Ok(CopiedTree { excuse })
    })
}

/// Whatever takes something away from the command needs a wall.
fn admit(setting: &Setting<'_>) -> Result<(), SandboxError> {
    let (grant, command) = (setting.request.grant, setting.request.command);
    let restrictions = [
        (grant.read_only, "--read-only"),
        (!grant.hide.is_empty(), "--hide"),
        (!grant.deny_network.is_empty(), "--deny-net"),
        (!grant.resolve.is_empty(), "--resolve"),
        (grant.hermetic, "--hermetic"),
        (grant.limits.memory.is_some(), "--memory"),
        (grant.limits.cpus.is_some(), "--cpus"),
        (grant.limits.pids.is_some(), "--pids"),
        (command.is_some_and(|command| command.trace), "the trace"),
    ];
    match restrictions.iter().find(|(is_asked, _)| *is_asked) {
        None => Ok(()),
        Some((_, flag)) => Err(SandboxError::unenforceable(
            format!("enforce {flag}"),
            "copied_tree only makes a copy of the workspace",
            format!("drop {flag}, or see `stockade doctor` for how to get a stronger backend"),
        )),
    }
}

impl Walls for CopiedTree {
    const BACKEND: Backend = Backend::CopiedTree;

    fn answers(&self, view: &View) -> Answers {
        let unconfined = || Assurance::not_held("unconfined", &self.excuse);
        let mut filesystem = in_copy::filesystem(view);
        if let Some(workspace) = view.workspace.as_ref().filter(|_| filesystem.held) {
            let why = "the real tree can be written by its own path";
            filesystem = filesystem.except(workspace.to_string_lossy(), why);
        }
        Answers {
            filesystem,
            paths: unconfined(),
            network: unconfined(),
            process_tree: processes::assurance(),
            user: Assurance::not_held("shared_uid", "it runs as its caller"),
            resources: Assurance::not_held("no_ceilings", "copied_tree sets no ceiling"),
        }
    }

    fn spawn(self, launch: Launch<'_>) -> Result<Spawned, SandboxError> {
        #[cfg(unix)]
        return processes::spawn(launch, &[]);
        #[cfg(windows)]
        return processes::spawn(launch);
    }
}
