use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use stockade_policy::{Arm, Assurances, DEFAULT_TIMEOUT, MAX_OUTPUT, SandboxError};

use super::cancellation::Cancellation;
use super::keyboard::Keyboard;
use crate::base::files::open_regular_or_say;

/// Past this, even output that is within its limit is cut.
const MOST_KEPT_WHOLE: u64 = 64 << 20;

/// What to run, and where its streams go.
///
/// By default it starts at the top of the workspace with empty input, its output is captured up to
/// [`MAX_OUTPUT`] a stream, and it has [`DEFAULT_TIMEOUT`] to finish.
#[derive(Clone, Debug)]
#[must_use]
pub struct Command {
    pub(crate) arm: Arm,
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    pub(crate) directory: Option<PathBuf>,
    /// Whether that is only where its caller happens to be.
    pub(crate) is_implied: bool,
    pub(crate) stdin: Input,
    pub(crate) stdout: Output,
    pub(crate) stderr: Output,
    /// Filled in when the command starts.
    pub(crate) started: Option<Arc<OnceLock<Started>>>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_output: Option<usize>,
    pub(crate) fetch: Vec<String>,
    /// Pipes to another command, in place of standard input and output. They are taken when it has
    /// started, so that the other sees their end when this one does.
    #[cfg(unix)]
    pub(crate) wires: Option<Arc<Mutex<Option<[std::os::fd::OwnedFd; 2]>>>>,
    pub(crate) trace: bool,
    pub(crate) follows_edits: bool,
    pub(crate) cancellation: Option<Cancellation>,
    pub(crate) guest: GuestOptions,
}

#[derive(Clone, Debug)]
pub(crate) enum Input {
    Bytes(Arc<[u8]>),
    Inherit,
    /// `/dev/null`.
    Null,
    /// A terminal of its own for all three streams. The screen goes where standard output would.
    Terminal(Arc<Keyboard>),
    /// A file of the caller's, of which the command gets a copy.
    #[cfg(target_os = "linux")]
    File(Arc<Mutex<File>>),
    /// A file in memory, which is filled before the program looks at it.
    #[cfg(target_os = "linux")]
    Own(Arc<File>),
}

/// What is known of a run before it ends.
#[derive(Debug)]
pub(crate) struct Started {
    pub backend: &'static str,
    pub guarantees: Assurances,
    pub env: Vec<String>,
    /// For a shell line, the shell's path.
    pub program: PathBuf,
}

#[derive(Clone, Debug)]
pub(crate) enum Output {
    Capture,
    Inherit,
    Sink(Sink),
}

#[derive(Clone)]
pub(crate) struct Sink(pub Arc<Mutex<dyn Write + Send>>);

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sink")
    }
}

/// The settings of a command that only a guest has.
#[derive(Clone, Debug, Default)]
pub(crate) struct GuestOptions {
    pub interpreter: Option<PathBuf>,
    pub progress: Option<Progress>,
}

#[derive(Clone)]
pub(crate) struct Progress(pub Arc<Listener>);

type Listener = dyn Fn(Option<&str>) + Send + Sync;

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Progress")
    }
}

impl Command {
    /// Runs a program. A name without a slash is looked up on `PATH` inside the sandbox.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Command {
            arm: Arm::Program,
            program: program.as_ref().into(),
            args: Vec::new(),
            directory: None,
            is_implied: false,
            stdin: Input::Bytes(Arc::default()),
            stdout: Output::Capture,
            stderr: Output::Capture,
            started: None,
            timeout: Some(DEFAULT_TIMEOUT),
            max_output: None,
            fetch: Vec::new(),
            #[cfg(unix)]
            wires: None,
            trace: false,
            follows_edits: false,
            cancellation: None,
            guest: GuestOptions::default(),
        }
    }

    /// Hands a line, unchanged, to bash or else sh; on Windows, to `cmd` or the shell that the
    /// grant names in `SHELL`. The grant must allow the program `sh`.
    pub fn shell(line: impl AsRef<OsStr>) -> Self {
        Command::interactive_shell().args(["-c", "--"]).arg(line)
    }

    /// Starts the same shell with no line, so that it reads its commands from standard input.
    pub fn interactive_shell() -> Self {
        Command {
            arm: Arm::Shell,
            ..Command::new("sh")
        }
    }

    /// Adds an argument.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let args = args.into_iter().map(|arg| arg.as_ref().to_owned());
        self.args.extend(args);
        self
    }

    /// Sets the directory to start in. A relative one is taken from the top of the workspace.
    pub fn current_dir(mut self, directory: impl AsRef<Path>) -> Self {
        (self.directory, self.is_implied) = (Some(directory.as_ref().into()), false);
        self
    }

    /// The same for the caller's own directory, which yields to an image's.
    #[doc(hidden)]
    pub fn called_from(mut self, directory: impl AsRef<Path>) -> Self {
        (self.directory, self.is_implied) = (Some(directory.as_ref().into()), true);
        self
    }

    /// Gives these bytes as standard input. On Linux that is a read-only file, unless there are none.
    pub fn stdin(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.stdin = Input::Bytes(bytes.as_ref().into());
        self
    }

    /// The same for the contents of a regular file, which is opened now and copied for each run.
    pub fn stdin_file(self, path: impl AsRef<Path>) -> Result<Self, SandboxError> {
        let path = path.as_ref();
        let given = open_regular_or_say(path).and_then(|file| self.stdin_from(file));
        given.map_err(|error| {
            let action = format!("read the input {:.200}", path.to_string_lossy());
            SandboxError::invalid_args(action, error.to_string(), "name a file that you can read")
        })
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn stdin_from(mut self, file: File) -> io::Result<Self> {
        self.stdin = Input::File(Arc::new(file.into()));
        Ok(self)
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn stdin_from(self, file: File) -> io::Result<Self> {
        Ok(self.stdin(crate::base::files::read_at_most(file, u64::MAX)?))
    }

    /// Gives `/dev/null` as standard input, instead of an empty pipe.
    pub fn null_stdin(mut self) -> Self {
        self.stdin = Input::Null;
        self
    }

    /// Relays this process's standard input, be it a terminal.
    pub fn inherit_stdin(mut self) -> Self {
        self.stdin = Input::Inherit;
        self
    }

    /// Relays both output streams to this process's own, instead of capturing them.
    pub fn inherit_output(mut self) -> Self {
        (self.stdout, self.stderr) = (Output::Inherit, Output::Inherit);
        self
    }

    /// Streams standard output to `sink` as it is written, instead of capturing it.
    pub fn stdout(mut self, sink: impl Write + Send + 'static) -> Self {
        self.stdout = Output::Sink(Sink(Arc::new(Mutex::new(sink))));
        self
    }

    /// Streams standard error to `sink` as it is written, instead of capturing it.
    pub fn stderr(mut self, sink: impl Write + Send + 'static) -> Self {
        self.stderr = Output::Sink(Sink(Arc::new(Mutex::new(sink))));
        self
    }

    /// Sets the time limit, or with `None` removes it.
    pub fn timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.timeout = limit.into();
        self
    }

    /// Sets how many bytes of each captured stream are kept.
    pub fn max_output(mut self, bytes: usize) -> Self {
        self.max_output = Some(bytes);
        self
    }

    /// Returns in [`Outcome::files`](crate::Outcome::files) the regular files of the workspace that
    /// a glob matches when the command has ended. No link is followed.
    pub fn fetch(mut self, glob: impl Into<String>) -> Self {
        self.fetch.push(glob.into());
        self
    }

    /// Records every program that it executes, and everything that it is denied.
    pub fn trace(mut self) -> Self {
        self.trace = true;
        self
    }

    /// Shows it the host's edits to the workspace once it has run for a second, as a box would at
    /// once. Only Linux does so.
    pub fn follow_edits(mut self) -> Self {
        self.follows_edits = true;
        self
    }

    /// Lets another thread end or signal the run.
    pub fn cancellation(mut self, cancellation: &Cancellation) -> Self {
        self.cancellation = Some(cancellation.clone());
        self
    }

    /// The program, as it was given.
    pub fn get_program(&self) -> &OsStr {
        &self.program
    }

    /// The arguments.
    pub fn get_args(&self) -> impl Iterator<Item = &OsStr> {
        self.args.iter().map(OsString::as_os_str)
    }

    /// The directory to start in, if one was set.
    pub fn get_current_dir(&self) -> Option<&Path> {
        self.directory.as_deref()
    }

    /// The bytes of standard input, unless it is inherited.
    pub fn get_stdin(&self) -> Option<&[u8]> {
        match &self.stdin {
            Input::Bytes(bytes) => Some(bytes),
            Input::Null => Some(&[]),
            _ => None,
        }
    }

    /// The time limit.
    pub fn get_timeout(&self) -> Option<Duration> {
        self.timeout
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        (self.cancellation.as_ref()).is_some_and(Cancellation::is_cancelled)
    }

    /// Tells whoever asked that the run has started. Later calls are ignored.
    pub(crate) fn announce(&self, started: impl FnOnce() -> Started) {
        if let Some(place) = &self.started {
            place.get_or_init(started);
        }
    }

    /// The program and its arguments, for people.
    pub(crate) fn words(&self) -> Vec<String> {
        let words = std::iter::once(&self.program).chain(&self.args);
        words.map(|word| word.display().to_string()).collect()
    }
}

/// How much of each stream is kept where the caller does not say. An answer within its limit is whole.
pub(crate) fn usually_kept(output_limit: Option<u64>) -> usize {
    MAX_OUTPUT.max(output_limit.unwrap_or(0).min(MOST_KEPT_WHOLE) as usize)
}
