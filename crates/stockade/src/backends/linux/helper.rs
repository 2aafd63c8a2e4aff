//! The helper's one client: it sends the parts of a plan, and reads the reports.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::Signal;
use stockade_policy::{SandboxError, Status};
use stockade_sys::wire::{Control, Report};
use stockade_sys::{Channel, Helper};

use super::cgroup::Cgroup;
use super::steps::{Part, Steps};
use crate::backends::contract::{Event, Remote, status_of};
use crate::base::bell::readable;
use crate::egress::Gateway;

/// Dropping it kills the sandbox's processes, and waits until they are gone.
pub(super) struct Client<P> {
    helper: Helper,
    /// Every step so far, by which a failure is explained.
    sent: Steps<P>,
    /// The report that every process had ended, or `Some(None)` if the helper died without one.
    pub ending: Option<Option<Report>>,
    is_init_gone: bool,
    /// The tmpfs that holds the private directories.
    pub stage: Option<OwnedFd>,
    /// The context and then the mount of each overlay that was sent.
    pub overlays: Vec<Option<OwnedFd>>,
}

pub(super) enum Failure<P> {
    Step(P, Errno),
    Other(SandboxError),
}

impl<P: Clone + Default> Client<P> {
    pub fn spawn() -> io::Result<Self> {
        Helper::spawn().map(Client::of)
    }

    pub fn of(helper: Helper) -> Self {
        Client {
            helper,
            sent: Steps::default(),
            ending: None,
            is_init_gone: false,
            stage: None,
            overlays: Vec::new(),
        }
    }

    pub fn send(&mut self, part: Part<'_, P>) -> io::Result<()> {
        let result = self.helper.send_plan(part.steps.bytes(), &part.descriptors);
        self.sent.append(part.steps);
        match result.as_ref().map_err(io::Error::kind) {
            // An earlier step failed, and its report says more.
            Err(ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => Ok(()),
            _ => result,
        }
    }

    /// What `pick` takes from the next report of the set-up.
    pub fn expect<T>(
        &mut self,
        pick: impl FnOnce(Report, Option<OwnedFd>) -> Option<T>,
    ) -> Result<T, Failure<P>> {
        match self.receive() {
            Some((Report::Failed { step, errno }, _)) => Err(Failure::Step(
                self.sent.purpose_of(step),
                Errno::from_raw_os_error(errno),
            )),
            received => received.and_then(|(it, fd)| pick(it, fd)).ok_or_else(|| {
                let cause = "it was killed, or could not hand over a descriptor";
                Failure::Other(no_helper(io::Error::other(cause)))
            }),
        }
    }
}

impl<P> Client<P> {
    pub fn helper(&self) -> &Helper {
        &self.helper
    }

    pub fn receive(&mut self) -> Option<(Report, Option<OwnedFd>)> {
        let received = loop {
            match self.helper.receive() {
                Some((Report::Stage, stage)) => self.stage = stage,
                Some((Report::Overlay, part)) => self.overlays.push(part),
                other => break other,
            }
        };
        let report = received.as_ref().map(|(report, _)| *report);
        self.is_init_gone |= matches!(report, None | Some(Report::Gone { .. }));
        if self.is_init_gone || matches!(report, Some(Report::Ended { .. })) {
            self.ending.get_or_insert(report);
        }
        received
    }

    pub fn await_init(&mut self) {
        while !self.is_init_gone {
            self.receive();
        }
    }

    /// Kills whatever still runs, and waits until it is gone.
    pub fn end(&mut self) {
        if self.ending.is_none() {
            self.helper.channel().kill();
            self.await_init();
        }
    }
}

impl<P> Drop for Client<P> {
    fn drop(&mut self) {
        self.end();
    }
}

/// A helper with the cgroup of its command. The cgroup drops after it, when it is empty.
pub(super) struct Processes<P> {
    pub client: Client<P>,
    pub cgroup: Cgroup,
    /// It goes when its activity is taken.
    pub gateway: Option<Arc<Gateway>>,
}

impl<P: Clone + Default> Processes<P> {
    pub fn new(client: Client<P>, cgroup: Cgroup) -> Self {
        Processes {
            client,
            cgroup,
            gateway: None,
        }
    }

    /// Waits until the steps up to an announcement have been taken.
    pub fn expect_ready(&mut self) -> Result<(), Failure<P>> {
        let ready = (self.client).expect(|report, _| (report == Report::Ready).then_some(()));
        ready.map_err(|failure| self.blame_memory(failure))
    }

    pub fn blame_memory(&self, failure: Failure<P>) -> Failure<P> {
        let subject = "the memory ceiling is too low to start anything";
        let error = SandboxError::invalid_args("set up the sandbox", subject, "raise --memory");
        self.breach().map_or(failure, |_| Failure::Other(error))
    }

    pub fn remote(&self) -> Box<dyn Remote> {
        Box::new(self.client.helper.channel().clone())
    }

    /// Waits for an event until `limit` has passed, or until the gateway had work.
    pub fn next(&mut self, limit: Duration) -> Option<Event> {
        let (ending, own) = (self.client.ending, self.client.helper.as_fd());
        let doorbell = self.gateway.as_deref().and_then(Gateway::doorbell);
        if ending.is_none() && !readable(&[own, doorbell.unwrap_or(own)], Some(limit))[0] {
            self.gateway.iter().for_each(|it| it.attend());
            return None;
        }
        match ending.unwrap_or_else(|| self.client.receive().map(|(report, _)| report)) {
            Some(Report::Ended { wait_status, .. }) => Some(Event::Ended(status_of(wait_status))),
            Some(Report::Gone { timed_out: true }) => Some(Event::Ended(Status::TimedOut)),
            // Something killed init or the monitor.
            Some(Report::Gone { .. }) | None => {
                Some(Event::Ended(status_of(Signal::KILL.as_raw())))
            }
            Some(Report::Failed { errno, .. }) if self.breach().is_none() => {
                Some(Event::NeverStarted(io::Error::from_raw_os_error(errno)))
            }
            Some(Report::Stopped) => Some(Event::Stopped),
            Some(Report::Lingering) => Some(Event::Lingering),
            Some(_) => None,
        }
    }

    pub fn breach(&self) -> Option<Status> {
        (self.cgroup.memory_kills() > 0).then_some(Status::OutOfMemory)
    }
}

impl Remote for Channel {
    fn kill(&self) {
        Channel::kill(self);
    }

    fn signal(&self, number: i32) {
        self.send(Control::Signal { number });
    }

    fn terminate(&self) {
        self.send(Control::Terminate);
    }

    fn linger(&self, time: Duration) {
        let micros = time.as_micros() as u64;
        self.send(Control::Linger { micros });
    }
}

pub(super) fn no_helper(error: io::Error) -> SandboxError {
    SandboxError::setup(
        "start the sandbox's helper",
        error.to_string(),
        "check that /proc is mounted, that vm.memfd_noexec is below 2, and the limit on processes",
    )
}
