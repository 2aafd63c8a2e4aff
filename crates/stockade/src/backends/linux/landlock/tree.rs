//! The helper and the command's processes, once the plan has been sent.

use std::time::Duration;

use stockade_policy::{Assurance, Denial, Guarantee, Outcome, Status};

use crate::backends::contract::{Event, ProcessTree, Remote};
use crate::backends::linux::helper::Processes;

/// A step's purpose is what it does, for the message if it fails.
pub(super) struct Tree(pub Processes<&'static str>);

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

    fn account(&mut self, outcome: &mut Outcome) {
        self.0.account(outcome);
        // Many programs only look whether there is a network.
        if self.0.client.wanted_network && !outcome.success() {
            let recovery = "if it needs one, give it the host's whole network with --net HOST \
                --waive network, or allow user namespaces, as `stockade doctor` explains";
            let denial = Denial::new("network", "linux_landlock gives no IP socket", &[]);
            outcome.denials.push(denial.with_recovery(recovery));
        }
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
