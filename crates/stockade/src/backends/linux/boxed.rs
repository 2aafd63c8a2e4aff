//! What both backends do with the helper and the cgroup of a box.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::process::Signal;
use stockade_policy::{Outcome, Status};
use stockade_sys::wire::Report;

use super::helper::Processes;
use crate::backends::contract::{BoxTree, ProcessTree, Reading};
use crate::base::bell::readable;
use crate::egress::{Activity, Gateway};

/// A command may cause reports without end.
const MOST_REPORTS: usize = 256;

/// A tree that the helper runs.
pub(super) trait Helped: ProcessTree {
    type Purpose: Clone + Default;

    fn processes(&self) -> &Processes<Self::Purpose>;
    fn processes_mut(&mut self) -> &mut Processes<Self::Purpose>;

    /// The host id that its commands write as, if that is not this process's.
    fn host_id(&self) -> Option<u32> {
        None
    }
}

impl<T: Helped> BoxTree for T {
    fn bells(&self) -> Vec<BorrowedFd<'_>> {
        let Processes {
            client, gateway, ..
        } = self.processes();
        let doorbell = gateway.as_deref().and_then(Gateway::doorbell);
        Vec::from_iter(doorbell.into_iter().chain([client.helper().as_fd()]))
    }

    fn attend(&mut self) -> bool {
        self.processes_mut().attend()
    }

    fn monitor(&self) -> u32 {
        self.processes().client.helper().id()
    }

    fn owner(&self) -> Option<u32> {
        self.host_id()
    }

    fn reading(&mut self) -> Reading {
        self.processes_mut().reading()
    }

    fn account_since(&mut self, before: Reading, outcome: &mut Outcome) -> Activity {
        let processes = self.processes_mut();
        processes.attend();
        processes.account_since(before, outcome);
        (processes.gateway.clone()).map_or_else(Activity::default, |it| it.finish(before.network))
    }
}

impl<P: Clone + Default> Processes<P> {
    /// Reads the reports that are waiting, and says whether the box is still up.
    fn attend(&mut self) -> bool {
        self.gateway.iter().for_each(|it| it.attend());
        for _ in 0..MOST_REPORTS {
            let socket = self.client.helper().as_fd();
            if self.client.ending.is_some() || !readable(&[socket], Some(Duration::ZERO))[0] {
                break;
            }
            // A command has stopped the process that forks the leaders.
            if let Some((Report::Stopped, _)) = self.client.receive() {
                self.remote().signal(Signal::CONT.as_raw());
            }
        }
        self.client.ending.is_none()
    }

    fn reading(&mut self) -> Reading {
        self.attend();
        Reading {
            memory_kills: self.cgroup.memory_kills(),
            forks_refused: self.cgroup.forks_refused(),
            network: self
                .gateway
                .as_deref()
                .map(Gateway::mark)
                .unwrap_or_default(),
        }
    }

    /// The kernel does not say whose process it killed, so a command that succeeded keeps its status.
    fn account_since(&mut self, before: Reading, outcome: &mut Outcome) {
        let has_killed = self.cgroup.memory_kills() > before.memory_kills;
        let has_failed = matches!(
            outcome.status,
            Status::Exited { .. } | Status::Signalled { .. }
        );
        if has_killed && has_failed && !outcome.success() {
            outcome.status = Status::OutOfMemory;
        }
        outcome.denials = self.denials(has_killed, before.forks_refused);
    }
}
