//! Guests, on a system where `stockade-wasi` is not built.

use std::path::{Path, PathBuf};

use stockade_policy::{GrantSet, Outcome, SandboxError};

use super::native::Native;
use crate::request::Command;

#[derive(Clone, Debug, Default)]
pub(super) struct Guests {
    pub runtime: Option<PathBuf>,
}

impl Guests {
    pub fn has_runtime(&self, _workspace: Option<&Path>) -> bool {
        false
    }

    pub fn run(&self, _: &Native, _: &Command, _: &GrantSet) -> Result<Outcome, SandboxError> {
        Err(SandboxError::tool_unavailable(
            "run a guest",
            "guests run only on Linux",
            "run the machine's own Python or WebAssembly runtime with `stockade run`",
        ))
    }
}
