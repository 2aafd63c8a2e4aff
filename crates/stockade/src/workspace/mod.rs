//! The copy that a command writes to, and the draft that it leaves.
//!
//! A backend asks [`Staging`] for upper directories and mounts them. Afterwards `layer` turns each
//! into a list of changes, and `store` keeps it as a draft.

mod classify;
mod files;
#[cfg(test)]
mod fixture;
mod layer;
pub mod public;
mod staging;
mod store;
mod summary;

pub(crate) use classify::sensitive_paths;
pub(crate) use staging::{Staging, StagingRequest};
