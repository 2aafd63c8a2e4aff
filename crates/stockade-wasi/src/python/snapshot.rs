//! Builds the cache entry of the guest Python. Only code embedded in this binary runs here.

use std::fs;
use std::path::Path;

use stockade_wasi_protocol::{Job, Mount};
use wasmtime::{Module, Result, ensure};

use super::interpreter::{EXPORTS, Interpreter};
use super::{CODE_FILE, MEMORY_FILE, PREFIX, embedded, libc, library_mount, link};
use crate::engine::{self, Stack};

const PACK_LIBRARY: &str = include_str!("guest/pack_library.py");
const DRIVER: &str = include_str!("guest/driver.py");

pub fn take_snapshot(entry: &Path) -> Result<()> {
    println!("compiling the interpreter");
    let engine = engine::new(Stack::PYTHON)?;
    let libraries = embedded::libraries()?;
    let program = link::link(&libraries, libc::OVERRIDDEN, EXPORTS)?;
    let code = Module::new(&engine, &program.code)?;
    let fresh_memory = Module::new(&engine, link::memory_module(&program.memory))?;
    fs::write(entry.join(CODE_FILE), code.serialize()?)?;

    println!("compiling the standard library");
    let sources = entry.join("sources");
    embedded::unpack_standard_library(&sources)?;
    let mount = |path: &str, source: &Path, writable| Mount {
        path: format!("{PREFIX}/{path}").into(),
        source: Some(source.into()),
        writable,
    };
    let mounts = vec![
        mount("lib/python3.14", &sources, false),
        mount("output", entry, true),
    ];
    boot(&code, &fresh_memory, mounts)?.execute(PACK_LIBRARY)?;
    fs::remove_dir_all(&sources)?;

    println!("taking a snapshot");
    let mut python = boot(&code, &fresh_memory, vec![library_mount(entry)])?;
    python.execute(DRIVER)?;
    python.fill_heap()?;
    ensure!(
        python.store.data().abi.holds_nothing(),
        "the interpreter has an open handle, which a snapshot cannot keep"
    );
    let memory = engine.precompile_module(&link::memory_module(python.memory()))?;
    Ok(fs::write(entry.join(MEMORY_FILE), memory)?)
}

fn boot(code: &Module, memory: &Module, mounts: Vec<Mount>) -> Result<Interpreter> {
    let mut python = Interpreter::new(code, memory)?;
    let job = Job {
        directory: "/".into(),
        mounts,
        fuel: u64::MAX,
        memory: u64::MAX,
        ..Job::default()
    };
    python.boot(&job)?;
    Ok(python)
}
