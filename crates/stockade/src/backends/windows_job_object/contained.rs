//! Puts a plan into force.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use stockade_policy::{
    Answers, Assurance, Assurances, Backend, Denial, Limits, Offer, Outcome, SandboxError, Status,
    format_size,
};
use stockade_sys::windows::{self, AppContainer, Job, access, machine};

use super::lease::{Failure, Lease, System};
use super::plan::{self, Ceilings, Grant, Machine};
use crate::backends::in_copy::{self, Event, Launch, ProcessTree, Remote, Spawned, Walls};
use crate::backends::program::Program;
use crate::backends::windows::job_tree::{JobTree, new_job};
use crate::backends::{Request, Running};
use crate::base::os::RealPath;
use crate::base::places::Places;
use crate::confined::Confined;
use crate::doctor;
use crate::view::View;

const BACKEND: Backend = Backend::WindowsJobObject;

/// Unless it is named, the backend is offered only where it has passed the doctor's probes.
pub(crate) fn offer(confined: &Confined) -> Offer {
    let exists = AppContainer("stockade")
        .sid()
        .map_err(|error| error.to_string());
    let offered = exists.and_then(|_| match confined.backend {
        Some(_) => Ok(()),
        None => doctor::passes(confined, BACKEND),
    });
    offered.map_or_else(Offer::Absent, |()| Offer::Present)
}

pub(crate) fn start(confined: &Confined, request: &Request<'_>) -> Result<Running, SandboxError> {
    plan::admit(request.grant, request.command)?;
    let limits = &request.grant.limits;
    let machine = Machine {
        memory: machine::memory().unwrap_or(u64::MAX),
        processors: machine::processors(),
    };
    let ceilings = plan::ceilings(limits, machine)?;
    // To grant a toolchain is to rewrite the access list of each of its files, twice a run.
    let request = Request {
        bare: true,
        ..request.clone()
    };
    in_copy::start(confined, &request, |setting| {
        let job = new_job()?;
        let limited = job.limit(windows::Ceilings {
            memory: ceilings.memory,
            processes: ceilings.processes,
            processor_share: ceilings.processor_share,
        });
        if let (Err(error), true) = (&limited, *limits != Limits::default()) {
            let recovery = "drop --memory, --cpus and --pids";
            return Err(SandboxError::unenforceable(
                "limit the Job",
                error.to_string(),
                recovery,
            ));
        }
        Ok(Planned {
            confined,
            id: setting.staging.id().into(),
            grants: plan::grants(setting.view)?,
            ceilings: limited.map(|()| ceilings),
            job,
        })
    })
}

struct Planned<'a> {
    confined: &'a Confined,
    id: String,
    grants: Vec<Grant>,
    ceilings: io::Result<Ceilings>,
    job: Job,
}

impl Walls for Planned<'_> {
    const BACKEND: Backend = BACKEND;

    fn answers(&self, view: &View) -> Answers {
        let resources = match &self.ceilings {
            Ok(_) => Assurance::held("Job").except("threads", "only processes are counted"),
            Err(error) => Assurance::not_held("no_ceilings", error.to_string()),
        };
        plan::answers(view, resources)
    }

    fn vouch(&self, claims: Assurances) -> Assurances {
        doctor::vouch(self.confined, BACKEND, claims)
    }

    fn spawn(mut self, launch: Launch<'_>) -> Result<Spawned, SandboxError> {
        self.grants.extend(launch.site.own().map(|path| Grant {
            path: path.into(),
            writes: true,
        }));
        let places = Places::locate()?;
        let lease = Lease::take(
            Windows,
            &places.state.join("containers"),
            &self.id,
            &self.grants,
        );
        let lease = lease.map_err(|failure| refusal(failure, &places))?;
        let sid = AppContainer(&lease.container).sid();
        let sid = sid.map_err(|error| refusal(Failure::Container(error), &places))?;
        let (command, program) = (launch.command(), within_view(&launch));
        let tree = Box::new(Contained {
            tree: JobTree::start(self.job, Some(&sid), command, &program, launch.ends)?,
            lease: Some(lease),
            ceilings: self.ceilings.ok(),
        });
        Ok(tree)
    }
}

/// Windows opens a program with its caller's rights, so one that is out of view would start.
fn within_view(launch: &Launch<'_>) -> Program {
    let Launch {
        program,
        view,
        site,
        ..
    } = launch;
    let is_shown = |candidate: &&PathBuf| {
        let real = program.directory.join(candidate).real_path();
        real.is_ok_and(|real| view.shows(&real) || site.own().any(|own| real.starts_with(own)))
    };
    Program {
        candidates: program
            .candidates
            .iter()
            .filter(is_shown)
            .cloned()
            .collect(),
        arguments: program.arguments.clone(),
        environment: program.environment.clone(),
        directory: program.directory.clone(),
    }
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

    fn enforced(&self) -> Limits {
        let mut limits = Limits::default();
        limits.memory = self.ceilings.map(|it| it.memory);
        limits.cpus = self.ceilings.map(|it| it.cpus);
        limits.pids = self.ceilings.map(|it| it.processes.into());
        limits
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

    fn costs(&self) -> Vec<String> {
        let own = "Toolchains outside the system's directories are out of reach, unless they are \
            granted with --read. A server can be reached only by the command that started it.";
        [self.tree.costs(), vec![own.into()]].concat()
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
