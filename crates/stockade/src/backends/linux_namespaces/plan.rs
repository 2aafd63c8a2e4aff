//! The whole set-up, from top to bottom.

use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::Arc;

use rustix::thread::UnshareFlags;
use stockade_sys::wire::{FIRST_SENT, Fd, NONE, Step};
use stockade_sys::{Helper, landlock, seccomp};

use super::cgroup::Cgroup;
use super::failure::no_helper;
use super::identity::{Identity, own_maps};
use super::layout::{Layout, Mount, Upper};
use super::mounts::{Builder, ROOT, beneath_root};
use super::network;
use super::shared_draft::{Overlay, Overlays};
use super::steps::{Purpose, Steps, list, text};
use crate::SandboxError;
use crate::backends::Request;
use crate::backends::program::Program;
use crate::command::Input;
use crate::egress::Gate;
use crate::streams::Ends;
use crate::view::View;
use crate::workspace::Staging;

const NAMESPACES: UnshareFlags = UnshareFlags::NEWNS
    .union(UnshareFlags::NEWPID)
    .union(UnshareFlags::NEWNET)
    .union(UnshareFlags::NEWIPC)
    .union(UnshareFlags::NEWUTS)
    .union(UnshareFlags::NEWCGROUP);

pub(super) struct Plan<'a> {
    pub request: &'a Request<'a>,
    pub view: &'a View,
    pub layout: &'a Layout,
    pub program: &'a Program,
    pub identity: &'a Identity,
    pub cgroup: &'a Cgroup,
    pub gate: &'a Arc<Gate>,
    pub ends: &'a Ends,
    pub landlock_abi: u32,
}

/// The descriptors that go with a plan.
#[derive(Default)]
struct Sent<'a>(Vec<BorrowedFd<'a>>);

impl<'a> Sent<'a> {
    /// The number that `fd` will have in the helper.
    fn add(&mut self, fd: BorrowedFd<'a>) -> Fd {
        self.0.push(fd);
        FIRST_SENT + self.0.len() as Fd - 1
    }
}

impl<'a> Plan<'a> {
    /// Sends the plan, and returns its steps and the roots of the overlays that will come back.
    pub fn send(
        &self,
        helper: &Helper,
        staging: &mut Staging,
        shared: Option<&'a Overlays>,
    ) -> Result<(Steps, Vec<PathBuf>), SandboxError> {
        let mut sent = Sent::default();
        let mut mounts = Builder::new(self.view, self.layout, self.identity, staging);
        mounts.lent = shared.map(|overlays| {
            let lend =
                |(root, it): (&PathBuf, &'a Overlay)| (root.clone(), sent.add(it.spare.as_fd()));
            overlays.iter().map(lend).collect()
        });
        mounts.build()?;
        let [ruleset, master, terminal, null] = [(); 4].map(|()| mounts.new_fd());
        let terminal = if self.ends.iter().any(Option::is_none) {
            terminal
        } else {
            NONE
        };
        let mut steps = Steps::default();

        for directory in self.cgroup.directories() {
            let path = &text(directory);
            steps.push(Step::RemoveAfterwards { path });
        }
        if *self.identity != Identity::Caller && self.cgroup.directories().next().is_some() {
            steps.push(Step::LeaveJanitor);
        }
        // Only the real root can id-map a mount, so that comes before any namespace.
        steps.append(mounts.as_root);
        self.start_init(&mut steps, &mut sent, mounts.user_namespace);
        // The library opens the gateway while init mounts, and says when it listens.
        let has_own_network = self.request.network.is_none();
        if has_own_network {
            network::furnish(&mut steps, self.gate);
        }
        // The stage covers a host directory, so whatever is wanted from the host is opened first.
        steps.append(mounts.sources);
        steps.append(mounts.tree);
        steps
            .about(Purpose::Namespaces)
            .push(Step::Pivot { root: ROOT });
        if terminal != NONE {
            steps
                .about(Purpose::Terminal)
                .push(Step::OpenTerminal { master, terminal });
            steps.push(Step::Send { fd: master });
            steps.push(Step::Await);
        }
        steps.about(Purpose::Walls).push(Step::DropPrivileges);
        self.restrict_paths(&mut steps, ruleset);
        self.restrict_calls(&mut steps);
        // This comes last so that the set-up is not charged to the command.
        self.apply_ceilings(&mut steps, &mut sent);
        let directory = &self.program.directory;
        steps.about(Purpose::Directory(directory.clone()));
        steps.push(Step::ChangeDirectory {
            path: &text(directory),
        });
        if has_own_network {
            steps.push(Step::Await);
        }
        steps.push(Step::Announce);
        // A run that is already cancelled starts nothing.
        if self
            .request
            .command
            .is_some_and(|command| !command.is_cancelled())
        {
            self.run(&mut steps, &mut sent, terminal, null);
        }
        (helper.send_plan(steps.bytes(), &sent.0)).map_err(no_helper)?;
        Ok((steps, mounts.returned))
    }

    fn start_init(&self, steps: &mut Steps, sent: &mut Sent<'a>, user_namespace: Fd) {
        let remapped = *self.identity == Identity::Remapped;
        let mut namespaces = NAMESPACES;
        if let Some(shared) = self.request.network {
            namespaces.remove(UnshareFlags::NEWNET);
            // The run's own user namespace comes next, and has no say over this network.
            let owner = (!remapped).then_some(&shared.namespaces.owner);
            steps.about(if remapped {
                Purpose::Identity
            } else {
                Purpose::Namespaces
            });
            for namespace in owner.into_iter().chain([&shared.namespaces.network]) {
                let namespace = sent.add(namespace.as_fd());
                steps.push(Step::EnterNamespace { namespace });
            }
        }
        if remapped {
            steps.about(Purpose::Identity).push(Step::EnterNamespace {
                namespace: user_namespace,
            });
        } else {
            let [uid_map, gid_map] = &own_maps().map(String::into_bytes);
            steps
                .about(Purpose::Namespaces)
                .push(Step::UnshareUser { uid_map, gid_map });
        }
        let cgroup = self.cgroup.birthplace();
        let timeout = self.request.command.and_then(|command| command.timeout);
        let milliseconds = timeout.map(|limit| limit.as_millis().clamp(1, u32::MAX as u128 * 1000));
        steps.about(cgroup.map_or(Purpose::Namespaces, |_| Purpose::NamespacesInCgroup));
        steps.push(Step::StartInit {
            namespaces: namespaces.bits().into(),
            cgroup: cgroup.map_or(NONE, |cgroup| sent.add(cgroup)),
            // The library keeps the exact time. This is for when it is stopped or stuck.
            timeout_ms: milliseconds.map_or(0, |limit| limit as u64 + 250),
        });
        if remapped {
            steps.about(Purpose::Identity).push(Step::BecomeRoot);
        }
        steps.about(Purpose::Namespaces).push(Step::IsolateMounts);
    }

    /// Landlock, as a second wall behind the mounts.
    fn restrict_paths(&self, steps: &mut Steps, ruleset: Fd) {
        let handled = landlock::rights(self.landlock_abi);
        if handled == 0 {
            return;
        }
        let scopes = landlock::scopes(self.landlock_abi);
        steps.push(Step::NewRuleset {
            fd: ruleset,
            rights: handled,
            scopes,
        });
        let mut allow = |path: &std::path::Path, rights: u64| {
            let (path, rights) = (&beneath_root(path), rights & handled);
            steps.push(Step::Allow {
                ruleset,
                at: ROOT,
                path,
                rights,
            });
        };
        allow("/".as_ref(), landlock::READ);
        allow("/dev".as_ref(), landlock::USE_FILE);
        allow("/proc".as_ref(), landlock::USE_FILE);
        for socket in self.view.sockets() {
            allow(socket, landlock::READ_FILE | landlock::CONNECT);
        }
        let mounts = &self.layout.mounts;
        for (path, mount) in mounts.iter().filter(|(_, mount)| mount.is_writable()) {
            match mount {
                _ if mounts
                    .above(path)
                    .is_some_and(|(_, above)| above.is_writable()) => {}
                Mount::Bind { .. } if !path.is_dir() => allow(path, landlock::USE_FILE),
                _ => allow(path, landlock::WRITE),
            }
        }
        steps.push(Step::Restrict { ruleset });
    }

    fn restrict_calls(&self, steps: &mut Steps) {
        let mounts = || self.layout.mounts.0.values();
        let has_copy = mounts()
            .any(|mount| matches!(mount, Mount::Overlay { upper, .. } if *upper != Upper::None));
        let forbid_set_id =
            *self.identity != Identity::Caller && mounts().any(Mount::writes_in_place);
        let [assisted, plain] = &[has_copy, false].map(|assist_renames| {
            seccomp::compile(seccomp::Options {
                assist_renames,
                forbid_set_id,
            })
        });
        let assisted = if has_copy { &assisted[..] } else { &[] };
        steps.push(Step::Filter { assisted, plain });
    }

    fn apply_ceilings(&self, steps: &mut Steps, sent: &mut Sent<'a>) {
        steps.about(Purpose::Cgroup);
        for tasks in self.cgroup.task_lists() {
            steps.push(Step::JoinCgroup {
                tasks: sent.add(tasks),
            });
        }
        if let Some(count) = self.cgroup.process_limit_to_set() {
            steps.push(Step::LimitProcesses { count });
        }
    }

    fn run(&self, steps: &mut Steps, sent: &mut Sent<'a>, terminal: Fd, null: Fd) {
        let streams = self.ends.iter().map(|end| end.as_ref().map(AsFd::as_fd));
        let others = self.request.descriptors.iter().copied().map(Some);
        let mut numbers: Vec<Fd> = streams
            .chain(others)
            .map(|fd| fd.map_or(terminal, |fd| sent.add(fd)))
            .collect();
        if let Some(Input::Null) = self.request.command.map(|command| &command.stdin) {
            steps.push(Step::OpenNull { fd: null });
            numbers[0] = null;
        }
        let assignment =
            |(name, value): (&OsString, &OsString)| [name.as_os_str(), value].join("=".as_ref());
        steps.push(Step::Run {
            programs: &list(&self.program.candidates),
            arguments: &list(&self.program.arguments),
            environment: &list(self.program.environment.iter().map(assignment)),
            descriptors: &numbers
                .into_iter()
                .flat_map(Fd::to_ne_bytes)
                .collect::<Vec<u8>>(),
            terminal,
        });
    }
}
