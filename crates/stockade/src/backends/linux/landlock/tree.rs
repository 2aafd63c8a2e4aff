//! The helper and the command's processes, once the plan has been sent.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use stockade_policy::{Assurance, Denial, Guarantee, Outcome, Status};

use crate::backends::contract::{BoxTree, Event, ProcessTree, Reading, Remote};
use crate::backends::linux::helper::Processes;
use crate::egress::Activity;

/// A step's purpose is what it does, for the message if it fails.
pub(super) struct Tree(pub Processes<&'static str>);

impl Tree {
    fn note_sockets(&self, refused_before: u64, outcome: &mut Outcome) {
        // Many programs only look whether there is a network.
        if self.0.client.sockets_refused > refused_before && !outcome.success() {
            let recovery = "if it needs one, give it the host's whole network with --net HOST \
                --waive network, or allow user namespaces, as `stockade doctor` explains";
            let denial = Denial::new("network", "linux_landlock gives no IP socket", &[]);
            outcome.denials.push(denial.with_recovery(recovery));
        }
    }
}

impl BoxTree for Tree {
    fn bells(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.0.client.helper().as_fd()]
    }

    fn attend(&mut self) -> bool {
        self.0.attend()
    }

    fn monitor(&self) -> u32 {
        self.0.client.helper().id()
    }

    fn reading(&mut self) -> Reading {
        self.0.reading()
    }

    fn account_since(&mut self, before: Reading, outcome: &mut Outcome) -> Activity {
        self.0.attend();
        self.0.account_since(before, outcome);
        self.note_sockets(before.sockets_refused, outcome);
        Activity::default()
    }
}

impl ProcessTree for Tree {
    fn remote(&self) -> Box<dyn Remote> {
        self.0.remote()
    }

    fn next(&mut self, limit: Duration) -> Option<Event> {
        self.0.next(limit, None)
    }

    fn breach(&self) -> Option<Status> {
        self.0.breach()
    }

    fn into_box(self: Box<Self>) -> Option<Box<dyn BoxTree>> {
        self.0.cgroup.kill_singly();
        Some(self)
    }

    fn account(&mut self, outcome: &mut Outcome) {
        self.0.account(outcome);
        self.note_sockets(0, outcome);
        if self.0.client.ending == Some(None) {
            let why = "something outside killed the processes that would have ended it";
            let lost = Assurance::not_held("supervisor_killed", why);
            outcome.guarantees = (outcome.guarantees.clone()).with(Guarantee::ProcessTree, lost);
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.0.client.end();
        // Init may still be in the cgroups. Nothing may outlive a caller that has ended at once.
        self.0.client.await_init();
    }
}
