//! `stockade batch`: the library's `Batch`, fed from a file or standard input.

mod input;
mod output;
mod workers;

use std::num::NonZero;
use std::path::PathBuf;

use clap::ValueHint;
use stockade::{Batch, Confined, GrantSet, SandboxError};
use stockade_sys::paths::RealPath;

use crate::options::Options;
use crate::report::say;
use input::Input;
use output::Output;

#[derive(clap::Args, Debug)]
#[command(
    mut_arg("json", |arg| arg.hide(true)),
    mut_arg("receipt", |arg| arg.hide(true)),
    mut_arg("draft", |arg| arg.hide(true)),
    mut_arg("discard", |arg| arg.hide(true)),
    mut_arg("box_name", |arg| arg.hide(true)),
    mut_arg("no_box", |arg| arg.hide(true)),
    mut_arg("apply", |arg| arg.hide(true)),
    mut_arg("quiet", |arg| arg.help("Show no progress and no summary")),
    mut_arg("timeout", |arg| arg.help("Allow no line longer than this [default: 10m, or what a line asks for]")),
    after_help = r#"A line looks like: {"id": 1, "arm": {"shell": {"text": "sh a.sh"}}, "files": {"a.sh": "echo hi"}}"#
)]
pub struct Arguments {
    /// JSON Lines, or - for standard input [default: -]
    #[arg(value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
    /// Run this many lines at a time [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    #[command(flatten)]
    pub options: Options,
}

/// Answers every line, and returns the exit status.
pub fn run(arguments: &Arguments) -> Result<u8, SandboxError> {
    let options = &arguments.options;
    if options.receipt.is_some() {
        let subject = "--receipt is for one run, and every result goes to standard output";
        return Err(SandboxError::invalid_args(
            "run a batch",
            subject,
            "redirect that instead",
        ));
    }
    options.expect_untyped(
        &["box", "apply"],
        "run a batch",
        "drop it: each line starts from the real tree",
    )?;
    stockade_sys::use_one_heap();
    let input = Input::open(arguments.file.as_deref())?;
    // Where a stream has no such name, it leads to no file.
    let named = arguments.file.clone().filter(|path| path != "-");
    let own = [named.unwrap_or("/dev/stdin".into()), "/dev/stdout".into()];
    let batch = from_options(options, options.sandbox()?, &own)?;
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    let jobs = arguments.jobs.map_or_else(cores, usize::from);
    let output = Output::new(input.length, options);
    workers::run(batch, input, output, jobs)
}

/// `own` are the batch's input and output, which hold other lines' tests and answers.
pub fn from_options(
    options: &Options,
    sandbox: Confined,
    own: &[PathBuf],
) -> Result<Batch, SandboxError> {
    let (grant, files) = (options.grant()?, own.iter().flat_map(|it| it.real_path()));
    let files = Vec::from_iter(files.filter(|path| path.is_file()));
    let hiding = files.iter().fold(grant.clone(), GrantSet::hide);
    let batch = match Batch::new(sandbox.clone(), hiding) {
        Err(refusal) if !files.is_empty() => {
            let batch = Batch::new(sandbox, grant)?;
            if !options.quiet {
                say(&format!(
                    "a line may be able to read the batch's own input and output: {}",
                    refusal.refusal().subject
                ));
            }
            batch
        }
        made => made?,
    };
    let kept = options
        .max_output
        .map(|bytes| bytes.try_into().unwrap_or(usize::MAX));
    Ok((kept.into_iter()).fold(batch.timeout(options.timeout), Batch::max_output))
}
