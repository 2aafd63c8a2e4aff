//! `python` and `wasm`.

mod progress;

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use clap::ValueHint;
use stockade::{Command, SandboxError};
use stockade_sys::paths::RealPath;

use crate::boxes::step_aside;
use crate::options::Options;
use crate::run::run;

#[derive(clap::Args)]
pub struct Python {
    #[command(flatten)]
    pub options: Options,
    /// Use this wasip1 build of CPython instead of the built-in one
    #[arg(long, value_name = "FILE", help_heading = "Python")]
    python_wasm: Option<PathBuf>,
    /// Run CODE; what follows are its arguments
    #[arg(short, value_name = "CODE", num_args = 1.., allow_hyphen_values = true)]
    #[arg(help_heading = "Python")]
    code: Vec<OsString>,
    /// Run a module, such as unittest; what follows are its arguments
    #[arg(short, value_name = "MODULE", num_args = 1.., allow_hyphen_values = true)]
    #[arg(conflicts_with = "code", help_heading = "Python")]
    module: Vec<OsString>,
    /// The script, or - for standard input, and its arguments
    #[arg(value_name = "FILE", trailing_var_arg = true, value_hint = ValueHint::FilePath)]
    script: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Wasm {
    #[command(flatten)]
    pub options: Options,
    /// A wasip1 module, binary or text, and its arguments
    #[arg(value_name = "MODULE", required = true, trailing_var_arg = true)]
    #[arg(value_hint = ValueHint::FilePath)]
    module: Vec<OsString>,
}

impl Python {
    pub fn run(mut self) -> Result<u8, SandboxError> {
        step_aside(&mut self.options, "a guest");
        let mut words = self.code.iter().chain(&self.module).chain(&self.script);
        let mut command = match words.next() {
            None => Command::interactive_python(),
            Some(code) if !self.code.is_empty() => Command::python(code),
            Some(module) if !self.module.is_empty() => Command::python_module(module),
            Some(script) => {
                let outside = outside_the_workspace(script.as_ref(), &self.options);
                self.options.read.extend(outside);
                Command::python_file(script)
            }
        };
        if let Some(interpreter) = &self.python_wasm {
            let absolute = std::path::absolute(interpreter);
            command = command.python_wasm(absolute.as_ref().unwrap_or(interpreter));
        }
        run(
            &self.options,
            progress::shown(command.args(words), &self.options),
        )
    }
}

impl Wasm {
    pub fn run(mut self) -> Result<u8, SandboxError> {
        step_aside(&mut self.options, "a guest");
        let mut words = self.module.into_iter();
        let command = Command::wasm(words.next().unwrap_or_default()).args(words);
        run(&self.options, progress::shown(command, &self.options))
    }
}

/// A script that the user named and the workspace does not hold, which the guest may then read.
/// It goes by the spelling, so that no link in the workspace has a say.
fn outside_the_workspace(script: &Path, options: &Options) -> Option<PathBuf> {
    let workspace = options.grant().ok()?.workspace?.real_path().ok()?;
    let here = std::env::current_dir().ok();
    let start = here.filter(|here| here.starts_with(&workspace));
    let mut path = start.unwrap_or_else(|| workspace.clone());
    for component in script.components() {
        match component {
            Component::ParentDir => drop(path.pop()),
            other => path.push(other),
        }
    }
    let real = path.real_path().ok()?;
    let is_outside = !path.starts_with(&workspace) && !real.starts_with(&workspace);
    let mut grants = options.read.iter().chain(&options.write);
    let is_granted = grants.any(|at| at.real_path().is_ok_and(|at| real.starts_with(at)));
    (is_outside && !is_granted && real.is_file()).then_some(path)
}
