//! The runtime behind `stockade python` and `stockade wasm`.
//!
//! ```text
//! stockade ──── job ───▶ ┌ native sandbox ─────────────────┐
//!          ◀─ report ─── │ stockade-wasi ── mounts ─ guest │
//!                        └─────────────────────────────────┘
//! ```
//!
//! A process runs one guest, once. It enforces the mounts, fuel and memory; the library enforces
//! the deadline and cancellation by ending the process, so every call of a guest may block.
//!
//! Modules call `preview1` and CPython calls `python::libc`. Both only translate: what a guest may
//! do to a file is decided in `fs`.

mod channel;
mod engine;
mod fs;
mod guest;
mod host;
mod memory;
mod module;
mod preview1;
mod python;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use stockade_wasi_protocol as protocol;
use stockade_wasi_protocol::{Ending, Report};

use channel::Channel;
use engine::Stack;

fn main() -> ExitCode {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    match args.split_first() {
        Some((version, task)) if version == protocol::VERSION => perform(task),
        Some((flag, [])) if flag == "--version" => {
            println!("stockade-wasi {}", env!("CARGO_PKG_VERSION"));
            ExitCode::SUCCESS
        }
        _ => usage(),
    }
}

fn usage() -> ExitCode {
    eprintln!(
        "stockade-wasi {} is started by the stockade of the same release: \
         use `stockade python` or `stockade wasm`",
        env!("CARGO_PKG_VERSION")
    );
    ExitCode::from(protocol::WRONG_VERSION)
}

fn perform(task: &[OsString]) -> ExitCode {
    let name = task.first().and_then(|name| name.to_str());
    match (name, task.get(1).map(Path::new)) {
        (Some("snapshot"), Some(directory)) => conclude(engine::on_stack(Stack::PYTHON, || {
            python::take_snapshot(directory)
        })),
        (Some("compile"), None) => conclude(module::compile_stream()),
        (Some("python"), Some(directory)) => serve(|channel| python::run(directory, channel)),
        (Some("compiled"), Some(file)) => serve(|channel| module::run_compiled(file, channel)),
        (Some("module"), Some(file)) => serve(|channel| module::run_source(file, channel)),
        _ => usage(),
    }
}

fn conclude(result: wasmtime::Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    if let Some(guest::Stop(Ending::NotAModule(why))) = error.downcast_ref() {
        eprintln!("{why}");
        return ExitCode::from(protocol::NOT_A_MODULE);
    }
    eprintln!("{error:#}");
    ExitCode::FAILURE
}

fn serve(run: impl FnOnce(&Channel) -> Result<Report, Ending>) -> ExitCode {
    let channel = Channel::take();
    let report = run(&channel).unwrap_or_else(|ending| Report {
        ending,
        fuel: 0,
        refused: Vec::new(),
    });
    // The same code, so that the native sandbox reads the output of a failure for denials.
    match (channel.send(&report), report.ending) {
        (Ok(()), Ending::Exited(code)) => ExitCode::from(code),
        _ => ExitCode::FAILURE,
    }
}
