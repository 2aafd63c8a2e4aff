//! Sandboxes that stay up.
//!
//! ```text
//! caller ──socket in the draft── keeper ─────────────── monitor ── init
//!   │ relays the streams,          │ follows the host,               │ forks
//!   │ and steers                   │ and works out results         leader ── command
//!   └────────── pipes, or a terminal ────────────────────────────────────────┘
//! ```
//!
//! The keeper is threads of the process that started the box. Every caller, that process too, comes
//! through the socket.

#[cfg(target_os = "linux")]
mod caller;
#[cfg(target_os = "linux")]
mod copy;
#[cfg_attr(not(target_os = "linux"), path = "handle_absent.rs")]
mod handle;
mod info;
#[cfg(target_os = "linux")]
mod keeper;
#[cfg(target_os = "linux")]
mod messages;
mod questions;
#[cfg(target_os = "linux")]
mod remembered;
#[cfg(target_os = "linux")]
mod terms;

pub use handle::BoxHandle;
pub use info::BoxInfo;
pub use questions::Question;
#[cfg(target_os = "linux")]
pub(crate) use {keeper::Keeper, remembered::Remembered, terms::Terms};
