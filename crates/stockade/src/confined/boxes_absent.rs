//! Only Linux has boxes.

use std::path::Path;

use stockade_policy::{GrantSet, SandboxError};

use super::native::Native;
use crate::boxes::BoxHandle;

pub(super) fn start(
    _: &Native,
    _: &GrantSet,
    _: Option<&BoxHandle>,
) -> Result<BoxHandle, SandboxError> {
    Err(refusal())
}

pub(super) fn join(_: &Native, _: &Path, _: &str) -> Result<BoxHandle, SandboxError> {
    Err(refusal())
}

pub(super) use join as open;

fn refusal() -> SandboxError {
    SandboxError::unenforceable(
        "enforce --box on this system",
        "only linux_namespaces and linux_landlock keep a sandbox up",
        "add --no-box, and carry work from run to run with --draft NAME",
    )
}
