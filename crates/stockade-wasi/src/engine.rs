//! The one configuration of wasmtime, shared by compiling and running.

use std::path::Path;
use std::thread;

use stockade_wasi_protocol::Ending;
use wasmtime::{Config, Engine, Module, Result};

/// The native stack of a guest, which its memory ceiling does not count.
#[derive(Clone, Copy)]
pub struct Stack(usize);

impl Stack {
    pub const MODULE: Stack = Stack(16 << 20);
    /// CPython watches only its stack in memory, and that must be the first of the two to run out.
    pub const PYTHON: Stack = Stack(256 << 20);
}

/// Room for the calls that a guest makes to the runtime.
const RUNTIME_STACK_BYTES: usize = 2 << 20;

pub fn new(stack: Stack) -> Result<Engine> {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .max_wasm_stack(stack.0)
        // Nothing reads these tables, and loading them delays every start.
        .native_unwind_info(false)
        .generate_address_map(false);
    Engine::new(&config)
}

/// Every call of a guest belongs in here. Loading is faster outside, on the main thread's heap.
pub fn on_stack<T: Send>(stack: Stack, run: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(stack.0 + RUNTIME_STACK_BYTES);
        let finished = worker.spawn_scoped(scope, run)?.join();
        finished.unwrap_or_else(|_| Err(wasmtime::format_err!("the runtime panicked")))
    })
}

/// Maps machine code from the cache.
#[allow(unsafe_code)]
pub fn load(engine: &Engine, file: &Path) -> Result<Module, Ending> {
    // SAFETY: the file is this engine's own output. The library keeps it where no sandbox can
    // write, and replaces an entry by renaming, so it does not change while it is mapped.
    unsafe { Module::deserialize_file(engine, file) }
        .map_err(|error| Ending::Stale(format!("{error:#}")))
}
