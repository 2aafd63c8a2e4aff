//! Confinement by a Seatbelt profile in a cloned tree.
//!
//! ```text
//! caller ─── pipes or a terminal ─── sandbox-exec, which becomes the command
//!   └ proxy, with --net ◀── one port of the host's loopback ──┘
//! ```
//!
//! The command has the caller's uid and a session of its own, and sees the host's paths. Nothing is
//! claimed until the doctor's probes have passed on this very system.

#[cfg(target_os = "macos")]
mod confined;
mod profile;
mod setup;
#[cfg(test)]
mod tests;
mod user_directories;

#[cfg(target_os = "macos")]
pub(crate) use confined::{Seatbelt, presence};
