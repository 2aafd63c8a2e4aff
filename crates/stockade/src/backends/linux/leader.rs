//! One command of a box. Its leader is forked inside, so no step here has a part in confining it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::Signal;
use stockade_policy::{SandboxError, Usage};
use stockade_sys::Helper;
use stockade_sys::wire::{FIRST_MADE, Fd, NONE, Report, Step};

use super::helper::{Client, Failure};
use super::steps::{Part, text};
use crate::backends::contract::{Event, Process, Remote, status_of};
use crate::base::bell::readable;

const TERMINAL: Fd = FIRST_MADE;
const SPARE: Fd = FIRST_MADE + 1;

/// A box whose processes are all at their ceiling may be this slow.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
enum Purpose {
    #[default]
    Lead,
    Enter(PathBuf),
    Execute,
}

/// Dropping it ends the command's processes, unless the command has ended by itself.
pub(crate) struct Leader(Client<Purpose>);

impl Leader {
    pub fn fork(leaders: BorrowedFd<'_>) -> Result<Leader, SandboxError> {
        (Helper::lead(leaders).map(Client::of).map(Leader)).map_err(cannot_lead)
    }

    /// The master of a terminal in the box's own `/dev/pts`.
    pub fn open_terminal(&mut self) -> Result<OwnedFd, SandboxError> {
        let (master, terminal) = (SPARE, TERMINAL);
        self.fetch(Step::OpenTerminal { master, terminal })
    }

    /// The root directory, with the mounts that commands see.
    pub fn open_root(&mut self) -> Result<OwnedFd, SandboxError> {
        self.fetch(Step::OpenRoot { fd: SPARE })
    }

    pub fn start(&mut self, process: &Process<'_>) -> Result<(), SandboxError> {
        let mut part = Part::default();
        if let Some(terminal) = &process.terminal {
            let terminal = part.lend(terminal.as_fd());
            part.steps.push(Step::TakeTerminal { terminal });
            // Landlock lets a command reopen its streams only under this name.
            part.steps.push(Step::OpenOwnTerminal { fd: TERMINAL });
        }
        let directory = &process.program.directory;
        let path = &text(directory);
        (part.steps.about(Purpose::Enter(directory.clone()))).push(Step::ChangeDirectory { path });
        let has_terminal = process.ends.iter().any(Option::is_none);
        let terminal = if has_terminal { TERMINAL } else { NONE };
        part.steps.about(Purpose::Lead);
        let streams = part.lend_streams(process, terminal, SPARE);
        part.steps.about(Purpose::Execute);
        part.run(process, streams, terminal);
        self.0.send(part).map_err(cannot_lead)
    }

    pub fn remote(&self) -> Box<dyn Remote> {
        Box::new(self.0.helper().channel().clone())
    }

    /// Call it when the leader can be read.
    pub fn next(&mut self) -> Result<Option<Event>, SandboxError> {
        Ok(match self.0.expect(|report, _| Some(report)) {
            Ok(Report::Ended { wait_status, .. }) => Some(Event::Ended(status_of(wait_status))),
            Ok(Report::Stopped) => Some(Event::Stopped),
            Ok(Report::Lingering) => Some(Event::Lingering),
            Ok(_) => None,
            Err(Failure::Step(Purpose::Execute, errno)) => Some(Event::NeverStarted(errno.into())),
            Err(failure @ Failure::Step(..)) => return Err(refusal(failure)),
            // Something killed the leader.
            Err(Failure::Other(_)) => Some(Event::Ended(status_of(Signal::KILL.as_raw()))),
        })
    }

    /// That of the processes that it reaped, unless it was killed.
    pub fn usage(&self) -> Usage {
        super::usage::reaped(self.0.ending.flatten())
    }

    /// Has `step` make a descriptor at `SPARE`, and returns that.
    fn fetch(&mut self, step: Step<'_>) -> Result<OwnedFd, SandboxError> {
        let mut part = Part::default();
        for step in [step, Step::Send { fd: SPARE }, Step::NextPart] {
            part.steps.push(step);
        }
        self.0.send(part).map_err(cannot_lead)?;
        if !readable(&[self.as_fd()], Some(PATIENCE))[0] {
            return Err(cannot_lead(io::ErrorKind::TimedOut.into()));
        }
        self.0.expect(|_, fd| fd).map_err(refusal)
    }
}

impl AsFd for Leader {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.helper().as_fd()
    }
}

impl Drop for Leader {
    /// Another command can keep a leader stopped, so nothing waits for one.
    fn drop(&mut self) {
        self.0.ending.get_or_insert(None);
    }
}

fn refusal(failure: Failure<Purpose>) -> SandboxError {
    match failure {
        Failure::Step(Purpose::Enter(directory), errno) => SandboxError::invalid_args(
            format!("start in {}", directory.display()),
            format!("in the box: {}", io::Error::from(errno)),
            "start in a directory that the box has",
        ),
        Failure::Step(_, errno) => cannot_lead(errno.into()),
        Failure::Other(_) => cannot_lead(io::Error::other("its leader was killed")),
    }
}

fn cannot_lead(error: io::Error) -> SandboxError {
    let recovery = "the box may be at its ceiling of processes: end some, or use `stockade stop`";
    SandboxError::setup("start a command in the box", error.to_string(), recovery)
}
