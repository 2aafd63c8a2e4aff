//! Ordinary work, with no flags.

mod git;
mod languages;
pub mod streams;
mod system;
mod terminal;
mod toolchains;
mod workspace;
