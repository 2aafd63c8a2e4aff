//! The two Linux backends, and what they share.

mod boxed;
mod cgroup;
mod helper;
pub mod landlock;
pub mod leader;
mod mount_table;
pub mod namespaces;
mod steps;
mod usage;
