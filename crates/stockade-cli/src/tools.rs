//! The options for hermetic runs, tools and runners.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use stockade::{Command, Runners, SandboxError, Slot, Toolchain};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Tools and runners", about = None, long_about = None)]
pub struct ToolOptions {
    /// Show no host program but the loader, sh, env and what is declared
    #[arg(long)]
    pub hermetic: bool,
    /// Declare a program, by name or path, or a directory of them
    #[arg(long, value_name = "PROGRAM")]
    pub tool: Vec<OsString>,
    /// Declare a toolchain, and run the program through the runner that it names
    #[arg(long, value_name = "DIR")]
    pub toolchain: Option<PathBuf>,
    /// The store that holds the toolchain [default: two levels above it]
    #[arg(long, value_name = "DIR")]
    pub store: Option<PathBuf>,
    /// Run the program through this one
    #[arg(long, value_name = "PROGRAM")]
    pub runner: Option<OsString>,
    /// Use the policy's runner for this target
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// The runner for a target; a policy writes it as [target.TRIPLE] runner
    #[arg(long, value_name = "TRIPLE=PROGRAM", value_parser = pair)]
    pub target_runner: Vec<(String, String)>,
    /// A dependency's runner, which yields to the project's
    #[arg(long, value_name = "PROGRAM")]
    pub dependency_runner: Option<OsString>,
    /// Execute the program directly, whatever runner is named
    #[arg(long)]
    pub no_runner: bool,
}

fn pair(text: &str) -> Result<(String, String), SandboxError> {
    match text.split_once('=') {
        Some((target, program)) if !target.is_empty() && !program.is_empty() => {
            Ok((target.into(), program.into()))
        }
        _ => Err(SandboxError::invalid_args(
            "read a runner",
            format!("'{text}' is not one"),
            "write TRIPLE=PROGRAM",
        )),
    }
}

impl ToolOptions {
    pub fn runners(&self, workspace: Option<&Path>) -> Result<Runners, SandboxError> {
        let for_target = self
            .target_runner
            .iter()
            .rfind(|(target, _)| Some(target) == self.target.as_ref());
        let project = self
            .runner
            .clone()
            .or(for_target.map(|(_, program)| program.into()));
        let find = |path| Toolchain::find(path, self.store.as_deref(), workspace);
        let mut runners = Runners::new(Slot::Run);
        runners.none = self.no_runner;
        runners.project = project.map(PathBuf::from);
        runners.dependency = self.dependency_runner.clone().map(PathBuf::from);
        runners.toolchain = self.toolchain.as_ref().map(find).transpose()?;
        Ok(runners)
    }

    /// The command for a program and its arguments.
    pub fn program(&self, words: &[OsString]) -> Command {
        let mut words = words.iter();
        let mut program = PathBuf::from(words.next().cloned().unwrap_or_default());
        let is_name = program.parent() == Some("".as_ref());
        if is_name && self.names_an_artefact() && program.is_file() {
            program = PathBuf::from(".").join(program);
        }
        Command::new(program).args(words)
    }

    /// Whether the program is something that was built, and not a name to look up.
    fn names_an_artefact(&self) -> bool {
        self.toolchain.is_some() || self.target.is_some() || self.no_runner
    }

    /// Refuses a runner where there is no artefact to give it.
    pub fn expect_no_runner(&self) -> Result<(), SandboxError> {
        match self.runner.as_ref().or(self.dependency_runner.as_ref()) {
            Some(runner) if !self.no_runner => Err(SandboxError::invalid_args(
                format!("use the runner {}", runner.display()),
                "there is no artefact to give it",
                "use `stockade run`, or drop the runner",
            )),
            _ => Ok(()),
        }
    }
}
