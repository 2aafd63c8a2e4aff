//! Confinement by an AppContainer with no capabilities, a Job and a copied tree.
//!
//! ```text
//! caller ── holds the Job's only handle, so the Job's processes end when it does
//!   ▲
//!   │ pipes     ┌ Job: memory, processor and process ceilings ─────────┐
//!   └────────── │ AppContainer made for this run ── command, children  │
//!               └──────────────────────────────────────────────────────┘
//! ```
//!
//! `plan` works out the grants, and `lease` makes and removes them; both are tested on every
//! system. The command is made suspended, and is let run only once its token has been checked.

#[cfg(windows)]
mod contained;
mod lease;
mod plan;

#[cfg(windows)]
pub(crate) use contained::{JobObject, presence};
