//! The copy that a command writes to, and the draft that it leaves.
//!
//! A backend asks [`Staging`] for upper directories and mounts them, or for a `copied` tree whose
//! changes are carried into them. Afterwards `layer` turns each into a list of changes, and `store`
//! keeps it as a draft. `review` classifies a kept draft's changes for `diff` and `apply`.

mod api;
mod apply;
mod classify;
mod copied;
mod diff;
#[cfg(test)]
mod fixture;
#[cfg(target_os = "linux")]
mod follow;
mod fork;
mod git;
mod git_index;
mod layer;
mod listing;
mod review;
mod staging;
mod store;
mod summary;

pub use api::Drafts;
pub use apply::{
    Applied, ApplyOptions, ApplyProgress, LeftOut, Reason as LeftOutReason, Recovered, Undoable,
    Undone,
};

pub(crate) use copied::Copies;
pub(crate) use copied::pool_for;
pub use diff::{Diff, DiffStyle, FileChange};
pub(crate) use git_index::Index;
pub use listing::DraftInfo;
pub(crate) use staging::shared::{Attachment, DraftGuard, Share, SharedDraft};
pub(crate) use staging::{Staging, StagingRequest};
pub use store::UNNAMED_DRAFTS_KEPT;
pub(crate) use store::{DraftStore, RunDirectory};
#[cfg(target_os = "linux")]
pub(crate) use {
    layer::glob_set,
    staging::disk::Reserve,
    staging::live::LiveDraft,
    store::door::{Asked, Door, Hello, Purpose, Rung},
};
