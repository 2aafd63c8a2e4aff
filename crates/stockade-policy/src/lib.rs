//! Stockade's grants, guarantees, results and refusals, as plain data.
//!
//! Nothing here does I/O. Programs normally use these types through the `stockade` crate.

mod backend;
mod capture;
mod changes;
mod demand;
mod denial;
mod error;
mod grant;
mod guarantee;
#[doc(hidden)]
pub mod network;
mod offerings;
mod outcome;
mod path;
mod placed;
mod programs;
mod secret;
mod statement;
#[doc(hidden)]
pub mod summary;
mod text;
#[doc(hidden)]
pub mod transfer;
mod units;

use std::time::Duration;

pub use backend::Backend;
pub use capture::{Capture, Captured};
pub use changes::{Change, ChangeKind, Changes};
#[doc(hidden)]
pub use demand::Demand;
pub use denial::Denial;
pub use error::{Refusal, SandboxError};
pub use grant::{GrantSet, Keep, Limits, workspace_grant};
pub use guarantee::{Answers, Assurance, Assurances, Exception, Guarantee};
pub use offerings::{Offer, Offerings};
pub use outcome::{Arm, Outcome, Status, Usage};
pub use path::normalise;
pub use placed::PlacedFile;
pub use programs::{Executed, Origin, Runner, RunnerSource};
pub use secret::{Secret, SecretInfo};
pub use text::{printable, shell_words};
pub use units::{format_size, human_size, parse_duration, parse_size};

/// How long a command may run when its caller sets no limit.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// How long a connection waits for the user's answer when the caller does not say.
pub const ASK_TIMEOUT: Duration = Duration::from_secs(60);

/// How many bytes of each captured stream are kept when the caller sets no limit.
pub const MAX_OUTPUT: usize = 1 << 20;

/// The version of the result and refusal JSON.
pub const SCHEMA: u32 = 1;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0x570c),
        failure_persistence: None,
        ..Default::default()
    }
}
