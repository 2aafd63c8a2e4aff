//! Subcommands for the Python package, whose keyword arguments arrive here as flags.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, FromArgMatches};
use stockade::{
    Batch, Cancellation, Command, Confined, DEFAULT_TIMEOUT, Outcome, PlacedFile, Sandbox,
    SandboxError,
};

use crate::options::Options;
use crate::{policy, run, usage};

/// These say where the command line prints its result.
const PRINTING: &[&str] = &["json", "receipt", "quiet"];

/// One run, with its output captured.
pub struct Call<'a> {
    /// `run`, `sh` or `python`.
    pub subcommand: String,
    pub flags: Vec<OsString>,
    /// The program, the shell line or the Python code, and then its arguments.
    pub words: Vec<OsString>,
    pub cwd: Option<PathBuf>,
    pub stdin: Option<&'a [u8]>,
    pub files: Vec<PlacedFile>,
}

impl Call<'_> {
    /// Calls that are given the same `base` share the sandboxes that it prepares.
    pub fn run(
        self,
        base: &Confined,
        cancellation: &Cancellation,
    ) -> Result<Outcome, SandboxError> {
        let first = self.words.first().cloned().unwrap_or_default();
        let rest = self.words.iter().skip(1);
        let (name, given) = match self.subcommand.as_str() {
            "sh" => ("sh", Some(Command::shell(first))),
            "python" => ("python", Some(Command::python(first).args(rest))),
            _ => ("run", None),
        };
        let options = options(name, &self.flags, &[])?;
        let is_artefact = given.is_none();
        let (command, mut grant) = match given {
            Some(command) => (command, options.grant()?),
            None => (
                options.tools.program(&self.words),
                options.grant_without_toolchain()?,
            ),
        };
        grant = grant.execute(command.get_program());
        grant.files = self.files;

        let mut command = run::configure(command, &options, &grant)
            .timeout(options.timeout.unwrap_or(DEFAULT_TIMEOUT))
            .cancellation(cancellation)
            .null_stdin();
        command = self.cwd.into_iter().fold(command, Command::current_dir);
        command = self.stdin.into_iter().fold(command, Command::stdin);
        let sandbox = options.sandbox_from(base.clone())?;
        match is_artefact {
            true => {
                (options.tools.runners(grant.workspace.as_deref())?).run(&sandbox, &command, &grant)
            }
            false => sandbox.run(&command, &grant),
        }
    }
}

/// The batch that `stockade batch` would make of these flags.
pub fn batch(base: &Confined, flags: &[OsString]) -> Result<Batch, SandboxError> {
    let options = options("batch", flags, &["draft"])?;
    crate::batch::from_options(&options, options.sandbox_from(base.clone())?)
}

/// The flags together with the policy's, less those of its keys that are `spared`.
fn options(
    subcommand: &'static str,
    flags: &[OsString],
    spared: &[&str],
) -> Result<Options, SandboxError> {
    let bare = clap::Command::new(subcommand)
        .no_binary_name(true)
        .disable_help_flag(true);
    let hide = |parser: clap::Command, name: &&str| parser.mut_arg(name, |arg| arg.hide(true));
    let mut parser = PRINTING
        .iter()
        .chain(spared)
        .fold(Options::augment_args(bare), hide);
    let misused = |error| usage::refusal(&error);
    let given = parser.try_get_matches_from_mut(flags).map_err(misused)?;
    let options = Options::from_arg_matches(&given).map_err(misused)?;
    if options.json || options.quiet || options.receipt.is_some() {
        let subject = "json, receipt and quiet are for the command line";
        return Err(SandboxError::invalid_args(
            "read the options",
            subject,
            "use the returned result",
        ));
    }
    let added = policy::Layers::read(&options, &parser, &given, false)?.flags();
    if added.is_empty() {
        return Ok(options);
    }
    let all = parser.try_get_matches_from_mut(added.iter().chain(flags));
    Options::from_arg_matches(&all.map_err(misused)?).map_err(misused)
}
