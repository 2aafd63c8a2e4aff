//! Starting a process, talking to it while it runs, and collecting what it did.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::transcript::Transcript;
use super::wait::{PATIENCE, within};
use super::{Ran, SYSTEM_PATH};

/// A process that has yet to start.
#[must_use]
pub struct Invocation {
    command: Command,
    patience: Duration,
}

impl Invocation {
    pub fn new(command: Command) -> Self {
        let patience = PATIENCE;
        Self { command, patience }
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Starts in `dir`, which is absolute or relative to the workspace.
    pub fn in_dir(mut self, dir: impl AsRef<Path>) -> Self {
        let dir = self.command.get_current_dir().unwrap().join(dir);
        self.command.current_dir(dir);
        self
    }

    /// Allows as long as a build may need before calling it a hang.
    pub fn slow(mut self) -> Self {
        self.patience *= 15;
        self
    }

    /// Puts `dir` first on `PATH`.
    pub fn path_first(self, dir: &str) -> Self {
        self.env("PATH", format!("{dir}:{SYSTEM_PATH}"))
    }

    /// For a test that wires up the standard streams itself.
    pub fn into_command(self) -> Command {
        self.command
    }

    /// Runs to the end with an empty standard input.
    #[track_caller]
    pub fn run(self) -> Ran {
        self.spawn().finish()
    }

    /// Runs to the end with `input` on standard input.
    #[track_caller]
    pub fn feed(self, input: impl Into<Vec<u8>>) -> Ran {
        let mut running = self.spawn();
        let (mut stdin, input) = (running.child.stdin.take().unwrap(), input.into());
        std::thread::spawn(move || stdin.write_all(&input));
        running.finish()
    }

    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let program = self.command.get_program();
        let args: Vec<_> = self.command.get_args().collect();
        let what = format!("{program:?} {args:?}");
        let command = self.command.process_group(0).stdin(Stdio::piped());
        let spawned = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("{what}: {error}"));
        Running {
            stdout: Transcript::of(child.stdout.take().unwrap()),
            stderr: Transcript::of(child.stderr.take().unwrap()),
            patience: self.patience,
            child,
            what,
        }
    }
}

/// A process with its standard input still open. Dropping it kills its process group.
pub struct Running {
    child: Child,
    stdout: Transcript,
    stderr: Transcript,
    patience: Duration,
    what: String,
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits until `text` has appeared on standard output, and returns all of it so far.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        let seen = || self.stdout.text().contains(text);
        within(self.patience, || seen() || self.stdout.ended());
        assert!(seen(), "never printed {text:?}: {}", self.so_far());
        self.stdout.text()
    }

    #[track_caller]
    pub fn send(&mut self, text: &str) {
        let stdin = self.child.stdin.as_mut().unwrap();
        stdin.write_all(text.as_bytes()).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Closes standard input, then waits for the process to end and its output to be closed.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        drop(self.child.stdin.take());
        self.wait()
    }

    /// The same as `finish`, with standard input left open.
    #[track_caller]
    pub fn wait(mut self) -> Ran {
        let ended = within(self.patience, || {
            self.stdout.ended() && self.stderr.ended() && self.child.try_wait().unwrap().is_some()
        });
        assert!(ended, "never ended: {}", self.so_far());
        Ran {
            what: self.what.clone(),
            status: self.child.wait().unwrap(),
            stdout: self.stdout.text(),
            stdout_bytes: self.stdout.bytes(),
            stderr: self.stderr.text(),
        }
    }

    fn so_far(&self) -> String {
        let (stdout, stderr) = (self.stdout.text(), self.stderr.text());
        format!(
            "{}\nstdout: {stdout:.4000}\nstderr: {stderr:.4000}",
            self.what
        )
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Until the child is reaped, its id cannot name another group.
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        let _ = self.child.wait();
    }
}
