//! Confinement by Landlock and seccomp in a copied tree, for machines without namespaces.
//!
//! ```text
//! caller ──socket──┬─ monitor   outside the cgroups; ends the tree if init or the caller goes
//!   ▲              │     │
//!   │              └─── init    no capabilities, outside Landlock; adopts orphans, and judges
//!   │ pipes or a         │ ▲    the calls that Landlock does not
//!   │ terminal           │ │ seccomp listener
//!   └──────────────── command   under Landlock and seccomp
//! ```
//!
//! All three have the caller's uid, and see the host's paths, processes and network.

mod answers;
mod private;
mod refusals;
mod ruleset;
mod sample;
mod setup;
mod tree;

pub(crate) use sample::sample;
pub(crate) use setup::Landlock;
