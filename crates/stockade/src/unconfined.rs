use std::io::{self, ErrorKind};
#[cfg(unix)]
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process_group};
use stockade_policy::{Arm, Assurances, GrantSet, Outcome, SandboxError, Status};

use crate::request::environment::Environment;
use crate::request::{Command, Sandbox};
use crate::streams::Wiring;

const CHECK_EVERY: Duration = Duration::from_millis(2);

/// A [`Sandbox`] that confines nothing, for code that is trusted or already contained.
///
/// It enforces a working directory, a timeout and a cleared environment. Writes go straight to the
/// workspace, no axis holds, and any grant beyond [`workspace_grant`](crate::workspace_grant) is
/// [`SandboxError::Unenforceable`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Unconfined;

impl Sandbox for Unconfined {
    fn run(&self, command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
        crate::request::admit(command, grant)?;
        let mut plain = GrantSet::new();
        (plain.workspace, plain.execute) = (grant.workspace.clone(), grant.execute.clone());
        if *grant != plain || command.trace || !matches!(command.arm, Arm::Program | Arm::Shell) {
            return Err(SandboxError::unenforceable(
                "run unconfined",
                "the request asks for more than a workspace and a program",
                "use Confined, or pass workspace_grant alone",
            ));
        }
        let directory = grant.workspace.clone().unwrap_or_else(|| ".".into());
        let directory = directory.join(command.get_current_dir().unwrap_or(".".as_ref()));
        if !directory.is_dir() {
            let action = format!("start in {}", directory.display());
            let recovery = "name a directory that exists";
            return Err(SandboxError::invalid_args(
                action,
                "it is not a directory",
                recovery,
            ));
        }

        let failed = |error| cannot_run(command, &error);
        let environment = Environment::basic();
        let (wiring, ends) = Wiring::new(command, [false; 3]).map_err(failed)?;
        let [stdin, stdout, stderr] = ends.map(|end| end.map_or(Stdio::null(), Stdio::from));
        let relays = wiring.relay(command, None).map_err(failed)?;
        let began = Instant::now();
        let mut process = std::process::Command::new(command.get_program());
        #[cfg(unix)]
        process.process_group(0);
        let child = process
            .args(command.get_args())
            .current_dir(directory)
            .env_clear()
            .envs(environment.iter())
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .spawn();
        let status = supervise(child.map_err(failed)?, command, began).map_err(failed)?;

        let guarantees = Assurances::none("unconfined", "nothing is confined");
        let mut outcome = Outcome::new("unconfined", status, guarantees);
        outcome.arm = command.arm;
        outcome.env = environment.names();
        outcome.usage.wall_ms = Some(began.elapsed().as_millis() as u64);
        let deadline = command.timeout.and_then(|limit| began.checked_add(limit));
        relays.finish(&mut outcome, command, deadline)?;
        Ok(outcome)
    }
}

fn supervise(mut child: Child, command: &Command, began: Instant) -> io::Result<Status> {
    let status = loop {
        if let Some(exit) = child.try_wait()? {
            #[cfg(unix)]
            break crate::backends::status_of(exit.into_raw());
            #[cfg(windows)]
            break Status::Exited {
                exit_code: exit.code().unwrap_or(-1),
            };
        } else if command.is_cancelled() {
            break Status::Cancelled;
        } else if command
            .timeout
            .is_some_and(|limit| began.elapsed() >= limit)
        {
            break Status::TimedOut;
        }
        std::thread::sleep(CHECK_EVERY);
    };
    #[cfg(unix)]
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let _ = child.kill();
    child.wait()?;
    Ok(status)
}

fn cannot_run(command: &Command, error: &io::Error) -> SandboxError {
    let refusal = match error.kind() {
        ErrorKind::NotFound => SandboxError::program_not_found,
        ErrorKind::PermissionDenied => SandboxError::program_not_executable,
        _ => SandboxError::setup,
    };
    let action = format!("run '{}'", command.get_program().display());
    refusal(
        action,
        error.to_string(),
        "check its name, its mode and PATH",
    )
}
