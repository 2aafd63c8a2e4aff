use serde::{Deserialize, Serialize};

use crate::{format_size, shell_words};

/// Something that the command tried and the sandbox stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Denial {
    /// What was stopped, such as `memory` or `pids`.
    pub kind: String,
    /// The path, destination or ceiling.
    pub subject: String,
    /// What would allow it, for people.
    pub recovery: String,
    /// The same as command-line arguments; empty when no flag would help.
    pub recovery_args: Vec<String>,
}

impl Denial {
    /// A denial that the arguments `recovery_args` would lift.
    pub fn new(kind: &str, subject: impl Into<String>, recovery_args: &[&str]) -> Self {
        Denial {
            kind: kind.into(),
            subject: subject.into(),
            recovery: shell_words(recovery_args),
            recovery_args: recovery_args.iter().map(|&arg| arg.into()).collect(),
        }
    }

    /// That of a limit of this many bytes, which `flag` would double.
    #[doc(hidden)]
    pub fn of_size(kind: &str, flag: &str, limit: u64) -> Self {
        let more = format_size(limit.saturating_mul(2).max(1 << 10));
        Denial::new(kind, format_size(limit), &[flag, &more])
    }

    /// Replaces the recovery that people read.
    #[must_use]
    pub fn with_recovery(mut self, recovery: impl Into<String>) -> Self {
        self.recovery = recovery.into();
        self
    }
}
