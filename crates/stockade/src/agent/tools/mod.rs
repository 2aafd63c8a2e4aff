//! What each tool does with its arguments.

mod changes;
mod exec;
mod job;
mod known_drafts;

pub(super) use known_drafts::KnownDrafts;

use stockade_policy::SandboxError;

fn cancelled() -> SandboxError {
    let recovery = "call again if you still want it";
    SandboxError::conflict("finish the call", "it was cancelled", recovery)
}
