//! The answer where no backend can run. What a machine lacks is worded by `Offerings::choose`.

use crate::{Backend, SandboxError};

/// For a backend that the machine offers and this build has no code for.
pub(super) fn not_built(backend: Backend) -> SandboxError {
    SandboxError::unenforceable(
        format!("use the {backend} backend"),
        "this build of Stockade does not have it",
        "use a build for this system, or leave --backend out",
    )
}
