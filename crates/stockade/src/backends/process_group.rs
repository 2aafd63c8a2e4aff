//! A command as an ordinary child, in a session of its own. What leaves its group is not followed.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::fs::{Access, access};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use stockade_policy::{Assurance, SandboxError, Status};
use stockade_sys::Tether;

use super::contract::{Event, Process, ProcessTree, Program, Remote, status_of};
use crate::base::sync::lock;
use crate::request::Input;

pub(crate) const COSTS: [&str; 0] = [];

/// The answer for `process_tree`.
pub(crate) fn assurance() -> Assurance {
    let why = "a process that leaves its process group is not followed";
    Assurance::not_held("process_group", why)
}

pub(crate) fn spawn(process: Process<'_>) -> Result<Box<dyn ProcessTree>, SandboxError> {
    Ok(spawn_through(&[], process))
}

/// A `wrapper` is a program with its arguments, to which the command's are added.
pub(super) fn spawn_through(wrapper: &[OsString], process: Process<'_>) -> Box<dyn ProcessTree> {
    match process
        .request
        .to_start()
        .map(|_| Group::start(process, wrapper))
    {
        None => Box::new(Nothing(Some(Event::Ended(Status::Cancelled)))),
        Some(Ok(group)) => Box::new(group),
        Some(Err(error)) => Box::new(Nothing(Some(Event::NeverStarted(error)))),
    }
}

/// Waits until a child has ended, and leaves it unreaped.
fn await_exit(child: Pid) {
    let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let wait = || retry_on_intr(|| waitid(WaitId::Pid(child), unreaped));
    // macOS answers for a child that has only stopped, too.
    while matches!(wait(), Ok(Some(status)) if status.stopped()) {
        thread::sleep(Duration::from_millis(20));
    }
}

fn prepare(program: &Program, wrapper: &[OsString]) -> io::Result<Command> {
    let paths = program.candidates.iter();
    let mut paths = paths.map(|path| program.directory.join(path));
    let exists = paths.clone().any(|path| path.exists());
    let found = paths.find(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok());
    let found = found.ok_or(if exists { Errno::ACCESS } else { Errno::NOENT })?;
    let mut words = wrapper.iter().map(AsRef::as_ref).chain([found.as_os_str()]);
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).args(program.arguments.iter().skip(1));
    if let ([], Some(name)) = (wrapper, program.arguments.first()) {
        command.arg0(name);
    }
    (command.current_dir(&program.directory))
        .env_clear()
        .envs(program.environment.iter());
    Ok(command)
}

/// The group's id, until its leader is reaped and another group may take it.
#[derive(Clone, Default)]
struct Handle(Arc<Mutex<Option<Pid>>>);

impl Handle {
    fn send(&self, signal: Signal, is_last: bool) {
        let mut group = lock(&self.0);
        let _ = group.map(|group| kill_process_group(group, signal));
        group.take_if(|_| is_last);
    }
}

impl Remote for Handle {
    fn kill(&self) {
        self.send(Signal::KILL, false);
    }

    fn signal(&self, number: i32) {
        Signal::from_named_raw(number).inspect(|&signal| self.send(signal, false));
    }
}

struct Group {
    child: Child,
    handle: Handle,
    /// Hangs up when the leader has ended.
    leader: Receiver<()>,
    _tether: Tether,
}

impl Group {
    fn start(process: Process<'_>, wrapper: &[OsString]) -> io::Result<Group> {
        let mut command = prepare(process.program, wrapper)?;
        let null_input = matches!(
            process.request.command.map(|it| &it.stdin),
            Some(Input::Null)
        );
        let on_terminal = process.ends[0].is_none();
        let [stdin, stdout, stderr] = process.ends.map(|end| match (end, &process.terminal) {
            (Some(end), _) => Ok(Stdio::from(end)),
            (None, Some(terminal)) => terminal.try_clone().map(Stdio::from),
            (None, None) => Ok(Stdio::null()),
        });
        let stdin = if null_input { Stdio::null() } else { stdin? };
        command.stdin(stdin).stdout(stdout?).stderr(stderr?);
        let (child, tether) =
            Tether::spawn_with(command, on_terminal, &process.request.descriptors)?;
        let (pid, (ended, leader)) = (Pid::from_child(&child), mpsc::channel());
        let group = Group {
            child,
            handle: Handle(Arc::new(Mutex::new(Some(pid)))),
            leader,
            _tether: tether,
        };
        thread::Builder::new().spawn(move || {
            await_exit(pid);
            drop(ended);
        })?;
        Ok(group)
    }

    fn end(&mut self) -> Status {
        self.handle.send(Signal::KILL, true);
        let exit = self.child.wait().map(ExitStatusExt::into_raw);
        status_of(exit.unwrap_or(Signal::KILL.as_raw()))
    }
}

impl ProcessTree for Group {
    fn remote(&self) -> Box<dyn Remote> {
        Box::new(self.handle.clone())
    }

    fn next(&mut self, limit: Duration) -> Option<Event> {
        let has_ended = self.leader.recv_timeout(limit) != Err(RecvTimeoutError::Timeout);
        has_ended.then(|| Event::Ended(self.end()))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end();
    }
}

/// A command that was not started, and why.
struct Nothing(Option<Event>);

impl ProcessTree for Nothing {
    fn remote(&self) -> Box<dyn Remote> {
        Box::new(Handle::default())
    }

    fn next(&mut self, _: Duration) -> Option<Event> {
        self.0.take()
    }
}
