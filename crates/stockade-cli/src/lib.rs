//! The `stockade` command: a thin front end over the library.
//!
//! It is a library only so that the Python package can share its options. None of it is stable.

mod agent;
mod arguments;
mod asking;
mod batch;
mod boxes;
mod changes;
mod doctor;
mod drafts;
pub mod embedded;
mod guest;
mod images;
mod lines;
mod mcp;
mod options;
mod policy;
mod receipt;
mod report;
mod run;
#[cfg(target_os = "linux")]
mod setup;
mod shell;
mod shell_prefix;
#[cfg_attr(windows, path = "signals_windows.rs")]
mod signals;
mod tools;
mod trace;
mod usage;

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;
use stockade::SandboxError;

use arguments::{Arguments, Subcommand};

/// Carries out this process's command line.
pub fn main() -> ExitCode {
    // The home is then looked up among the accounts.
    #[cfg(target_os = "linux")]
    if std::env::var_os("HOME").is_none_or(|home| home.is_empty()) {
        stockade_sys::name_services::use_only(c"passwd", c"files");
    }
    #[cfg(target_os = "linux")]
    match std::env::args_os()
        .nth(1)
        .as_ref()
        .and_then(|word| word.to_str())
    {
        Some(boxes::keeper::SUBCOMMAND) => return boxes::keeper::main().into(),
        // A command that joins a box has no use for a helper of its own.
        Some("run" | "sh" | "python") if !std::env::args_os().any(names_a_box) => {
            stockade_sys::expect_one_run();
        }
        _ => {}
    }
    let (mut subcommand, origins) = match Arguments::with_policy() {
        Ok(arguments) => (arguments.subcommand, arguments.origins),
        Err(status) => return status.into(),
    };
    let wants_json = subcommand.wants_json();
    dispatch(subcommand)
        .map_err(|error| policy::with_origin(error, &origins))
        .unwrap_or_else(|error| report::refusal(&error, wants_json))
        .into()
}

#[cfg(target_os = "linux")]
fn names_a_box(word: std::ffi::OsString) -> bool {
    word == "--box" || word.as_encoded_bytes().starts_with(b"--box=")
}

/// Carries out a subcommand, and returns the exit status.
fn dispatch(subcommand: Subcommand) -> Result<u8, SandboxError> {
    match subcommand {
        Subcommand::Run(run) => {
            run::artefact(&run.options, run.command()).map(|(_, status)| status)
        }
        Subcommand::Trace(mut trace) => trace.run(),
        Subcommand::Sh { options, line, .. } => shell::run(options, line),
        Subcommand::Agent(agent) => agent.run(),
        Subcommand::Allow(allow) => allow.run().map(|()| 0).map_err(shell::if_inside),
        Subcommand::Python(python) => python.run(),
        Subcommand::Wasm(wasm) => wasm.run(),
        Subcommand::Drafts(subcommand) => drafts::run(subcommand)
            .map(|()| 0)
            .map_err(shell::if_inside),
        Subcommand::Boxes(subcommand) => {
            boxes::run(subcommand).map(|()| 0).map_err(shell::if_inside)
        }
        Subcommand::Image(subcommand) => images::run(subcommand).map(|()| 0),
        Subcommand::Explain { options, settings } => run::explain(&options, &settings).map(|()| 0),
        Subcommand::Doctor(doctor) => doctor.run(),
        #[cfg(target_os = "linux")]
        Subcommand::Setup(setup) => setup.run().map(|()| 0),
        Subcommand::Trust { file } => policy::trust::run(file).map(|()| 0),
        Subcommand::Mcp(arguments) => mcp::run(&arguments),
        Subcommand::Batch(arguments) => batch::run(&arguments),
        Subcommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "stockade", &mut script);
            report::print(|out| out.write_all(&script)).map(|()| 0)
        }
    }
}
