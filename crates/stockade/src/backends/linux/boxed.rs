//! What both backends do with the helper and the cgroup of a box.

use std::os::fd::AsFd;
use std::time::Duration;

use rustix::process::Signal;
use stockade_policy::{Outcome, Status};
use stockade_sys::wire::Report;

use super::helper::Processes;
use crate::backends::contract::Reading;
use crate::base::bell::readable;

/// A command may cause reports without end.
const MOST_REPORTS: usize = 256;

impl<P: Clone + Default> Processes<P> {
    /// Reads the reports that are waiting, and says whether the box is still up.
    pub fn attend(&mut self) -> bool {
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

    pub fn reading(&mut self) -> Reading {
        self.attend();
        Reading {
            memory_kills: self.cgroup.memory_kills(),
            forks_refused: self.cgroup.forks_refused(),
            sockets_refused: self.client.sockets_refused,
            ..Reading::default()
        }
    }

    /// The kernel does not say whose process it killed, so a command that succeeded keeps its status.
    pub fn account_since(&mut self, before: Reading, outcome: &mut Outcome) {
        let has_killed = self.cgroup.memory_kills() > before.memory_kills;
        let has_failed = matches!(
            outcome.status,
            Status::Exited { .. } | Status::Signalled { .. }
        );
        if has_killed && has_failed && !outcome.success() {
            outcome.status = Status::OutOfMemory;
        }
        outcome.denials = self.cgroup.denials(has_killed, before.forks_refused);
    }
}
