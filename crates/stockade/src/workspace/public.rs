//! What the library offers for drafts.

pub use super::store::UNNAMED_DRAFTS_KEPT;
