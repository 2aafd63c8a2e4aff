//! What a profile can keep, what it claims, and how it is applied.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use stockade_policy::{Answers, Assurance, Backend, Demand, GrantSet, SandboxError};

use super::profile::{Network, Profile};
use crate::backends::contract::{
    Confinement, Launch, Plan, Planned, ProcessTree, Request, SetupError, Storage,
};
use crate::backends::openings::{self, Opening};
use crate::backends::support::{NO_BOXES, NO_FUEL, Support};
use crate::backends::{filesystem, process_group};
use crate::view::View;

/// By its whole path, on the sealed system volume.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

const COSTS: [&str; 2] = [
    "/tmp cannot be used, toolchains are read-only, and the system's services, such as the \
     keychain, are out of reach.",
    "Any path's type, size, times and link target can be looked up.",
];
const NO_LOOPBACK: &str = "There is no loopback, so no local TCP or UDP server works.";

pub(crate) fn presence() -> Result<(), String> {
    let is_there = Path::new(SANDBOX_EXEC).is_file();
    (is_there.then_some(())).ok_or(format!("there is no {SANDBOX_EXEC}"))
}

pub(crate) struct Seatbelt;

pub(super) fn network_for(grant: &GrantSet) -> Network {
    match grant.network.is_empty() && grant.publish.is_empty() {
        true => Network::HostPorts(grant.host_ports.clone()),
        false => Network::Whole,
    }
}

impl Confinement for Seatbelt {
    fn backend(&self) -> Backend {
        Backend::MacosSeatbelt
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn support(&self, demand: Demand, grant: &GrantSet) -> Support {
        use Demand::*;
        const NO_NAMES: &str = "a profile can name no host but this one";
        let is_open = network_for(grant) == super::profile::Network::Whole;
        match demand {
            Read | Write | Tool | ReadOnly | Hide | HostPort | Socket => Support::Enforced,
            DenyNetwork | Resolve if is_open => Support::Lacking(NO_NAMES),
            DenyNetwork | Resolve => Support::Moot,
            Network | Publish => Support::WholeNetwork(NO_NAMES),
            Memory | Cpus | Pids => {
                Support::Lacking("macOS has no ceiling for a tree of processes")
            }
            Hermetic => Support::Lacking("the host's programs would still be found"),
            Trace => Support::Lacking("it does not watch what a command uses"),
            Fuel => NO_FUEL,
            Demand::Box => NO_BOXES,
        }
    }

    fn plan(
        self: Box<Self>,
        request: &Request<'_>,
        view: &View,
        _: &mut dyn Storage,
    ) -> Result<Plan, SetupError> {
        let (openings, reach) = (openings::of(view), network_for(request.grant));
        let why =
            "it has its caller's uid, and with it the right to its caller's files in the view";
        let answers = Answers {
            filesystem: filesystem::in_copy(view),
            paths: Assurance::held("Seatbelt"),
            network: network(&reach, view),
            process_tree: process_group::assurance(),
            user: Assurance::not_held("shared_uid", why),
            resources: Assurance::not_held("no_ceilings", "macOS has none for a tree of processes"),
        };
        let loopback = (reach != Network::Whole).then_some(NO_LOOPBACK);
        Ok(Plan {
            costs: COSTS.into_iter().chain(loopback).collect(),
            ..Plan::new(answers, Rules(openings, reach))
        })
    }
}

struct Rules(Vec<Opening>, Network);

impl Planned for Rules {
    fn spawn(self: Box<Self>, launch: Launch<'_>) -> Result<Box<dyn ProcessTree>, SetupError> {
        let arguments = Profile::new(&self.0, &launch.own, &self.1).arguments();
        try_profile(SANDBOX_EXEC.as_ref(), &arguments)?;
        let wrapper = [vec![SANDBOX_EXEC.into()], arguments].concat();
        Ok(process_group::spawn_through(&wrapper, launch.process))
    }
}

pub(super) fn network(network: &Network, view: &View) -> Assurance {
    let Network::HostPorts(ports) = network else {
        let why = "a profile cannot narrow the network to what is granted, so all is open";
        return Assurance::not_held("whole_network", why);
    };
    let ports = ports.iter().map(|port| format!("localhost:{port}"));
    let sockets = view.sockets().map(|path| path.display().to_string());
    let why = "the host's server there acts with its own authority";
    (ports.chain(sockets)).fold(Assurance::held("Seatbelt"), |held, it| held.except(it, why))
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
