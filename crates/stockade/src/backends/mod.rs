//! The ways of confining a command. Each keeps the [`contract`], and none imports another.

pub mod contract;
pub mod copy;
mod filesystem;
#[cfg(any(windows, test))]
#[warn(dead_code)]
mod job;
#[cfg(target_os = "linux")]
pub mod linux;
#[cfg(any(target_os = "macos", all(unix, test)))]
#[cfg_attr(
    not(target_os = "macos"),
    allow(dead_code, reason = "only its planning is tested here")
)]
pub mod macos;
#[cfg(unix)]
mod openings;
#[cfg(unix)]
pub mod process_group;
pub mod support;
#[cfg(any(windows, test))]
#[warn(dead_code)]
pub mod windows;

/// How this system follows the processes of a command that nothing confines.
#[cfg(windows)]
pub(crate) use job::tree as processes;
#[cfg(unix)]
pub(crate) use process_group as processes;
