//! The helper and the command's processes, once the plan has been sent.

use std::time::Duration;

use stockade_policy::{Assurance, Guarantee, Outcome, Status, Usage};

use crate::backends::contract::{BoxTree, Event, ProcessTree, Remote};
use crate::backends::linux::boxed::Helped;
use crate::backends::linux::helper::Processes;
use crate::egress::{Activity, Gateway};

/// A step's purpose is what it does, for the message if it fails.
pub(super) struct Tree(pub Processes<&'static str>);

impl Helped for Tree {
    type Purpose = &'static str;

    fn processes(&self) -> &Processes<&'static str> {
        &self.0
    }

    fn processes_mut(&mut self) -> &mut Processes<&'static str> {
        &mut self.0
    }
}

impl ProcessTree for Tree {
    fn remote(&self) -> Box<dyn Remote> {
        self.0.remote()
    }

    fn next(&mut self, limit: Duration) -> Option<Event> {
        self.0.next(limit)
    }

    fn breach(&self) -> Option<Status> {
        self.0.breach()
    }

    fn counters(&self) -> Option<(u32, Usage)> {
        Some(self.0.counters())
    }

    fn into_box(self: Box<Self>) -> Option<Box<dyn BoxTree>> {
        self.0.cgroup.kill_singly();
        Some(self)
    }

    fn gateway(&self) -> Option<&Gateway> {
        self.0.gateway.as_deref()
    }

    fn activity(&mut self) -> Activity {
        (self.0.gateway.take()).map_or_else(Activity::default, |it| it.finish(Default::default()))
    }

    fn account(&mut self, outcome: &mut Outcome) {
        self.0.account(outcome);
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
