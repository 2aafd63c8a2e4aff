//! What the filters are, and what they answer. Nothing here installs one.

mod compiler;
#[cfg(target_arch = "x86_64")]
mod disassembler;
mod interpreter;
mod model;
// Calls have other numbers on AArch64, and some do not exist there.
#[cfg(target_arch = "x86_64")]
mod snapshots;
mod verdicts;
