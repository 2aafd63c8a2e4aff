//! Runs a command outside the sandbox, with the sandbox's variables and priority and nothing more.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::Instant;

use stockade_policy::{Arm, Assurance, Assurances, GrantSet, Guarantee, Outcome, SandboxError};

use crate::base::os::fs::{Access, access};
use crate::base::places::Places;
use crate::request::environment::{Environment, HOME_NAMES, TEMPORARY_NAMES};
use crate::request::{Command, Started};
use crate::view::View;

const BACKEND: &str = "host";

pub(super) fn run(command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
    crate::request::admit(command, grant)?;
    let began = Instant::now();
    let view = View::new(grant, &Places::locate()?, &[], false)?;
    let environment = environment(&view, grant)?;
    let program = program(command, &environment)?;
    let directory = directory(command, &view)?;
    let started = || Started {
        backend: BACKEND,
        guarantees: guarantees(),
        env: environment.names(),
        program: program.clone(),
    };
    let (status, relays) = system::run(command, &program, &environment, &directory, started)?;

    let mut outcome = Outcome::new(BACKEND, status, guarantees());
    outcome.arm = command.arm;
    outcome.env = environment.names();
    outcome.usage.wall_ms = Some(began.elapsed().as_millis() as u64);
    let note = "whatever it wrote is in place, and was not counted";
    outcome.changes.notes.push(note.into());
    relays.finish(&mut outcome, command, None).map(|_| outcome)
}

fn guarantees() -> Assurances {
    let why = "a process that leaves its process group is not followed";
    let tree = Assurance::not_held("on_host", why);
    Assurances::none("on_host", "it runs on the host").with(Guarantee::ProcessTree, tree)
}

fn environment(view: &View, grant: &GrantSet) -> Result<Environment, SandboxError> {
    let mut environment = Environment::basic();
    for name in [&view.variables, HOME_NAMES, TEMPORARY_NAMES].concat() {
        environment.pass(name);
    }
    for (name, value) in view.settings_variables() {
        environment.set(name, value);
    }
    environment.declare(grant).map(|()| environment)
}

fn program(command: &Command, environment: &Environment) -> Result<PathBuf, SandboxError> {
    if command.arm != Arm::Shell {
        return Ok(command.get_program().into());
    }
    let mut paths = environment.shells().into_iter();
    let is_usable = |path: &PathBuf| {
        let executable = access(path, Access::EXEC_OK).is_ok();
        path.is_absolute() && path.is_file() && executable
    };
    let missing = || cannot_run(command, &ErrorKind::NotFound.into());
    paths.find(is_usable).ok_or_else(missing)
}

fn directory(command: &Command, view: &View) -> Result<PathBuf, SandboxError> {
    let mut directory = view.workspace.clone().unwrap_or_else(|| view.home.clone());
    directory.extend(command.get_current_dir());
    match directory.is_dir() {
        true => Ok(directory),
        false => Err(SandboxError::invalid_args(
            format!("start in {}", directory.display()),
            "it is not a directory",
            "name a directory that exists",
        )),
    }
}

fn cannot_run(command: &Command, error: &io::Error) -> SandboxError {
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
            "check the program, or kill a job and try again",
        ),
    }
}
