//! From a request to the backend that takes it.
//!
//! Namespaces are tried before anything is known, so a machine that has them pays for no question.
//! When they fail the machine is sampled, once for each `Confined`, and `Offerings` decides.

use std::sync::{Arc, OnceLock};

use stockade_policy::{Backend, Offer, Offerings, SandboxError};

use super::{Request, Running, copied_tree, linux_landlock, linux_namespaces, unavailable};
use crate::base::os::shortage;
use crate::confined::Confined;

/// A machine on which namespaces have failed for good. Clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fallback(Arc<OnceLock<Offerings>>);

pub(crate) fn start(confined: &Confined, request: &Request<'_>) -> Result<Running, SandboxError> {
    let machine = match (confined.backend, confined.fallback.0.get()) {
        (None, Some(known)) => known.clone(),
        (Some(Backend::LinuxNamespaces), _) | (None, None) => {
            let error = match linux_namespaces::start(confined, request) {
                Ok(running) => return Ok(Box::new(running)),
                Err(error) => error,
            };
            let may_fall_back = confined.backend.is_none() && request.network.is_none();
            let is_lack = matches!(
                error,
                SandboxError::Unenforceable(_) | SandboxError::Setup(_)
            );
            let machine = (may_fall_back && is_lack).then(|| without_namespaces(confined));
            machine.flatten().ok_or(error)?.clone()
        }
        (Some(_), _) => {
            let mut machine = Offerings::default();
            sample_others(&mut machine).map_err(|error| shortage(&error))?;
            machine
        }
    };
    match machine.choose(confined.backend)? {
        Backend::LinuxLandlock => linux_landlock::start(confined, request, &machine),
        Backend::CopiedTree => copied_tree::start(confined, request, &machine),
        other => Err(unavailable::not_built(other)),
    }
}

/// The backend that this sandbox's runs will get.
pub(crate) fn foresee(confined: &Confined) -> Result<Backend, SandboxError> {
    match confined.backend {
        Some(named) => Ok(named),
        None => without_namespaces(confined)
            .map_or(Ok(Backend::LinuxNamespaces), |machine| machine.choose(None)),
    }
}

/// The machine, if it cannot set up even the barest sandbox of namespaces. A run that failed for a
/// reason of its own must not be given a weaker backend.
fn without_namespaces(confined: &Confined) -> Option<&Offerings> {
    if let Some(known) = confined.fallback.0.get() {
        return Some(known);
    }
    let namespaces = Offer::Absent(linux_namespaces::absence()?);
    let mut machine = Offerings::default();
    sample_others(&mut machine).ok()?;
    machine.namespaces = namespaces;
    Some(confined.fallback.0.get_or_init(|| machine))
}

pub(crate) fn sample(confined: &Confined) -> Offerings {
    let mut machine = Offerings::default();
    // The answers give a shortage as their reason.
    let _ = sample_others(&mut machine);
    linux_namespaces::sample(confined, &mut machine);
    machine
}

/// All but what takes namespaces to find out.
fn sample_others(machine: &mut Offerings) -> std::io::Result<()> {
    machine.namespaces = Offer::Absent("another backend was named".into());
    machine.scratch = unavailable::scratch();
    linux_landlock::sample(machine)
}
