//! All of a `Confined`'s settings that bear on running a program.

use std::path::PathBuf;
#[cfg(target_os = "linux")]
use std::sync::Arc;

use stockade_policy::{Backend, Guarantee, Offer, Offerings, SandboxError};

use crate::backends::copy::CopiedTree;
#[cfg(target_os = "linux")]
use crate::backends::linux::namespaces::SharedNetwork;
use crate::base::places::Places;
use crate::run::Driver;

#[derive(Clone, Debug, Default)]
pub(crate) struct Native {
    pub driver: Driver,
    pub backend: Option<Backend>,
    pub cgroup_parent: Option<PathBuf>,
    /// The network that the runs of one exec tool have in common.
    #[cfg(target_os = "linux")]
    pub shared_network: Option<Arc<SharedNetwork>>,
    /// The machine, once namespaces have failed on it for good. Clones share it.
    #[cfg(target_os = "linux")]
    pub fallback: Arc<std::sync::OnceLock<Offerings>>,
}

impl Native {
    /// One that runs whatever holds, and claims without waiting for the doctor's probes. It is no
    /// clone, because what it learns of the machine on those terms must not reach this one.
    pub fn probe(&self, backend: Option<Backend>) -> Native {
        let mut probe = Native::default();
        probe.driver.requirements.waived.extend(Guarantee::ALL);
        (probe.backend, probe.driver.is_probe) = (backend, true);
        probe.cgroup_parent.clone_from(&self.cgroup_parent);
        probe
    }

    /// Whether the two would set a sandbox up alike.
    #[cfg(target_os = "linux")]
    pub fn sets_up_as(&self, other: &Native) -> bool {
        let network = |it: &Native| it.shared_network.as_ref().map(Arc::as_ptr);
        self.cgroup_parent == other.cgroup_parent && network(self) == network(other)
    }

    pub(super) fn copied_tree(&self, machine: &Offerings) -> Box<CopiedTree> {
        let why = match self.backend {
            Some(_) => "copied_tree confines nothing".into(),
            None => format!("nothing confines it, since {}", machine.shortfall()),
        };
        Box::new(CopiedTree { why })
    }
}

/// Whether there is somewhere to copy a tree, which even the floor needs.
pub(super) fn scratch() -> Offer {
    match Places::locate().and_then(|places| places.ensure_state()) {
        Ok(()) => Offer::Present,
        Err(error) => {
            let refusal = error.refusal();
            Offer::Absent(format!("cannot {}: {}", refusal.action, refusal.subject))
        }
    }
}

/// For a backend that the machine offers and this build has no code for.
pub(super) fn not_built(backend: Backend) -> SandboxError {
    SandboxError::unenforceable(
        format!("use the {backend} backend"),
        "this build of Stockade does not have it",
        "use a build for this system, or leave --backend out",
    )
}
