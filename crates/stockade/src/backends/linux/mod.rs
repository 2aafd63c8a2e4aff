//! The two Linux backends, and what they share.

mod cgroup;
mod helper;
pub mod landlock;
mod mount_table;
pub mod namespaces;
mod steps;
