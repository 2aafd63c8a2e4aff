//! From the native sandbox's outcome and the runtime's report to the guest's outcome.

use std::path::Path;

use rustix::process::Signal;
use stockade_policy::{
    Answers, Assurance, Assurances, Backend, Denial, Guarantee, Outcome, SandboxError, Status,
};
use stockade_wasi_protocol::{self as protocol, Ending, Job, Refused, Report};

use super::job::SCRATCH;
use super::locate::{INSTALL, missing};
use crate::request::{Command, Started};

const PROGRAM_ARM: &str = "run it as a program, as in `stockade run -- python3`";

/// What holds for a guest, given what holds for its runtime.
pub(super) fn started(native: &Assurances, job: &Job) -> Started {
    let names = job.environment.iter().map(|(name, _)| name.display());
    Started {
        backend: Backend::Wasi.name(),
        guarantees: guarantees(native),
        env: names.map(|name| name.to_string()).collect(),
        program: Default::default(),
    }
}

/// The error is an ending in which no guest ran. `read_only` is a workspace that was made so.
pub(super) fn of_guest(
    mut outcome: Outcome,
    report: Option<Report>,
    job: &Job,
    read_only: Option<&Path>,
) -> Result<Outcome, Ending> {
    let guest = started(&outcome.guarantees, job);
    outcome.backend = guest.backend.into();
    (outcome.guarantees, outcome.env) = (guest.guarantees, guest.env);
    let Some(report) = report else {
        return Ok(outcome);
    };
    outcome.usage.fuel = Some(report.fuel);
    // The runtime knows which writes failed, where the native sandbox reads error messages.
    if (report.refused.iter()).any(|refused| matches!(refused, Refused::Write(_))) {
        outcome.denials.retain(|denial| denial.kind != "write");
    }
    let denials = report.refused.into_iter();
    (outcome.denials).extend(denials.map(|refused| denial(refused, read_only)));
    // What the native sandbox did to the runtime counts for more than what the runtime said.
    if outcome.exit_code().is_some() {
        outcome.status = match report.ending {
            Ending::Exited(code) => Status::Exited {
                exit_code: code.into(),
            },
            Ending::BrokenPipe => Status::Signalled {
                signal: Signal::PIPE.as_raw(),
            },
            Ending::FuelExhausted => Status::FuelExhausted,
            Ending::OutOfMemory => {
                outcome.denials.push(memory_denial(job.memory));
                Status::OutOfMemory
            }
            Ending::Trap(message) => Status::Trap { message },
            unstarted => return Err(unstarted),
        };
    }
    Ok(outcome)
}

/// A guest that was stopped while its code was being compiled.
pub(super) fn never_started(command: &Command, status: Status) -> Outcome {
    let nothing_ran = Guarantee::ALL
        .iter()
        .fold(Assurances::none("", ""), |all, &axis| {
            all.with(axis, Assurance::held("running nothing"))
        });
    let mut outcome = Outcome::new(Backend::Wasi.name(), status, nothing_ran);
    outcome.arm = command.arm;
    outcome
}

fn guarantees(native: &Assurances) -> Assurances {
    // The native sandbox's exceptions stay, since the guest's mounts show what it shows.
    let behind = |first: &str, axis| {
        let mut answer = native.get(axis).clone();
        (answer.by.iter_mut()).for_each(|by| *by = format!("{first}, then {by}"));
        answer
    };
    let uncounted = "its files take up memory that the guest's ceiling does not count";
    let mut resources = Assurance::held("fuel, a memory ceiling and a single thread");
    (resources.exceptions).clone_from(&native.get(Guarantee::Resources).exceptions);
    Assurances::from(Answers {
        filesystem: native.get(Guarantee::Filesystem).clone(),
        paths: behind("the guest's mounts", Guarantee::Paths),
        network: Assurance::held("giving the guest no socket"),
        process_tree: behind("giving the guest no process", Guarantee::ProcessTree),
        user: native.get(Guarantee::User).clone(),
        resources: resources.except(SCRATCH, uncounted),
    })
}

fn denial(refused: Refused, read_only: Option<&Path>) -> Denial {
    match refused {
        Refused::Write(path)
            if read_only.is_some_and(|tree| Path::new(&path).starts_with(tree)) =>
        {
            Denial::new("write", path, &[]).with_recovery("drop --read-only")
        }
        Refused::Write(path) if path == "/" => {
            Denial::new("write", path, &[]).with_recovery("write in the workspace or in /tmp")
        }
        Refused::Write(path) => Denial::new("write", &path, &["--write", &path]),
        Refused::Network => {
            Denial::new("network", "a guest has no sockets", &[]).with_recovery(PROGRAM_ARM)
        }
        Refused::Absent(what) => {
            let subject = format!("the guest Python lacks {what}");
            Denial::new("unsupported", subject, &[]).with_recovery(PROGRAM_ARM)
        }
    }
}

fn memory_denial(limit: u64) -> Denial {
    match limit < 4 << 30 {
        true => Denial::of_size("memory", "--memory", limit),
        false => Denial::new("memory", "a 32-bit address space", &[]).with_recovery(PROGRAM_ARM),
    }
}

/// Why no guest ran.
pub(super) fn refusal(command: &Command, ending: Ending) -> SandboxError {
    let module = command.module().unwrap_or("".as_ref());
    match ending {
        Ending::NoModule => no_module(module),
        Ending::NotAModule(why) => not_a_module(module, &why),
        Ending::NoDirectory(why) => {
            let directory = command.get_current_dir().unwrap_or(".".as_ref()).display();
            let recovery = "name a directory in the workspace, or grant it";
            SandboxError::invalid_args(format!("start in {directory}"), why, recovery)
        }
        Ending::Stale(why) => {
            let recovery = "set XDG_CACHE_HOME to a directory from which code may be run";
            SandboxError::setup("load compiled code", why, recovery)
        }
        Ending::Failed(why) => runtime_failed(None, &why),
        other => runtime_failed(None, &format!("{other:?}")),
    }
}

pub(super) fn no_module(module: &Path) -> SandboxError {
    let (action, recovery) = (
        format!("run '{}'", module.display()),
        "give the path of a wasip1 module",
    );
    SandboxError::program_not_found(action, "there is no such file", recovery)
}

pub(super) fn not_a_module(module: &Path, why: &str) -> SandboxError {
    let recovery = "give a command built for wasm32-wasip1, or use `stockade run` for a program";
    SandboxError::program_not_executable(format!("run '{}'", module.display()), why, recovery)
}

pub(super) fn runtime_failed(exit_code: Option<i32>, said: &str) -> SandboxError {
    if exit_code == Some(protocol::WRONG_VERSION.into()) {
        return missing("the stockade-wasi that was found is of another release".into());
    }
    let subject = match exit_code {
        Some(code) => format!("it exited with {code} {said}"),
        None => said.into(),
    };
    let recovery = format!("lift any limit on address space, or {INSTALL}");
    SandboxError::setup("run stockade-wasi", subject.trim(), recovery)
}
