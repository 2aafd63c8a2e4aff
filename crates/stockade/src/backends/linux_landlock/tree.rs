//! The helper and the command's processes, once the plan has been sent.

use std::io;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;
use stockade_policy::{Assurance, Denial, Guarantee, Limits, Outcome, Status};
use stockade_sys::Helper;
use stockade_sys::wire::Report;

use crate::backends::in_copy::{Event, ProcessTree, Remote};
use crate::backends::linux::cgroup::Cgroup;
use crate::backends::status_of;

pub(super) struct Tree {
    helper: Helper,
    pub cgroup: Cgroup,
    costs: Vec<String>,
    wanted_network: bool,
    /// The report that every process had ended, or `Some(None)` if the helper died without one.
    ending: Option<Option<Report>>,
}

impl Tree {
    pub fn new(helper: Helper, cgroup: Cgroup, costs: Vec<String>) -> Tree {
        Tree {
            helper,
            cgroup,
            costs,
            wanted_network: false,
            ending: None,
        }
    }

    pub fn receive(&mut self) -> Option<Report> {
        let report = self.helper.receive().map(|(report, _)| report);
        self.wanted_network |= report == Some(Report::WantedNetwork);
        if let None | Some(Report::Ended { .. } | Report::Gone { .. }) = report {
            self.ending = Some(report);
        }
        report
    }

    /// Kills every process, and waits until they are gone.
    pub fn end(&mut self) {
        while self.ending.is_none() {
            self.helper.channel().kill();
            self.receive();
        }
    }
}

impl ProcessTree for Tree {
    fn remote(&self) -> Box<dyn Remote> {
        Box::new(self.helper.channel().clone())
    }

    fn next(&mut self, limit: Duration) -> Option<Event> {
        if self.ending.is_none() {
            let mut news = [PollFd::new(&self.helper, PollFlags::IN)];
            (poll(&mut news, Timespec::try_from(limit).ok().as_ref()) == Ok(1)).then_some(())?;
        }
        match self.ending.unwrap_or_else(|| self.receive()) {
            Some(Report::Ended { wait_status, .. }) => Some(Event::Ended(status_of(wait_status))),
            Some(Report::Gone { timed_out: true }) => Some(Event::Ended(Status::TimedOut)),
            Some(Report::Gone { .. }) | None => {
                Some(Event::Ended(status_of(Signal::KILL.as_raw())))
            }
            Some(Report::Failed { errno, .. }) if !self.cgroup.ran_out_of_memory() => {
                Some(Event::NeverStarted(io::Error::from_raw_os_error(errno)))
            }
            Some(Report::Stopped) => Some(Event::Stopped),
            Some(_) => None,
        }
    }

    fn breach(&self) -> Option<Status> {
        (self.cgroup.ran_out_of_memory()).then_some(Status::OutOfMemory)
    }

    fn enforced(&self) -> Limits {
        self.cgroup.enforced()
    }

    fn account(&mut self, outcome: &mut Outcome) {
        let cpu_micros = match self.ending.flatten() {
            Some(Report::Ended { cpu_micros, .. }) => Some(cpu_micros),
            _ => None,
        };
        outcome.usage = self.cgroup.usage(cpu_micros);
        outcome.denials = self.cgroup.denials(outcome.status == Status::OutOfMemory);
        // Many programs only look whether there is a network.
        if self.wanted_network && !outcome.success() {
            let recovery = "if it needs one, give it the host's whole network with --net HOST \
                --waive network, or allow user namespaces, as `stockade doctor` explains";
            let denial = Denial::new("network", "linux_landlock gives no IP socket", &[]);
            outcome.denials.push(denial.with_recovery(recovery));
        }
        if self.ending == Some(None) {
            let why = "something outside killed the processes that would have ended it";
            let lost = Assurance::not_held("supervisor_killed", why);
            outcome.guarantees = (outcome.guarantees.clone()).with(Guarantee::ProcessTree, lost);
        }
    }

    fn costs(&self) -> Vec<String> {
        self.costs.clone()
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.end();
        // Init may still be in the cgroups. Nothing may outlive a caller that has ended at once.
        while !matches!(self.ending, Some(None | Some(Report::Gone { .. }))) {
            self.receive();
        }
    }
}
