//! A command on the host, in a process group that ends with it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::time::Instant;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use stockade_sys::Tether;

use super::cannot_run;
use crate::backends::status_of;
use crate::cancellation::Steerable;
use crate::command::{Input, Started};
use crate::environment::Environment;
use crate::streams::{self, Relays, Wiring};
use crate::{Command, SandboxError, Status};

/// Returns once the command has ended.
pub(super) fn run(
    command: &Command,
    program: &Path,
    environment: &Environment,
    directory: &Path,
    started: impl FnOnce() -> Started,
) -> Result<(Status, Relays), SandboxError> {
    let mut process = std::process::Command::new(program);
    (process.args(command.get_args()))
        .current_dir(directory)
        .env_clear()
        .envs(environment.iter());

    let failed = |error| cannot_run(command, &error);
    let wiring = connect(command, &mut process).map_err(failed)?;
    let relays = wiring.relay(command, None).map_err(failed)?;
    let alarm = Arc::new(Alarm::new().map_err(failed)?);
    command.cancellation.iter().for_each(|it| it.attach(&alarm));
    let on_terminal = matches!(command.stdin, Input::Terminal(_));
    let (child, _tether) = Tether::spawn(process, on_terminal).map_err(failed)?;
    command.announce(started);
    let status = supervise(child, command, &alarm).map_err(failed)?;
    Ok((status, relays))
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
