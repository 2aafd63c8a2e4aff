//! Runs a command outside the sandbox, with the sandbox's variables and priority and nothing more.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::time::Instant;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use stockade_sys::Tether;

use crate::backends::status_of;
use crate::cancellation::Steerable;
use crate::command::{Input, Started};
use crate::environment::Environment;
use crate::places::Places;
use crate::streams::{self, Wiring};
use crate::view::View;
use crate::{
    Arm, Assurance, Assurances, Command, GrantSet, Guarantee, Outcome, SandboxError, Status,
};

const BACKEND: &str = "host";
const SHELLS: &[&str] = &["bash", "sh", "/bin/bash", "/bin/sh"];

pub(super) fn run(command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
    crate::sandbox::admit(command, grant)?;
    let began = Instant::now();
    let view = View::new(grant, &Places::locate()?, &[], false)?;
    let environment = environment(&view, grant)?;
    let program = program(command, &environment)?;
    let mut process = std::process::Command::new(&program);
    (process.args(command.get_args()))
        .current_dir(directory(command, &view)?)
        .env_clear()
        .envs(environment.iter());

    let failed = |error| cannot_run(command, &error);
    let wiring = connect(command, &mut process).map_err(failed)?;
    let relays = wiring.relay(command, None).map_err(failed)?;
    let alarm = Arc::new(Alarm::new().map_err(failed)?);
    command.cancellation.iter().for_each(|it| it.attach(&alarm));
    let on_terminal = matches!(command.stdin, Input::Terminal(_));
    let (child, _tether) = Tether::spawn(process, on_terminal).map_err(failed)?;
    command.announce(|| Started {
        backend: BACKEND,
        guarantees: guarantees(),
        env: environment.names(),
        program,
    });
    let status = supervise(child, command, &alarm).map_err(failed)?;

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
    for name in view.variables.iter().chain(&["HOME", "TMPDIR"]) {
        environment.pass(name);
    }
    environment.declare(grant).map(|()| environment)
}

fn program(command: &Command, environment: &Environment) -> Result<PathBuf, SandboxError> {
    if command.arm != Arm::Shell {
        return Ok(command.get_program().into());
    }
    let mut paths = (SHELLS.iter()).flat_map(|name| environment.candidates(name.as_ref()));
    let is_usable = |path: &PathBuf| {
        let executable = rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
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

fn connect(command: &Command, process: &mut std::process::Command) -> io::Result<Wiring> {
    let (mut wiring, mut ends) = Wiring::new(command, streams::on_terminal(command))?;
    match command.stdin {
        Input::Terminal(_) => {
            let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
            let master = openpt(flags)?;
            unlockpt(&master)?;
            for end in &mut ends {
                *end = Some(ioctl_tiocgptpeer(&master, flags)?);
            }
            wiring.adopt_terminal(master)?;
        }
        Input::Null => ends[0] = None,
        _ => {}
    }
    let [stdin, stdout, stderr] = ends.map(|end| end.map_or(Stdio::null(), Stdio::from));
    process.stdin(stdin).stdout(stdout).stderr(stderr);
    Ok(wiring)
}

/// Returns once the command has ended and its process group has been killed.
fn supervise(mut child: Child, command: &Command, alarm: &Alarm) -> io::Result<Status> {
    let group = Pid::from_child(&child);
    let verdict = await_end(group, command, alarm);
    // Until the leader is reaped, no other group can have this id.
    let _ = kill_process_group(group, Signal::KILL);
    let exit = child.wait()?;
    Ok(verdict?.unwrap_or(status_of(exit.into_raw())))
}

/// Waits for the process to end, or for a reason to end it.
fn await_end(process: Pid, command: &Command, alarm: &Alarm) -> io::Result<Option<Status>> {
    let process = pidfd_open(process, PidfdFlags::empty())?;
    let began = Instant::now();
    loop {
        let left = (command.timeout).map(|limit| limit.saturating_sub(began.elapsed()));
        let left = left.and_then(|left| Timespec::try_from(left).ok());
        let mut watches = [&process, &alarm.0].map(|fd| PollFd::new(fd, PollFlags::IN));
        return Ok(match poll(&mut watches, left.as_ref()) {
            Err(Errno::INTR) => continue,
            Err(errno) => return Err(errno.into()),
            Ok(0) => Some(Status::TimedOut),
            Ok(_) => watches[0].revents().is_empty().then_some(Status::Cancelled),
        });
    }
}

/// Becomes readable when the run is cancelled.
struct Alarm(OwnedFd);

impl Alarm {
    fn new() -> io::Result<Alarm> {
        Ok(Alarm(eventfd(0, EventfdFlags::CLOEXEC)?))
    }
}

impl Steerable for Alarm {
    fn cancel(&self) {
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    fn signal(&self, _: i32) {}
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
