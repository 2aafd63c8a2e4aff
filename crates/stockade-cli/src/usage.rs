//! Turns a usage error into a refusal like any other: one line, with a recovery.

use std::error::Error;
use std::io::Write;

use clap::error::{ContextKind, ErrorKind};
use stockade::SandboxError;

use crate::report;

/// Reports what clap stopped at, and returns the exit status.
pub fn report(error: &clap::Error) -> u8 {
    if matches!(
        error.kind(),
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion
    ) {
        return error.print().map_or(1, |()| 0);
    }
    if error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        let _ = write!(std::io::stderr(), "{}", error.render());
        return 125;
    }
    let mut options = std::env::args_os().take_while(|word| word != "--");
    report::refusal(&refusal(error), options.any(|word| word == "--json"))
}

pub fn refusal(error: &clap::Error) -> SandboxError {
    let context = |kind| {
        error
            .get(kind)
            .map(ToString::to_string)
            .filter(|text| !text.is_empty())
    };
    let own = error
        .source()
        .and_then(|source| source.downcast_ref::<SandboxError>());
    if let Some(refusal) = own.map(SandboxError::refusal) {
        let flag = context(ContextKind::InvalidArg).unwrap_or_default();
        let flag = flag.split(' ').next().unwrap_or_default();
        return SandboxError::invalid_args(
            format!("read {flag}"),
            &refusal.subject,
            &refusal.recovery,
        );
    }
    let rendered = error.render().to_string();
    let first_paragraph = rendered.split("\n\n").next().unwrap_or_default();
    let words: Vec<&str> = first_paragraph
        .trim_start_matches("error:")
        .split_whitespace()
        .collect();
    let similar =
        context(ContextKind::SuggestedArg).or_else(|| context(ContextKind::SuggestedSubcommand));
    let recovery = match (similar, error.kind()) {
        (Some(similar), _) => format!("try {similar}, or see --help"),
        (None, ErrorKind::InvalidSubcommand) => "to run a program, write `stockade run -- PROGRAM`".into(),
        (None, ErrorKind::UnknownArgument) => {
            "see --help; a program's own options go after it, an agent's after --, and a shell line is one quoted argument".into()
        }
        (None, _) => "see --help".into(),
    };
    SandboxError::invalid_args("read the command line", words.join(" "), recovery)
}
