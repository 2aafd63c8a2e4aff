//! The grants that Seatbelt cannot keep.

use stockade_policy::{Guarantee, SandboxError};

use super::profile::Network;
use crate::backends::Request;
use crate::confined::Confined;

/// The network that the profile can give for this request, if it can keep the rest of it too.
pub(super) fn admit(confined: &Confined, request: &Request<'_>) -> Result<Network, SandboxError> {
    let grant = request.grant;
    let needs_all = !grant.network.is_empty() || !grant.publish.is_empty();
    let (no_ceilings, no_names) = (
        "macOS has no ceiling for a tree of processes",
        "a profile can name no host but this one",
    );
    let is_traced = request.command.is_some_and(|command| command.trace);
    let unkept = [
        (grant.limits.memory.is_some(), "--memory", no_ceilings),
        (grant.limits.cpus.is_some(), "--cpus", no_ceilings),
        (grant.limits.pids.is_some(), "--pids", no_ceilings),
        (
            needs_all && !grant.deny_network.is_empty(),
            "--deny-net",
            no_names,
        ),
        (
            needs_all && !grant.resolve.is_empty(),
            "--resolve",
            no_names,
        ),
        (
            grant.hermetic,
            "--hermetic",
            "the host's programs would still be found",
        ),
        (
            is_traced,
            "the trace",
            "it does not watch what a command uses",
        ),
    ];
    let refuse = |what: &str, subject: &str, recovery: &str| {
        let action = format!("enforce {what} with macos_seatbelt");
        let recovery = format!("{recovery}, or run Stockade in a Linux virtual machine");
        Err(SandboxError::unenforceable(action, subject, recovery))
    };
    if let Some((_, what, subject)) = unkept.iter().find(|(is_asked, ..)| *is_asked) {
        return refuse(what, subject, &format!("drop {what}"));
    }
    match needs_all {
        false => Ok(Network::HostPorts(grant.host_ports.clone())),
        true if confined.can_spare(Guarantee::Network) => Ok(Network::Whole),
        true => refuse(
            if grant.network.is_empty() {
                "--publish"
            } else {
                "--net"
            },
            no_names,
            "add --waive network to give the whole network",
        ),
    }
}
