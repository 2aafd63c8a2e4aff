//! Finds what the machine offers by setting up sandboxes that run nothing.

use stockade_policy::{Assurances, GrantSet, Guarantee, Offer, Offerings, SandboxError};

use crate::backends::Request;
use crate::confined::Confined;

/// A small directory that every machine has, to stand in for a workspace.
const SAMPLE_WORKSPACES: &[&str] = &["/usr/lib", "/usr/bin", "/etc"];

/// Why not even a sandbox with nothing in it can be set up, if the cause is a lasting one.
pub(crate) fn absence() -> Option<String> {
    let lenient = Confined::detect().waive(Guarantee::ALL.iter().copied());
    let nothing = GrantSet::new();
    let request = Request {
        bare: true,
        ..Request::rehearsal(&nothing)
    };
    match super::start(&lenient, &request) {
        Err(SandboxError::Unenforceable(refusal)) => Some(refusal.subject),
        _ => None,
    }
}

pub(crate) fn sample(confined: &Confined, offerings: &mut Offerings) {
    let mut lenient = Confined::detect().waive(Guarantee::ALL.iter().copied());
    lenient.cgroup_parent.clone_from(&confined.cgroup_parent);
    let rehearse = |grant: GrantSet| {
        let request = Request {
            needs_overlay: true,
            ..Request::rehearsal(&grant)
        };
        let running = super::start(&lenient, &request);
        let guarantees = running.map(|running| running.guarantees);
        guarantees.map_err(|error| error.refusal().subject.clone())
    };
    let offer = |tried: &Result<Assurances, String>, axis| {
        let why = tried
            .as_ref()
            .map_or_else(Some, |held| held.get(axis).why.as_ref());
        why.cloned().map_or(Offer::Present, Offer::Absent)
    };
    let mut workspaces = SAMPLE_WORKSPACES
        .iter()
        .filter(|path| std::path::Path::new(path).is_dir());
    let with_copy = rehearse(GrantSet::new().workspace(workspaces.next().unwrap_or(&"/etc")));
    let bare = with_copy.clone().or_else(|_| rehearse(GrantSet::new()));

    offerings.namespaces = offer(&bare, Guarantee::ProcessTree);
    offerings.overlay = offer(&with_copy, Guarantee::Filesystem);
    offerings.own_identity = offer(&bare, Guarantee::User);
    offerings.cgroup = offer(&bare, Guarantee::Resources);
}
