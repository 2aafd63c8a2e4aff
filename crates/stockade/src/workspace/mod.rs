//! The copy that a command writes to, and the draft that it leaves.
//!
//! A backend asks [`Staging`] for upper directories and mounts them. Afterwards `layer` turns each
//! into a list of changes, and `store` keeps it as a draft. `review` classifies a kept
//! draft's changes for `diff` and `apply`.

mod apply;
mod classify;
mod diff;
mod drafts;
mod files;
#[cfg(test)]
mod fixture;
mod git_index;
mod layer;
mod listing;
pub mod public;
mod review;
mod staging;
mod store;
mod summary;

pub(crate) use classify::sensitive_paths;
pub(crate) use staging::{Staging, StagingRequest};
pub(crate) use store::RunDirectory;
