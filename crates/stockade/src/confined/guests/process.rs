//! One process of the runtime, in its native sandbox.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{RecvFlags, SendFlags, recv, send};
use stockade_policy::{Backend, GrantSet, Outcome, SandboxError};
use stockade_wasi_protocol::{self as protocol, Ending, Job, Report};

use super::compile::Code;
use super::locate::Runtime;
use super::outcome::{self, runtime_failed};
use crate::backends::contract::Request;
use crate::confined::native::Native;
use crate::request::Command;
use crate::run::Running;
use crate::view::View;

/// After this the run goes on under its own deadline, whether or not the runtime has spoken.
const LOADING_PATIENCE: Duration = Duration::from_secs(1);

/// A job of this size fits in the socket's buffer.
const SMALL_JOB_BYTES: usize = 32 << 10;

/// All that is needed to start the runtime. The guest's own settings come later, in its job.
#[derive(Clone, Debug)]
pub(super) struct RuntimeSetup {
    pub native: Native,
    pub runtime: Runtime,
    pub code: Code,
    pub grant: GrantSet,
}

impl RuntimeSetup {
    pub fn new(native: &Native, runtime: &Runtime, code: Code, guest: &GrantSet) -> Self {
        let mut grant = guest.clone();
        (grant.env, grant.execute) = Default::default();
        (grant.deny_network, grant.resolve) = Default::default();
        // The runtime enforces the first two, and a guest can start no process.
        (grant.limits.fuel, grant.limits.memory, grant.limits.pids) = Default::default();
        RuntimeSetup {
            native: native.clone(),
            runtime: runtime.clone(),
            code,
            grant,
        }
    }

    pub fn request<'a>(&'a self, command: Option<&'a Command>) -> Request<'a> {
        let entry = self.code.entry().map(|entry| entry.path.clone());
        Request {
            command,
            own_files: Vec::from_iter(entry.into_iter().chain([self.runtime.path.clone()])),
            bare: true,
            ..Request::dry_run(&self.grant)
        }
    }
}

pub(super) struct Process {
    running: Running,
    channel: UnixStream,
}

fn no_channel(error: io::Error) -> SandboxError {
    let recovery = "raise the limit on open files or threads";
    SandboxError::setup("talk to stockade-wasi", error.to_string(), recovery)
}

impl Process {
    /// Starts the runtime with the streams and the deadline of `like`. It waits for its job.
    pub fn start(setup: &RuntimeSetup, like: &Command) -> Result<Self, SandboxError> {
        let (channel, far_end) = UnixStream::pair().map_err(no_channel)?;
        let runtime = Command {
            program: setup.runtime.path.clone().into(),
            args: setup.code.arguments().into(),
            directory: None,
            ..like.clone()
        };
        let mut request = setup.request(Some(&runtime));
        request.descriptors.push(far_end.as_fd());
        let running = setup.native.start(&request)?;
        Ok(Process { running, channel })
    }

    pub fn view(&self) -> &View {
        &self.running.view
    }

    /// Makes a process that was started ahead of its call that of `command`.
    pub fn adopted_by(mut self, command: &Command) -> Option<Self> {
        self.running.begin(command).then_some(self)
    }

    /// Whether it sees the tree through mounts. A copy would grow stale while a spare waited.
    pub fn sees_live_tree(&self) -> bool {
        self.running.backend == Backend::LinuxNamespaces
    }

    pub fn has_ended(&self) -> bool {
        let mut channel = [PollFd::new(&self.channel, PollFlags::RDHUP)];
        poll(&mut channel, Some(&Timespec::default())) != Ok(0)
    }

    /// Runs the guest. The inner error says why it never started.
    pub fn run(
        self,
        command: &Command,
        grant: &GrantSet,
    ) -> Result<Result<Outcome, Ending>, SandboxError> {
        let mut job = super::job::new(command, grant, self.view())?;
        for source in job.mounts.iter_mut().flat_map(|mount| &mut mount.source) {
            *source = self.running.place_of(source.as_ref()).into();
        }
        self.send(&job).map_err(no_channel)?;
        if let Some(report) = self.early_report().map_err(no_channel)? {
            return Ok(Err(report.ending));
        }

        let read_only = self.view().workspace.clone().filter(|_| grant.read_only);
        command.announce(|| outcome::started(&self.running.guarantees, &job));
        let native = self.running.finish(command)?;
        // A fork of the caller may hold the far end open, so there is no end to wait for.
        self.channel.set_nonblocking(true).map_err(no_channel)?;
        let report = protocol::receive(&self.channel).ok();
        if report.is_none() && native.exit_code().is_some() {
            return Err(runtime_failed(native.exit_code(), &native.stderr_text()));
        }
        Ok(outcome::of_guest(
            native,
            report,
            &job,
            read_only.as_deref(),
        ))
    }

    fn send(&self, job: &Job) -> io::Result<()> {
        let mut bytes = Vec::new();
        protocol::send(&mut bytes, job)?;
        let mut channel = Quiet(self.channel.try_clone()?);
        let is_small = bytes.len() <= SMALL_JOB_BYTES;
        // If the runtime has ended, its report or its status says why.
        let mut deliver = move || drop(channel.write_all(&bytes));
        if is_small {
            deliver();
            return Ok(());
        }
        thread::Builder::new().spawn(deliver).map(drop)
    }

    /// The report of a runtime that could not load its code.
    fn early_report(&self) -> io::Result<Option<Report>> {
        self.channel.set_read_timeout(Some(LOADING_PATIENCE))?;
        let mut byte = [0];
        let peeked = rustix::io::retry_on_intr(|| recv(&self.channel, &mut byte, RecvFlags::PEEK));
        let is_report = matches!(peeked, Ok((1, _))) && byte != [protocol::LOADED];
        is_report
            .then(|| protocol::receive(&self.channel))
            .transpose()
    }
}

/// A socket whose writes never raise `SIGPIPE` in the caller.
struct Quiet(UnixStream);

impl Write for Quiet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(send(&self.0, bytes, SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
