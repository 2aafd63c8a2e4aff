//! A command on the host, in a process group that ends with it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use stockade_policy::{SandboxError, Status};
use stockade_sys::Tether;

use super::cannot_run;
use crate::backends::in_copy::process_group::{await_exit, open_terminal};
use crate::backends::status_of;
use crate::request::environment::Environment;
use crate::request::{Command, Input, Started, Steerable};
use crate::streams::{self, Relays, Wiring};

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
    let (alarm, endings) = mpsc::channel();
    let alarm = Arc::new(Alarm(alarm));
    command.cancellation.iter().for_each(|it| it.attach(&alarm));
    let on_terminal = matches!(command.stdin, Input::Terminal(_));
    let (child, _tether) = Tether::spawn(process, on_terminal).map_err(failed)?;
    command.announce(started);
    let status = supervise(child, command, &alarm, &endings).map_err(failed)?;
    Ok((status, relays))
}

fn connect(command: &Command, process: &mut std::process::Command) -> io::Result<Wiring> {
    let (mut wiring, mut ends) = Wiring::new(command, streams::on_terminal(command))?;
    match command.stdin {
        Input::Terminal(_) => {
            let (master, terminal) = open_terminal()?;
            for end in &mut ends {
                *end = Some(terminal.try_clone()?);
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
fn supervise(
    mut child: Child,
    command: &Command,
    alarm: &Alarm,
    endings: &Receiver<Option<Status>>,
) -> io::Result<Status> {
    let (group, ended) = (Pid::from_child(&child), alarm.0.clone());
    let watcher = thread::Builder::new().spawn(move || {
        await_exit(group);
        let _ = ended.send(None);
    });
    let limit = command.timeout.unwrap_or(Duration::MAX);
    let verdict = watcher.map(|_| {
        endings
            .recv_timeout(limit)
            .unwrap_or(Some(Status::TimedOut))
    });
    // Until the leader is reaped, no other group can have this id.
    let _ = kill_process_group(group, Signal::KILL);
    let exit = child.wait()?;
    Ok(verdict?.unwrap_or(status_of(exit.into_raw())))
}

/// Takes the reason for ending the command, or none when it has ended by itself.
struct Alarm(Sender<Option<Status>>);

impl Steerable for Alarm {
    fn cancel(&self) {
        let _ = self.0.send(Some(Status::Cancelled));
    }

    fn signal(&self, _: i32) {}
}
