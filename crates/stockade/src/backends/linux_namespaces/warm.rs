//! The warm path: a sandbox that was prepared before its command was known.

use std::sync::Arc;
use std::time::Instant;

use stockade_policy::{GrantSet, Keep};

use super::failure::{Concessions, Setback};
use super::prepared::{Prepared, view_for};
use super::running::Running;
use crate::backends::Request;
use crate::backends::spare::{Footing, Recipe};
use crate::base::places::Places;
use crate::confined::Confined;
use crate::egress::Gate;
use crate::request::Command;
use crate::streams;

/// What a prepared sandbox depends on.
pub(crate) struct Order {
    /// It has no spares of its own, which would keep themselves alive.
    confined: Confined,
    grant: GrantSet,
}

pub(crate) struct Standing {
    prepared: Prepared,
    footing: Footing,
}

impl Order {
    /// `None` for a run that no spare can serve. A named draft has one mount at a time, a host port
    /// one listener, and a terminal or a trace changes the set-up.
    pub fn of(confined: &Confined, request: &Request<'_>) -> Option<Order> {
        let (command, grant) = (request.command?, request.grant);
        let suits = !matches!(grant.keep, Keep::Named(_))
            && (grant.publish.is_empty() || request.network.is_some())
            && grant.files.is_empty()
            && !request.bare
            && request.own_files.is_empty()
            && !command.trace
            && !streams::on_terminal(command).contains(&true);
        suits.then(|| {
            let (mut confined, mut grant) = (confined.clone(), grant.clone());
            (confined.spares, confined.guests) = Default::default();
            (grant.execute, grant.env) = Default::default();
            Order { confined, grant }
        })
    }

    /// Starts the command in the spare, if there is one and the host has not changed under it.
    pub(super) fn start(&self, confined: &Confined, request: &Request<'_>) -> Option<Running> {
        let began = Instant::now();
        let Standing {
            mut prepared,
            footing,
        } = confined.spares.take(self)?;
        let view = view_for(request, &Places::locate().ok()?, prepared.gate()).ok()?;
        let words = request.command.map(Command::words).unwrap_or_default();
        let is_current =
            view == prepared.view && footing.holds() && prepared.staging.begin_again(words);
        // Nothing has run when this fails, and a new set-up either does better or says why not.
        is_current.then(|| prepared.start(confined, request, began).ok())?
    }
}

impl Recipe for Order {
    type Sandbox = Standing;

    fn is_same(&self, other: &Order) -> bool {
        let network = |order: &Order| order.confined.shared_network.as_ref().map(Arc::as_ptr);
        self.grant == other.grant
            && self.confined.cgroup_parent == other.confined.cgroup_parent
            && network(self) == network(other)
    }

    fn prepare(&self) -> Option<Standing> {
        let (confined, unknown) = (&self.confined, Command::new(""));
        let mut request = Request::new(&unknown, &self.grant);
        request.network = confined.shared_network.as_deref();
        let gate = Gate::new(&self.grant).ok()?;
        let view = view_for(&request, &Places::locate().ok()?, &gate).ok();
        // A run that writes the workspace in place is watched from its start.
        let view = view.filter(|view| !view.writes_in_place())?;
        let footing = Footing::of(&view)?;
        let mut concessions = Concessions::default();
        loop {
            match Prepared::new(confined, &request, &concessions, None).and_then(Prepared::stand) {
                Ok(prepared) if prepared.view == view => {
                    break Some(Standing { prepared, footing });
                }
                Ok(_) | Err(Setback::Refused(_)) => break None,
                Err(Setback::Step(purpose, errno)) => {
                    concessions.make(&purpose, errno).ok()?;
                }
            }
        }
    }
}
