//! What a process group is on Unix: a command and its descendants in a Windows Job.

mod command_line;
#[cfg(windows)]
pub mod tree;
