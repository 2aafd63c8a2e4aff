//! What holds, worked out from what is about to be set up.

use std::path::Path;

use stockade_policy::{Answers, Assurance, Assurances};
use stockade_sys::landlock;

use super::cgroup::Cgroup;
use super::identity::Identity;
use super::layout::{Layout, Mount};
use crate::egress::Gate;
use crate::view::{Entry, View, is_system};

pub(super) fn answer(
    view: &View,
    layout: &Layout,
    identity: &Identity,
    cgroup: &Cgroup,
    gate: &Gate,
    landlock_abi: u32,
) -> Assurances {
    let rights = landlock::rights(landlock_abi);
    Assurances::from(Answers {
        filesystem: filesystem(view, layout),
        paths: paths(view, layout, rights != 0),
        network: except(
            gate.qualify(network(layout, rights & landlock::CONNECT != 0)),
            view.sockets(),
            "the host's server on this socket acts with its own authority",
        ),
        process_tree: Assurance::held("PID namespace"),
        user: match identity {
            Identity::Caller => Assurance::held("user namespace"),
            Identity::Remapped => user_for_root(view),
            Identity::Root(why) => Assurance::not_held("shared_uid", why),
        },
        resources: cgroup.assurance(),
    })
}

fn except<'a>(held: Assurance, paths: impl Iterator<Item = &'a Path>, why: &str) -> Assurance {
    paths.fold(held, |held, path| held.except(path.to_string_lossy(), why))
}

fn filesystem(view: &View, layout: &Layout) -> Assurance {
    let Some(workspace) = &view.workspace else {
        return Assurance::held("having no workspace");
    };
    let held = match view.entries.0.get(workspace) {
        Some(Entry::Write) => {
            return Assurance::not_held("written_in_place", "--write covers the workspace");
        }
        _ if layout.mounts.0.get(workspace) == Some(&Mount::Copy) => Assurance::held("copied tree"),
        Some(Entry::Copy) => Assurance::held("overlay"),
        _ => Assurance::held("read-only mount"),
    };
    let inside = view.entries.beneath(workspace);
    let in_place = inside.filter_map(|(path, entry)| (*entry == Entry::Write).then_some(path));
    except(held, in_place, "it is written in place")
}

fn paths(view: &View, layout: &Layout, has_landlock: bool) -> Assurance {
    let held = Assurance::held(match has_landlock {
        true => "mount namespace and Landlock",
        false => "mount namespace",
    });
    let masked = layout.masks.iter().filter(|mask| !mask.is_own);
    let why = "only a mask hides it, so what the host puts there during the run can be read";
    let held = except(held, masked.map(|mask| mask.path.as_path()), why);

    // A read-only mount does not stop a write to a named pipe. Landlock does, but its rights are
    // inherited from any writable directory above.
    let open_to_pipes = |path: &Path| {
        let mut above = path.ancestors().filter_map(|at| layout.mounts.0.get(at));
        let read_only = view.entries.0.get(path) != Some(&Entry::Write);
        read_only && (!has_landlock || above.any(Mount::is_writable))
    };
    let bound = bound_directories(layout).filter(|path| open_to_pipes(path));
    except(held, bound, "its named pipes can be written to")
}

/// What root grants, its command uses with root's rights to the files.
fn user_for_root(view: &View) -> Assurance {
    let held = Assurance::held("user namespace with another host uid");
    let mapped = view
        .entries
        .iter()
        .filter(|(_, entry)| entry.shows_host() && **entry != Entry::System);
    let in_system = mapped.map(|(path, _)| path).filter(|path| is_system(path));
    let held = except(
        held,
        in_system,
        "files in it that only their owner may read can be read",
    );
    let in_place = view
        .entries
        .iter()
        .filter(|(_, entry)| **entry == Entry::Write);
    let why = "it is written with its owner's rights, set-id programs in it included";
    except(held, in_place.map(|(path, _)| path), why)
}

fn network(layout: &Layout, sockets_are_walled: bool) -> Assurance {
    if sockets_are_walled {
        return Assurance::held("network namespace and Landlock");
    }
    let why = "this kernel cannot stop connections to Unix sockets in it";
    except(
        Assurance::held("network namespace"),
        bound_directories(layout),
        why,
    )
}

/// The host's directories that no overlay stands in front of. `/sys` has no sockets or pipes.
fn bound_directories(layout: &Layout) -> impl Iterator<Item = &Path> {
    let bound = layout
        .mounts
        .iter()
        .filter(|(_, mount)| matches!(mount, Mount::Bind { .. }));
    let paths = bound.map(|(path, _)| path);
    paths.filter(|path| !path.starts_with("/sys") && path.is_dir())
}
