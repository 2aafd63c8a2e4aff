//! A backend's answer to each demand, and the refusal of those that it does not meet.

use stockade_policy::{Backend, Demand, Guarantee, SandboxError};

use crate::request::Requirements;

/// Each text but a recovery says why.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Support {
    /// It holds, or the set-up fails.
    Enforced,
    /// It holds already: there is nothing to open, or nothing to narrow.
    Moot,
    /// It comes only with the whole network, so `network` must be waived.
    WholeNetwork(&'static str),
    Lacking(&'static str),
    /// It is lacking, and dropping it is not the way on.
    Refused {
        why: &'static str,
        recovery: &'static str,
    },
}

/// The answer of every backend for programs.
pub(crate) const NO_FUEL: Support = Support::Refused {
    why: "only a guest has fuel",
    recovery: "use --timeout or --cpus",
};

/// The answer of every backend that cannot keep a sandbox up.
pub(crate) const NO_BOXES: Support = Support::Refused {
    why: "only linux_namespaces and linux_landlock keep a sandbox up",
    recovery: "add --no-box, and carry work from run to run with --draft NAME",
};

/// The answer of the other backends to what only those two have.
pub(crate) const ONLY_LINUX: Support =
    Support::Lacking("only linux_namespaces and linux_landlock have it");

/// The answer of every backend that leaves the host's files where they are.
pub(crate) const NO_MOUNTS: Support =
    Support::Lacking("only linux_namespaces can put files at other paths");

/// Refuses the first demand that `support` does not meet.
pub(crate) fn refuse_unmet(
    backend: Backend,
    demands: Vec<Demand>,
    requirements: &Requirements,
    support: impl Fn(Demand) -> Support,
) -> Result<(), SandboxError> {
    for demand in demands {
        let name = demand.name();
        let or_else = |step: &str| format!("{step}, or {}", alternative_to(backend));
        let (why, recovery) = match support(demand) {
            Support::Enforced | Support::Moot => continue,
            Support::WholeNetwork(_) if requirements.is_optional(Guarantee::Network) => continue,
            Support::WholeNetwork(why) => (why, or_else("add --waive network to give all of it")),
            Support::Lacking(why) => (why, or_else(&format!("drop {name}"))),
            Support::Refused { why, recovery } => (why, recovery.into()),
        };
        let action = format!("enforce {name} with {backend}");
        return Err(SandboxError::unenforceable(action, why, recovery));
    }
    Ok(())
}

/// How to get more than `backend` gives.
pub(crate) fn alternative_to(backend: Backend) -> &'static str {
    match backend {
        Backend::LinuxLandlock => "allow user namespaces, as `stockade doctor` explains",
        Backend::MacosSeatbelt => "run Stockade in a Linux virtual machine",
        Backend::WindowsJobObject => "run Stockade in WSL 2",
        Backend::Wasi => "run a program instead, as in `stockade run -- python3`",
        _ => "see `stockade doctor` for how to get a stronger backend",
    }
}
