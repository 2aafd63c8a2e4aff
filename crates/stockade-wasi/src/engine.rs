//! The one configuration of wasmtime, shared by compiling and running.

use std::path::Path;

use stockade_wasi_protocol::Ending;
use wasmtime::{Config, Engine, Module, Result};

/// The native stack of a guest. CPython keeps most of a C frame here.
const GUEST_STACK_BYTES: usize = 64 << 20;

/// The guest's stack, and room for the calls that it makes to the runtime.
pub const THREAD_STACK_BYTES: usize = GUEST_STACK_BYTES + (2 << 20);

pub fn new() -> Result<Engine> {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .max_wasm_stack(GUEST_STACK_BYTES)
        // Nothing reads these tables, and loading them delays every start.
        .native_unwind_info(false)
        .generate_address_map(false);
    Engine::new(&config)
}

/// Maps machine code from the cache.
#[allow(unsafe_code)]
pub fn load(engine: &Engine, file: &Path) -> Result<Module, Ending> {
    // SAFETY: the file is this engine's own output. The library keeps it where no sandbox can
    // write, and replaces an entry by renaming, so it does not change while it is mapped.
    unsafe { Module::deserialize_file(engine, file) }
        .map_err(|error| Ending::Stale(format!("{error:#}")))
}
