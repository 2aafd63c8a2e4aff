//! The subcommands.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, FromArgMatches, Parser, ValueHint};

use stockade::Command;

use crate::options::Options;
use crate::{policy, report, usage};

const RUN: &str = "Run a program confined";

/// Run code that you did not write, and learn exactly what held.
#[derive(Parser)]
#[command(
    name = "stockade",
    version,
    after_help = "Start with: stockade run -- cargo test"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub subcommand: Subcommand,
    #[arg(skip)]
    pub origins: Vec<policy::Origin>,
}

impl Arguments {
    /// The command line with the flags of the files added, or the exit status once it has been refused.
    pub fn with_policy() -> Result<Arguments, u8> {
        let misused = |error| usage::report(&error);
        let mut words: Vec<OsString> = std::env::args_os().collect();
        let parser = match words.get(1) {
            // Describing every subcommand takes a noticeable part of a short run.
            Some(word) if word == "run" => {
                let run = Run::augment_args(clap::Command::new("run")).about(RUN);
                clap::Command::new("stockade").subcommand(run)
            }
            _ => Arguments::command(),
        };
        // A recovery is followed by adding its flag to the command line, so the last value wins.
        let mut parser = parser.args_override_self(true);
        let mut matches = parser.try_get_matches_from_mut(&words).map_err(misused)?;
        let chosen = matches
            .subcommand()
            .and_then(|(name, given)| Some((parser.find_subcommand(name)?, given)));
        let has_options = |subcommand: &clap::Command| {
            subcommand
                .get_arguments()
                .any(|arg| arg.get_id() == "policy")
        };
        let (mut origins, mut flags) = (Vec::new(), [Vec::new(), Vec::new()]);
        if let Some((subcommand, given)) = chosen.filter(|(subcommand, _)| has_options(subcommand))
        {
            let options = Options::from_arg_matches(given).map_err(misused)?;
            // A checker's results must not depend on who runs it.
            let reads_config = subcommand.get_name() != "batch";
            let layers = policy::Layers::read(&options, subcommand, given, reads_config)
                .map_err(|error| report::refusal(&error, options.json))?;
            origins = layers.origins();
            flags = layers.flags();
            if !flags[0].is_empty() {
                // No option comes before the subcommand, which is so the second word.
                words.splice(2..2, flags[0].clone());
                matches = parser.try_get_matches_from_mut(words).map_err(misused)?;
            }
        }
        let mut arguments = Arguments::from_arg_matches_mut(&mut matches).map_err(misused)?;
        if let Subcommand::Explain { settings, .. } = &mut arguments.subcommand {
            settings.clone_from(&origins);
        }
        if let Some(options) = arguments.subcommand.options() {
            options.flags = flags;
        }
        arguments.origins = origins;
        // A short run would notice the time that freeing them takes.
        std::mem::forget((parser, matches));
        Ok(arguments)
    }
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    #[command(about = RUN)]
    Run(Run),
    /// Run a shell line confined, or start an interactive shell
    Sh {
        #[command(flatten)]
        options: Options,
        /// Change nothing: a client that takes this for a shell gives -c or -lc
        #[arg(short = 'c', short_alias = 'l', action = clap::ArgAction::Count)]
        _as_shell: u8,
        /// One argument, handed to the shell unchanged
        line: Option<OsString>,
    },
    /// Run a whole coding agent in a box, with its keys kept outside
    Agent(crate::agent::Agent),
    /// Let a box, or a run that asks, reach one more destination
    Allow(crate::asking::Allow),
    /// Run Python in a guest that reaches only the workspace and the granted paths
    Python(crate::guest::Python),
    /// Run a wasip1 module in the same way
    Wasm(crate::guest::Wasm),
    #[command(flatten)]
    Drafts(crate::drafts::Subcommand),
    #[command(flatten)]
    Boxes(crate::boxes::Subcommand),
    /// Import, list and remove the images that --image runs on
    #[command(subcommand)]
    Image(crate::images::Subcommand),
    /// Say what a run with these options would see and what would hold; run nothing
    Explain {
        #[command(flatten)]
        options: Options,
        #[arg(skip)]
        settings: Vec<policy::Origin>,
    },
    /// Try to break each guarantee on this machine, and say how to get what is missing
    Doctor(crate::doctor::Doctor),
    /// Show, install or remove the AppArmor profile that allows user namespaces on Ubuntu
    #[cfg(target_os = "linux")]
    Setup(crate::setup::Setup),
    /// Run a program confined, and report every program it ran and everything it was denied
    Trace(crate::trace::Trace),
    /// Show the workspace's stockade.toml, and use it from now on until it changes
    Trust { file: Option<PathBuf> },
    /// Serve the exec tool to an agent, as an MCP server on standard input and output
    Mcp(crate::mcp::Arguments),
    /// Run a command for each line of JSON, and print a line of JSON for each
    Batch(crate::batch::Arguments),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
pub struct Run {
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    pub options: Options,
}

impl Run {
    pub fn command(&self) -> Command {
        self.options.tools.program(&self.command)
    }
}

impl Subcommand {
    fn options(&mut self) -> Option<&mut Options> {
        match self {
            Subcommand::Trace(trace) => Some(&mut trace.run.options),
            Subcommand::Run(Run { options, .. })
            | Subcommand::Sh { options, .. }
            | Subcommand::Explain { options, .. } => Some(options),
            Subcommand::Agent(agent) => Some(&mut agent.options),
            Subcommand::Python(python) => Some(&mut python.options),
            Subcommand::Wasm(wasm) => Some(&mut wasm.options),
            Subcommand::Batch(batch) => Some(&mut batch.options),
            Subcommand::Mcp(mcp) => Some(&mut mcp.options),
            Subcommand::Boxes(subcommand) => subcommand.options(),
            #[cfg(target_os = "linux")]
            Subcommand::Setup(_) => None,
            Subcommand::Doctor(_)
            | Subcommand::Allow(_)
            | Subcommand::Drafts(_)
            | Subcommand::Image(_)
            | Subcommand::Trust { .. }
            | Subcommand::Completions { .. } => None,
        }
    }

    /// Whether a refusal goes to standard output as JSON.
    pub fn wants_json(&mut self) -> bool {
        match self {
            Subcommand::Doctor(doctor) => doctor.json,
            Subcommand::Drafts(subcommand) => subcommand.wants_json(),
            Subcommand::Boxes(subcommand) => subcommand.wants_json(),
            Subcommand::Image(subcommand) => subcommand.wants_json(),
            Subcommand::Mcp(_) => false,
            other => other.options().is_some_and(|options| options.json),
        }
    }
}
