//! The helper's plan, from top to bottom.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use stockade_policy::SandboxError;
use stockade_sys::seccomp::{self, Guarded, Watch};
use stockade_sys::wire::{FIRST_MADE, FIRST_SENT, Fd, NONE, Report, Step, Wire};
use stockade_sys::{Deadline, landlock};

use super::tree::Tree;
use super::{Landlock, answers, ruleset};
use crate::backends::in_copy::openings::{Access, Opening};
use crate::backends::in_copy::{Launch, Spawned};
use crate::backends::linux::cgroup::names_a_ceiling;
use crate::backends::linux::{list, no_helper, text};
use crate::backends::no_streams;
use crate::backends::steering::grace;

#[derive(Default)]
pub(super) struct Plan<'a> {
    pub bytes: Vec<u8>,
    /// What each step does, for the message if it fails.
    actions: Vec<&'static str>,
    descriptors: Vec<BorrowedFd<'a>>,
}

impl<'a> Plan<'a> {
    pub fn push(&mut self, action: &'static str, step: Step<'_>) {
        step.put(&mut |part| self.bytes.extend_from_slice(part));
        self.actions.push(action);
    }

    fn lend(&mut self, fd: BorrowedFd<'a>) -> Fd {
        self.descriptors.push(fd);
        FIRST_SENT + self.descriptors.len() as Fd - 1
    }
}

pub(super) fn launch(walls: Landlock, launch: Launch<'_>) -> Result<Spawned, SandboxError> {
    let ruleset = ruleset::build(&walls.guarded, &walls.openings, launch.view, launch.site)?;
    if names_a_ceiling(&launch.request.grant.limits) {
        ruleset::show_cgroup(&ruleset, &walls.cgroup, launch.view)?;
    }
    let terminal = launch.terminal.as_ref();
    if let Some(terminal) = terminal {
        (ruleset.allow(terminal.as_fd(), landlock::USE_FILE)).map_err(no_streams)?;
    }
    let deadline = Deadline::new().map_err(no_helper)?;
    if let Some(limit) = launch.command().and_then(|command| command.timeout) {
        let limit = limit.saturating_add(grace(launch.view, launch.request.grant));
        deadline.set(limit).map_err(no_helper)?;
    }

    let mut plan = Plan::default();
    for directory in walls.cgroup.directories() {
        let path = &text(directory);
        plan.push("plan its clean-up", Step::RemoveAfterwards { path });
    }
    // A child does not inherit this, so the monitor and init each take the step.
    plan.push("adopt its orphans", Step::AdoptOrphans);
    let start_init = Step::StartInit {
        namespaces: 0,
        cgroup: (walls.cgroup.birthplace()).map_or(NONE, |it| plan.lend(it)),
        deadline: plan.lend(deadline.as_fd()),
    };
    plan.push("start its init", start_init);
    plan.push("adopt its orphans", Step::AdoptOrphans);
    for tasks in walls.cgroup.task_lists() {
        let tasks = plan.lend(tasks);
        plan.push("join its cgroup", Step::JoinCgroup { tasks });
    }
    if let Some(more) = walls.cgroup.process_limit_to_set() {
        // This limit counts all of the user's threads, who has no more than the machine has.
        let count = u64::from(rustix::system::sysinfo().procs) + more;
        plan.push("limit its processes", Step::LimitProcesses { count });
    }
    let terminal = terminal.map_or(NONE, |it| plan.lend(it.as_fd()));
    if terminal != NONE {
        plan.push("take its terminal", Step::TakeTerminal { terminal });
    }
    let path = &text(&launch.program.directory);
    plan.push("enter its directory", Step::ChangeDirectory { path });
    plan.push("drop its privileges", Step::Renounce);
    let ruleset = plan.lend(ruleset.as_fd());
    guard(&mut plan, ruleset, &walls.guarded, &walls.openings, &launch);
    run(&mut plan, terminal, &launch);

    let sent = walls.helper.send_plan(&plan.bytes, &plan.descriptors);
    sent.map_err(no_helper)?;
    let actions = plan.actions;
    let is_idle = launch.command().is_none();
    let mut tree = Tree::new(walls.helper, walls.cgroup, answers::costs(&walls.guarded));
    await_walls(&mut tree, &actions)?;
    if is_idle {
        tree.end();
    }
    Ok(Box::new(tree))
}

fn guard(plan: &mut Plan, ruleset: Fd, guarded: &Guarded, openings: &[Opening], launch: &Launch) {
    let with = |access: &[Access]| {
        let opened = openings.iter().filter(|it| access.contains(&it.access));
        let paths: Vec<&Path> = opened.map(|it| it.path.as_path()).collect();
        list(launch.site.own().chain(paths))
    };
    let filter = seccomp::compile_guarded(
        seccomp::Options {
            assist_renames: false,
            forbid_set_id: guarded.is_root,
            watch: Watch::Nothing,
        },
        guarded,
    );
    let step = Step::Guard {
        ruleset,
        filter: &filter,
        listens: guarded.has_listener,
        changeable: &with(&[Access::Write]),
        // A socket can be moved from a written directory into the copy, so no wall there would hold.
        connectable: &with(&[Access::Write, Access::Connect]),
        shared_memory: &text(&launch.site.temporary),
    };
    plan.push("put up its walls", step);
}

/// With no program to try, the walls still go up, and so a rehearsal proves them.
fn run<'a>(plan: &mut Plan<'a>, terminal: Fd, launch: &'a Launch<'_>) {
    let streams = launch.ends.iter().map(|end| end.as_ref().map(AsFd::as_fd));
    let others = launch.request.descriptors.iter().copied().map(Some);
    let numbers = (streams.chain(others)).map(|fd| fd.map_or(terminal, |fd| plan.lend(fd)));
    let mut numbers: Vec<Fd> = numbers.collect();
    if launch.has_null_input() {
        plan.push("open its input", Step::OpenNull { fd: FIRST_MADE });
        numbers[0] = FIRST_MADE;
    }
    let program = launch.program;
    let candidates = launch.command().map_or(&[][..], |_| &program.candidates);
    let variables = program.environment.iter();
    let step = Step::Run {
        programs: &list(candidates),
        arguments: &list(&program.arguments),
        environment: &list(variables.map(|(name, value)| [&**name, value].join("=".as_ref()))),
        descriptors: &Vec::from_iter(numbers.into_iter().flat_map(Fd::to_ne_bytes)),
        terminal,
    };
    plan.push("start its command", step);
}

fn await_walls(tree: &mut Tree, actions: &[&str]) -> Result<(), SandboxError> {
    match tree.receive() {
        Some(Report::Ready) => Ok(()),
        _ if tree.cgroup.ran_out_of_memory() => Err(crate::backends::linux::too_little_memory()),
        Some(Report::Failed { step, errno }) => {
            let action = actions.get(step as usize).unwrap_or(&"start");
            Err(SandboxError::setup(
                format!("have the sandbox {action}"),
                io::Error::from_raw_os_error(errno).to_string(),
                "raise the limits on processes and open files, and see `stockade doctor`",
            ))
        }
        _ => Err(no_helper(io::Error::other("it was killed"))),
    }
}
