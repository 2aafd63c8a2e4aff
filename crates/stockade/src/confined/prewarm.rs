//! The warm path: a sandbox of namespaces that was prepared before its command was known.

use std::time::Instant;

use stockade_policy::{Backend, GrantSet, Keep, Outcome, SandboxError};

use super::host_snapshot::HostSnapshot;
use super::native::Native;
use super::spares::{Recipe, Spares};
use crate::backends::contract::{Confinement, Request};
use crate::base::places::Places;
use crate::request::Command;
use crate::run::{Prepared, Running};
use crate::view::View;

/// What a prepared sandbox depends on.
pub(super) struct PrewarmKey {
    native: Native,
    grant: GrantSet,
}

pub(super) struct Ready {
    prepared: Prepared,
    host: HostSnapshot,
}

pub(super) fn run(
    native: &Native,
    spares: &Spares<PrewarmKey>,
    command: &Command,
    grant: &GrantSet,
) -> Result<Outcome, SandboxError> {
    let (began, request) = (Instant::now(), &Request::new(command, grant));
    let key = PrewarmKey::of(native, request);
    let ready = key.as_ref().and_then(|key| spares.take(key));
    let warm = ready.and_then(|ready| ready.start(native, request, began));
    // Nothing has run when that fails, and a new set-up either does better or says why not.
    let running = warm.map_or_else(|| native.start(request), Ok)?;
    let key = key.filter(|_| running.backend == Backend::LinuxNamespaces);
    let outcome = running.finish(command)?;
    key.into_iter().for_each(|key| spares.replenish(key));
    Ok(outcome)
}

impl PrewarmKey {
    /// `None` for a run that no spare can serve. A named draft has one mount at a time, a host port
    /// one listener and each run its own authority, and a terminal, a trace or following changes
    /// the set-up. Nothing notes whether the host has replaced a root, a mount's source or a device.
    fn of(native: &Native, request: &Request<'_>) -> Option<PrewarmKey> {
        let grant = request.grant;
        let suits = (native.backend).is_none_or(|it| it == Backend::LinuxNamespaces)
            && !matches!(grant.keep, Keep::Named(_))
            && (grant.publish.is_empty() || native.shared_network.is_some())
            && (!grant.opens_requests() || native.shared_network.is_some())
            && grant.files.is_empty()
            && grant.from.is_none()
            && !grant.has_other_root()
            && (grant.mounts.is_empty() && grant.devices.is_empty() && grant.gpus.is_none())
            && !request.command?.trace
            && !request.command?.follows_edits
            && !request.on_terminal().contains(&true);
        suits.then(|| {
            let (native, mut grant) = (native.clone(), grant.clone());
            let limits = &mut grant.limits;
            (limits.cpu_time, limits.output, limits.disk, limits.stack) = Default::default();
            (grant.execute, grant.env) = Default::default();
            PrewarmKey { native, grant }
        })
    }
}

impl Ready {
    /// Starts the command, unless the host has changed under the sandbox.
    fn start(self, native: &Native, request: &Request<'_>, began: Instant) -> Option<Running> {
        let is_current = view_now(native, request)? == self.prepared.view && self.host.holds();
        is_current.then(|| native.driver.start_in(self.prepared, request, began))?
    }
}

pub(super) fn view_now(native: &Native, request: &Request<'_>) -> Option<View> {
    let namespaces = native.namespaces(request.grant).ok()?;
    namespaces.view(request, &Places::locate().ok()?).ok()
}

impl Recipe for PrewarmKey {
    type Sandbox = Ready;

    fn is_same(&self, other: &PrewarmKey) -> bool {
        self.grant == other.grant && self.native.sets_up_as(&other.native)
    }

    fn prepare(&self) -> Option<Ready> {
        let unknown = Command::new("");
        let request = &Request::new(&unknown, &self.grant);
        // A run that writes the workspace in place is watched from its start.
        let view = view_now(&self.native, request).filter(|view| !view.writes_in_place())?;
        let host = HostSnapshot::of(&view)?;
        let namespaces = self.native.namespaces(&self.grant).ok()?;
        let prepared = self.native.driver.prewarm(namespaces, request).ok()?;
        (prepared.view == view).then_some(Ready { prepared, host })
    }
}
