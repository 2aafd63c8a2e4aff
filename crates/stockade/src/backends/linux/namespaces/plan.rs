//! The whole set-up, from top to bottom, in the three parts in which the helper gets it.
//!
//! The library works on each part while the helper takes the one before.

use std::path::PathBuf;

use rustix::thread::UnshareFlags;
use stockade_sys::wire::{Fd, NONE, Step, Wire};

use super::builder::{Builder, ROOT, SPARE, STAGE, TERMINAL, USER_NAMESPACE};
use super::identity::{Identity, map_for};
use super::inputs::Inputs;
use super::network;
use super::purpose::{Part, Purpose, Steps};
use crate::backends::contract::Launch;
use crate::backends::linux::cgroup::Cgroup;
use crate::backends::linux::steps::text;
use crate::egress::Socket;

fn unshare(namespaces: UnshareFlags) -> Step<'static> {
    let namespaces = namespaces.bits().into();
    Step::Unshare { namespaces }
}

pub(super) enum Network {
    /// A new one, in which these sockets are made for the gateway.
    Own(Vec<Socket>),
    /// These namespaces are entered, in order.
    Shared(Vec<Fd>),
}

/// The first part: the namespaces that do not depend on the view. `own_maps` keep the caller's ids.
pub(super) fn namespaces(identity: &Identity, own_maps: [String; 2], network: Network) -> Steps {
    let mut steps = Steps::default();
    steps.about(identity.purpose());
    if let Network::Shared(namespaces) = &network {
        // The run's own user namespace comes later, and has no say over this network.
        (namespaces.iter()).for_each(|&namespace| steps.push(Step::EnterNamespace { namespace }));
    }
    if *identity == Identity::Remapped {
        // Root's monitor stays outside it, with the rights to id-map mounts and remove cgroups.
        let (fd, map) = (USER_NAMESPACE, &map_for(0).into_bytes());
        steps.push(Step::NewUserNamespace {
            fd,
            uid_map: map,
            gid_map: map,
        });
    } else {
        let [uid_map, gid_map] = &own_maps.map(String::into_bytes);
        steps.push(Step::UnshareUser { uid_map, gid_map });
    }
    steps.push(unshare(UnshareFlags::NEWIPC | UnshareFlags::NEWUTS));
    if let Network::Own(sockets) = &network {
        steps.push(unshare(UnshareFlags::NEWNET));
        network::furnish(&mut steps, sockets);
    }
    steps.push(Step::NextPart);
    steps
}

/// What the library needs to know of the mounts afterwards.
pub(super) struct Built {
    /// The roots of the shared overlays of which the helper will send copies.
    pub returned: Vec<PathBuf>,
    pub unkept: Vec<(PathBuf, PathBuf)>,
    pub followed: Vec<crate::base::overlay::Expected>,
}

/// The second part: init, its root, Landlock and seccomp.
pub(super) fn sandbox(inputs: &Inputs<'_>) -> (Steps, Built) {
    let mut mounts = Builder::new(inputs);
    mounts.build();
    let mut steps = Steps::default();
    for path in &inputs.leftovers {
        let path = &text(path);
        steps.push(Step::RemoveAfterwards { path });
    }
    steps.append(mounts.in_monitor);
    steps.about(
        inputs
            .cgroup_fd
            .map_or(inputs.identity.purpose(), |_| Purpose::NamespacesInCgroup),
    );
    let namespaces = UnshareFlags::NEWPID | UnshareFlags::NEWCGROUP;
    steps.push(Step::StartInit {
        namespaces: namespaces.bits().into(),
        cgroup: inputs.cgroup_fd.unwrap_or(NONE),
        deadline: inputs.deadline,
    });
    if *inputs.identity == Identity::Remapped {
        steps.append(mounts.as_root);
        steps.about(Purpose::Identity).push(Step::EnterNamespace {
            namespace: USER_NAMESPACE,
        });
        steps.push(Step::BecomeRoot);
    }
    steps
        .about(Purpose::Namespaces)
        .push(unshare(UnshareFlags::NEWNS));
    steps.push(Step::IsolateMounts);
    // The stage covers a host directory, so whatever is wanted from the host is opened first.
    steps.append(mounts.sources);
    steps.append(mounts.tree);
    steps.about(Purpose::Namespaces);
    steps.push(Step::SendStage { stage: STAGE });
    steps.push(Step::Pivot { root: ROOT });
    if inputs.has_terminal {
        let (master, terminal) = (SPARE, TERMINAL);
        steps
            .about(Purpose::Terminal)
            .push(Step::OpenTerminal { master, terminal });
        steps.push(Step::Send { fd: master });
    }
    steps.about(Purpose::Restrict).push(Step::DropPrivileges);
    inputs.restrict_paths(&mut steps);
    inputs.restrict_calls(&mut steps);
    steps.push(Step::NextPart);
    let built = Built {
        returned: mounts.returned,
        unkept: mounts.unkept,
        followed: mounts.followed,
    };
    (steps, built)
}

/// The start of the last part, which is sent only once the guarantees have passed their check. It
/// comes late so that the set-up is not charged to the command.
pub(super) fn ceilings(cgroup: &Cgroup) -> Part<'_> {
    let mut part = Part::default();
    for tasks in cgroup.task_lists() {
        let tasks = part.lend(tasks);
        part.steps
            .about(Purpose::Cgroup)
            .push(Step::JoinCgroup { tasks });
    }
    if let Some(count) = cgroup.process_limit_to_set() {
        part.steps
            .about(Purpose::Restrict)
            .push(Step::LimitProcesses { count });
    }
    part
}

/// The rest of the last part: all that depends on the command.
pub(super) fn command<'a>(part: &mut Part<'a>, launch: &'a Launch<'_>) {
    let process = &launch.process;
    if let Some(requests) = process.request.leaders.map(|it| part.lend(it)) {
        return part.steps.push(Step::Serve { requests });
    }
    let directory = &process.program.directory;
    part.steps.about(Purpose::Directory(directory.clone()));
    let path = &text(directory);
    part.steps.push(Step::ChangeDirectory { path });
    part.steps.push(Step::Announce);
    if process.request.to_start().is_none() {
        return;
    }
    let has_terminal = process.ends.iter().any(Option::is_none);
    let terminal = if has_terminal { TERMINAL } else { NONE };
    let streams = part.lend_streams(process, terminal, SPARE);
    if let Some(socket) = launch.reports {
        let (socket, mut calls) = (part.lend(socket), Vec::new());
        for call in process.request.watch().calls() {
            call.put(&mut |bytes| calls.extend_from_slice(bytes));
        }
        let calls = &calls;
        part.steps.push(Step::Watch { socket, calls });
    }
    part.run(process, streams, terminal);
}
