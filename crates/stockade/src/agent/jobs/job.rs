//! One command, on a thread of its own.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use stockade_policy::{Arm, Outcome, SandboxError};

use crate::agent::output::{Excerpt, Stream, take_unread};
use crate::agent::{FailureClass, ShellTally, catching};
use crate::base::sync::lock;
use crate::request::{Cancellation, Command, Input, Keyboard, Started};

type Runner = Box<dyn FnOnce(&Command) -> Result<Outcome, SandboxError> + Send>;

/// All that it takes to start a job.
pub(in crate::agent) struct JobSpec {
    pub owner: String,
    pub what: String,
    pub command: Command,
    pub runner: Runner,
    pub max_output: usize,
    pub tally: Arc<Mutex<ShellTally>>,
}

#[derive(Clone)]
pub(in crate::agent) struct Ending {
    pub result: Result<Outcome, SandboxError>,
    pub class: Option<FailureClass>,
    pub at: Instant,
}

pub(in crate::agent) struct Job {
    pub handle: String,
    pub owner: String,
    pub what: String,
    pub arm: Arm,
    pub began: Instant,
    pub timeout: Option<Duration>,
    pub on_terminal: bool,
    pub started: Arc<OnceLock<Started>>,
    cancellation: Cancellation,
    state: Mutex<State>,
    pub(super) changed: Condvar,
}

pub(super) struct State {
    pub streams: [Stream; 2],
    pub last_output: Option<Instant>,
    pub ending: Option<Ending>,
    /// How many calls are waiting on it. One of them will report its end.
    pub watchers: usize,
    /// Whether its owner has been given its handle.
    pub is_known: bool,
    /// Whether its owner has been told of its end.
    pub is_reported: bool,
    keyboard: Option<Arc<Keyboard>>,
}

impl Job {
    /// Starts the job, with one watcher counted.
    pub(super) fn start(handle: String, launch: JobSpec) -> io::Result<Arc<Job>> {
        let keyboard = match &launch.command.stdin {
            Input::Terminal(keyboard) => Some(keyboard.clone()),
            _ => None,
        };
        let on_terminal = keyboard.is_some();
        let job = Arc::new(Job {
            handle,
            owner: launch.owner,
            what: launch.what,
            arm: launch.command.arm,
            began: Instant::now(),
            timeout: launch.command.timeout,
            on_terminal,
            started: Arc::default(),
            cancellation: Cancellation::new(),
            state: Mutex::new(State {
                streams: [(); 2].map(|()| Stream::new(launch.max_output, on_terminal)),
                last_output: None,
                ending: None,
                watchers: 1,
                is_known: false,
                is_reported: false,
                keyboard,
            }),
            changed: Condvar::new(),
        });
        let mut command = (launch.command.cancellation(&job.cancellation))
            .stdout(Sink(job.clone(), 0))
            .stderr(Sink(job.clone(), 1));
        command.started = Some(job.started.clone());
        let running = job.clone();
        thread::Builder::new().spawn(move || {
            running.end(catching(move || (launch.runner)(&command)), &launch.tally);
        })?;
        Ok(job)
    }

    fn end(&self, result: Result<Outcome, SandboxError>, tally: &Mutex<ShellTally>) {
        let mut state = self.state();
        state.streams.iter_mut().for_each(Stream::end);
        let mut class = None;
        if let (Some(interpreter), Ok(outcome)) = (self.interpreter(), &result) {
            let messages = state.streams.each_ref().map(Stream::ending);
            let messages = messages[usize::from(!self.on_terminal)];
            class = FailureClass::of(interpreter, &outcome.status, messages);
            lock(tally).record(interpreter, &outcome.status, class);
        }
        let at = Instant::now();
        state.ending = Some(Ending { result, class, at });
        state.keyboard = None;
        self.changed.notify_all();
    }

    /// The name of the shell that was given the line.
    pub fn interpreter(&self) -> Option<&str> {
        let started = self.started.get().filter(|_| self.arm == Arm::Shell)?;
        started.program.file_name()?.to_str()
    }

    /// Takes the output that is new, with the end if it has come.
    pub fn take_news(&self, room: usize) -> ([Excerpt; 2], Option<Ending>) {
        let mut state = self.state();
        state.is_reported = state.ending.is_some();
        state.is_known |= state.ending.is_none();
        (take_unread(&mut state.streams, room), state.ending.clone())
    }

    pub fn is_known(&self) -> bool {
        self.state().is_known
    }

    pub fn ending(&self) -> Option<Ending> {
        self.state().ending.clone()
    }

    /// Its terminal's keyboard, while it runs.
    pub fn keyboard(&self) -> Option<Arc<Keyboard>> {
        self.state().keyboard.clone()
    }

    pub fn kill(&self) {
        self.cancellation.cancel();
    }

    /// Kills it for an owner who will never hear of it, so that it leaves no unnamed draft.
    pub fn abandon(&self) {
        self.cancellation.abandon();
    }

    pub fn await_end(&self) {
        let running = |state: &mut State| state.ending.is_none();
        drop(self.changed.wait_while(self.state(), running));
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

/// Takes one of a job's two output streams.
struct Sink(Arc<Job>, usize);

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Sink(job, stream) = self;
        let mut state = job.state();
        state.streams[*stream].push(bytes);
        state.last_output = Some(Instant::now());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
