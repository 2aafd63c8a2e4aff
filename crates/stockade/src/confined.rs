use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stockade_policy::{
    Assurances, Backend, GrantSet, Guarantee, Keep, Offerings, Outcome, SandboxError,
};

#[cfg(target_os = "linux")]
use crate::backends::spare::Spares;
use crate::backends::{Request, Running, SharedDraft, choice, wasi};
#[cfg(target_os = "linux")]
use crate::backends::{SharedNetwork, linux_namespaces};
use crate::explanation::Explanation;
use crate::request::{Command, Sandbox};

/// The real sandbox: the strongest confinement that this machine offers.
///
/// A run requires `filesystem`, `paths` and `network`. The other axes are held where the machine
/// can, and reported either way.
///
/// Keep one for many runs. Once it and its clones have run twice under one grant, it sets up each
/// next sandbox ahead of the call.
#[derive(Clone, Debug)]
#[must_use]
pub struct Confined {
    pub(crate) required: BTreeSet<Guarantee>,
    pub(crate) waived: BTreeSet<Guarantee>,
    pub(crate) backend: Option<Backend>,
    pub(crate) cgroup_parent: Option<PathBuf>,
    /// What the runs of one exec tool have in common.
    #[cfg(target_os = "linux")]
    pub(crate) shared_network: Option<Arc<SharedNetwork>>,
    pub(crate) shared_draft: Option<Arc<SharedDraft>>,
    #[cfg(target_os = "linux")]
    pub(crate) fallback: choice::Fallback,
    pub(crate) guests: wasi::Guests,
    #[cfg(target_os = "linux")]
    pub(crate) spares: Spares<linux_namespaces::Order>,
    /// Whether its runs are the doctor's probes, which cannot wait for their own verdict.
    pub(crate) on_trial: bool,
}

impl Confined {
    /// The sandbox for this machine. What the machine lacks is found by trying, in each run, and
    /// comes back as that run's refusal or as a guarantee that did not hold.
    pub fn detect() -> Self {
        Confined {
            required: BTreeSet::new(),
            waived: BTreeSet::new(),
            backend: None,
            cgroup_parent: None,
            #[cfg(target_os = "linux")]
            shared_network: None,
            shared_draft: None,
            #[cfg(target_os = "linux")]
            fallback: choice::Fallback::default(),
            guests: wasi::Guests::default(),
            #[cfg(target_os = "linux")]
            spares: Spares::default(),
            on_trial: false,
        }
    }

    /// Refuses any run in which one of these axes would not hold, even if it was waived.
    pub fn require(mut self, axes: impl IntoIterator<Item = Guarantee>) -> Self {
        self.required.extend(axes);
        self
    }

    /// Allows runs in which these axes do not hold. They are still held where they can be.
    pub fn waive(mut self, axes: impl IntoIterator<Item = Guarantee>) -> Self {
        self.waived.extend(axes);
        self
    }

    /// Uses this backend, or refuses.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Makes each run's cgroup beneath this empty, delegated version 2 cgroup.
    pub fn cgroup_parent(mut self, directory: impl AsRef<Path>) -> Self {
        self.cgroup_parent = Some(directory.as_ref().into());
        self
    }

    /// What this machine offers, found by setting up a sandbox that runs nothing.
    pub fn offerings(&self) -> Offerings {
        choice::sample(self)
    }

    /// Sets up the sandbox for `grant`, runs nothing in it, and describes it. It is refused exactly
    /// when a run would be.
    pub fn explain(&self, grant: &GrantSet) -> Result<Explanation, SandboxError> {
        let grant = grant.clone().keep(Keep::Nothing);
        Ok(self
            .start(&self.joined(Request::rehearsal(&grant)))?
            .explain())
    }

    /// The request, in the network that this sandbox's runs share.
    fn joined<'a>(&'a self, request: Request<'a>) -> Request<'a> {
        Request {
            #[cfg(target_os = "linux")]
            network: self.shared_network.as_deref(),
            ..request
        }
    }

    /// The one way into a backend.
    pub(crate) fn start(&self, request: &Request<'_>) -> Result<Running, SandboxError> {
        if request.grant.limits.fuel.is_some() {
            let (subject, recovery) = ("only a guest has fuel", "use --timeout or --cpus");
            return Err(SandboxError::unenforceable("limit fuel", subject, recovery));
        }
        choice::start(self, request)
    }

    /// Whether a run may go without this axis.
    pub(crate) fn can_spare(&self, axis: Guarantee) -> bool {
        let is_optional = !Guarantee::REQUIRED.contains(&axis) || self.waived.contains(&axis);
        is_optional && !self.required.contains(&axis)
    }

    /// Refuses a run whose guarantees fall short. Writing the workspace in place is the caller's
    /// own choice to go without `filesystem`.
    pub(crate) fn check(&self, held: &Assurances, in_place: bool) -> Result<(), SandboxError> {
        let is_chosen = |axis| in_place && axis == Guarantee::Filesystem;
        let lacking = held.iter().filter(|(_, answer)| !answer.held);
        let (required, usual): (Vec<_>, Vec<_>) = lacking
            .filter(|&(axis, _)| !self.can_spare(axis))
            .filter(|(axis, _)| self.required.contains(axis) || !is_chosen(*axis))
            .partition(|(axis, _)| self.required.contains(axis));
        let lacking = if required.is_empty() {
            &usual
        } else {
            &required
        };
        let Some((axis, answer)) = lacking.first() else {
            return Ok(());
        };
        let names: Vec<_> = lacking.iter().map(|(axis, _)| axis.name()).collect();
        let recovery = match required.is_empty() {
            true => format!("accept it with --waive {}", names.join(",")),
            false => format!("drop {} from --require", names.join(",")),
        };
        Err(SandboxError::unenforceable(
            format!("guarantee {axis}"),
            answer.why.clone().unwrap_or_default(),
            format!("remove the cause, as `stockade doctor` explains, or {recovery}"),
        ))
    }
}

impl Sandbox for Confined {
    fn run(&self, command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
        crate::request::admit(command, grant)?;
        if wasi::is_guest(command) {
            return wasi::run(self, command, grant);
        }
        let request = self.joined(Request::new(command, grant));
        self.start(&request)?.finish(command)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stockade_policy::Assurance;

    fn all_but(missing: Guarantee) -> Assurances {
        let others = Guarantee::ALL.iter().filter(|&&axis| axis != missing);
        others.fold(Assurances::none("test", "off"), |held, &axis| {
            held.with(axis, Assurance::held("test"))
        })
    }

    #[test]
    fn an_axis_that_is_required_must_hold() {
        for &axis in Guarantee::ALL {
            let passes = |sandbox: Confined| sandbox.check(&all_but(axis), false).is_ok();
            let optional = !Guarantee::REQUIRED.contains(&axis);
            assert_eq!(passes(Confined::detect()), optional, "{axis}");
            assert!(passes(Confined::detect().waive([axis])));
            assert!(!passes(Confined::detect().require([axis])));
            assert!(!passes(Confined::detect().require([axis]).waive([axis])));
        }
    }
}
