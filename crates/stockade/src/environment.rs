//! The variables that a command is given.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::{GrantSet, SandboxError};

const ALWAYS_PASSED: &[&str] = &["PATH", "LANG", "LC_ALL", "TZ"];

/// Where programs are looked for when `PATH` is unset.
const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

#[derive(Clone, Debug, Default)]
pub(crate) struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// The caller's path, language and time zone, and nothing else.
    pub fn basic() -> Self {
        let mut environment = Environment::default();
        ALWAYS_PASSED.iter().for_each(|name| environment.pass(name));
        environment
    }

    pub fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        self.0.insert(name.as_ref().into(), value.as_ref().into());
    }

    /// Passes on the caller's variable. One that is unset stays unset.
    pub fn pass(&mut self, name: impl AsRef<OsStr>) {
        if let Some(value) = env::var_os(&name) {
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

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    pub fn names(&self) -> Vec<String> {
        (self.0.keys().map(|name| name.display().to_string())).collect()
    }

    /// The paths at which `program` is tried, in order.
    pub fn candidates(&self, program: &OsStr) -> Vec<PathBuf> {
        if program.as_encoded_bytes().contains(&b'/') {
            return vec![program.into()];
        }
        let directories = self.search_path().into_iter();
        directories
            .map(|directory| directory.join(program))
            .collect()
    }

    /// The directories in which programs are looked for.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let path = self
            .0
            .get(OsStr::new("PATH"))
            .filter(|path| !path.is_empty());
        env::split_paths(path.map_or(USUAL_PATH.as_ref(), OsString::as_os_str)).collect()
    }
}
