//! The system calls that rustix lacks, and the helper program that sets up a sandbox.
//!
//! The library and the command keep their `unsafe` code here. This crate serves them, and is no
//! stable interface.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod deadline;
#[cfg(target_os = "linux")]
mod detach;
pub mod files;
#[cfg(target_os = "linux")]
mod fsuid;
mod heap;
#[cfg(target_os = "linux")]
pub mod held;
#[cfg(target_os = "linux")]
mod helper;
#[cfg(target_os = "linux")]
pub mod helper_file;
pub mod identity;
#[cfg(target_os = "linux")]
pub mod landlock;
#[cfg(target_os = "macos")]
pub mod macos;
#[cfg(target_os = "linux")]
pub mod name_services;
#[cfg(unix)]
pub mod open_files;
#[cfg(target_os = "linux")]
pub mod passing;
pub mod paths;
#[cfg(target_os = "linux")]
pub mod processes;
#[cfg(target_os = "linux")]
mod reaper;
#[cfg(target_os = "linux")]
pub mod seccomp;
#[cfg(unix)]
mod signals;
#[cfg(target_os = "linux")]
pub mod sockets;
#[cfg(target_os = "linux")]
mod spawn;
#[cfg(unix)]
mod tether;
#[cfg(windows)]
pub mod windows;
#[cfg(target_os = "linux")]
pub mod wire;
#[cfg(target_os = "linux")]
pub mod writers;

#[cfg(target_os = "linux")]
pub use deadline::Deadline;
#[cfg(target_os = "linux")]
pub use detach::detach;
#[cfg(target_os = "linux")]
pub use fsuid::as_owner;
pub use heap::use_one_heap;
#[cfg(target_os = "linux")]
pub use helper::{Channel, Helper, expect_one_run};
#[cfg(unix)]
pub use signals::{block_broken_pipe, is_ignored, suspend};
#[cfg(unix)]
pub use tether::Tether;
