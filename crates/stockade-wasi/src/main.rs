//! The runtime behind `stockade python` and `stockade wasm`.
//!
//! ```text
//! stockade ──── job (descriptor 3) ───▶ ┌ native sandbox ─────────────────┐
//!          ◀─ report (descriptor 4) ─── │ stockade-wasi ── mounts ─ guest │
//!                                       └─────────────────────────────────┘
//! ```
//!
//! A process runs one guest, once. It enforces the mounts, fuel and memory; the library enforces
//! the deadline and cancellation by ending the process, so every call of a guest may block.
//!
//! Modules call `preview1` and CPython calls `python::libc`. Both only translate: what a guest may
//! do to a file is decided in `fs`.

mod engine;
mod fs;
mod guest;
mod host;
mod memory;
mod module;
mod preview1;
mod python;

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::FromRawFd;
use std::path::Path;
use std::process::ExitCode;
use std::{env, thread};

use stockade_wasi_protocol as protocol;
use stockade_wasi_protocol::{Ending, Job, Report};

/// Waits for the job. A runner first does all that it can without one.
type NextJob<'a> = &'a dyn Fn() -> Result<Job, Ending>;

fn main() -> ExitCode {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    match args.split_first() {
        Some((version, task)) if version == protocol::VERSION => on_a_deep_stack(task),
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

fn on_a_deep_stack(task: &[OsString]) -> ExitCode {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(engine::THREAD_STACK_BYTES);
        match worker.spawn_scoped(scope, || perform(task)) {
            Ok(worker) => worker.join().unwrap_or(ExitCode::FAILURE),
            Err(error) => conclude(Err(error.into())),
        }
    })
}

fn perform(task: &[OsString]) -> ExitCode {
    let name = task.first().and_then(|name| name.to_str());
    match (name, task.get(1).map(Path::new)) {
        (Some("snapshot"), Some(directory)) => conclude(python::take_snapshot(directory)),
        (Some("compile"), None) => conclude(module::compile_stream()),
        (Some("python"), Some(directory)) => serve(|job| python::run(directory, job)),
        (Some("compiled"), Some(file)) => serve(|job| module::run_compiled(file, job)),
        (Some("module"), Some(file)) => serve(|job| module::run_source(file, job)),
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

fn serve(run: impl FnOnce(NextJob) -> Result<Report, Ending>) -> ExitCode {
    #[allow(unsafe_code)]
    // SAFETY: the library opens both descriptors for this process, and they are taken here once,
    // before anything else is opened.
    let (jobs, reports) = unsafe {
        (
            File::from_raw_fd(protocol::JOB_DESCRIPTOR),
            File::from_raw_fd(protocol::REPORT_DESCRIPTOR),
        )
    };
    let next_job = || protocol::receive(&jobs).map_err(guest::failed);
    let report = run(&next_job).unwrap_or_else(|ending| Report {
        ending,
        fuel: 0,
        refused: Vec::new(),
    });
    // The same code, so that the native sandbox reads the output of a failure for denials.
    match (protocol::send(&reports, &report), report.ending) {
        (Ok(()), Ending::Exited(code)) => ExitCode::from(code),
        _ => ExitCode::FAILURE,
    }
}
