//! What a profile can keep, what it claims, and how it is applied.

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::process::{Command, Stdio};

use stockade_policy::network::Rules;
use stockade_policy::{Answers, Assurance, Demand, GrantSet, SandboxError};

use super::profile::Network;
use crate::backends::support::{NO_BOXES, NO_FUEL, NO_MOUNTS, ONLY_LINUX, Support};
use crate::backends::{filesystem, process_group};
use crate::view::View;

const COSTS: [&str; 2] = [
    "/tmp cannot be used, toolchains are read-only, and the system's services, such as the \
     keychain, are out of reach.",
    "Any path's type, size, times and link target can be looked up.",
];
const NO_LOOPBACK: &str = "There is no loopback, so no local TCP or UDP server works.";
const PROXY_ONLY: &str = "A granted host is reached only by a client that follows HTTPS_PROXY or \
    HTTP_PROXY, and that checks certificates without the system's help, which Go programs need.";

/// How a command gets to other machines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Route {
    Closed,
    Proxy,
    Whole,
}

impl Route {
    /// A waiver is the only way out for a client that cannot use a proxy, so it opens everything,
    /// unless the grant has a rule that only the proxy can keep.
    pub fn of(grant: &GrantSet, is_waived: bool) -> Route {
        let needs_proxy = !grant.deny_network.is_empty() || !grant.resolve.is_empty();
        if !grant.publish.is_empty() {
            Route::Whole
        } else if grant.network.is_empty() {
            Route::Closed
        } else if is_waived && !needs_proxy {
            Route::Whole
        } else {
            Route::Proxy
        }
    }
}

#[deny(clippy::wildcard_enum_match_arm)]
pub(super) fn support(demand: Demand, route: Route) -> Support {
    use Demand::*;
    match demand {
        Read | Write | Tool | ReadOnly | Hide | HostPort | Socket => Support::Enforced,
        DenyNetwork | Resolve if route == Route::Whole => {
            Support::Lacking("--publish needs the whole network, which no proxy then narrows")
        }
        // The route is whole only by a waiver, or by --publish, which asks for one.
        DenyNetwork | Resolve | Network => Support::Enforced,
        Publish => Support::WholeNetwork("a profile cannot keep a server from other machines"),
        Memory | Cpus | Pids => Support::Lacking("macOS has no ceiling for a tree of processes"),
        Hermetic => Support::Lacking("the host's programs would still be found"),
        Trace => Support::Lacking("it does not watch what a command uses"),
        Secret | Demand::Request | Registries | Ask | AgentHome => ONLY_LINUX,
        CpuTime | Disk | Stack | Device | Gpu => ONLY_LINUX,
        Root | Image | WorkspaceAt | Mount => NO_MOUNTS,
        Fuel => NO_FUEL,
        Demand::Box => NO_BOXES,
    }
}

/// The ports that are reached with no proxy. One rule opens both loopbacks, so a denial of either
/// closes it.
pub(super) fn host_ports(grant: &GrantSet) -> Result<Vec<u16>, SandboxError> {
    let rules = Rules::new(grant)?;
    let loopbacks: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    let is_open = |&port: &u16| {
        (loopbacks.iter()).all(|&ip| rules.check(&SocketAddr::new(ip, port).into()).is_ok())
    };
    Ok(rules.host_ports.iter().copied().filter(is_open).collect())
}

pub(super) fn costs(route: Route) -> Vec<&'static str> {
    let of_route: &[&str] = match route {
        Route::Closed => &[NO_LOOPBACK],
        Route::Proxy => &[NO_LOOPBACK, PROXY_ONLY],
        Route::Whole => &[],
    };
    [&COSTS[..], of_route].concat()
}

pub(super) fn answers(reach: &Network, view: &View) -> Answers {
    let why = "it has its caller's uid, and with it the right to its caller's files in the view";
    Answers {
        filesystem: filesystem::in_copy(view),
        paths: Assurance::held("Seatbelt").except(
            "named semaphores and shared memory",
            "all semaphores, and the memory of Python, PyTorch and OpenMP, are the host's",
        ),
        network: network(reach, view),
        process_tree: process_group::assurance(),
        user: Assurance::not_held("shared_uid", why),
        resources: Assurance::not_held("no_ceilings", "macOS has none for a tree of processes"),
    }
}

pub(super) fn network(network: &Network, view: &View) -> Assurance {
    let Network::Ports { host, proxy } = network else {
        let why = "it is waived, so --net or --publish opens all of it";
        return Assurance::not_held("whole_network", why);
    };
    let held = match proxy {
        None => Assurance::held("Seatbelt"),
        Some(_) => Assurance::held("Seatbelt and a proxy").except(
            "the proxy's port",
            "it is open at each of this machine's addresses, and to a survivor after the run",
        ),
    };
    let held = held.except("the machine's addresses and routes", "they can be listed");
    let ports = host.iter().map(|port| format!("localhost:{port}"));
    let sockets = view.sockets().map(|path| path.display().to_string());
    let why = "the host's server there acts with its own authority";
    (ports.chain(sockets)).fold(held, |held, it| held.except(it, why))
}

/// `sandbox-exec` reports its own failure as an exit status, which must not pass for the command's.
/// So the profile is first tried on a program that cannot fail.
pub(super) fn try_profile(sandbox_exec: &Path, arguments: &[OsString]) -> Result<(), SandboxError> {
    let mut trial = Command::new(sandbox_exec);
    trial.args(arguments).arg("/usr/bin/true").current_dir("/");
    let subject = match trial.env_clear().stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => {
            let said = String::from_utf8_lossy(&output.stderr);
            let said = said.lines().next().unwrap_or("it said nothing");
            format!("{said} ({})", output.status)
        }
        Err(error) => error.to_string(),
    };
    Err(SandboxError::unenforceable(
        "apply the Seatbelt profile",
        subject,
        "run outside any other sandbox, on macOS 13 or later, or grant and hide fewer paths",
    ))
}
