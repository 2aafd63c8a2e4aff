//! Guests, on a system where `stockade-wasi` is not built.

mod command;

use std::path::{Path, PathBuf};

use stockade_policy::{GrantSet, Outcome, SandboxError};

use crate::confined::Confined;
use crate::request::Command;
pub(crate) use command::{GuestOptions, is_guest};

#[derive(Clone, Debug, Default)]
pub(crate) struct Guests {
    pub runtime: Option<PathBuf>,
}

impl Confined {
    /// Whether guests can run, which on this system they cannot.
    pub fn has_wasi_runtime(&self, _workspace: Option<&Path>) -> bool {
        false
    }
}

pub(crate) fn run(_: &Confined, _: &Command, _: &GrantSet) -> Result<Outcome, SandboxError> {
    Err(SandboxError::tool_unavailable(
        "run a guest",
        "guests run only on Linux",
        "run the machine's own Python or WebAssembly runtime with `stockade run`",
    ))
}
