//! A guest's store: its ceilings, and how its end becomes a report.

use std::fmt;

use stockade_wasi_protocol::{Ending, Job, Report};
use wasmtime::{Engine, Error, ResourceLimiter, Result, Store, Trap, WasmBacktrace};

use crate::host::Host;

/// The most characters of a message that a guest had a hand in.
pub const MESSAGE_CHARS: usize = 300;

/// What the calls of a guest work on. `Abi` is the state of the interface that it calls.
pub struct Guest<Abi> {
    pub host: Host,
    pub abi: Abi,
    ceiling: Ceiling,
    fuel: u64,
}

/// The error with which the runtime ends a guest.
#[derive(Debug)]
pub struct Stop(pub Ending);

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the guest stopped: {:?}", self.0)
    }
}

impl std::error::Error for Stop {}

pub fn failed(error: impl fmt::Display) -> Ending {
    Ending::Failed(format!("{error:#}"))
}

pub fn shorten(message: &str) -> String {
    message.chars().take(MESSAGE_CHARS).collect()
}

/// A store with no mounts, no fuel and no ceiling yet.
pub fn store<Abi: 'static>(engine: &Engine, abi: Abi) -> Store<Guest<Abi>> {
    let guest = Guest {
        host: Host::default(),
        abi,
        ceiling: Ceiling {
            used: 0,
            limit: u64::MAX,
        },
        fuel: 0,
    };
    let mut store = Store::new(engine, guest);
    store.limiter(|guest| &mut guest.ceiling);
    store
}

/// Gives a guest what its job allows.
pub fn admit<Abi>(store: &mut Store<Guest<Abi>>, job: &Job) -> Result<()> {
    store.set_fuel(job.fuel)?;
    let guest = store.data_mut();
    guest.fuel = job.fuel;
    guest.host = Host::new(job)?;
    guest.ceiling.limit = job.memory;
    guest.ceiling.charge(0).map(drop)
}

pub fn report<Abi>(store: Store<Guest<Abi>>, result: Result<u8>) -> Report {
    let report = Report {
        ending: result.map_or_else(|error| ending(&error), Ending::Exited),
        fuel: store.data().fuel - store.get_fuel().unwrap_or_default(),
        refused: store.data().host.mounts.refusals.list(),
    };
    // The process is about to end, which frees everything faster.
    std::mem::forget(store);
    report
}

fn ending(error: &Error) -> Ending {
    if let Some(Stop(ending)) = error.downcast_ref() {
        return ending.clone();
    }
    let backtrace = error.downcast_ref::<WasmBacktrace>();
    let message = match (error.downcast_ref::<Trap>(), backtrace) {
        (Some(Trap::OutOfFuel), _) => return Ending::FuelExhausted,
        (None, None) => return failed(error),
        _ => error.root_cause().to_string(),
    };
    let message = message.trim_start_matches("wasm trap: ");
    let function = backtrace.and_then(|trace| trace.frames().first()?.func_name());
    Ending::Trap(shorten(&match function {
        Some(function) => format!("{message}, in {function}"),
        None => message.into(),
    }))
}

/// One budget for all of a guest's memories and tables.
struct Ceiling {
    used: u64,
    limit: u64,
}

impl Ceiling {
    /// Going past the limit ends the guest. A mere refusal would surface as an abort or an exit
    /// code, and hide the cause.
    fn charge(&mut self, bytes: usize) -> Result<bool> {
        self.used = self.used.saturating_add(bytes as u64);
        if self.used > self.limit {
            return Err(Stop(Ending::OutOfMemory).into());
        }
        Ok(true)
    }
}

impl ResourceLimiter for Ceiling {
    fn memory_growing(&mut self, now: usize, wanted: usize, _: Option<usize>) -> Result<bool> {
        self.charge(wanted.saturating_sub(now))
    }

    fn memory_grow_failed(&mut self, _: Error) -> Result<()> {
        Err(Stop(Ending::OutOfMemory).into())
    }

    fn table_growing(&mut self, now: usize, wanted: usize, _: Option<usize>) -> Result<bool> {
        let elements = wanted.saturating_sub(now);
        self.charge(elements.saturating_mul(size_of::<usize>()))
    }
}
