//! `diff`, `apply`, `undo`, `discard` and `drafts`.

mod apply;
mod diff;
mod discard;
mod interactive;
mod list;
mod undo;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use stockade::{Drafts, SandboxError};

use crate::policy::Layers;
use crate::report;
pub use list::format_age;

#[derive(Debug, clap::Subcommand)]
pub enum Subcommand {
    /// Show what a run wrote, as a git-style patch
    Diff(diff::Arguments),
    /// Move a draft's changes into the real tree
    Apply(apply::Arguments),
    /// Reverse the last apply
    Undo(undo::Arguments),
    /// Throw a draft away, or its changes at some paths
    Discard(discard::Arguments),
    /// List the workspace's drafts
    Drafts(list::Arguments),
}

impl Subcommand {
    pub fn wants_json(&self) -> bool {
        match self {
            Subcommand::Diff(arguments) => arguments.json,
            Subcommand::Apply(arguments) => arguments.json,
            Subcommand::Undo(arguments) => arguments.json,
            Subcommand::Discard(_) => false,
            Subcommand::Drafts(arguments) => arguments.json,
        }
    }
}

pub fn run(subcommand: Subcommand) -> Result<(), SandboxError> {
    match subcommand {
        Subcommand::Diff(arguments) => diff::run(arguments),
        Subcommand::Apply(arguments) => apply::run(arguments),
        Subcommand::Undo(arguments) => undo::run(arguments),
        Subcommand::Discard(arguments) => discard::run(arguments),
        Subcommand::Drafts(arguments) => list::run(arguments),
    }
}

#[derive(Debug, clap::Args)]
pub struct Workspace {
    /// The tree whose drafts are meant [default: the enclosing git work tree, else the current directory]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

impl Workspace {
    pub fn named(&self) -> Option<&Path> {
        self.workspace.as_deref()
    }

    pub fn path(&self) -> Result<PathBuf, SandboxError> {
        let found = || stockade::find_workspace(&current_directory()?);
        self.workspace.clone().map_or_else(found, Ok)
    }

    /// The draft that is named, or else that of the box which the user's files name, if it has one.
    fn or_the_box(&self, draft: Option<String>) -> Result<Option<String>, SandboxError> {
        match draft
            .is_none()
            .then(|| Layers::configured_box(self.named()))
            .flatten()
        {
            Some(name) => Ok(self.drafts()?.has(&name)?.then_some(name)),
            None => Ok(draft),
        }
    }

    fn drafts(&self) -> Result<Drafts, SandboxError> {
        Drafts::of(self.path()?)
    }

    /// The same, saying so if an interrupted apply had to be put right first, or a run was killed.
    pub fn recovered_drafts(&self) -> Result<Drafts, SandboxError> {
        let drafts = self.drafts()?;
        drafts.recover()?.into_iter().for_each(say);
        drafts.rescue().iter().for_each(say);
        Ok(drafts)
    }
}

fn current_directory() -> Result<PathBuf, SandboxError> {
    std::env::current_dir().map_err(|error| {
        SandboxError::setup(
            "find the current directory",
            error.to_string(),
            "change to one that exists",
        )
    })
}

/// Paths on the command line start from the current directory, as git's do.
fn from_current_directory(paths: &[PathBuf]) -> Result<Vec<PathBuf>, SandboxError> {
    paths
        .iter()
        .map(|path| Ok(current_directory()?.join(path)))
        .collect()
}

fn say(line: impl ToString) {
    report::say(&line.to_string());
}

/// A patch has many short lines, so they are not written one by one.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), SandboxError> {
    report::print(|out| {
        let mut out = BufWriter::new(out);
        write(&mut out).and_then(|()| out.flush())
    })
}
