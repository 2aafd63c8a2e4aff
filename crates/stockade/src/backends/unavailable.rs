//! The answer where no backend can run. What a machine lacks is worded by `Offerings::choose`.

use stockade_policy::{Backend, Offer, SandboxError};

use crate::base::places::Places;

/// Whether there is somewhere to copy a tree, which even the floor needs.
pub(super) fn scratch() -> Offer {
    match Places::locate().and_then(|places| places.ensure_state()) {
        Ok(()) => Offer::Present,
        Err(error) => {
            let refusal = error.refusal();
            Offer::Absent(format!("cannot {}: {}", refusal.action, refusal.subject))
        }
    }
}

/// For a backend that the machine offers and this build has no code for.
pub(super) fn not_built(backend: Backend) -> SandboxError {
    SandboxError::unenforceable(
        format!("use the {backend} backend"),
        "this build of Stockade does not have it",
        "use a build for this system, or leave --backend out",
    )
}
