//! Compiles and runs a user's wasip1 module.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use stockade_wasi_protocol::{Ending, MAX_MODULE_BYTES, Report};
use wasmtime::{Engine, ExternType, Module, Result};

use crate::channel::Channel;
use crate::engine::Stack;
use crate::guest::{self, Stop, failed, shorten};
use crate::{engine, preview1};

pub fn compile_stream() -> Result<()> {
    let module = compile(&engine::new(Stack::MODULE)?, io::stdin()).map_err(Stop)?;
    let mut output = io::stdout().lock();
    output.write_all(&module.serialize()?)?;
    Ok(output.flush()?)
}

pub fn run_compiled(file: &Path, channel: &Channel) -> Result<Report, Ending> {
    let engine = engine::new(Stack::MODULE).map_err(failed)?;
    let module = engine::load(&engine, file)?;
    channel.announce_loaded()?;
    run(&module, channel)
}

pub fn run_source(file: &Path, channel: &Channel) -> Result<Report, Ending> {
    let engine = engine::new(Stack::MODULE).map_err(failed)?;
    channel.announce_loaded()?;
    let source = File::open(file).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Ending::NoModule,
        _ => not_a_module(&error.to_string()),
    })?;
    run(&compile(&engine, source)?, channel)
}

fn run(module: &Module, channel: &Channel) -> Result<Report, Ending> {
    let linker = preview1::linker(module.engine()).map_err(failed)?;
    let job = channel.job()?;
    let mut store = guest::store(module.engine(), preview1::Process::default());
    let result = engine::on_stack(Stack::MODULE, || {
        guest::admit(&mut store, &job)?;
        store.data_mut().abi = preview1::Process::new(&job, &store.data().host.mounts)?;
        let instance = linker.instantiate(&mut store, module)?;
        let start = instance.get_typed_func::<(), ()>(&mut store, "_start")?;
        start.call(&mut store, ()).map(|()| 0)
    });
    Ok(guest::report(store, result))
}

fn compile(engine: &Engine, source: impl Read) -> Result<Module, Ending> {
    let mut bytes = Vec::new();
    let read = source.take(MAX_MODULE_BYTES + 1).read_to_end(&mut bytes);
    read.map_err(|error| not_a_module(&error.to_string()))?;
    let module = Module::new(engine, binary(bytes)?).map_err(|error| {
        not_a_module(&format!("it is not a valid module: {}", error.root_cause()))
    })?;

    let is_command = match module.get_export("_start") {
        Some(ExternType::Func(start)) => start.params().len() + start.results().len() == 0,
        _ => false,
    };
    if !is_command {
        return Err(not_a_module(
            "it is no command: it exports no `_start` function",
        ));
    }
    let linker = preview1::linker(engine).map_err(failed)?;
    match linker.instantiate_pre(&module) {
        Ok(_) => Ok(module),
        Err(error) => Err(not_a_module(&format!("it needs more than wasip1: {error}"))),
    }
}

/// The module in binary form, which may have come as text.
fn binary(bytes: Vec<u8>) -> Result<Vec<u8>, Ending> {
    if bytes.len() as u64 > MAX_MODULE_BYTES {
        return Err(not_a_module("it is larger than 256 MiB"));
    }
    if wasmparser::Parser::is_component(&bytes) {
        return Err(not_a_module("it is a component, not a wasip1 module"));
    }
    if bytes.starts_with(b"\0asm") {
        return Ok(bytes);
    }
    let text = str::from_utf8(&bytes).unwrap_or_default();
    let text = text.trim_start_matches('\u{feff}');
    if !text.trim_start().starts_with(['(', ';']) {
        return Err(not_a_module("it is not WebAssembly"));
    }
    wat::parse_str(text).map_err(|error| {
        // The lines after the problem and its position quote the file.
        let error = error.to_string().replace("--> <anon>:", "at ");
        let problem: Vec<_> = error.lines().take(2).map(str::trim).collect();
        not_a_module(&format!("it is not valid text: {}", problem.join(" ")))
    })
}

fn not_a_module(why: &str) -> Ending {
    Ending::NotAModule(shorten(why))
}
