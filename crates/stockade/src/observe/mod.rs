//! What a run was refused, what it touched, and what it wrote where no draft records it.

pub mod denials;
pub mod history;
pub mod outside;
#[cfg(target_os = "linux")]
pub mod trace;
