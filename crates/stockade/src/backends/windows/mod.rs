//! What the backends on Windows share, and commands on its host.

mod command_line;
#[cfg(windows)]
pub(crate) mod job_tree;
