//! The variables that a command is given.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use stockade_policy::{GrantSet, SandboxError};

#[cfg(windows)]
#[path = "environment_windows.rs"]
mod system;

#[cfg(unix)]
mod system {
    pub const HOME_NAMES: &[&str] = &["HOME"];
    pub const TEMPORARY_NAMES: &[&str] = &["TMPDIR"];
    pub const ESSENTIAL: &[&str] = &[];
    /// Where programs are looked for when `PATH` is unset.
    pub const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
}

pub(crate) use system::{HOME_NAMES, TEMPORARY_NAMES};

/// Set in every sandbox: to the name of its box, or to 1.
pub(crate) const INSIDE: &str = "STOCKADE";

const ALWAYS_PASSED: &[&str] = &["PATH", "LANG", "LC_ALL", "TZ"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// The caller's path, language and time zone, and nothing else.
    pub fn basic() -> Self {
        Environment::basic_of(None)
    }

    /// The same for a `caller` that may be another process.
    pub fn basic_of(caller: Option<&Environment>) -> Self {
        let mut environment = Environment::default();
        for name in ALWAYS_PASSED.iter().chain(system::ESSENTIAL) {
            environment.pass_from(caller, name);
        }
        environment
    }

    /// A variable of `caller`, or with none of this process.
    pub fn of_caller(caller: Option<&Environment>, name: impl AsRef<OsStr>) -> Option<OsString> {
        caller.map_or_else(|| env::var_os(&name), |it| it.0.get(name.as_ref()).cloned())
    }

    pub fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        // Windows ignores the case of a name, and wants them sorted without it.
        let name = match cfg!(windows) {
            true => name.as_ref().to_ascii_uppercase(),
            false => name.as_ref().into(),
        };
        self.0.insert(name, value.as_ref().into());
    }

    /// Passes on the caller's variable. One that is unset stays unset.
    pub fn pass(&mut self, name: impl AsRef<OsStr>) {
        self.pass_from(None, name);
    }

    pub fn pass_from(&mut self, caller: Option<&Environment>, name: impl AsRef<OsStr>) {
        if let Some(value) = Environment::of_caller(caller, &name) {
            self.set(name, value);
        }
    }

    /// Adds the variables that the grant declares.
    pub fn declare(&mut self, grant: &GrantSet) -> Result<(), SandboxError> {
        let holds = |text: &OsStr, byte| text.as_encoded_bytes().contains(&byte);
        for (name, value) in &grant.env {
            let bad_value = value.as_ref().is_some_and(|value| holds(value, 0));
            if name.is_empty() || holds(name, b'=') || holds(name, 0) || bad_value {
                return Err(SandboxError::invalid_args(
                    format!("set the variable '{}'", name.display()),
                    "a name cannot be empty or hold '=', and no NUL byte is allowed",
                    "write NAME or NAME=VALUE",
                ));
            }
            match value {
                Some(value) => self.set(name, value),
                None => self.pass(name),
            }
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&OsString> {
        self.0.get(OsStr::new(name))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub fn names(&self) -> Vec<String> {
        (self.0.keys().map(|name| name.display().to_string())).collect()
    }

    /// The paths at which `program` is tried, in order.
    pub fn candidates(&self, program: &OsStr) -> Vec<PathBuf> {
        let paths = match is_path(program) {
            true => vec![program.into()],
            false => Vec::from_iter(self.search_path().iter().map(|at| at.join(program))),
        };
        #[cfg(windows)]
        let paths = paths
            .into_iter()
            .flat_map(system::with_extensions)
            .collect();
        paths
    }

    /// The paths at which a shell is tried, in order.
    #[cfg(unix)]
    pub fn shells(&self) -> Vec<PathBuf> {
        let names = ["bash", "sh", "/bin/bash", "/bin/sh"].into_iter();
        names
            .flat_map(|name| self.candidates(name.as_ref()))
            .collect()
    }

    /// The directories in which programs are looked for.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let path = self
            .0
            .get(OsStr::new("PATH"))
            .filter(|path| !path.is_empty());
        env::split_paths(path.map_or(system::USUAL_PATH.as_ref(), OsString::as_os_str)).collect()
    }
}

/// Whether a program is named by its path, and not looked for.
pub(crate) fn is_path(program: &OsStr) -> bool {
    let mut bytes = program.as_encoded_bytes().iter();
    bytes.any(|&byte| std::path::is_separator(byte.into()))
}
