//! The grants that Landlock cannot keep.

use stockade_policy::{Backend, Demand, GrantSet, SandboxError, shell_words};

use crate::backends::openings::{Access, Opening};
use crate::backends::support::{NO_FUEL, NO_MOUNTS, Support, alternative_to};
use crate::view::View;

/// How many guarded files a recovery lists.
const MOST_NAMED: usize = 12;

/// Whether the grant asks for a part of the network. With no listener, there is all of it or none.
pub(super) fn opens_network(grant: &GrantSet) -> bool {
    !(grant.network.is_empty() && grant.host_ports.is_empty() && grant.publish.is_empty())
}

#[deny(clippy::wildcard_enum_match_arm)]
pub(super) fn support(demand: Demand, grant: &GrantSet, has_listener: bool) -> Support {
    use Demand::*;
    const ALL_OR_NONE: &str = "inside another sandbox it can give the whole network or none of it";
    match demand {
        // A write around a hole is refused below, once the view is known.
        Read | Write | Tool | ReadOnly | Hide | Memory | Cpus | Pids | AgentHome => {
            Support::Enforced
        }
        CpuTime | Disk | Stack | Device | Gpu => Support::Enforced,
        Root | Image | WorkspaceAt | Mount => NO_MOUNTS,
        Secret | Request | Registries | Ask if has_listener => Support::Enforced,
        Secret | Request | Registries | Ask => Support::Lacking(ALL_OR_NONE),
        Network | HostPort | Publish | DenyNetwork | Resolve if has_listener => Support::Enforced,
        DenyNetwork | Resolve if opens_network(grant) => Support::Lacking(ALL_OR_NONE),
        DenyNetwork | Resolve => Support::Moot,
        Network | HostPort | Publish => Support::WholeNetwork(ALL_OR_NONE),
        Socket if has_listener => Support::Enforced,
        Socket => Support::Refused {
            why: "another sandbox's seccomp listener keeps it from judging sockets",
            recovery: "run outside that sandbox, or allow user namespaces, as `stockade doctor` \
                explains",
        },
        Hermetic => {
            Support::Lacking("the host's programs would still be found, though they could not run")
        }
        Trace => Support::Refused {
            why: "it does not watch what a command uses",
            recovery: "use `stockade run`, or allow user namespaces, as `stockade doctor` explains",
        },
        Demand::Box if super::answers::lists_children() => Support::Enforced,
        Demand::Box => Support::Lacking("this kernel does not list a process's children"),
        Fuel => NO_FUEL,
    }
}

/// A right to write runs on to everything beneath its path.
pub(super) fn refuse_holes(view: &View, openings: &[Opening]) -> Result<(), SandboxError> {
    for opening in openings.iter().filter(|it| it.access == Access::Write) {
        if let Some(hole) = opening.holes.first() {
            let flag = shell_words(["--write", &opening.path.to_string_lossy()]);
            let subject = format!("{} inside it must stay unwritten", hole.display());
            let mut recovery =
                "grant the directories beside that one, or apply a draft instead".to_owned();
            if opening.holes.len() <= MOST_NAMED && opening.holes.iter().all(|it| view.guards(it)) {
                let flags = opening
                    .holes
                    .iter()
                    .flat_map(|it| ["--write".into(), it.to_string_lossy()]);
                recovery += &format!(", or let it change those too with {}", shell_words(flags));
            }
            recovery += &format!(", or {}", alternative_to(Backend::LinuxLandlock));
            let action = format!("enforce {flag} with linux_landlock");
            return Err(SandboxError::unenforceable(action, subject, recovery));
        }
    }
    Ok(())
}
