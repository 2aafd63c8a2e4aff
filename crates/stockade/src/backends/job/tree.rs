//! A command and its descendants, in a Job.

use std::ffi::OsString;
use std::io;
use std::os::windows::io::OwnedHandle;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use stockade_policy::{Arm, Assurance, Outcome, SandboxError, Status};
use stockade_sys::paths::plain;
use stockade_sys::windows::{self, Job, Process, Sid, Tally, machine};

use super::command_line::{CommandLine, Interpreters};
use crate::backends::contract::{self, Event, ProcessTree, Program, Remote};
use crate::base::os::io::Errno;
use crate::base::refusals::no_streams;
use crate::request::Command;
use crate::streams::Ends;

pub(crate) const COSTS: [&str; 1] = ["This is Windows, and a command has no terminal."];

/// A killed process lingers while a driver holds it.
const MOST_LINGERING: Duration = Duration::from_secs(10);

/// SIGHUP, SIGINT, SIGKILL and SIGTERM. Windows has no gentler way to pass them on.
const ENDING_SIGNALS: [i32; 4] = [1, 2, 9, 15];

/// The answer for `process_tree`, for a command in no AppContainer.
pub(crate) fn assurance() -> Assurance {
    let why = "a process that it has a service start is outside its Job";
    Assurance::not_held("unconfined", why)
}

/// Starts the command in a Job, and in nothing else.
pub(crate) fn spawn(process: contract::Process<'_>) -> Result<Box<dyn ProcessTree>, SandboxError> {
    let command = process.request.to_start();
    let tree = JobTree::start(new_job()?, None, command, process.program, process.ends)?;
    Ok(Box::new(tree))
}

pub(crate) fn new_job() -> Result<Job, SandboxError> {
    Job::new().map_err(|error| {
        let recovery = "use Windows 10 or later, and see `stockade doctor`";
        SandboxError::unenforceable("make a Job", error.to_string(), recovery)
    })
}

pub(crate) struct JobTree {
    job: Arc<Job>,
    /// The first process, or why there is none.
    first: Result<Process, Option<Event>>,
    pub tally: Tally,
}

impl JobTree {
    /// With no command, nothing starts.
    pub fn start(
        job: Job,
        container: Option<&Sid>,
        command: Option<&Command>,
        program: &Program,
        ends: Ends,
    ) -> Result<JobTree, SandboxError> {
        let first = match command.map(|command| (command, find(program))) {
            None => Err(Some(Event::Ended(Status::Cancelled))),
            Some((_, Err(error))) => Err(Some(Event::NeverStarted(error))),
            Some((command, Ok(found))) => {
                let arguments = program.arguments.get(1..).unwrap_or_default();
                let line = match command.arm {
                    Arm::Shell => CommandLine::of_shell(&found, arguments)?,
                    _ => CommandLine::of_program(&found, arguments, &interpreters()?)?,
                };
                let launch = windows::ProcessSpec {
                    program: &line.program,
                    command_line: &line.text,
                    environment: &block_of(program),
                    directory: &plain(program.directory.clone()),
                    streams: every(ends).map_err(no_streams)?,
                    job: &job,
                    container,
                };
                match launch.start() {
                    Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                        let (action, recovery) = ("confine the command", "see `stockade doctor`");
                        return Err(SandboxError::unenforceable(
                            action,
                            error.to_string(),
                            recovery,
                        ));
                    }
                    started => started.map_err(|error| Some(Event::NeverStarted(error))),
                }
            }
        };
        Ok(JobTree {
            job: Arc::new(job),
            first,
            tally: Tally::default(),
        })
    }

    /// Kills every process, and waits until they have let go of their files.
    fn end(&mut self) {
        let began = Instant::now();
        loop {
            self.job.kill();
            let is_empty = self.job.count(&mut self.tally).is_err() || self.tally.alive == 0;
            if is_empty || began.elapsed() > MOST_LINGERING {
                return;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn find(program: &Program) -> io::Result<PathBuf> {
    let paths = program
        .candidates
        .iter()
        .map(|path| program.directory.join(path));
    let found = paths
        .filter_map(|path| std::path::absolute(path).ok())
        .find(|path| path.is_file());
    found.ok_or(Errno::NOENT.into())
}

fn interpreters() -> Result<Interpreters, SandboxError> {
    let windows = machine::windows_directory().map_err(|error| {
        SandboxError::setup("find Windows's directory", error.to_string(), "try again")
    })?;
    Ok(Interpreters {
        cmd: windows.join(r"System32\cmd.exe"),
        powershell: windows.join(r"System32\WindowsPowerShell\v1.0\powershell.exe"),
    })
}

fn block_of(program: &Program) -> OsString {
    let variables = program.environment.iter();
    let parts =
        variables.flat_map(|(name, value)| [name.as_os_str(), "=".as_ref(), value, "\0".as_ref()]);
    parts.collect()
}

fn every(ends: Ends) -> io::Result<[OwnedHandle; 3]> {
    match ends {
        [Some(stdin), Some(stdout), Some(stderr)] => Ok([stdin, stdout, stderr]),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

impl Remote for Arc<Job> {
    fn kill(&self) {
        Job::kill(self);
    }

    fn signal(&self, number: i32) {
        if ENDING_SIGNALS.contains(&number) {
            Job::kill(self);
        }
    }
}

impl ProcessTree for JobTree {
    fn remote(&self) -> Box<dyn Remote> {
        Box::new(self.job.clone())
    }

    fn next(&mut self, limit: Duration) -> Option<Event> {
        let waited = match &mut self.first {
            Ok(process) => process.wait(limit),
            Err(event) => return event.take(),
        };
        let _ = self.job.count(&mut self.tally);
        // An exit code is 32 bits, and that of a crash is negative.
        let exit_code = waited.unwrap_or(Some(u32::MAX))? as i32;
        self.end();
        Some(Event::Ended(Status::Exited { exit_code }))
    }

    fn account(&mut self, outcome: &mut Outcome) {
        outcome.usage.cpu_ms = Some(self.tally.processor_time.as_millis() as u64);
        outcome.usage.peak_memory_bytes = Some(self.tally.peak_memory).filter(|&peak| peak > 0);
    }
}

impl Drop for JobTree {
    fn drop(&mut self) {
        self.end();
    }
}
