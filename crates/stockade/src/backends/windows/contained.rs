//! Puts a plan into force.

use std::io;
use std::path::Path;
use std::time::Duration;

use stockade_policy::{
    Assurance, Backend, Demand, Denial, GrantSet, Limits, Outcome, SandboxError, Status,
    format_size,
};
use stockade_sys::windows::{self, AppContainer, Job, access, machine};

use super::lease::{Failure, Lease, System};
use super::plan::{self, Ceilings, Grant, Machine};
use crate::backends::contract::{
    Confinement, Event, Launch, Plan, Planned, ProcessTree, Program, Remote, Request, SetupError,
    Storage,
};
use crate::backends::job::tree::{COSTS, JobTree, new_job};
use crate::backends::support::Support;
use crate::base::id::new_id;
use crate::base::os::RealPath;
use crate::base::places::Places;
use crate::view::View;

const COST: &str = "Toolchains outside the system's directories are out of reach, unless they are \
    granted with --read. A server can be reached only by the command that started it. Programs \
    that open NUL or look at the system drive may fail: `stockade doctor` has the fixes.";

pub(crate) fn presence() -> Result<(), String> {
    let sid = AppContainer("stockade").sid();
    sid.map(drop).map_err(|error| error.to_string())
}

pub(crate) struct JobObject;

impl Confinement for JobObject {
    fn backend(&self) -> Backend {
        Backend::WindowsJobObject
    }

    fn support(&self, demand: Demand, _: &GrantSet) -> Support {
        plan::support(demand)
    }

    /// To grant a toolchain is to rewrite the access list of each of its files, twice a run.
    fn view(&self, request: &Request<'_>, places: &Places) -> Result<View, SandboxError> {
        View::new(request.grant, places, &request.own_files, true)
    }

    fn plan(
        self: Box<Self>,
        request: &Request<'_>,
        view: &View,
        _: &mut dyn Storage,
    ) -> Result<Plan, SetupError> {
        let limits = &request.grant.limits;
        let machine = Machine {
            memory: machine::memory().unwrap_or(u64::MAX),
            processors: machine::processors(),
        };
        let (ceilings, job) = (plan::ceilings(limits, machine)?, new_job()?);
        let limited = job.limit(windows::Ceilings {
            memory: ceilings.memory,
            processes: ceilings.processes,
            processor_share: ceilings.processor_share,
        });
        let resources = match &limited {
            Ok(()) => Assurance::held("Job").except("threads", "only processes are counted"),
            Err(error) if *limits == Limits::default() => {
                Assurance::not_held("no_ceilings", error.to_string())
            }
            Err(error) => {
                let (cause, recovery) = (error.to_string(), "drop --memory, --cpus and --pids");
                return Err(SandboxError::unenforceable("limit the Job", cause, recovery).into());
            }
        };
        let (grants, ceilings) = (plan::grants(view)?, limited.ok().map(|()| ceilings));
        let mut plan = Plan::new(
            plan::answers(view, resources),
            Waiting {
                grants,
                ceilings,
                job,
            },
        );
        plan.costs = COSTS.into_iter().chain([COST]).collect();
        plan.ceilings.memory = ceilings.map(|it| it.memory);
        plan.ceilings.cpus = ceilings.map(|it| it.cpus);
        plan.ceilings.pids = ceilings.map(|it| it.processes.into());
        Ok(plan)
    }
}

struct Waiting {
    grants: Vec<Grant>,
    ceilings: Option<Ceilings>,
    job: Job,
}

impl Planned for Waiting {
    fn spawn(mut self: Box<Self>, launch: Launch<'_>) -> Result<Box<dyn ProcessTree>, SetupError> {
        self.grants.extend(launch.own.iter().map(|&path| Grant {
            path: path.into(),
            writes: true,
        }));
        let places = Places::locate()?;
        let lease = Lease::take(
            Windows,
            &places.state.join("containers"),
            &new_id(),
            &self.grants,
        );
        let lease = lease.map_err(|failure| refusal(failure, &places))?;
        let sid = AppContainer(&lease.container).sid();
        let sid = sid.map_err(|error| refusal(Failure::Container(error), &places))?;
        let (command, program) = (launch.process.request.to_start(), within_view(&launch));
        let tree = Box::new(Contained {
            tree: JobTree::start(self.job, Some(&sid), command, &program, launch.process.ends)?,
            lease: Some(lease),
            ceilings: self.ceilings,
        });
        Ok(tree)
    }
}

/// Windows opens a program with its caller's rights, so one that is out of view would start.
fn within_view(launch: &Launch<'_>) -> Program {
    let mut program = launch.process.program.clone();
    let is_own = |real: &Path| launch.own.iter().any(|own| real.starts_with(own));
    program.candidates.retain(|candidate| {
        let real = program.directory.join(candidate).real_path();
        real.is_ok_and(|real| launch.view.shows(&real) || is_own(&real))
    });
    program
}

fn refusal(failure: Failure, places: &Places) -> SandboxError {
    match failure {
        Failure::Record(error) => places.unusable_state(&error),
        Failure::Container(error) => SandboxError::unenforceable(
            "make an AppContainer",
            error.to_string(),
            "use Windows 10 or later as a user with a profile, and see `stockade doctor`",
        ),
        Failure::Grant(path, error) => SandboxError::unenforceable(
            format!("open {} to the AppContainer", path.display()),
            format!("its access list cannot be changed ({error})"),
            "grant a path of your own on an NTFS or ReFS drive, or a copy of this one",
        ),
    }
}

/// The fields drop in this order, so no grant is taken from a live process.
struct Contained {
    tree: JobTree,
    lease: Option<Lease<Windows>>,
    ceilings: Option<Ceilings>,
}

impl ProcessTree for Contained {
    fn remote(&self) -> Box<dyn Remote> {
        self.tree.remote()
    }

    fn next(&mut self, limit: Duration) -> Option<Event> {
        self.tree.next(limit)
    }

    fn breach(&self) -> Option<Status> {
        (self.tree.tally.was_refused_memory).then_some(Status::OutOfMemory)
    }

    fn account(&mut self, outcome: &mut Outcome) {
        // A file that is moved to a draft takes its access list along.
        self.lease = None;
        self.tree.account(outcome);
        let (Some(ceilings), tally) = (self.ceilings, self.tree.tally) else {
            return;
        };
        if tally.was_refused_memory {
            let [size, more] =
                [1, 2].map(|times| format_size(ceilings.memory.saturating_mul(times)));
            (outcome.denials).push(Denial::new("memory", size, &["--memory", &more]));
        }
        if tally.was_refused_a_process {
            let count = u64::from(ceilings.processes);
            let (subject, more) = (format!("{count} processes"), (count * 2).to_string());
            (outcome.denials).push(Denial::new("pids", subject, &["--pids", &more]));
        }
    }
}

struct Windows;

impl System for Windows {
    fn create(&self, container: &str) -> io::Result<()> {
        AppContainer(container).create()
    }

    fn delete(&self, container: &str) -> io::Result<()> {
        AppContainer(container).delete()
    }

    fn grant(&self, container: &str, grant: &Grant) -> io::Result<()> {
        access::grant(&grant.path, &AppContainer(container).sid()?, grant.writes)
    }

    fn revoke(&self, container: &str, path: &Path) -> io::Result<()> {
        access::revoke(path, &AppContainer(container).sid()?)
    }
}
