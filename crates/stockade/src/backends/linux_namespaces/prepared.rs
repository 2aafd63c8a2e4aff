//! A set-up in two halves: all that the grant decides, and then what the command does.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use stockade_policy::{Assurances, Keep};
use stockade_sys::seccomp::Watch;
use stockade_sys::wire::Step;
use stockade_sys::{Deadline, Helper, landlock};

use super::cgroup::{Cgroup, names_a_ceiling};
use super::failure::{Concessions, Setback, no_helper, no_streams};
use super::identity::Identity;
use super::launch::Launch;
use super::layout::{Layout, Masked};
use super::mount_table::MountTable;
use super::plan::{self, Plan, Start};
use super::running::{Running, Tree};
use super::shared_draft::Mounted;
use super::steps::{Part, Steps};
use crate::backends::program::Program;
use crate::backends::steering::grace;
use crate::backends::{Request, staging_request};
use crate::base::places::Places;
use crate::confined::Confined;
use crate::drafts::{Staging, Turn};
use crate::egress::{Gate, Gateway};
use crate::observe::outside::Outside;
use crate::observe::trace::{self, Tracer};
use crate::request::Command;
use crate::streams::{self, Ends, Wiring};
use crate::view::View;

/// A sandbox that has no command yet. The fields drop in the same order as those of [`Running`].
pub(super) struct Prepared {
    pub launch: Launch,
    cgroup: Cgroup,
    pub staging: Staging,
    gateway: Arc<Gateway>,
    deadline: Deadline,
    masks: Vec<Masked>,
    unkept: Vec<(PathBuf, PathBuf)>,
    pub view: View,
    guarantees: Assurances,
    identity: Identity,
    watch: Watch,
    is_under_ceilings: bool,
}

fn on_terminal(request: &Request<'_>) -> [bool; 3] {
    request.command.map_or([false; 3], streams::on_terminal)
}

/// The view for a request, with the files that its network brings.
pub(super) fn view_for(
    request: &Request<'_>,
    places: &Places,
    gate: &Gate,
) -> Result<View, stockade_policy::SandboxError> {
    let mut view = View::new(request.grant, places, &request.own_files, request.bare)?;
    gate.add_files(&mut view);
    Ok(view)
}

impl Prepared {
    /// It returns while the helper is still at work.
    pub fn new(
        confined: &Confined,
        request: &Request<'_>,
        concessions: &Concessions,
        turn: Option<&mut Turn<'_>>,
    ) -> Result<Prepared, Setback> {
        let helper = Helper::spawn().map_err(no_helper)?;
        let identity = Identity::choose(concessions);
        let gate = match request.network {
            Some(shared) => shared.gateway.gate.clone(),
            None => Arc::new(Gate::new(request.grant)?),
        };
        let mut sent = Steps::default();
        plan::namespaces(request, &identity, &gate).send(&helper, &mut sent)?;

        let places = Places::locate()?;
        let view = view_for(request, &places, &gate)?;
        let mut wanted = staging_request(request, &view);
        let mut shared = turn
            .map(|turn| Mounted::open(turn, &places, &wanted, concessions))
            .transpose()?;
        if shared.is_some() {
            // The run has only an id of its own, and the layers are the shared draft's.
            wanted.keep = Keep::Nothing;
        }
        let mut staging = Staging::begin(&places, &wanted)?;

        let host_mounts = MountTable::read().map_err(no_helper)?;
        let landlock_abi = landlock::abi();
        let mut layout = Layout::new(&view, &places, &host_mounts, concessions, landlock_abi)?;
        if let Some(shared) = &shared {
            shared.admit(&view, &layout, &identity)?;
        }
        let limits = &request.grant.limits;
        staging.watched_by(helper.id());
        let mut cgroup = Cgroup::locate(confined, &host_mounts, &staging, limits, helper.id())?;
        if names_a_ceiling(limits) {
            cgroup.complete(&staging, limits)?;
            layout.add_cgroup(&view, &cgroup);
        }
        let deadline = Deadline::new().map_err(no_helper)?;
        let watch = trace::watch_for(request.command, request.grant);
        let plan = Plan {
            view: &view,
            layout: &layout,
            identity: &identity,
            has_terminal: on_terminal(request).contains(&true),
            watch,
            landlock_abi,
        };
        let (part, built) = match &mut shared {
            Some(draft) => {
                let overlays = Some(&*draft.overlays);
                plan.sandbox(&cgroup, &deadline, draft.staging, overlays)?
            }
            None => plan.sandbox(&cgroup, &deadline, &mut staging, None)?,
        };
        if confined.on_trial {
            staging.keep_no_copies();
        }
        part.send(&helper, &mut sent)?;
        let tree = Tree::new(helper);
        let mut launch = Launch { tree, sent };

        let completed = cgroup.complete(&staging, limits);
        // Even a run that is refused must hand back the overlays that it was lent.
        let gateway = match request.network {
            Some(shared) => shared.gateway.clone(),
            None => launch.open_gateway(&gate, &cgroup)?,
        };
        if let Some(shared) = shared {
            launch.take_back(shared, &built.returned, &view, &cgroup)?;
        }
        completed?;
        let guarantees =
            super::answers::answer(&view, &layout, &identity, &cgroup, &gate, landlock_abi);
        Ok(Prepared {
            launch,
            cgroup,
            staging,
            gateway,
            deadline,
            masks: layout.masks,
            unkept: built.unkept,
            view,
            guarantees,
            identity,
            watch,
            is_under_ceilings: false,
        })
    }

    pub fn gate(&self) -> &Gate {
        &self.gateway.gate
    }

    /// Waits until nothing is left to do but start a command.
    pub fn stand(mut self) -> Result<Prepared, Setback> {
        let mut part = plan::ceilings(&self.cgroup);
        part.steps.push(Step::Announce);
        part.steps.push(Step::NextPart);
        self.launch.complete(part, &self.cgroup)?;
        self.is_under_ceilings = true;
        Ok(self)
    }

    /// Starts the command of a run that `began` then, if the guarantees pass their check.
    pub fn start(
        mut self,
        confined: &Confined,
        request: &Request<'_>,
        began: Instant,
    ) -> Result<Running, Setback> {
        let on_terminal = on_terminal(request);
        let has_terminal = on_terminal.contains(&true);
        let program = Program::new(request, &self.view, self.gate().variables(), has_terminal)?;
        confined.check(&self.guarantees, self.view.writes_in_place())?;
        let idle = Command::new("");
        let command = request.command.unwrap_or(&idle);
        let (mut wiring, ends) = Wiring::new(command, on_terminal).map_err(no_streams)?;
        self.identity.adopt(&ends);
        let tracer = Tracer::start(self.watch).map_err(no_streams)?;
        let terminal =
            (self.launch).join_terminal(command, &mut wiring, on_terminal, &self.cgroup)?;
        let mark = request.network.map(|shared| shared.gateway.mark());
        let outside = Outside::begin(&self.view, &request.grant.keep)?;
        let grace = grace(&self.view, request.grant);
        if let Some(limit) = command.timeout {
            (self.deadline.set(limit.saturating_add(grace))).map_err(no_helper)?;
        }

        let mut part = match self.is_under_ceilings {
            true => Part::default(),
            false => plan::ceilings(&self.cgroup),
        };
        let start = Start {
            request,
            program: &program,
            ends: &ends,
            tracer: tracer.as_ref(),
        };
        start.add_to(&mut part);
        self.launch.complete(part, &self.cgroup)?;
        drop::<Ends>(ends);
        let mut tree = self.launch.tree;
        if request.command.is_none() {
            tree.await_init();
        }
        Ok(Running {
            tree,
            cgroup: self.cgroup,
            share: None,
            staging: self.staging,
            wiring,
            terminal,
            gateway: self.gateway,
            mark: mark.unwrap_or_default(),
            masks: self.masks,
            unkept: self.unkept,
            outside,
            grace,
            view: self.view,
            program,
            guarantees: self.guarantees,
            identity: self.identity,
            tracer,
            began,
            next: None,
        })
    }
}
