//! From a request and a backend to a command that runs.
//!
//! ```text
//! view ─▶ demands ─▶ staging ─▶ the backend's plan │ check ─▶ site ─▶ streams ─▶ the backend spawns
//! ```
//!
//! What is left of the bar depends on the grant alone, and can be done before the call.

use std::sync::Arc;
use std::time::Instant;

use stockade_policy::network::Rules;
use stockade_policy::{Assurance, Assurances, Backend, Guarantee, Keep, SandboxError};

use super::running::Running;
use super::site::{self, Site};
use super::steering::grace;
use super::storage::{RunStorage, staging_request};
use super::supervise::Streams;
use super::watch::Watch;
use crate::backends::contract::{Confinement, Launch, Plan, Process, Program, Request, SetupError};
use crate::backends::support::refuse_unmet;
use crate::base::places::Places;
use crate::base::refusals::no_streams;
use crate::drafts::{DraftGuard, SharedDraft, Staging, pool_for};
use crate::observe::outside::Outside;
#[cfg(target_os = "linux")]
use crate::observe::trace::Tracer;
use crate::request::{Command, Requirements};
use crate::view::{Entry, View};

/// What is the same for every backend.
#[derive(Clone, Debug, Default)]
pub(crate) struct Driver {
    pub requirements: Requirements,
    /// The named draft that the runs of one exec tool have in common.
    pub shared_draft: Option<Arc<SharedDraft>>,
    /// Whether its runs are the doctor's probes, whose workspaces are used once.
    pub is_probe: bool,
    /// The axes that the backend may not claim, since it failed their probes, and why.
    pub unproven: Vec<(Guarantee, String)>,
}

/// A sandbox that has no command yet. Its processes drop before their directories.
pub(crate) struct Prepared {
    plan: Plan,
    staging: Staging,
    places: Places,
    backend: Backend,
    has_mounts: bool,
    rules: Rules,
    pub view: View,
}

impl Driver {
    /// Sets a sandbox up and starts the command in it.
    pub fn start(
        &self,
        confinement: Box<dyn Confinement>,
        request: &Request<'_>,
    ) -> Result<Running, SandboxError> {
        let is_named = matches!(request.grant.keep, Keep::Named(_));
        let shared = self.shared_draft.as_ref().filter(|_| is_named);
        let mut guard = shared.map(SharedDraft::guard);
        let mut running = retrying(confinement, |confinement| {
            let began = Instant::now();
            let prepared = self.prepare(confinement, request, guard.as_mut())?;
            self.launch(prepared, request, guard.as_mut(), began)
        })?;
        running.share = guard.map(DraftGuard::into_share);
        Ok(running)
    }

    /// Sets a sandbox up as far as the grant decides it. It must not be for a named draft.
    #[cfg(target_os = "linux")]
    pub fn prewarm(
        &self,
        confinement: Box<dyn Confinement>,
        request: &Request<'_>,
    ) -> Result<Prepared, SandboxError> {
        retrying(confinement, |confinement| {
            let mut prepared = self.prepare(confinement, request, None)?;
            prepared.plan.sandbox.make_ready().map(|()| prepared)
        })
    }

    /// Starts a command that was asked for at `began`. With `None`, nothing has run.
    #[cfg(target_os = "linux")]
    pub fn start_in(
        &self,
        mut prepared: Prepared,
        request: &Request<'_>,
        began: Instant,
    ) -> Option<Running> {
        let is_fresh = prepared.staging.begin_again(request.command?.words());
        is_fresh.then(|| self.launch(prepared, request, None, began).ok())?
    }

    fn prepare(
        &self,
        mut confinement: Box<dyn Confinement>,
        request: &Request<'_>,
        guard: Option<&mut DraftGuard<'_>>,
    ) -> Result<Prepared, SetupError> {
        let (backend, has_mounts) = (confinement.backend(), confinement.has_mounts());
        confinement.begin(guard.as_ref().and_then(|it| it.attachment()))?;
        let (grant, places) = (request.grant, Places::locate()?);
        let rules = Rules::new(grant)?;
        let mut view = confinement.view(request, &places)?;
        let rules = view.proxied.as_ref().map_or(rules, |it| it.rules.clone());
        if let Some(command) = request.command {
            view.secrets()
                .try_for_each(|it| it.expect_absent_from(command))?;
        }
        if !has_mounts {
            site::prepare_caches(&mut view, grant);
        }
        let support = |demand| confinement.support(demand, grant);
        refuse_unmet(backend, request.demands(), &self.requirements, support)?;

        if view.is_rearranged() && request.command.is_some_and(|it| it.trace) {
            let subject = "a trace is judged by the host's paths";
            let recovery = "drop --root, --image and --workspace-at, or use `stockade run`";
            return Err(SandboxError::unenforceable("trace the command", subject, recovery).into());
        }

        let mut wanted = staging_request(request, &view);
        let shared = guard.map(|it| it.staging_and_attachment(&places, &wanted));
        let shared = shared.transpose()?;
        if shared.is_some() {
            // The run has only an id of its own, and the layers are the shared draft's.
            wanted.keep = Keep::Nothing;
        }
        let mut staging = Staging::begin(&places, &wanted)?;
        let mut storage = RunStorage {
            places: &places,
            own: &mut staging,
            shared,
        };
        let plan = confinement.plan(request, &view, &mut storage)?;
        Ok(Prepared {
            plan,
            staging,
            places,
            backend,
            has_mounts,
            rules,
            view,
        })
    }

    /// `prepared` stays whole until the backend spawns, so that it drops in order after an error.
    fn launch(
        &self,
        mut prepared: Prepared,
        request: &Request<'_>,
        guard: Option<&mut DraftGuard<'_>>,
        began: Instant,
    ) -> Result<Running, SetupError> {
        let has_mounts = prepared.has_mounts;
        let Prepared {
            plan,
            staging,
            places,
            view,
            ..
        } = &mut prepared;
        let limits = &request.grant.limits;
        let may_watch = self.requirements.is_waived(Guarantee::Resources) && !self.is_probe;
        let mut watch = Watch::admit(limits, plan, may_watch && !request.is_box())?;
        for device in &view.devices {
            let why = "the command can do all that its driver allows, and a fault there can undo \
                every guarantee";
            plan.answers.paths = (plan.answers.paths.clone()).except(device.to_string_lossy(), why);
        }
        let guarantees = self.less_unproven(plan.answers.clone().into());
        let listed = &mut plan.ceilings;
        (listed.cpu_time, listed.output) = (limits.cpu_time, limits.output);
        (listed.disk, listed.stack) = (limits.disk, limits.stack);
        let is_confined = guarantees.holds(Guarantee::Paths);
        let mut variables = std::mem::take(&mut plan.variables);
        if !has_mounts {
            variables.extend(view.mise_ceiling(|| pool_for(places, is_confined)));
        }
        let program = Program::new(request, view, variables.clone())?;
        (self.requirements).check(&guarantees, view.writes_in_place())?;

        // Nothing is copied for a run that is refused, unless the copy had to be mounted.
        let holder = guard.and_then(DraftGuard::staging).unwrap_or(staging);
        let site = (!has_mounts).then(|| Site::make(places, view, holder, &program, is_confined));
        let mut site = site.transpose()?;
        holder.release_origin();
        holder.provide_for_a_kill()?;
        if self.is_probe {
            site.iter_mut().for_each(|it| it.is_probe = true);
            holder.keep_no_copies();
        }
        if request.command.is_some() || request.is_box() {
            holder.allow_for_survivors(&guarantees);
        }
        let moved = (site.as_ref()).map(|site| site.move_in(&program, view, request));
        let moved = moved.transpose()?;

        let idle = Command::new("");
        let command = request.command.unwrap_or(&idle);
        let on_terminal = request.on_terminal();
        #[cfg_attr(not(unix), allow(unused_mut))]
        let (mut streams, ends) =
            Streams::new(command, on_terminal, limits.output).map_err(no_streams)?;
        #[cfg(target_os = "linux")]
        let tracer = Tracer::start(request.watch()).map_err(no_streams)?;
        // The terminal gets its size and modes before the command can ask for them, or set its own.
        #[cfg(unix)]
        let terminal = match on_terminal.contains(&true) {
            true => (streams.join(plan.sandbox.own_terminal()?, command)).map_err(no_streams)?,
            false => None,
        };
        let outside = Outside::begin(view, &request.grant.keep)?;
        let grace = grace(view, request.grant);
        view.await_stores()?;
        if limits.disk.is_some() {
            let own = site.iter().flat_map(Site::own);
            let others = own.chain(view.paths_with(Entry::Write)).map(Into::into);
            watch.note_files_in(
                holder
                    .written_directories()
                    .into_iter()
                    .chain(others)
                    .collect(),
            );
        }
        let tree = prepared.plan.sandbox.spawn(Launch {
            process: Process {
                request,
                program: moved.as_ref().unwrap_or(&program),
                ends,
                #[cfg(unix)]
                terminal,
            },
            view: &prepared.view,
            own: site.iter().flat_map(Site::own).collect(),
            temporary: site.as_ref().map(|site| &*site.temporary),
            time_limit: (request.command.and(command.timeout)).map(|it| it.saturating_add(grace)),
            #[cfg(target_os = "linux")]
            reports: tracer.as_ref().map(Tracer::socket),
        })?;
        #[cfg(target_os = "linux")]
        super::asking::open_desk(&*tree, request, &prepared.view, &prepared.places)?;
        Ok(Running {
            tree,
            site,
            share: None,
            staging: prepared.staging,
            streams,
            #[cfg(target_os = "linux")]
            tracer,
            backend: prepared.backend,
            view: prepared.view,
            rules: prepared.rules,
            program,
            variables,
            guarantees,
            ceilings: prepared.plan.ceilings,
            costs: prepared.plan.costs,
            began,
            outside,
            watch,
            grace,
        })
    }

    pub fn less_unproven(&self, claims: Assurances) -> Assurances {
        (self.unproven.iter()).fold(claims, |claims, (axis, why)| match claims.holds(*axis) {
            true => claims.with(*axis, Assurance::not_held("failed_probe", why)),
            false => claims,
        })
    }
}

fn retrying<T>(
    mut confinement: Box<dyn Confinement>,
    mut attempt: impl FnMut(Box<dyn Confinement>) -> Result<T, SetupError>,
) -> Result<T, SandboxError> {
    loop {
        match attempt(confinement) {
            Ok(done) => return Ok(done),
            Err(SetupError::Refused(error)) => return Err(error),
            Err(SetupError::Retry(weaker)) => confinement = weaker,
        }
    }
}
