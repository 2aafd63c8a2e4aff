//! What holds, from what the kernel's Landlock and the filter give, and what that costs.

use stockade_policy::{Answers, Assurance};
use stockade_sys::landlock;
use stockade_sys::seccomp::Guarded;

use crate::backends::filesystem;
use crate::backends::openings::{Access, Opening};
use crate::egress::Gate;
use crate::view::{Entry, View};

pub(super) fn answer(
    guarded: &Guarded,
    openings: &[Opening],
    view: &View,
    gate: Option<&Gate>,
    resources: Assurance,
) -> Answers {
    Answers {
        filesystem: filesystem::in_copy(view),
        paths: paths(guarded, openings, view),
        network: gate
            .into_iter()
            .fold(network(guarded, openings), |held, it| {
                with_loopback(guarded, it.qualify(held))
            }),
        process_tree: process_tree(guarded, lists_children()),
        user: user(guarded),
        resources,
    }
}

/// By this list init finds what to end.
pub(super) fn lists_children() -> bool {
    std::path::Path::new("/proc/thread-self/children").exists()
}

fn mechanism(guarded: &Guarded) -> String {
    format!("Landlock {} and seccomp", guarded.landlock_abi)
}

fn paths(guarded: &Guarded, openings: &[Opening], view: &View) -> Assurance {
    let why = match guarded.is_root {
        true => "the host's command lines, and what the kernel shows only to uid 0, can be read",
        false => "what the host's processes show to others, such as command lines, can be read",
    };
    let held = Assurance::held(mechanism(guarded)).except("/proc", why);
    let listed = openings.iter().filter(|it| it.access == Access::Read);
    let mut holes: Vec<_> = listed.flat_map(|it| &it.holes).collect();
    holes.retain(|hole| !hole.is_file() && view.entries.at(hole) != Some(&Entry::Copy));
    holes.sort();
    holes.dedup();
    holes.into_iter().fold(held, |held, hole| {
        held.except(hole.to_string_lossy(), "the names in it can be listed")
    })
}

fn network(guarded: &Guarded, openings: &[Opening]) -> Assurance {
    if guarded.has_network {
        let why = "inside another sandbox the network cannot be narrowed, so all of it is open";
        return Assurance::not_held("whole_network", why);
    }
    let judged_by_path = guarded.has_listener && !guarded.landlock_judges_sockets();
    let held = Assurance::held(mechanism(guarded));
    openings.iter().fold(held, |held, opening| {
        let why = match opening.access {
            Access::Connect => "the host's server on this socket acts with its own authority",
            Access::Write if judged_by_path && opening.path.is_dir() => {
                "this kernel cannot stop connections to Unix sockets in it"
            }
            _ => return held,
        };
        held.except(opening.path.to_string_lossy(), why)
    })
}

/// What a loopback without a namespace leaves open.
fn with_loopback(guarded: &Guarded, mut held: Assurance) -> Assurance {
    let why = "the host's programs can connect to them, and cannot listen at every address on \
        their ports";
    held = held.except("the command's servers", why);
    if landlock::tcp_rights(guarded.landlock_abi) == 0 {
        let why = "this kernel cannot stop it from occupying one, though it cannot listen there";
        held = held.except("the host's TCP ports", why);
    }
    held
}

fn process_tree(guarded: &Guarded, lists_children: bool) -> Assurance {
    let why = match (guarded.keeps_signals_inside(), lists_children) {
        (true, true) => {
            return Assurance::held("a monitor that adopts orphans and cannot be signalled");
        }
        (false, _) => "the command can kill the monitor that would end it",
        (_, false) => "this kernel does not list a process's children",
    };
    Assurance::not_held("no_pid_namespace", why)
}

fn user(guarded: &Guarded) -> Assurance {
    let sees = match guarded.keeps_signals_inside() {
        true => "see",
        false => "see and signal",
    };
    let why = match guarded.is_root {
        true => format!(
            "it has root's uid, and can {sees} root's processes and read root's files in the view, except in /etc"
        ),
        false => format!("it has its caller's uid, and can {sees} the caller's processes"),
    };
    Assurance::not_held("shared_uid", why)
}

pub(super) fn costs(guarded: &Guarded) -> Vec<&'static str> {
    let costs = [
        (
            true,
            "/tmp cannot be used, and toolchains are read-only. Outside the view, names, sizes, \
             times and link targets can be learnt, but no contents.",
        ),
        (
            guarded.has_listener,
            "Its loopback has TCP. UDP serves only for looking names up.",
        ),
        (
            !guarded.has_listener && !guarded.has_network,
            "There is no loopback, so no local TCP or UDP server works.",
        ),
        (
            guarded.has_network,
            "The network, loopback included, is the host's.",
        ),
        (
            !guarded.has_listener,
            "Another sandbox holds the seccomp listener, so chmod, chown, setting a file's times, \
             Unix sockets, semaphores and new terminals fail even in the copy.",
        ),
    ];
    let costs = costs.into_iter().filter(|(applies, _)| *applies);
    costs.map(|(_, cost)| cost).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(landlock_abi: u32, has_listener: bool) -> Guarded {
        Guarded {
            landlock_abi,
            has_listener,
            has_network: false,
            is_root: false,
            has_own_shared_memory: true,
            has_devices: false,
        }
    }

    #[test]
    fn the_tree_is_claimed_only_where_its_monitor_and_init_cannot_be_killed() {
        for (abi, has_listener, held) in [(2, true, true), (5, false, false), (6, false, true)] {
            assert_eq!(process_tree(&kernel(abi, has_listener), true).held, held);
            assert!(!process_tree(&kernel(abi, has_listener), false).held);
        }
    }

    #[test]
    fn an_old_kernel_excepts_the_sockets_in_a_written_directory() {
        let written = [Opening {
            path: std::env::temp_dir(),
            access: Access::Write,
            holes: Vec::new(),
        }];
        assert_eq!(network(&kernel(8, true), &written).exceptions.len(), 1);
        assert!(network(&kernel(9, true), &written).exceptions.is_empty());
    }
}
