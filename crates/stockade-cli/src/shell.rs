//! `sh`, and making it plain to a person that they are inside a sandbox.

use std::ffi::OsString;
use std::io::{IsTerminal, stdin};

use stockade::{Command, SandboxError};

use crate::options::Options;
use crate::{report, run, shell_prefix};

pub fn run(mut options: Options, line: Option<OsString>) -> Result<u8, SandboxError> {
    if let Some(line) = line {
        return shell_prefix::run(&options, line);
    }
    if stdin().is_terminal() && !options.json {
        introduce(&mut options);
    }
    run::run(&options, Command::interactive_shell())
}

fn introduce(options: &mut Options) {
    let writes = match (&options.box_name, &options.draft) {
        _ if options.read_only => "the workspace is read-only".into(),
        _ if options.apply => "changes are applied when it exits".into(),
        (Some(name), _) => format!("it is in box {name}, whose draft takes its changes"),
        (_, Some(name)) => format!("changes go to draft {name}"),
        _ if !options.write.is_empty() => "only what --write grants is changed in place".into(),
        _ if options.discard => "changes are thrown away".into(),
        _ => "changes go to a draft".into(),
    };
    if !options.quiet {
        report::say(&format!(
            "this shell is confined: {writes}; `exit` leaves it"
        ));
    }
    // The name comes from the variable, and so is never read as shell syntax.
    let mark = match options.box_name {
        Some(_) => "(stockade:$STOCKADE) ",
        None => "(stockade) ",
    };
    // A system's bashrc sets its own prompt, before which bash then puts the mark.
    let marking =
        format!("PROMPT_COMMAND=case $PS1 in '(stockade'*) ;; *) PS1='{mark}'$PS1 ;; esac");
    if cfg!(unix) {
        options.env.splice(
            ..0,
            [format!("PS1={mark}\\$ "), marking].map(OsString::from),
        );
    }
}

/// Whether this is running in one of Stockade's own sandboxes. A path there is someone else's use
/// of the name.
pub fn is_inside() -> bool {
    let value = std::env::var("STOCKADE").unwrap_or_default();
    !value.is_empty() && !value.contains(std::path::is_separator)
}

pub const OUTSIDE: &str =
    "this is inside a sandbox, which sees no draft or box of the host's: run it outside";

/// Gives the refusal of a command that finds no draft or box the recovery that works.
pub fn if_inside(mut error: SandboxError) -> SandboxError {
    if let (SandboxError::InvalidArgs(refusal) | SandboxError::Setup(refusal), true) =
        (&mut error, is_inside())
    {
        refusal.recovery = OUTSIDE.into();
    }
    error
}
