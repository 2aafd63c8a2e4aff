//! The system calls that rustix lacks, and the helper program that sets up a sandbox.
//!
//! This crate is the home of Stockade's `unsafe` code. It serves the `stockade` crate, and is no
//! stable interface.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

mod deadline;
mod helper;
pub mod landlock;
pub mod seccomp;
mod signals;
pub mod sockets;
mod tether;
pub mod wire;

pub use deadline::Deadline;
pub use helper::{Channel, Helper, declare_short_lived};
pub use signals::{is_ignored, suspend};
pub use tether::Tether;
