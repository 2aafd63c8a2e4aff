//! Which changes need asking for: what git ignores, and what the host would run or trust.

mod sensitive;
mod watch;

pub use watch::{Watch, sensitive_paths};
