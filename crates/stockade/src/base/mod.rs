//! What every other layer stands on: directory handles, durable writes, paths and git's formats.

#[cfg(unix)]
pub mod bell;
pub mod files;
pub mod fingerprint;
pub mod git;
pub mod id;
#[cfg(target_os = "linux")]
pub mod link;
pub(crate) mod names;
pub mod os;
#[cfg(target_os = "linux")]
pub mod overlay;
pub mod paths;
#[cfg(target_os = "linux")]
pub mod peer;
pub mod places;
pub mod refusals;
pub mod resolve;
pub mod stored_path;
pub mod sync;
pub mod text;
