//! What every other layer stands on: directory handles, durable writes, paths and git's formats.

#[cfg(unix)]
pub mod bell;
pub mod files;
pub mod git_config;
pub mod id;
pub mod os;
pub mod places;
pub mod refusals;
pub mod resolve;
