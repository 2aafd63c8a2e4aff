//! The grants that Landlock cannot keep.

use stockade_policy::{GrantSet, Guarantee, SandboxError, shell_words};
use stockade_sys::seccomp::Guarded;

use crate::backends::Request;
use crate::backends::in_copy::openings::{Access, Opening};
use crate::confined::Confined;
use crate::view::View;

/// How many guarded files a recovery lists.
const MOST_NAMED: usize = 12;

const OR_NAMESPACES: &str = "or allow user namespaces, as `stockade doctor` explains";

/// The flag that asks for a part of the network, of which this backend can give all or nothing.
pub(super) fn network_flag(grant: &GrantSet) -> Option<&'static str> {
    first([
        (!grant.network.is_empty(), "--net"),
        (!grant.host_ports.is_empty(), "--host-port"),
        (!grant.publish.is_empty(), "--publish"),
    ])
}

fn first<const N: usize>(flags: [(bool, &'static str); N]) -> Option<&'static str> {
    let mut flags = flags.into_iter();
    flags.find_map(|(is_given, flag)| is_given.then_some(flag))
}

pub(super) fn admit(
    confined: &Confined,
    request: &Request<'_>,
    view: &View,
    guarded: &Guarded,
    openings: &[Opening],
) -> Result<(), SandboxError> {
    let grant = request.grant;
    let refuse = |what: &str, subject: &str, recovery: &str| {
        let action = format!("enforce {what} with linux_landlock");
        let recovery = format!("{recovery}, {OR_NAMESPACES}");
        Err(SandboxError::unenforceable(action, subject, recovery))
    };
    if let Some(flag) = network_flag(grant) {
        let subject = "it can give the host's whole network or none of it";
        let narrowing = first([
            (!grant.deny_network.is_empty(), "--deny-net"),
            (!grant.resolve.is_empty(), "--resolve"),
        ]);
        if let Some(flag) = narrowing {
            return refuse(flag, subject, &format!("drop {flag}"));
        }
        if !confined.can_spare(Guarantee::Network) {
            return refuse(flag, subject, "add --waive network to give all of it");
        }
    }
    if !grant.sockets.is_empty() && !guarded.has_listener {
        let subject = "another sandbox's seccomp listener keeps it from judging sockets";
        return refuse("--socket", subject, "run outside that sandbox");
    }
    if grant.hermetic {
        let subject = "the host's programs would still be found, though they could not run";
        return refuse("--hermetic", subject, "drop --hermetic");
    }
    if request.command.is_some_and(|command| command.trace) {
        let subject = "it does not watch what a command uses";
        return refuse("a trace", subject, "use `stockade run`");
    }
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
            return refuse(&flag, &subject, &recovery);
        }
    }
    Ok(())
}
