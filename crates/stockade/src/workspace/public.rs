//! What the library offers for drafts.

pub use super::apply::{
    Applied, ApplyOptions, ApplyProgress, LeftOut, Reason as LeftOutReason, Recovered,
};
pub use super::diff::{Diff, DiffStyle, FileChange};
pub use super::drafts::Drafts;
pub use super::listing::DraftInfo;
pub use super::store::UNNAMED_DRAFTS_KEPT;
