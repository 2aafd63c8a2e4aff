//! Confinement by namespaces, an overlay, seccomp, Landlock and cgroups.
//!
//! ```text
//! caller ──socket──┬─ monitor   the caller's uid, outside the PID namespace and the cgroups
//!   ▲              │     │
//!   │              └─── init    PID 1; has capabilities in its user namespace only to set up
//!   │ pipes or a         │
//!   └─ terminal ───── command   no capabilities, under seccomp and Landlock
//! ```
//!
//! `setup` reads the `host`, turns the view into a `layout` of mounts and that into a `plan` of
//! steps, and has the helper take them. The layout and the plan are pure functions of data.
//! docs/audit.md gives the reading order.

mod answers;
mod builder;
mod fallbacks;
mod host;
mod identity;
mod inputs;
mod layers;
mod layout;
mod mounts;
mod network;
mod other_root;
mod plan;
mod purpose;
mod restrict;
mod setup;
mod shared_draft;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use network::SharedNetwork;
pub(crate) use setup::Namespaces;
