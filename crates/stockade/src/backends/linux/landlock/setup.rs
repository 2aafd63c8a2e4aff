//! The set-up, from top to bottom.

use std::any::Any;
use std::cell::Cell;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use stockade_policy::{Backend, Demand, GrantSet, Offerings, SandboxError};
use stockade_sys::seccomp::{self, Guarded, Watch};
use stockade_sys::wire::{FIRST_MADE, Fd, NONE, Step};
use stockade_sys::{Deadline, landlock};

use super::private::PrivateFiles;
use super::tree::Tree;
use super::{answers, refusals, ruleset};
use crate::backends::contract::{
    Confinement, Launch, Plan, Planned, ProcessTree, Request, SetupError, Storage,
};
use crate::backends::linux::cgroup::{Cgroup, names_a_ceiling};
use crate::backends::linux::helper::{Client, Failure, Processes, no_helper};
use crate::backends::linux::mount_table::MountTable;
use crate::backends::linux::steps::{Part, Steps, list, text};
use crate::backends::openings::{self, Access, Opening};
use crate::backends::support::Support;
use crate::base::files::Directory;
use crate::base::places::Places;
use crate::base::refusals::no_streams;
use crate::egress::{Gate, Gateway};
use crate::view::View;

pub(crate) struct Landlock {
    abi: u32,
    has_listener: bool,
    cgroup_parent: Option<PathBuf>,
    /// Made with the view, to which it adds.
    gate: Cell<Option<Gate>>,
    private_files: PrivateFiles,
}

impl Landlock {
    pub fn new(machine: &Offerings, cgroup_parent: Option<&Path>) -> Landlock {
        Landlock {
            abi: machine.landlock_abi,
            has_listener: machine.seccomp_listener.absence().is_none(),
            cgroup_parent: cgroup_parent.map(Into::into),
            gate: Cell::default(),
            private_files: PrivateFiles::default(),
        }
    }
}

impl Confinement for Landlock {
    fn backend(&self) -> Backend {
        Backend::LinuxLandlock
    }

    fn support(&self, demand: Demand, grant: &GrantSet) -> Support {
        refusals::support(demand, grant, self.has_listener)
    }

    fn begin(&mut self, _: Option<&(dyn Any + Send)>) -> Result<(), SandboxError> {
        if rustix::process::geteuid().is_root() {
            self.private_files = PrivateFiles::begin();
        }
        Ok(())
    }

    fn view(&self, request: &Request<'_>, places: &Places) -> Result<View, SandboxError> {
        let mut view = View::new(request.grant, places, &request.own_files, request.bare)?;
        let gate = self
            .has_listener
            .then(|| Gate::new(request.grant))
            .transpose()?;
        (gate.iter()).try_for_each(|it| it.add_secrets(&mut view, false))?;
        self.gate.set(gate);
        Ok(view)
    }

    fn plan(
        self: Box<Self>,
        request: &Request<'_>,
        view: &View,
        storage: &mut dyn Storage,
    ) -> Result<Plan, SetupError> {
        let (openings, limits) = (openings::without_originals(view), &request.grant.limits);
        refusals::refuse_holes(view, &openings)?;
        let meets_shared_memory = |path: &Path| path.ancestors().take(2).any(|at| at == "/dev/shm");
        let guarded = Guarded {
            landlock_abi: self.abi,
            has_listener: self.has_listener,
            has_network: !self.has_listener && refusals::opens_network(request.grant),
            is_root: rustix::process::geteuid().is_root(),
            has_devices: !view.devices.is_empty(),
            has_own_shared_memory: openings.iter().all(|it| !meets_shared_memory(&it.path)),
        };
        let gate = self.gate.take();
        let client = Client::spawn().map_err(no_helper)?;
        let (host, monitor) = (MountTable::read().map_err(no_helper)?, client.helper().id());
        storage.watched_by(monitor);
        let parent = self.cgroup_parent.as_deref();
        let mut cgroup = Cgroup::locate(parent, &host, storage, limits, monitor)?;
        cgroup.complete(limits)?;
        Ok(Plan {
            answers: answers::answer(&guarded, &openings, view, gate.as_ref(), cgroup.assurance()),
            ceilings: cgroup.enforced(),
            costs: answers::costs(&guarded),
            variables: gate.iter().flat_map(Gate::variables).collect(),
            sandbox: Box::new(Waiting {
                tree: Tree(Processes::new(client, cgroup)),
                guarded,
                openings,
                gate,
                private_files: self.private_files,
                large_inputs: crate::streams::large_inputs(storage.places())?,
            }),
        })
    }
}

/// A helper that waits for its plan.
struct Waiting {
    tree: Tree,
    guarded: Guarded,
    openings: Vec<Opening>,
    gate: Option<Gate>,
    private_files: PrivateFiles,
    large_inputs: Directory,
}

impl Planned for Waiting {
    fn spawn(self: Box<Self>, launch: Launch<'_>) -> Result<Box<dyn ProcessTree>, SetupError> {
        let Waiting {
            mut tree,
            guarded,
            openings,
            gate,
            private_files,
            large_inputs,
        } = *self;
        let opened = gate
            .map(|it| Gateway::with_loopback(it.into()))
            .transpose()?;
        let (gateway, network) = opened.unzip();
        tree.0.gateway = gateway.map(Into::into);
        let (Processes { client, cgroup, .. }, process) = (&mut tree.0, &launch.process);
        let ruleset = ruleset::build(&guarded, &openings, launch.view, &launch.own, private_files)?;
        if names_a_ceiling(&process.request.grant.limits) {
            ruleset::show_cgroup(&ruleset, cgroup, launch.view)?;
        }
        (ruleset.allow(large_inputs.as_fd(), landlock::READ_FILE)).map_err(no_streams)?;
        if let Some(terminal) = &process.terminal {
            (ruleset.allow(terminal.as_fd(), landlock::USE_FILE)).map_err(no_streams)?;
        }
        let deadline = Deadline::new().map_err(no_helper)?;

        let mut part = Part::default();
        start_init(&mut part, cgroup, &deadline);
        let terminal = (process.terminal.as_ref()).map_or(NONE, |it| part.lend(it.as_fd()));
        let ruleset = part.lend(ruleset.as_fd());
        let network = network.as_ref().map_or(NONE, |it| part.lend(it.as_fd()));
        let steps = &mut part.steps;
        if terminal != NONE {
            (steps.about("take the terminal")).push(Step::TakeTerminal { terminal });
        }
        let path = &text(&process.program.directory);
        (steps.about("enter the directory")).push(Step::ChangeDirectory { path });
        steps.about("drop privileges").push(Step::Renounce);
        guard(steps, [ruleset, network], &guarded, &openings, &launch);
        // With no program to try, the guard is still installed, and so a dry run proves it.
        steps.about("start the command");
        if let Some(requests) = process.request.leaders.map(|it| part.lend(it)) {
            part.steps.push(Step::Serve { requests });
        } else {
            let streams = part.lend_streams(process, terminal, FIRST_MADE);
            part.run(process, streams, terminal);
        }
        deadline.set_early(launch.time_limit).map_err(no_helper)?;
        client.send(part).map_err(no_helper)?;

        tree.0.expect_ready().map_err(refusal)?;
        deadline.set(launch.time_limit).map_err(no_helper)?;
        if process.request.to_start().is_none() && !process.request.is_box() {
            tree.0.client.end();
        }
        Ok(Box::new(tree))
    }
}

fn start_init<'a>(part: &mut Part<'a, &str>, cgroup: &'a Cgroup, deadline: &'a Deadline) {
    let start = Step::StartInit {
        namespaces: 0,
        cgroup: cgroup.cgroup_fd().map_or(NONE, |it| part.lend(it)),
        deadline: part.lend(deadline.as_fd()),
    };
    part.steps.about("start init");
    for directory in cgroup.directories() {
        let path = &text(directory);
        part.steps.push(Step::RemoveAfterwards { path });
    }
    // A child does not inherit the adoption of orphans, so the monitor and init each take the step.
    for step in [Step::AdoptOrphans, start, Step::AdoptOrphans] {
        part.steps.push(step);
    }
    for tasks in cgroup.task_lists() {
        let tasks = part.lend(tasks);
        (part.steps.about("join the cgroup")).push(Step::JoinCgroup { tasks });
    }
    if let Some(more) = cgroup.process_limit_to_set() {
        // This limit counts all of the user's threads, who has no more than the machine has.
        let count = u64::from(rustix::system::sysinfo().procs) + more;
        (part.steps.about("limit processes")).push(Step::LimitProcesses { count });
    }
}

fn guard(
    steps: &mut Steps<&str>,
    [ruleset, network]: [Fd; 2],
    guarded: &Guarded,
    openings: &[Opening],
    launch: &Launch<'_>,
) {
    let with = |access: &[Access]| {
        let opened = openings.iter().filter(|it| access.contains(&it.access));
        list((launch.own.iter().copied()).chain(opened.map(|it| it.path.as_path())))
    };
    let options = seccomp::Options {
        assist_renames: false,
        forbid_set_id: guarded.is_root,
        watch: Watch::Nothing,
    };
    steps
        .about("install Landlock and seccomp")
        .push(Step::Guard {
            ruleset,
            filter: &seccomp::compile_guarded(options, guarded),
            listens: guarded.has_listener,
            changeable: &with(&[Access::Write]),
            // A socket can be moved from a written directory into the copy, so no rule there would hold.
            connectable: &with(&[Access::Write, Access::Connect]),
            shared_memory: &text(launch.temporary.unwrap_or("".as_ref())),
            network,
            judges_connections: guarded.landlock_judges_sockets(),
        });
}

fn refusal(failure: Failure<&str>) -> SandboxError {
    match failure {
        Failure::Step(action, errno) => SandboxError::setup(
            format!("{action} in the sandbox"),
            io::Error::from(errno).to_string(),
            "raise the limits on processes and open files, and see `stockade doctor`",
        ),
        Failure::Other(error) => error,
    }
}
