//! What holds, worked out from what is about to be set up.

use std::path::Path;

use stockade_policy::{Answers, Assurance};
use stockade_sys::landlock;

use super::identity::Identity;
use super::inputs::Inputs;
use super::layout::Mount;
use crate::backends::filesystem;
use crate::egress::Gate;
use crate::view::{Entry, View, is_system};

pub(super) fn answer(inputs: &Inputs<'_>, gate: &Gate, resources: Assurance) -> Answers {
    let view = inputs.view;
    let copy = match inputs.directories.copies.is_empty() {
        true => "overlay",
        false => "copied tree",
    };
    Answers {
        filesystem: filesystem::answer(view, copy, "read-only mount"),
        paths: paths(inputs),
        network: except(
            gate.qualify(network(inputs)),
            view.sockets(),
            "the host's server on this socket acts with its own authority",
        ),
        process_tree: Assurance::held("PID namespace"),
        user: match inputs.identity {
            Identity::Caller => Assurance::held("user namespace"),
            Identity::Remapped => user_for_root(view),
            Identity::Root(why) => Assurance::not_held("shared_uid", why),
        },
        resources,
    }
}

fn except<'a>(held: Assurance, paths: impl Iterator<Item = &'a Path>, why: &str) -> Assurance {
    paths.fold(held, |held, path| held.except(path.to_string_lossy(), why))
}

fn paths(inputs: &Inputs<'_>) -> Assurance {
    let Inputs { view, layout, .. } = inputs;
    let has_landlock = landlock::rights(inputs.host.landlock_abi) != 0;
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
        let read_only = view.entries.at(layout.source(path)) != Some(&Entry::Write);
        read_only && (!has_landlock || above.any(Mount::is_writable))
    };
    let bound = bound_directories(inputs).filter(|path| open_to_pipes(path));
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
    let why = "files in it that only their owner may read can be read";
    let held = except(held, in_system, why);
    let why = "it is written with its owner's rights, set-id programs in it included";
    except(held, view.paths_with(Entry::Write), why)
}

fn network(inputs: &Inputs<'_>) -> Assurance {
    if inputs.host.landlock_judges_sockets() {
        return Assurance::held("network namespace and Landlock");
    }
    let why = "this kernel cannot stop connections to Unix sockets in it";
    except(
        Assurance::held("network namespace"),
        bound_directories(inputs),
        why,
    )
}

/// The host's directories that no overlay stands in front of. `/sys` has no sockets or pipes.
fn bound_directories<'a>(inputs: &Inputs<'a>) -> impl Iterator<Item = &'a Path> {
    let (mounts, layout, host) = (inputs.layout.mounts.iter(), inputs.layout, inputs.host);
    let bound = mounts.filter_map(|(path, it)| matches!(it, Mount::Bind { .. }).then_some(path));
    let may_have_them = |real: &Path| !real.starts_with("/sys") && host.is_directory(real);
    bound.filter(move |path| may_have_them(layout.source(path)))
}
