//! `.mcpp-toolchain.json`, as the mcpp build tool writes it.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use stockade_policy::SandboxError;

use crate::base::files::{SMALL_FILE, read_at_most};

pub(super) const FILE_NAME: &str = ".mcpp-toolchain.json";
const SCHEMA: u64 = 1;

/// The paths as they are written. Unknown keys are ignored.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Descriptor {
    pub frontend: Option<PathBuf>,
    pub runner: Option<PathBuf>,
}

impl Descriptor {
    pub fn read(file: &Path) -> Result<Descriptor, SandboxError> {
        let read = File::open(file).and_then(|open| read_at_most(open, SMALL_FILE + 1));
        let parsed =
            (read.map_err(|error| error.to_string())).and_then(|it| Descriptor::parse(&it));
        parsed.map_err(|subject| {
            let action = format!("read the toolchain descriptor {}", file.display());
            SandboxError::invalid_args(
                action,
                subject,
                "correct it, or install the toolchain again",
            )
        })
    }

    fn parse(bytes: &[u8]) -> Result<Descriptor, String> {
        if bytes.len() as u64 > SMALL_FILE {
            return Err("it is larger than 1 MiB".into());
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let keys: Map<String, Value> = serde_json::from_slice(bytes)
            .map_err(|error| format!("it is not a JSON object: {error}"))?;
        match keys.get("schema") {
            Some(schema) if *schema == SCHEMA => {}
            Some(schema) => {
                return Err(format!(
                    "\"schema\" is {schema}, and only {SCHEMA} is known"
                ));
            }
            None => return Err("\"schema\" is missing".into()),
        }
        let frontend = path_at(&keys, "frontend")?;
        if frontend.as_ref().is_some_and(|path| path.has_root()) {
            return Err("\"frontend\" must be relative to the descriptor".into());
        }
        let runner = path_at(&keys, "runner")?;
        Ok(Descriptor { frontend, runner })
    }
}

/// The one set of rules for every path in a descriptor.
fn path_at(keys: &Map<String, Value>, key: &str) -> Result<Option<PathBuf>, String> {
    let fault = match keys.get(key).map(Value::as_str) {
        None => return Ok(None),
        Some(None) => "is not a string",
        Some(Some("")) => "is empty",
        Some(Some(text)) if text.contains('\\') => "contains a backslash",
        Some(Some(text)) if text.contains('\0') => "contains a NUL",
        Some(Some(text)) if text.split('/').any(|name| matches!(name, "." | "..")) => {
            "has a . or .. component"
        }
        Some(Some(text)) => return Ok(Some(text.into())),
    };
    Err(format!("\"{key}\" {fault}"))
}
