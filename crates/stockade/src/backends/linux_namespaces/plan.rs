//! The whole set-up, from top to bottom, in the three parts in which the helper gets it.
//!
//! The library works on each part while the helper takes the one before.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::PathBuf;

use rustix::thread::UnshareFlags;
use stockade_policy::SandboxError;
use stockade_sys::Deadline;
use stockade_sys::seccomp::Watch;
use stockade_sys::wire::{Fd, NONE, Step, Wire};

use super::cgroup::Cgroup;
use super::identity::{Identity, map_for, own_maps};
use super::layout::Layout;
use super::mounts::{Builder, ROOT, SPARE, STAGE, TERMINAL, USER_NAMESPACE};
use super::network;
use super::shared_draft::{Overlay, Overlays};
use super::steps::{Part, Purpose, list, text};
use crate::backends::Request;
use crate::backends::program::Program;
use crate::drafts::Staging;
use crate::egress::Gate;
use crate::observe::trace::Tracer;
use crate::request::Input;
use crate::streams::Ends;
use crate::view::View;

fn unshare(namespaces: UnshareFlags) -> Step<'static> {
    let namespaces = namespaces.bits().into();
    Step::Unshare { namespaces }
}

/// The first part: the namespaces that do not depend on the view.
pub(super) fn namespaces<'a>(request: &Request<'a>, identity: &Identity, gate: &Gate) -> Part<'a> {
    let mut part = Part::default();
    let remapped = *identity == Identity::Remapped;
    part.steps.about(identity.purpose());
    if let Some(shared) = request.network {
        // The run's own user namespace comes later, and has no say over this network.
        let owner = (!remapped).then_some(&shared.namespaces.owner);
        for namespace in owner.into_iter().chain([&shared.namespaces.network]) {
            let namespace = part.lend(namespace.as_fd());
            part.steps.push(Step::EnterNamespace { namespace });
        }
    }
    if remapped {
        // Root's monitor stays outside it, with the rights to id-map mounts and remove cgroups.
        let (fd, map) = (USER_NAMESPACE, &map_for(0).into_bytes());
        part.steps.push(Step::NewUserNamespace {
            fd,
            uid_map: map,
            gid_map: map,
        });
    } else {
        let [uid_map, gid_map] = &own_maps().map(String::into_bytes);
        part.steps.push(Step::UnshareUser { uid_map, gid_map });
    }
    part.steps
        .push(unshare(UnshareFlags::NEWIPC | UnshareFlags::NEWUTS));
    if request.network.is_none() {
        part.steps.push(unshare(UnshareFlags::NEWNET));
        network::furnish(&mut part.steps, gate);
    }
    part.steps.push(Step::NextPart);
    part
}

pub(super) struct Plan<'a> {
    pub view: &'a View,
    pub layout: &'a Layout,
    pub identity: &'a Identity,
    pub has_terminal: bool,
    pub watch: Watch,
    pub landlock_abi: u32,
}

/// What the library needs to know of the mounts afterwards.
pub(super) struct Built {
    /// The roots of the shared overlays of which the helper will send copies.
    pub returned: Vec<PathBuf>,
    pub unkept: Vec<(PathBuf, PathBuf)>,
}

impl Plan<'_> {
    /// The second part: init, its root and its walls.
    pub fn sandbox<'b>(
        &self,
        cgroup: &'b Cgroup,
        deadline: &'b Deadline,
        staging: &mut Staging,
        shared: Option<&'b Overlays>,
    ) -> Result<(Part<'b>, Built), SandboxError> {
        let mut part = Part::default();
        let mut mounts = Builder::new(self.view, self.layout, self.identity, staging);
        mounts.lent = shared.map(|overlays| {
            let lend =
                |(root, it): (&PathBuf, &'b Overlay)| (root.clone(), part.lend(it.spare.as_fd()));
            overlays.iter().map(lend).collect()
        });
        mounts.build()?;
        let birthplace = cgroup.birthplace().map(|cgroup| part.lend(cgroup));

        let deadline = part.lend(deadline.as_fd());

        let steps = &mut part.steps;
        for path in (cgroup.directories().iter()).chain(&mounts.staging.skeleton()) {
            let path = &text(path);
            steps.push(Step::RemoveAfterwards { path });
        }
        steps.append(mounts.in_monitor);
        steps.about(birthplace.map_or(self.identity.purpose(), |_| Purpose::NamespacesInCgroup));
        let namespaces = UnshareFlags::NEWPID | UnshareFlags::NEWCGROUP;
        steps.push(Step::StartInit {
            namespaces: namespaces.bits().into(),
            cgroup: birthplace.unwrap_or(NONE),
            deadline,
        });
        if *self.identity == Identity::Remapped {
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
        if self.has_terminal {
            let (master, terminal) = (SPARE, TERMINAL);
            steps
                .about(Purpose::Terminal)
                .push(Step::OpenTerminal { master, terminal });
            steps.push(Step::Send { fd: master });
        }
        steps.about(Purpose::Walls).push(Step::DropPrivileges);
        self.restrict_paths(steps);
        self.restrict_calls(steps);
        steps.push(Step::NextPart);
        let (returned, unkept) = (mounts.returned, mounts.unkept);
        Ok((part, Built { returned, unkept }))
    }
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
            .about(Purpose::Walls)
            .push(Step::LimitProcesses { count });
    }
    part
}

/// The rest of the last part: all that depends on the command.
pub(super) struct Start<'a> {
    pub request: &'a Request<'a>,
    pub program: &'a Program,
    pub ends: &'a Ends,
    pub tracer: Option<&'a Tracer>,
}

impl<'a> Start<'a> {
    pub fn add_to(&self, part: &mut Part<'a>) {
        let directory = &self.program.directory;
        part.steps.about(Purpose::Directory(directory.clone()));
        part.steps.push(Step::ChangeDirectory {
            path: &text(directory),
        });
        part.steps.push(Step::Announce);
        // A run that is already cancelled starts nothing.
        if (self.request.command).is_some_and(|command| !command.is_cancelled()) {
            self.run(part);
        }
    }

    fn run(&self, part: &mut Part<'a>) {
        let has_terminal = self.ends.iter().any(Option::is_none);
        let terminal = if has_terminal { TERMINAL } else { NONE };
        let streams = self.ends.iter().map(|end| end.as_ref().map(AsFd::as_fd));
        let others = self.request.descriptors.iter().copied().map(Some);
        let numbers = streams
            .chain(others)
            .map(|fd| fd.map_or(terminal, |fd| part.lend(fd)));
        let mut numbers: Vec<Fd> = numbers.collect();
        if let Some(Input::Null) = self.request.command.map(|command| &command.stdin) {
            part.steps.push(Step::OpenNull { fd: SPARE });
            numbers[0] = SPARE;
        }
        if let Some(tracer) = self.tracer {
            let (socket, mut calls) = (part.lend(tracer.socket()), Vec::new());
            for call in tracer.watch.calls() {
                call.put(&mut |bytes| calls.extend_from_slice(bytes));
            }
            part.steps.push(Step::Watch {
                socket,
                calls: &calls,
            });
        }
        let descriptors: Vec<u8> = numbers.into_iter().flat_map(Fd::to_ne_bytes).collect();
        let assignment =
            |(name, value): (&OsString, &OsString)| [name.as_os_str(), value].join("=".as_ref());
        part.steps.push(Step::Run {
            programs: &list(&self.program.candidates),
            arguments: &list(&self.program.arguments),
            environment: &list(self.program.environment.iter().map(assignment)),
            descriptors: &descriptors,
            terminal,
        });
    }
}
