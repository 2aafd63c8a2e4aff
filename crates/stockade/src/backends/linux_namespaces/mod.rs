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
mod cgroup;
mod failure;
mod identity;
mod layers;
mod layout;
mod mount_table;
mod mounts;
mod network;
mod plan;
mod running;
mod sample;
mod shared_draft;
mod steps;

use std::io;
use std::sync::Arc;
use std::time::Instant;

use stockade_sys::wire::{Control, Report};
use stockade_sys::{Helper, landlock};

use super::Request;
use super::program::Program;
use crate::command::Input;
use crate::egress::{Gate, Gateway};
use crate::places::Places;
use crate::streams::{self, Ends, Terminal, Wiring};
use crate::view::View;
use crate::workspace::{Staging, StagingRequest};
use crate::{Command, Confined, Keep, SandboxError};
use cgroup::Cgroup;
use failure::{Concessions, Setback};
use identity::Identity;
use layout::Layout;
use mount_table::MountTable;
pub(crate) use network::SharedNetwork;
use plan::Plan;
pub(crate) use running::Running;
use running::Tree;
pub(crate) use sample::sample;
pub(crate) use shared_draft::SharedDraft;
use shared_draft::{Mounted, Turn};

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
    // The helper loads while the plan is made.
    let helper = Helper::spawn().map_err(failure::no_helper)?;
    let places = Places::locate()?;
    let gate = match request.network {
        Some(shared) => shared.gateway.gate.clone(),
        None => Arc::new(Gate::new(request.grant)?),
    };
    let mut view = View::new(request.grant, &places, &request.own_files, request.bare)?;
    for (path, contents) in gate.files() {
        view.replace_file(path.as_ref(), contents);
    }
    let on_terminal = request.command.map_or([false; 3], streams::on_terminal);
    let program = Program::new(request, &view, &gate, on_terminal.contains(&true))?;
    let mut wanted = staging_request(request, &view);
    let shared = turn
        .map(|turn| turn.open(&places, &wanted, concessions))
        .transpose()?;
    if shared.is_some() {
        // The run has only an id of its own, and the layers are the shared draft's.
        wanted.keep = Keep::Nothing;
    }
    let mut staging = Staging::begin(&places, &wanted)?;

    let host_mounts = MountTable::read().map_err(failure::no_helper)?;
    let landlock_abi = landlock::abi();
    let identity = Identity::choose(concessions);
    let layout = Layout::new(&view, &places, &host_mounts, concessions, landlock_abi)?;
    if let Some(shared) = &shared {
        shared.admit(&view, &layout, &identity)?;
    }
    let limits = &request.grant.limits;
    let cgroup = Cgroup::create(confined, &host_mounts, &staging, limits, helper.id())?;
    let guarantees = answers::answer(&view, &layout, &identity, &cgroup, &gate, landlock_abi);
    confined.check(&guarantees, view.writes_in_place())?;

    let idle = Command::new("");
    let command = request.command.unwrap_or(&idle);
    let (mut wiring, ends) = Wiring::new(command, on_terminal).map_err(failure::no_streams)?;
    identity.adopt(&ends);
    let plan = Plan {
        request,
        view: &view,
        layout: &layout,
        program: &program,
        identity: &identity,
        cgroup: &cgroup,
        gate: &gate,
        ends: &ends,
        landlock_abi,
    };
    let mark = request.network.map(|shared| shared.gateway.mark());
    let (mut tree, terminal, gateway) = launch(
        helper,
        &plan,
        &mut staging,
        shared,
        &mut wiring,
        on_terminal,
    )?;
    drop::<Ends>(ends);
    if request.command.is_none() {
        tree.await_end();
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
        began,
    })
}

fn staging_request(request: &Request<'_>, view: &View) -> StagingRequest {
    StagingRequest {
        workspace: view.workspace.clone(),
        keep: request.grant.keep.clone(),
        command: request.command.map(Command::words).unwrap_or_default(),
        hidden: view.hidden.iter().cloned().collect(),
        in_place: view.writes_in_place(),
    }
}

type Launched = (Tree, Option<Arc<Terminal>>, Arc<Gateway>);

/// Sends the plan, and waits until the sandbox stands.
fn launch(
    helper: Helper,
    plan: &Plan<'_>,
    staging: &mut Staging,
    mut shared: Option<&mut Mounted>,
    wiring: &mut Wiring,
    on_terminal: [bool; 3],
) -> Result<Launched, Setback> {
    let (steps, returned) = match &mut shared {
        Some(shared) => plan.send(&helper, &mut shared.staging, Some(&shared.overlays))?,
        None => plan.send(&helper, staging, None)?,
    };
    let stdin = plan.request.command.map(|command| &command.stdin);
    let mut tree = Tree::new(helper);
    let mut terminal = None;
    let mut gateway = plan.request.network.map(|shared| shared.gateway.clone());
    let (mut sockets, wanted) = (Vec::new(), plan.gate.sockets().len());
    loop {
        match tree.receive() {
            Some((Report::Ready, _)) if let Some(gateway) = gateway.take() => {
                return Ok((tree, terminal, gateway));
            }
            Some((Report::Socket { errno }, socket)) => {
                sockets.push(network::received(errno, socket));
                if sockets.len() == wanted {
                    let opened =
                        Gateway::open(plan.gate.clone(), std::mem::take(&mut sockets), None)?;
                    gateway = Some(Arc::new(opened));
                    tree.channel().send(Control::Proceed);
                }
            }
            Some((Report::Mount { tag }, Some(spare))) => {
                if let (Some(shared), Some(root)) = (&mut shared, returned.get(tag as usize)) {
                    shared.take_back(root, spare, plan.view);
                }
            }
            Some((Report::Descriptor, Some(master)))
                if matches!(stdin, Some(Input::Terminal(_))) =>
            {
                wiring.adopt_terminal(master).map_err(failure::no_streams)?;
                tree.channel().send(Control::Proceed);
            }
            Some((Report::Descriptor, Some(master))) => {
                let joined = Terminal::new(master, on_terminal).map_err(failure::no_streams)?;
                terminal = Some(Arc::new(joined));
                tree.channel().send(Control::Proceed);
            }
            Some((Report::Failed { step, errno }, _)) => {
                let errno = rustix::io::Errno::from_raw_os_error(errno);
                return Err(Setback::Step(steps.purpose_of(step), errno));
            }
            _ if plan.cgroup.ran_out_of_memory() => return Err(failure::too_little_memory().into()),
            _ => return Err(failure::no_helper(io::Error::other("it was killed")).into()),
        }
    }
}
