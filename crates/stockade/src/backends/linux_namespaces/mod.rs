//! Confinement by namespaces, an overlay, seccomp, Landlock and cgroups.
//!
//! ```text
//! caller ──socket──┬─ monitor   the caller's uid, outside the PID namespace and the cgroups
//!   ▲              │     │
//!   │              └─── init    PID 1; has capabilities in its user namespace only to set up
//!   │ pipes or a         │
//!   └─ terminal ───── command   no capabilities, under seccomp and Landlock
//! ```
//!
//! A view becomes a `layout` of mounts, the layout a `plan` of steps, and the helper takes them.
//! When a step fails and there is a weaker way, the whole set-up is tried again with that way, and
//! its guarantees are worked out and checked afresh.

mod answers;
mod failure;
mod identity;
mod launch;
mod layers;
mod layout;
mod mounts;
mod network;
mod plan;
mod prepared;
mod running;
mod sample;
mod shared_draft;
mod steps;
mod walls;
mod warm;

use std::time::Instant;

use stockade_policy::{Keep, SandboxError};

use super::Request;
use super::linux::{cgroup, mount_table};
use crate::confined::Confined;
use crate::drafts::{SharedDraft, Turn};
use failure::Setback;
pub(crate) use network::SharedNetwork;
use prepared::Prepared;
pub(crate) use running::Running;
pub(crate) use sample::{absence, sample};
pub(crate) use warm::Order;

/// Sets a sandbox up and starts the command in it.
pub(crate) fn start(confined: &Confined, request: &Request<'_>) -> Result<Running, SandboxError> {
    let order = Order::of(confined, request);
    let warm = (order.as_ref()).and_then(|order| order.start(confined, request));
    let mut running = warm.map_or_else(|| start_cold(confined, request), Ok)?;
    running.next = order.map(|order| (confined.spares.clone(), order));
    Ok(running)
}

fn start_cold(confined: &Confined, request: &Request<'_>) -> Result<Running, SandboxError> {
    // Connections into a network are made through its descriptor, which only a shared one keeps.
    if request.network.is_none() && !request.grant.publish.is_empty() {
        let own = SharedNetwork::new(request.grant)?;
        let network = Some(&own);
        return start_cold(
            confined,
            &Request {
                network,
                ..request.clone()
            },
        );
    }
    let is_named = matches!(request.grant.keep, Keep::Named(_));
    let shared = confined.shared_draft.as_ref().filter(|_| is_named);
    let mut turn = shared.map(SharedDraft::turn);
    let mut concessions = turn
        .as_ref()
        .and_then(shared_draft::concessions_of)
        .unwrap_or_default();
    concessions.needs_overlay = request.needs_overlay;
    loop {
        let began = Instant::now();
        let prepared = Prepared::new(confined, request, &concessions, turn.as_mut());
        match prepared.and_then(|prepared| prepared.start(confined, request, began)) {
            Ok(mut running) => {
                running.share = turn.map(Turn::into_share);
                return Ok(running);
            }
            Err(Setback::Refused(error)) => return Err(error),
            Err(Setback::Step(purpose, errno)) => concessions.make(&purpose, errno)?,
        }
    }
}
