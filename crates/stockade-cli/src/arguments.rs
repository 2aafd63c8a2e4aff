//! The subcommands.

use std::ffi::OsString;

use clap::{Parser, ValueHint};

use crate::options::Options;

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
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Run a program confined
    Run {
        #[command(flatten)]
        options: Options,
        /// The program and its arguments
        #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
        #[arg(value_hint = ValueHint::CommandWithArguments)]
        command: Vec<OsString>,
    },
    /// Run a shell line confined, or start an interactive shell
    Sh {
        #[command(flatten)]
        options: Options,
        /// One argument, handed to the shell unchanged
        line: Option<OsString>,
    },
    /// Run Python in a guest that reaches only the workspace and the granted paths
    Python(crate::guest::Python),
    /// Run a wasip1 module in the same way
    Wasm(crate::guest::Wasm),
    #[command(flatten)]
    Drafts(crate::drafts::Subcommand),
    /// Say what a run with these options would see and what would hold; run nothing
    Explain {
        #[command(flatten)]
        options: Options,
    },
    /// Serve the exec tool to an agent, as an MCP server on standard input and output
    Mcp(crate::mcp::Arguments),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Subcommand {
    /// Whether a refusal goes to standard output as JSON.
    pub fn wants_json(&self) -> bool {
        match self {
            Subcommand::Run { options, .. }
            | Subcommand::Sh { options, .. }
            | Subcommand::Explain { options } => options.json,
            Subcommand::Python(python) => python.options.json,
            Subcommand::Wasm(wasm) => wasm.options.json,
            Subcommand::Drafts(subcommand) => subcommand.wants_json(),
            Subcommand::Mcp(_) | Subcommand::Completions { .. } => false,
        }
    }
}
