//! Confinement by a Seatbelt profile in a cloned tree.
//!
//! ```text
//! caller ─── pipes or a terminal ─── sandbox-exec, which becomes the command
//! ```
//!
//! The command has the caller's uid and a session of its own, and sees the host's paths. Nothing is
//! claimed until the doctor's probes have passed on this very system.

mod profile;
mod refusals;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use stockade_policy::{Answers, Assurance, Assurances, Backend, Offer, SandboxError};

use super::in_copy::openings::{self, Opening};
use super::in_copy::{self, Launch, Spawned, Walls, process_group};
use super::{Request, Running};
use crate::confined::Confined;
use crate::doctor;
use crate::view::View;
use profile::{Network, Profile};

/// By its whole path, on the sealed system volume.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

const COSTS: [&str; 2] = [
    "/tmp cannot be used, toolchains are read-only, and the system's services, such as the \
     keychain, are out of reach.",
    "Any path's type, size, times and link target can be looked up.",
];
const NO_LOOPBACK: &str = "There is no loopback, so no local TCP or UDP server works.";

struct Seatbelt<'a> {
    confined: &'a Confined,
    openings: Vec<Opening>,
    network: Network,
}

pub(super) fn start(confined: &Confined, request: &Request<'_>) -> Result<Running, SandboxError> {
    in_copy::start(confined, request, |setting| {
        Ok(Seatbelt {
            confined,
            network: refusals::admit(confined, request)?,
            openings: openings::of(setting.view),
        })
    })
}

/// Unless it is named, the backend is on offer only where its probes pass.
pub(super) fn offer(confined: &Confined) -> Offer {
    let is_there = Path::new(SANDBOX_EXEC).is_file();
    let verdict = match confined.backend {
        _ if !is_there => Err(format!("there is no {SANDBOX_EXEC}")),
        None => doctor::passes(confined, Backend::MacosSeatbelt),
        Some(_) => Ok(()),
    };
    verdict.map_or_else(Offer::Absent, |()| Offer::Present)
}

impl Walls for Seatbelt<'_> {
    const BACKEND: Backend = Backend::MacosSeatbelt;

    fn answers(&self, view: &View) -> Answers {
        let why =
            "it has its caller's uid, and with it the right to its caller's files in the view";
        Answers {
            filesystem: in_copy::filesystem(view),
            paths: Assurance::held("Seatbelt"),
            network: network(&self.network, view),
            process_tree: process_group::assurance(),
            user: Assurance::not_held("shared_uid", why),
            resources: Assurance::not_held("no_ceilings", "macOS has none for a tree of processes"),
        }
    }

    fn vouch(&self, claims: Assurances) -> Assurances {
        doctor::vouch(self.confined, Self::BACKEND, claims)
    }

    fn costs(&self) -> Vec<String> {
        let loopback = (self.network != Network::Whole).then_some(NO_LOOPBACK);
        COSTS.into_iter().chain(loopback).map(Into::into).collect()
    }

    fn spawn(self, launch: Launch<'_>) -> Result<Spawned, SandboxError> {
        let own: Vec<_> = launch.site.own().collect();
        let arguments = Profile::new(&self.openings, &own, &self.network).arguments();
        rehearse(SANDBOX_EXEC.as_ref(), &arguments)?;
        process_group::spawn(launch, &[vec![SANDBOX_EXEC.into()], arguments].concat())
    }
}

fn network(network: &Network, view: &View) -> Assurance {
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
fn rehearse(sandbox_exec: &Path, arguments: &[OsString]) -> Result<(), SandboxError> {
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
