//! A sandbox from when it stands until its outcome is known.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::Signal;
use stockade_policy::{Assurances, Backend, Outcome, SandboxError, Status};
use stockade_sys::wire::Report;
use stockade_sys::{Channel, Helper};

use super::cgroup::Cgroup;
use super::failure::no_streams;
use super::identity::Identity;
use super::layout::Masked;
use super::shared_draft::Share;
use super::warm::Order;
use crate::backends::program::Program;
use crate::backends::running::{Run, WATCH_EVERY};
use crate::backends::spare::Spares;
use crate::backends::status_of;
use crate::backends::steering::Steering;
use crate::drafts::Staging;
use crate::egress::{Gateway, Mark};
use crate::explanation::Explanation;
use crate::observe::denials::Evidence;
use crate::observe::outside::Outside;
use crate::observe::trace::{Tracer, Verdicts};
use crate::request::{Cancellation, Command};
use crate::streams::{Terminal, Wiring};
use crate::view::View;

/// A sandbox's processes. Dropping it kills them and waits until they are gone.
pub(super) struct Tree {
    helper: Helper,
    /// Whether every process of the command has ended, and whether init has too.
    ended: bool,
    gone: bool,
    /// The tmpfs that holds the private directories.
    stage: Option<OwnedFd>,
}

impl Tree {
    pub fn new(helper: Helper) -> Tree {
        let (ended, gone) = (false, false);
        Tree {
            helper,
            ended,
            gone,
            stage: None,
        }
    }

    pub fn helper(&self) -> &Helper {
        &self.helper
    }

    pub fn channel(&self) -> &Channel {
        self.helper.channel()
    }

    pub fn receive(&mut self) -> Option<(Report, Option<OwnedFd>)> {
        let mut received = self.helper.receive();
        if let Some((Report::Stage, stage)) = received {
            self.stage = stage;
            received = self.helper.receive();
        }
        let report = received.as_ref().map(|(report, _)| report);
        self.gone |= matches!(report, None | Some(Report::Gone { .. }));
        self.ended |= self.gone || matches!(report, Some(Report::Ended { .. }));
        received
    }

    /// A path for this process to a directory that may be on the stage.
    fn reach(&self, path: &Path) -> Option<PathBuf> {
        let stage = self.stage.as_ref()?.as_raw_fd();
        Some(Path::new(&format!("/proc/self/fd/{stage}")).join(path))
    }

    pub fn await_init(&mut self) {
        while !self.gone {
            self.receive();
        }
    }

    fn has_news_within(&self, limit: Duration, gateway: &Gateway) -> bool {
        let limit = Timespec::try_from(limit).unwrap_or_default();
        let doorbell = gateway.doorbell().unwrap_or(self.helper.as_fd());
        let mut watches =
            [self.helper.as_fd(), doorbell].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let _ = poll(&mut watches, Some(&limit));
        let has_news = !watches[0].revents().is_empty();
        if !has_news {
            gateway.attend();
        }
        has_news
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if !self.ended {
            self.channel().kill();
            self.await_init();
        }
    }
}

/// The fields drop in this order, so nothing is removed from under a live process.
pub(crate) struct Running {
    pub(super) tree: Tree,
    pub(super) cgroup: Cgroup,
    /// With a share in a draft, `staging` holds no layer.
    pub(super) share: Option<Share>,
    pub(super) staging: Staging,
    pub(super) wiring: Wiring,
    pub(super) terminal: Option<Arc<Terminal>>,
    pub(super) gateway: Arc<Gateway>,
    pub(super) mark: Mark,
    pub(super) masks: Vec<Masked>,
    pub(super) unkept: Vec<(PathBuf, PathBuf)>,
    pub(super) outside: Outside,
    pub(super) grace: Duration,
    pub(super) view: View,
    pub(super) program: Program,
    pub(super) guarantees: Assurances,
    pub(super) identity: Identity,
    pub(super) tracer: Option<Tracer>,
    pub(super) began: Instant,
    /// Where to order a sandbox like this one, once it has ended.
    pub(super) next: Option<(Spares<Order>, Order)>,
}

impl Run for Running {
    fn backend(&self) -> Backend {
        Backend::LinuxNamespaces
    }

    fn view(&self) -> &View {
        &self.view
    }

    fn begin(&mut self, command: &Command) -> bool {
        self.began = Instant::now();
        self.outside.begin_again(&self.view).is_ok() && self.staging.begin_again(command.words())
    }

    fn guarantees(&self) -> &Assurances {
        &self.guarantees
    }

    fn explain(self: Box<Self>) -> Explanation {
        let (env, limits) = (self.program.environment.names(), self.cgroup.enforced());
        Explanation::new(
            Backend::LinuxNamespaces,
            self.guarantees,
            &self.view,
            env,
            limits,
        )
        .with_network(&self.gateway.gate.rules)
    }

    fn finish(mut self: Box<Self>, command: &Command) -> Result<Outcome, SandboxError> {
        let remote = Box::new(self.tree.channel().clone());
        let steering = Steering::attach(remote, self.terminal.clone(), command, self.grace);
        command.announce(|| (self.program).started(Backend::LinuxNamespaces, &self.guarantees));
        let wiring = std::mem::take(&mut self.wiring);
        let relays = wiring
            .relay(command, self.terminal.as_ref())
            .map_err(no_streams)?;
        let limit = command.timeout;
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        let (status, cpu_micros) = self.supervise(deadline, &steering)?;
        let unkept = self.unkept.iter();
        let unkept = unkept.filter_map(|(path, at)| Some((&**path, self.tree.reach(at)?)));
        let discarded = self.outside.discarded(&self.view, unkept);
        let mut spent = self.staging.hand_over();
        spent.extend(self.tree.stage.take());
        self.tree.helper.close_later(spent);
        let wall_ms = self.began.elapsed().as_millis() as u64;

        // A ceiling that was hit decides the status, whichever process felt it.
        let status = self.breach().unwrap_or(status);
        let disk_full = status == Status::DiskFull;
        let mut outcome = Outcome::new(Backend::LinuxNamespaces.name(), status, self.guarantees);
        outcome.arm = command.arm;
        outcome.env = self.program.environment.names();
        outcome.usage = self.cgroup.usage(cpu_micros);
        outcome.usage.wall_ms = Some(wall_ms);
        outcome.denials = self.cgroup.denials(outcome.status == Status::OutOfMemory);
        match self.identity {
            // Its monitor gave up the right to remove the cgroups, so they go when this is dropped.
            Identity::Root(_) => self.tree.await_init(),
            _ => self.cgroup.leave_to_monitor(),
        }
        let delivered = relays.finish(&mut outcome, command, deadline);
        self.terminal.iter().for_each(|terminal| terminal.release());
        self.staging.heed(command.cancellation.as_ref());
        if (command.cancellation.as_ref()).is_some_and(Cancellation::is_abandoned) {
            self.staging.keep_no_unnamed_draft();
        }
        outcome.changes = match self.share {
            Some(share) => share.finish(disk_full)?,
            None => self.staging.finish(disk_full)?,
        };
        outcome.notes.extend(discarded);
        self.outside.note_sensitive(&mut outcome);
        let lapsed = self.masks.iter().filter(|mask| mask.has_lapsed());
        outcome.notes.extend(lapsed.map(|mask| {
            let path = mask.path.display();
            format!("the host replaced the hidden {path} during the run, which ends a run")
        }));
        let gate = self.gateway.gate.clone();
        let evidence = Evidence {
            view: &self.view,
            rules: &gate.rules,
            activity: self.gateway.finish(self.mark),
            directory: &self.program.directory,
            environment: &self.program.environment,
            words: command.words(),
            tails: delivered?,
            stand_ins: None,
        };
        evidence.record(&mut outcome);
        if let Some(mut tracer) = self.tracer {
            let verdicts = Verdicts {
                watch: tracer.watch,
                view: &self.view,
                rules: &gate.rules,
                search_path: self.program.environment.search_path(),
            };
            verdicts.record(&tracer.finish(), &mut outcome);
        }
        if let Some((spares, order)) = self.next {
            spares.replenish(order);
        }

        Ok(outcome)
    }
}

impl Running {
    /// Returns once every process has ended, with their processor time if init could add it up.
    fn supervise(
        &mut self,
        deadline: Option<Instant>,
        steering: &Steering,
    ) -> Result<(Status, Option<u64>), SandboxError> {
        let mut next_watch = Instant::now() + WATCH_EVERY;
        loop {
            let now = Instant::now();
            let pending = deadline.filter(|_| steering.verdict.get().is_none());
            if pending.is_some_and(|deadline| now >= deadline) {
                steering.stop(Status::TimedOut);
            }
            steering.kill_if_overdue();
            if now >= next_watch {
                let lapsed = self.masks.iter().any(Masked::has_lapsed);
                if let Some(status) = self.breach().or(lapsed.then_some(Status::Cancelled)) {
                    steering.kill(status);
                }
                next_watch = now + WATCH_EVERY;
            }
            let wake = pending.map_or(next_watch, |deadline| deadline.min(next_watch));
            if !self
                .tree
                .has_news_within(wake.saturating_duration_since(now), &self.gateway)
            {
                continue;
            }
            let received = self.tree.receive();
            let verdict = || steering.verdict.get().cloned();
            match received.map(|(report, _)| report) {
                Some(Report::Ended {
                    wait_status,
                    cpu_micros,
                }) => {
                    let status = verdict().unwrap_or(status_of(wait_status));
                    return Ok((status, Some(cpu_micros)));
                }
                Some(Report::Gone { timed_out: true }) => return Ok((Status::TimedOut, None)),
                // Something killed init or the monitor, and the kernel then kills the rest.
                Some(Report::Gone { .. }) | None => {
                    let killed = status_of(Signal::KILL.as_raw());
                    return Ok((verdict().unwrap_or(killed), None));
                }
                Some(Report::Failed { .. }) if self.cgroup.ran_out_of_memory() => {}
                Some(Report::Failed { errno, .. }) => {
                    let errno = Errno::from_raw_os_error(errno);
                    return Err(self.program.cannot_start(errno, &self.view));
                }
                Some(Report::Stopped) => steering.follow_stop(),
                Some(
                    Report::Ready
                    | Report::WantedNetwork
                    | Report::Descriptor
                    | Report::Socket { .. }
                    | Report::Mount
                    | Report::Stage,
                ) => {}
            }
        }
    }

    fn breach(&self) -> Option<Status> {
        if self.cgroup.ran_out_of_memory() {
            return Some(Status::OutOfMemory);
        }
        self.staging.disk_is_filling().then_some(Status::DiskFull)
    }
}
