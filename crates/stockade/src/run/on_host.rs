//! A command that nothing confines, in a process group or a Job that ends with it.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use stockade_policy::{Assurances, GrantSet, Outcome, SandboxError};

use super::supervise::{Streams, Supervisor};
use crate::backends::contract::{Process, Program, Request};
use crate::backends::processes;
use crate::request::environment::Environment;
use crate::request::{Command, Input};

pub(crate) struct OnHost {
    pub backend: &'static str,
    pub guarantees: Assurances,
    pub environment: Environment,
    /// The directory from which the command's own is taken.
    pub top: PathBuf,
}

impl OnHost {
    pub fn run(self, command: &Command) -> Result<Outcome, SandboxError> {
        let (began, failed) = (Instant::now(), |error| cannot_run(command, error));
        let mut program = Program {
            candidates: Vec::new(),
            arguments: Vec::new(),
            environment: self.environment,
            directory: std::path::absolute(self.top).map_err(failed)?,
        };
        (program.aim_at(command, |_| true)).ok_or_else(|| failed(ErrorKind::NotFound.into()))?;
        if !program.directory.is_dir() {
            let action = format!("start in {}", program.directory.display());
            let (subject, recovery) = ("it is not a directory", "name a directory that exists");
            return Err(SandboxError::invalid_args(action, subject, recovery));
        }

        let has_terminal = matches!(command.stdin, Input::Terminal(_));
        #[cfg_attr(windows, allow(unused_mut))]
        let (mut streams, ends) = Streams::new(command, [has_terminal; 3], None).map_err(failed)?;
        #[cfg(unix)]
        let terminal = has_terminal.then(|| streams.join(None, command));
        let mut tree = processes::spawn(Process {
            request: &Request::new(command, &GrantSet::new()),
            program: &program,
            ends,
            #[cfg(unix)]
            terminal: terminal.transpose().map_err(failed)?.flatten(),
        })?;
        command.announce(|| program.started(self.backend, &self.guarantees));
        let mut supervisor = Supervisor::new(&*tree, command, streams, Duration::ZERO)?;
        let status = supervisor.wait(&mut *tree, |_| false).map_err(failed)?;
        let mut outcome = program.outcome(self.backend, status, self.guarantees, command);
        outcome.usage.wall_ms = Some(began.elapsed().as_millis() as u64);
        supervisor.deliver(&mut outcome).map(|_| outcome)
    }
}

fn cannot_run(command: &Command, error: io::Error) -> SandboxError {
    let action = format!("run '{}' on the host", command.get_program().display());
    let cause = error.to_string();
    match error.kind() {
        ErrorKind::NotFound => {
            SandboxError::program_not_found(action, cause, "check its name and PATH")
        }
        ErrorKind::PermissionDenied => {
            SandboxError::program_not_executable(action, cause, "check its mode")
        }
        ErrorKind::ArgumentListTooLong => {
            SandboxError::invalid_args(action, cause, "pass long input as `stdin`")
        }
        _ => SandboxError::setup(
            action,
            cause,
            "check the program, or end other commands and try again",
        ),
    }
}
