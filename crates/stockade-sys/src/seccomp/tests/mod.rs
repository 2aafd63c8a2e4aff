//! What the filters are, and what they answer. Nothing here installs one.

#[cfg(target_arch = "x86_64")]
mod disassembler;
mod interpreter;
// Calls have other numbers on AArch64, and some do not exist there.
#[cfg(target_arch = "x86_64")]
mod snapshots;
