//! From a command and its grant to what the runtime is told.

use std::ffi::OsString;
use std::path::Path;

use stockade_policy::{Backend, Demand, GrantSet, SandboxError};
use stockade_wasi_protocol::{Job, Mount};

use crate::backends::contract::Request;
use crate::backends::support::{NO_BOXES, Support, refuse_unmet};
use crate::base::resolve::resolve;
use crate::request::Command;
use crate::request::environment::{Environment, INSIDE};
use crate::view::{Entry, View};

/// About a minute of Python on a server core of today.
const DEFAULT_FUEL: u64 = 300_000_000_000;

/// All that a 32-bit guest can address.
const DEFAULT_MEMORY: u64 = 4 << 30;

pub(super) const SCRATCH: &str = "/tmp";

#[deny(clippy::wildcard_enum_match_arm)]
fn support(demand: Demand) -> Support {
    use Demand::*;
    match demand {
        Fuel | Memory => Support::Enforced,
        // These are put to the native sandbox in turn.
        Read | Write | Tool | ReadOnly | Hide | Hermetic | Cpus | Trace => Support::Enforced,
        CpuTime | Disk => Support::Enforced,
        Stack => Support::Lacking("a guest's stack has a fixed size"),
        DenyNetwork | Resolve | Pids => Support::Moot,
        Network | HostPort | Publish | Socket => Support::Lacking("a guest has no network"),
        Secret | Demand::Request | Registries | Ask => Support::Lacking("a guest has no network"),
        Root | Image | WorkspaceAt | Mount | Device | Gpu => {
            Support::Lacking("a guest has only the granted files, at their own paths")
        }
        AgentHome => Support::Lacking("a guest is no agent"),
        Demand::Box => NO_BOXES,
    }
}

/// Refuses a grant that no guest can have.
pub(super) fn admit(command: &Command, grant: &GrantSet) -> Result<(), SandboxError> {
    refuse_unmet(
        Backend::Wasi,
        Request::new(command, grant).demands(),
        &Default::default(),
        support,
    )?;
    let limits = [("fuel", grant.limits.fuel), ("memory", grant.limits.memory)];
    if let Some((name, _)) = limits.iter().find(|(_, limit)| *limit == Some(0)) {
        let (action, recovery) = (format!("limit {name}"), format!("give --{name} more"));
        return Err(SandboxError::invalid_args(
            action,
            "the limit is 0",
            recovery,
        ));
    }
    Environment::default().declare(grant)
}

pub(super) fn new(command: &Command, grant: &GrantSet, view: &View) -> Result<Job, SandboxError> {
    let mut environment = Environment::basic();
    environment.set("HOME", SCRATCH);
    environment.set("TMPDIR", SCRATCH);
    environment.set(INSIDE, "1");
    environment.declare(grant)?;
    let variables = environment.iter();

    let mut directory = view.workspace.clone().unwrap_or_else(|| SCRATCH.into());
    directory.extend(command.get_current_dir());
    let granted = granted(grant, view);
    Ok(Job {
        args: [&command.program]
            .into_iter()
            .chain(&command.args)
            .cloned()
            .collect(),
        environment: (variables.map(|(name, value)| (name.clone(), value.clone()))).collect(),
        directory: directory.into(),
        links: links(view, &granted),
        mounts: built_in().into_iter().chain(granted).collect(),
        fuel: grant.limits.fuel.unwrap_or(DEFAULT_FUEL),
        memory: grant.limits.memory.unwrap_or(DEFAULT_MEMORY),
    })
}

fn same_place(path: &Path, writable: bool) -> Mount {
    Mount {
        path: path.into(),
        source: Some(path.into()),
        writable,
    }
}

fn built_in() -> [Mount; 2] {
    let scratch = Mount {
        path: SCRATCH.into(),
        source: None,
        writable: true,
    };
    [scratch, same_place("/dev/null".as_ref(), true)]
}

/// What was asked for by name, without the default view that the runtime itself needs.
fn granted(grant: &GrantSet, view: &View) -> Vec<Mount> {
    // A grant of the root leaves the system's directories as they are in the default view.
    let mut roots = grant.read.iter().chain(&grant.workspace);
    let reads_root = roots.any(|path| path.canonicalize().is_ok_and(|path| path == *"/"));
    let mount = |(path, entry): (&Path, &Entry)| match entry {
        Entry::System if reads_root => Some(same_place(path, false)),
        Entry::Read | Entry::Write | Entry::Copy if view.is_granted(path) => {
            Some(same_place(path, *entry != Entry::Read))
        }
        _ => None,
    };
    view.entries.iter().filter_map(mount).collect()
}

/// The links of the view that lead towards a mount or into one.
fn links(view: &View, mounts: &[Mount]) -> Vec<(OsString, OsString)> {
    let meets_a_mount = |real: &Path| {
        let mut paths = mounts.iter().map(|mount| Path::new(&mount.path));
        paths.any(|path| path.starts_with(real) || real.starts_with(path))
    };
    let link = |(path, entry): (&Path, &Entry)| match entry {
        Entry::Link(target) if resolve(path).is_ok_and(|real| meets_a_mount(&real.path)) => {
            Some((path.into(), target.into()))
        }
        _ => None,
    };
    view.entries.iter().filter_map(link).collect()
}
