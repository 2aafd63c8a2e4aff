//! Subcommands for the Python package, whose keyword arguments arrive here as flags.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, FromArgMatches};
use stockade::{
    Batch, BoxHandle, Cancellation, Command, Confined, DEFAULT_TIMEOUT, Keep, Outcome, PlacedFile,
    Sandbox, SandboxError,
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
    pub stdin_file: Option<PathBuf>,
    pub files: Vec<PlacedFile>,
    pub fetch: Vec<String>,
}

impl Call<'_> {
    /// Calls that are given the same `base` share the sandboxes that it prepares.
    pub fn run(
        self,
        base: &Confined,
        cancellation: &Cancellation,
    ) -> Result<Outcome, SandboxError> {
        let options = options(self.name(), &self.flags, &["box_name"])?;
        let sandbox = options.sandbox_from(base.clone())?;
        let Some(name) = &options.box_name else {
            return self.run_in(&sandbox, &options, cancellation);
        };
        let workspace = options
            .grant_without_toolchain()?
            .workspace
            .unwrap_or_default();
        self.run_in(&sandbox.join_box(workspace, name)?, &options, cancellation)
    }

    fn name(&self) -> &'static str {
        ["sh", "python"]
            .into_iter()
            .find(|it| *it == self.subcommand)
            .unwrap_or("run")
    }

    fn run_in(
        self,
        sandbox: &dyn Sandbox,
        options: &Options,
        cancellation: &Cancellation,
    ) -> Result<Outcome, SandboxError> {
        let first = self.words.first().cloned().unwrap_or_default();
        let given = match self.name() {
            "sh" => Some(Command::shell(first)),
            "python" => Some(Command::python(first).args(self.words.iter().skip(1))),
            _ => None,
        };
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

        let mut command = run::configure(command, options, &grant)
            .timeout(options.timeout.unwrap_or(DEFAULT_TIMEOUT))
            .cancellation(cancellation)
            .null_stdin();
        command = self.cwd.into_iter().fold(command, Command::current_dir);
        command = self.stdin.into_iter().fold(command, Command::stdin);
        command = (self.stdin_file.into_iter()).try_fold(command, Command::stdin_file)?;
        command = self.fetch.into_iter().fold(command, Command::fetch);
        let mut outcome = match is_artefact {
            true => (options.tools.runners(grant.workspace.as_deref())?)
                .run(sandbox, &command, &grant)?,
            false => sandbox.run(&command, &grant)?,
        };
        // The outcome says so if this fails.
        let _ = run::apply_if_asked(options, &grant, &mut outcome);
        Ok(outcome)
    }
}

/// A box that this process keeps, or has joined.
pub struct Session {
    pub handle: BoxHandle,
    options: Options,
}

impl Session {
    /// With no `name`, nothing of it is kept. A named one that is up already is joined.
    pub fn open(
        base: &Confined,
        name: Option<String>,
        flags: &[OsString],
    ) -> Result<Session, SandboxError> {
        let options = options("run", flags, &["box_name", "draft", "discard"])?;
        let (sandbox, grant) = (
            options.sandbox_from(base.clone())?,
            options.grant_with_toolchain()?,
        );
        let workspace = grant.workspace.clone().unwrap_or_default();
        let joined = name
            .as_ref()
            .map(|name| sandbox.join_box(workspace, name))
            .transpose()?;
        let handle = match joined {
            Some(joined) if joined.admits(&grant)? => joined,
            _ => sandbox.start_box(&grant.keep(name.map_or(Keep::Nothing, Keep::Named)))?,
        };
        Ok(Session { handle, options })
    }

    pub fn fork(&self, base: &Confined, name: Option<String>) -> Result<Session, SandboxError> {
        let mut options = self.options.clone();
        // One port of the host's leads to one box.
        options.publish.clear();
        options.workspace = Some(self.handle.workspace().into());
        let grant = options
            .grant_with_toolchain()?
            .keep(name.map_or(Keep::Nothing, Keep::Named));
        let handle = options
            .sandbox_from(base.clone())?
            .fork_box(&self.handle, &grant)?;
        Ok(Session { handle, options })
    }

    /// What the box was given for its commands holds for each that does not say otherwise.
    pub fn run(
        &self,
        call: Call<'_>,
        cancellation: &Cancellation,
    ) -> Result<Outcome, SandboxError> {
        let flags = [&call.flags[..], &["--no-policy".into()]].concat();
        let (mut own, base) = (options(call.name(), &flags, &[])?, &self.options);
        own.workspace = Some(self.handle.workspace().into());
        (own.timeout, own.max_output) = (
            own.timeout.or(base.timeout),
            own.max_output.or(base.max_output),
        );
        own.output_limit = own.output_limit.or(base.output_limit);
        (own.apply, own.tools) = (own.apply || base.apply, base.tools.clone());
        own.env.splice(..0, base.env.iter().cloned());
        call.run_in(&self.handle, &own, cancellation)
    }
}

/// The batch that `stockade batch` would make of these flags, and of lines in these `files`.
pub fn batch(
    base: &Confined,
    flags: &[OsString],
    files: &[PathBuf],
) -> Result<Batch, SandboxError> {
    let options = options("batch", flags, &["draft", "box_name", "apply"])?;
    crate::batch::from_options(&options, options.sandbox_from(base.clone())?, files)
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
    let [added, _] = policy::Layers::read(&options, &parser, &given, false)?.flags();
    if added.is_empty() {
        return Ok(options);
    }
    let all = parser.try_get_matches_from_mut(added.iter().chain(flags));
    Options::from_arg_matches(&all.map_err(misused)?).map_err(misused)
}
