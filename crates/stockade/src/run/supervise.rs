//! Follows a command's processes to their end, with its streams, time limit and cancellation.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stockade_policy::{Capture, Denial, MAX_OUTPUT, Outcome, SandboxError, Status};

use super::steering::Steering;
use super::watch::Watch;
use crate::backends::contract::{Event, ProcessTree};
use crate::base::refusals::no_streams;
use crate::request::Command;
use crate::streams::{Allowance, Ends, Relays, Tail, Terminal, Wiring};

/// How often the disk, the memory ceiling and whatever else can end a run are looked at.
const WATCH_EVERY: Duration = Duration::from_millis(50);

/// The caller's side of a command's streams.
#[derive(Default)]
pub(crate) struct Streams {
    wiring: Wiring,
    terminal: Option<Arc<Terminal>>,
    output_limit: Option<u64>,
}

impl Streams {
    pub fn new(
        command: &Command,
        on_terminal: [bool; 3],
        output_limit: Option<u64>,
    ) -> io::Result<(Streams, Ends)> {
        let (wiring, ends) = Wiring::new(command, on_terminal)?;
        let streams = Streams {
            wiring,
            terminal: None,
            output_limit,
        };
        Ok((streams, ends))
    }

    /// Takes the master of the command's terminal. With none it opens one, and returns its far end.
    #[cfg(unix)]
    pub fn join(
        &mut self,
        master: Option<std::os::fd::OwnedFd>,
        command: &Command,
    ) -> io::Result<Option<std::os::fd::OwnedFd>> {
        let (master, far_end) = match master {
            Some(master) => (master, None),
            None => crate::streams::open_terminal().map(|(master, end)| (master, Some(end)))?,
        };
        self.terminal = self.wiring.join(master, command)?;
        Ok(far_end)
    }
}

/// A command that has started. Its cancellation steers it for as long as this lives.
pub(crate) struct Supervisor<'a> {
    command: &'a Command,
    steering: Arc<Steering>,
    relays: Option<Relays>,
    terminal: Option<Arc<Terminal>>,
    allowance: Arc<Allowance>,
    deadline: Option<Instant>,
    pub(super) watch: Watch,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        tree: &dyn ProcessTree,
        command: &'a Command,
        streams: Streams,
        grace: Duration,
    ) -> Result<Self, SandboxError> {
        let terminal = streams.terminal;
        let steering = Steering::attach(tree.remote(), terminal.clone(), command, grace);
        let flooded = Arc::downgrade(&steering);
        let end = move || _ = flooded.upgrade().map(|it| it.kill(Status::OutputExceeded));
        let allowance = Arc::new(Allowance::new(streams.output_limit, end));
        let relays = (streams.wiring)
            .relay(command, terminal.as_ref(), &allowance)
            .map_err(no_streams)?;
        Ok(Supervisor {
            command,
            steering,
            relays: Some(relays),
            terminal,
            allowance,
            watch: Watch::default(),
            deadline: (command.timeout).and_then(|limit| Instant::now().checked_add(limit)),
        })
    }

    /// Returns once every process has ended. An error says why the program never started.
    /// `disk_is_filling` is asked now and then.
    pub fn wait(
        &mut self,
        tree: &mut dyn ProcessTree,
        mut disk_is_filling: impl FnMut(&mut dyn ProcessTree) -> bool,
    ) -> io::Result<Status> {
        let steering = &self.steering;
        let mut breach = |tree: &mut dyn ProcessTree| {
            (tree.breach()).or_else(|| disk_is_filling(tree).then_some(Status::DiskFull))
        };
        let mut next_watch = Instant::now() + WATCH_EVERY;
        #[cfg(target_os = "linux")]
        let latest = (self.deadline).and_then(|it| it.checked_add(super::GRACE));
        loop {
            let now = Instant::now();
            let pending = self.deadline.filter(|_| steering.verdict.get().is_none());
            if let Some(status) = self.watch.look(tree, pending) {
                steering.kill(status);
            }
            if pending.is_some_and(|deadline| now >= deadline) {
                steering.stop(Status::TimedOut);
            }
            steering.kill_if_overdue();
            if now >= next_watch {
                if let Some(status) =
                    breach(tree).or(tree.has_lapsed().then_some(Status::Cancelled))
                {
                    steering.kill(status);
                }
                next_watch = now + WATCH_EVERY;
            }
            let wake = (pending.into_iter().chain(self.watch.due())).fold(next_watch, Instant::min);
            match tree.next(wake.saturating_duration_since(Instant::now())) {
                // A ceiling that was hit decides the status, whichever process felt it.
                Some(Event::Ended(status)) => {
                    let verdict = breach(tree).or(steering.verdict.get().cloned());
                    return Ok((verdict.or_else(|| self.watch.last_look(tree))).unwrap_or(status));
                }
                Some(Event::NeverStarted(error)) => return Err(error),
                #[cfg(unix)]
                Some(Event::Stopped) => steering.follow_stop(),
                // It ended in time, and keeps its own status.
                #[cfg(target_os = "linux")]
                Some(Event::Lingering) if steering.verdict.get().is_none() => {
                    self.deadline = latest;
                }
                #[cfg(target_os = "linux")]
                Some(Event::Lingering) => {}
                None => {}
            }
        }
    }

    /// Delivers the rest of the output, gives the terminal back, and returns the end of each stream.
    pub fn deliver(&mut self, outcome: &mut Outcome) -> Result<Vec<Tail>, SandboxError> {
        let finish = |relays: Relays| relays.finish(outcome, self.command, self.deadline);
        let delivered = self.relays.take().map_or(Ok(Vec::new()), finish);
        self.terminal.iter().for_each(|terminal| terminal.release());
        if let Some(limit) = self
            .allowance
            .limit
            .filter(|_| self.allowance.is_exceeded())
        {
            self.report_flood(limit, outcome);
        }
        delivered
    }

    /// The last of the output may be counted after the command has ended.
    fn report_flood(&self, limit: u64, outcome: &mut Outcome) {
        if let Status::Exited { .. } | Status::Signalled { .. } = outcome.status {
            outcome.status = Status::OutputExceeded;
        }
        (outcome.denials).push(Denial::of_size("output", "--output-limit", limit));
        // More than usual was kept in case it was a whole answer.
        let streams = [&mut outcome.stdout, &mut outcome.stderr].into_iter();
        for kept in streams
            .flatten()
            .filter(|_| self.command.max_output.is_none())
        {
            let (mut less, dropped) = (Capture::new(MAX_OUTPUT), kept.dropped);
            less.push(&kept.bytes);
            *kept = less.finish();
            kept.dropped += dropped;
        }
    }
}
