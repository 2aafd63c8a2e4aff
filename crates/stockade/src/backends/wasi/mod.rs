//! Guests: Python and WebAssembly modules, run by the `stockade-wasi` binary.
//!
//! ```text
//! caller ──socket── ┌ native sandbox: the draft, the streams, the deadline ┐
//!   │               │ stockade-wasi ── mounts, fuel, memory ── guest       │
//!   └─ writes ──▶   └─ reads ─┬────────────────────────────────────────────┘
//!           the cache of machine code
//! ```
//!
//! The runtime is the first wall and the native sandbox the second. To that sandbox the runtime is
//! an ordinary program, started through `Confined` like any other.

mod cache;
mod command;
mod compile;
mod job;
mod locate;
mod outcome;
mod process;
mod spare;

use std::path::{Path, PathBuf};

use stockade_policy::{Backend, GrantSet, Guarantee, Outcome, SandboxError};
use stockade_wasi_protocol::Ending;

use super::spare::Spares;
use crate::base::places::Places;
use crate::confined::Confined;
use crate::request::Command;
use cache::Cache;
pub(crate) use command::{GuestOptions, is_guest};
use compile::{Compiler, Unready};
use locate::Runtime;
use process::{Launch, Process};

/// What a `Confined` keeps for its guests.
#[derive(Clone, Debug, Default)]
pub(crate) struct Guests {
    pub runtime: Option<PathBuf>,
    spares: Spares<Launch>,
}

impl Confined {
    /// Whether `stockade-wasi` can be found for a run in `workspace`, so that guests can run.
    pub fn has_wasi_runtime(&self, workspace: Option<&Path>) -> bool {
        Runtime::locate(self.guests.runtime.as_deref(), workspace).is_ok()
    }
}

pub(crate) fn run(
    confined: &Confined,
    command: &Command,
    grant: &GrantSet,
) -> Result<Outcome, SandboxError> {
    job::admit(grant)?;
    let runtime = Runtime::locate(
        confined.guests.runtime.as_deref(),
        grant.workspace.as_deref(),
    )?;
    let cache = Cache::open(&Places::locate()?)?;
    let wall = second_wall(confined);
    let compiler = Compiler {
        runtime: &runtime,
        cache: &cache,
        wall: &wall,
        command,
    };
    let mut may_rebuild = true;
    loop {
        let code = match compiler.code(grant) {
            Ok(code) => code,
            Err(Unready::Refused(error)) => return Err(error),
            Err(Unready::Ended(status)) => return Ok(outcome::never_started(command, status)),
        };
        let launch = Launch::new(&wall, &runtime, code, grant);
        let spares = (launch.suits_a_spare(command)).then_some(&confined.guests.spares);
        let spare = spares.and_then(|spares| spares.take(&launch));
        let process = match spare.and_then(|spare| spare.adopt(&launch, command)) {
            Some(process) => process,
            None => Process::start(&launch, command)?,
        };
        let spares = spares.filter(|_| process.sees_live_tree());
        match process.run(command, grant)? {
            Ok(outcome) => {
                spares.inspect(|spares| spares.replenish(launch));
                return Ok(outcome);
            }
            Err(Ending::Stale(_)) if std::mem::take(&mut may_rebuild) => {
                (launch.code.entry()).inspect(|entry| cache.remove(&entry.path));
            }
            Err(ending) => return Err(outcome::refusal(command, ending)),
        }
    }
}

/// The native sandbox around the runtime. It need not hold `resources`, which the runtime does.
fn second_wall(confined: &Confined) -> Confined {
    let mut wall = confined.clone();
    (wall.guests, wall.spares) = Default::default();
    wall.required.remove(&Guarantee::Resources);
    wall.backend.take_if(|backend| *backend == Backend::Wasi);
    wall
}
