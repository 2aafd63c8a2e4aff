//! Where each setting came from, for `explain` and for refusals.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use stockade::SandboxError;
use stockade_policy::printable;

use super::Setting;
use super::setting::Value;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Place {
    Config(PathBuf),
    /// Its name, and its file unless it is built in.
    Profile(String, Option<PathBuf>),
    Policy(PathBuf),
    CommandLine,
}

#[derive(Clone, Debug, Serialize)]
pub struct Origin {
    key: String,
    value: serde_json::Value,
    /// `config`, `profile`, `policy` or `flag`.
    source: &'static str,
    profile: Option<String>,
    file: Option<String>,
}

impl Origin {
    pub(super) fn new(setting: &Setting, place: &Place) -> Origin {
        let (source, profile, file) = match place {
            Place::Config(file) => ("config", None, Some(file)),
            Place::Profile(name, file) => ("profile", Some(name.clone()), file.as_ref()),
            Place::Policy(file) => ("policy", None, Some(file)),
            Place::CommandLine => ("flag", None, None),
        };
        let value = match &setting.value {
            Value::Switch(is_on) => (*is_on).into(),
            // A variable's value is never reported.
            Value::Text(text) if setting.name == "env" => {
                text.to_string_lossy().split('=').next().into()
            }
            Value::Text(text) => text.to_string_lossy().into(),
        };
        Origin {
            key: setting.name.clone(),
            value,
            source,
            profile,
            file: file.map(|file| file.display().to_string()),
        }
    }
}

/// The refusal of a missing path names the file that grants it, since the user typed no such flag.
pub fn with_origin(error: SandboxError, origins: &[Origin]) -> SandboxError {
    let SandboxError::InvalidArgs(refusal) = &error else {
        return error;
    };
    let blame = |origin: &Origin| {
        let (file, path) = (origin.file.as_ref()?, origin.value.as_str()?);
        let (verb, otherwise) = match origin.key.as_str() {
            "read" => ("reading", "move it to read-if-present"),
            "write" => ("writing", "remove it"),
            _ => return None,
        };
        let is_cause =
            refusal.action == format!("grant {verb} {path}") && !Path::new(path).exists();
        is_cause.then(|| {
            let key = &origin.key;
            SandboxError::invalid_args(
                &refusal.action,
                format!("{}; it is under {key} in {file}", refusal.subject),
                format!("make the path, or in that file correct it or {otherwise}"),
            )
        })
    };
    origins.iter().find_map(blame).unwrap_or(error)
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = (self.value.as_str()).map_or_else(|| self.value.to_string(), Into::into);
        let place = match (&self.file, &self.profile) {
            (Some(file), _) => file.clone(),
            (None, Some(name)) => format!("the built-in profile {name}"),
            (None, None) => "the command line".into(),
        };
        f.write_str(&printable(&format!(
            "{:<15} {value}, from {place}",
            self.key
        )))
    }
}
