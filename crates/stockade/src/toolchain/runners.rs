//! Which program runs an artefact.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use stockade_policy::{GrantSet, Outcome, Runner, RunnerSource, SandboxError};

use super::{Toolchain, store};
use crate::base::resolve::real_path_of;
use crate::request::{Command, Sandbox};

/// What is to be done with an artefact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Slot {
    /// Execute it.
    Run,
    /// Write it to a device.
    Flash,
    /// Watch a device that runs it.
    Monitor,
    /// Execute it under a debugger.
    Debug,
}

/// The runners on offer for one slot. The project's comes first, then a dependency's, and last the
/// toolchain's, which answers for [`Slot::Run`] only.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Runners {
    /// The slot that `project` and `dependency` are for.
    pub slot: Slot,
    /// Executes the artefact directly, whatever is on offer.
    pub none: bool,
    /// The program that the project names.
    pub project: Option<PathBuf>,
    /// The program that a dependency names.
    pub dependency: Option<PathBuf>,
    /// The toolchain that built the artefact.
    pub toolchain: Option<Toolchain>,
}

impl Runners {
    /// Nothing on offer for `slot`.
    pub fn new(slot: Slot) -> Self {
        Runners {
            slot,
            none: false,
            project: None,
            dependency: None,
            toolchain: None,
        }
    }

    /// The runner that wins. With none, the artefact is executed directly.
    pub fn choose(&self) -> Option<Runner> {
        let toolchain = self.toolchain.as_ref().filter(|_| self.slot == Slot::Run);
        let offers = [
            (self.project.as_deref(), RunnerSource::Project),
            (self.dependency.as_deref(), RunnerSource::Dependency),
            (toolchain.and_then(Toolchain::runner), RunnerSource::Payload),
        ];
        let mut offers = offers.into_iter().filter(|_| !self.none);
        offers.find_map(|(program, source)| Some(Runner::new(program?, source)))
    }

    /// Runs the program of `artefact` through the chosen runner. The toolchain and the runner's
    /// package are added to the grant, which must allow the artefact to start.
    pub fn run(
        &self,
        sandbox: &dyn Sandbox,
        artefact: &Command,
        grant: &GrantSet,
    ) -> Result<Outcome, SandboxError> {
        crate::request::admit(artefact, grant)?;
        let (mut command, mut grant) = (artefact.clone(), grant.clone());
        self.declare(&mut grant)?;
        let runner = self.choose();
        if let Some(runner) = &runner {
            let artefact = std::mem::replace(&mut command.program, runner.program.clone().into());
            command.args.insert(0, not_an_option(artefact));
            grant = grant.execute(&runner.program);
        }
        let mut outcome = sandbox.run(&command, &grant)?;
        let ignored = self.toolchain.as_ref().and_then(Toolchain::note);
        let mattered = runner.is_none() && !self.none && self.slot == Slot::Run;
        outcome
            .notes
            .extend(ignored.filter(|_| mattered).map(String::from));
        outcome.runner = runner;
        Ok(outcome)
    }

    /// Adds the toolchain and the chosen runner's package to the tools of `grant`.
    pub fn declare(&self, grant: &mut GrantSet) -> Result<(), SandboxError> {
        if let Some(runner) = self.choose() {
            grant.tools.extend(self.package_of(&runner, grant)?);
        }
        if let Some(toolchain) = &self.toolchain {
            // Its directory goes on a hermetic run's PATH.
            let frontend = toolchain
                .frontend()
                .and_then(Path::parent)
                .map(real_path_of);
            grant
                .tools
                .extend(frontend.filter(|at| at.is_dir() && at.starts_with(toolchain.root())));
            grant.tools.push(toolchain.root().into());
        }
        Ok(())
    }

    fn package_of(
        &self,
        runner: &Runner,
        grant: &GrantSet,
    ) -> Result<Option<PathBuf>, SandboxError> {
        let program = &runner.program;
        let is_name = program.parent() == Some(Path::new(""));
        if program.is_relative() && !is_name {
            // It is taken from where the command starts, in the workspace.
            return Ok(None);
        }
        if !is_name && !program.is_file() {
            return Err(SandboxError::program_not_found(
                format!("use the runner {}", program.display()),
                "there is no such file",
                "install it, or choose another with --runner or --no-runner",
            ));
        }
        let real = real_path_of(program);
        let package = self
            .toolchain
            .as_ref()
            .filter(|_| !is_name)
            .and_then(|toolchain| match &toolchain.store {
                _ if real.starts_with(toolchain.root()) => Some(toolchain.root().into()),
                Some(store) => store::package_of(store, &real),
                None => None,
            });
        let in_workspace =
            (grant.workspace.iter()).any(|tree| real.starts_with(real_path_of(tree)));
        Ok(package.or_else(|| (is_name || !in_workspace).then(|| program.clone())))
    }
}

fn not_an_option(artefact: OsString) -> OsString {
    match artefact.as_encoded_bytes().starts_with(b"-") {
        true => Path::new(".").join(artefact).into(),
        false => artefact,
    }
}
