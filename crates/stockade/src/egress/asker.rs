//! A live network as its user finds it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
#[cfg(not(target_os = "linux"))]
use stockade_policy::SandboxError;

/// Whose network it is, and what waits there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Asker {
    /// Its box's, or one made up for it.
    pub name: String,
    pub workspace: String,
    pub pid: u32,
    pub is_box: bool,
    pub waiting: Vec<(String, Duration)>,
    #[serde(skip)]
    pub directory: PathBuf,
}

/// Only Linux has any.
#[cfg(not(target_os = "linux"))]
impl Asker {
    pub fn all() -> Result<Vec<Asker>, SandboxError> {
        Ok(Vec::new())
    }

    pub fn answer(&self, rule: &str, _: bool) -> Result<(), SandboxError> {
        let action = format!("answer for {rule}");
        Err(SandboxError::unenforceable(
            action,
            "only Linux asks",
            "use --net",
        ))
    }
}
