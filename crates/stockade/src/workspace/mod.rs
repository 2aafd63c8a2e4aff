//! The copy that a command writes to, and the draft that it leaves.
//!
//! A backend asks [`Staging`] for upper directories and mounts them, or for a `copied` tree whose
//! changes are carried into them. Afterwards `layer` turns each into a list of changes, and `store`
//! keeps it as a draft. `review` classifies a kept draft's changes for `diff` and `apply`.

mod apply;
mod classify;
mod copied;
mod diff;
mod drafts;
mod files;
#[cfg(test)]
mod fixture;
mod git;
mod git_index;
mod layer;
mod listing;
pub mod public;
mod review;
mod staging;
mod store;
mod summary;

pub(crate) use classify::{Watch, sensitive_paths};
pub(crate) use copied::Copies;
pub(crate) use files::{Directory, Nanos, Node, now};
#[cfg(target_os = "linux")]
pub(crate) use staging::shared::cannot_join;
pub(crate) use staging::shared::{Share, SharedDraft, Turn};
pub(crate) use staging::{Staging, StagingRequest};
pub(crate) use store::RunDirectory;
#[cfg(any(windows, test))]
pub(crate) use store::stored_path;
pub(crate) use summary::some_of;
