//! Guests: Python and WebAssembly modules, run by the `stockade-wasi` binary.
//!
//! ```text
//! caller ──socket── ┌ native sandbox: the draft, the streams, the deadline ┐
//!   │               │ stockade-wasi ── mounts, fuel, memory ── guest       │
//!   └─ writes ──▶   └─ reads ─┬────────────────────────────────────────────┘
//!           the cache of machine code
//! ```
//!
//! The runtime confines the guest, and the native sandbox confines the runtime, to which it is an
//! ordinary program.

mod cache;
mod compile;
mod job;
mod locate;
mod outcome;
mod process;
mod spare;

use std::path::{Path, PathBuf};

use stockade_policy::{Backend, GrantSet, Guarantee, Outcome, SandboxError};
use stockade_wasi_protocol::Ending;

use super::native::Native;
use super::spares::Spares;
use crate::base::places::Places;
use crate::request::Command;
use cache::Cache;
use compile::{Compiler, Unready};
use locate::Runtime;
use process::{Process, RuntimeSetup};

/// What a `Confined` keeps for its guests.
#[derive(Clone, Debug, Default)]
pub(super) struct Guests {
    pub runtime: Option<PathBuf>,
    spares: Spares<RuntimeSetup>,
}

impl Guests {
    pub fn has_runtime(&self, workspace: Option<&Path>) -> bool {
        Runtime::locate(self.runtime.as_deref(), workspace).is_ok()
    }

    pub fn run(
        &self,
        native: &Native,
        command: &Command,
        grant: &GrantSet,
    ) -> Result<Outcome, SandboxError> {
        job::admit(command, grant)?;
        let runtime = Runtime::locate(self.runtime.as_deref(), grant.workspace.as_deref())?;
        let cache = Cache::open(&Places::locate()?)?;
        let native = around_runtime(native);
        let compiler = Compiler {
            runtime: &runtime,
            cache: &cache,
            native: &native,
            command,
        };
        let mut may_rebuild = true;
        loop {
            let code = match compiler.code(grant) {
                Ok(code) => code,
                Err(Unready::Refused(error)) => return Err(error),
                Err(Unready::Ended(status)) => return Ok(outcome::never_started(command, status)),
            };
            let setup = RuntimeSetup::new(&native, &runtime, code, grant);
            let spares = (setup.suits_a_spare(command)).then_some(&self.spares);
            let spare = spares.and_then(|spares| spares.take(&setup));
            let process = match spare.and_then(|spare| spare.adopt(&setup, command)) {
                Some(process) => process,
                None => Process::start(&setup, command)?,
            };
            let spares = spares.filter(|_| process.sees_live_tree());
            match process.run(command, grant)? {
                Ok(outcome) => {
                    spares.inspect(|spares| spares.replenish(setup));
                    return Ok(outcome);
                }
                Err(Ending::Stale(_)) if std::mem::take(&mut may_rebuild) => {
                    (setup.code.entry()).inspect(|entry| cache.remove(&entry.path));
                }
                Err(ending) => return Err(outcome::refusal(command, ending)),
            }
        }
    }
}

/// The native sandbox around the runtime. It need not hold `resources`, which the runtime does.
fn around_runtime(native: &Native) -> Native {
    let mut native = native.clone();
    native.shared_network = None;
    (native.driver.requirements.required).remove(&Guarantee::Resources);
    native.backend.take_if(|backend| *backend == Backend::Wasi);
    native
}
