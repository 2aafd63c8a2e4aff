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
mod running;
mod sample;
mod shared_draft;
mod steps;
mod walls;

use std::sync::Arc;
use std::time::Instant;

use stockade_sys::{Helper, landlock};

use super::linux::{cgroup, mount_table};
use super::program::Program;
use super::{Request, staging_request};
use crate::egress::Gate;
use crate::places::Places;
use crate::streams::{self, Ends, Wiring};
use crate::trace::{self, Tracer};
use crate::view::View;
use crate::workspace::Staging;
use crate::{Command, Confined, Keep, SandboxError};
use cgroup::Cgroup;
use failure::{Concessions, Setback};
use identity::Identity;
use launch::Launch;
use layout::Layout;
use mount_table::MountTable;
pub(crate) use network::SharedNetwork;
use plan::Plan;
pub(crate) use running::Running;
use running::Tree;
pub(crate) use sample::{absence, sample};
pub(crate) use shared_draft::SharedDraft;
use shared_draft::Turn;
use steps::Steps;

/// Sets a sandbox up and starts the command in it.
pub(crate) fn start(confined: &Confined, request: &Request<'_>) -> Result<Running, SandboxError> {
    // Connections into a network are made through its descriptor, which only a shared one keeps.
    if request.network.is_none() && !request.grant.publish.is_empty() {
        let own = SharedNetwork::new(confined, request.grant)?;
        let network = Some(&own);
        return start(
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
    let mut concessions = turn.as_ref().map(Turn::concessions).unwrap_or_default();
    loop {
        match attempt(confined, request, &concessions, turn.as_mut()) {
            Ok(mut running) => {
                running.share = turn.map(Turn::into_share);
                return Ok(running);
            }
            Err(Setback::Refused(error)) => return Err(error),
            Err(Setback::Step(purpose, errno)) => concessions.make(&purpose, errno, confined)?,
        }
    }
}

fn attempt(
    confined: &Confined,
    request: &Request<'_>,
    concessions: &Concessions,
    turn: Option<&mut Turn<'_>>,
) -> Result<Running, Setback> {
    let began = Instant::now();
    let helper = Helper::spawn().map_err(failure::no_helper)?;
    let identity = Identity::choose(concessions);
    let gate = match request.network {
        Some(shared) => shared.gateway.gate.clone(),
        None => Arc::new(Gate::new(request.grant)?),
    };
    let mut sent = Steps::default();
    plan::namespaces(request, &identity, &gate).send(&helper, &mut sent)?;

    let places = Places::locate()?;
    let mut view = View::new(request.grant, &places, &request.own_files, request.bare)?;
    for (path, contents) in gate.files() {
        view.replace_file(path.as_ref(), contents);
    }
    let on_terminal = request.command.map_or([false; 3], streams::on_terminal);
    let program = Program::new(
        request,
        &view,
        gate.variables(),
        on_terminal.contains(&true),
    )?;
    let mut wanted = staging_request(request, &view);
    let mut shared = turn
        .map(|turn| turn.open(&places, &wanted, concessions))
        .transpose()?;
    if shared.is_some() {
        // The run has only an id of its own, and the layers are the shared draft's.
        wanted.keep = Keep::Nothing;
    }
    let mut staging = Staging::begin(&places, &wanted)?;

    let host_mounts = MountTable::read().map_err(failure::no_helper)?;
    let landlock_abi = landlock::abi();
    let layout = Layout::new(&view, &places, &host_mounts, concessions, landlock_abi)?;
    if let Some(shared) = &shared {
        shared.admit(&view, &layout, &identity)?;
    }
    let limits = &request.grant.limits;
    let mut cgroup = Cgroup::locate(confined, &host_mounts, &staging, limits, helper.id())?;
    let idle = Command::new("");
    let command = request.command.unwrap_or(&idle);
    let (mut wiring, ends) = Wiring::new(command, on_terminal).map_err(failure::no_streams)?;
    identity.adopt(&ends);
    let tracer = Tracer::start(trace::watch_for(request.command, request.grant));
    let tracer = tracer.map_err(failure::no_streams)?;
    let plan = Plan {
        request,
        view: &view,
        layout: &layout,
        program: &program,
        identity: &identity,
        ends: &ends,
        tracer: tracer.as_ref(),
        landlock_abi,
    };
    let mark = request.network.map(|shared| shared.gateway.mark());
    let (part, lent) = match &mut shared {
        Some(shared) => plan.sandbox(&cgroup, &mut shared.staging, Some(&shared.overlays))?,
        None => plan.sandbox(&cgroup, &mut staging, None)?,
    };
    part.send(&helper, &mut sent)?;
    let mut launch = Launch {
        tree: Tree::new(helper),
        sent,
        plan: &plan,
    };

    let completed = cgroup.complete(&staging, limits);
    // Even a run that is refused must hand back the overlays that it was lent.
    let gateway = launch.open_gateway(&gate, &cgroup)?;
    if let Some(shared) = shared {
        launch.take_back(shared, &lent, &cgroup)?;
    }
    completed?;
    let guarantees = answers::answer(&view, &layout, &identity, &cgroup, &gate, landlock_abi);
    confined.check(&guarantees, view.writes_in_place())?;
    let terminal = launch.join_terminal(&mut wiring, on_terminal, &cgroup)?;
    let mut tree = launch.start_command(&cgroup)?;
    drop::<Ends>(ends);
    if request.command.is_none() {
        tree.await_init();
    }
    Ok(Running {
        tree,
        cgroup,
        share: None,
        staging,
        wiring,
        terminal,
        gateway,
        mark: mark.unwrap_or_default(),
        masks: layout.masks,
        view,
        program,
        guarantees,
        identity,
        tracer,
        began,
    })
}
