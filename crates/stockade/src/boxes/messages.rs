//! What a caller and a keeper say to each other, once the caller has been greeted.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stockade_policy::transfer::{SentAssurances, SentError, SentOutcome};
use stockade_policy::{Arm, Assurances, Outcome, Status};

use super::terms::Terms;
use crate::base::stored_path;

/// Any bytes, as short text.
#[derive(Serialize, Deserialize)]
pub struct Text(#[serde(with = "stored_path")] pub PathBuf);

impl Text {
    pub fn of(text: impl Into<OsString>) -> Text {
        Text(text.into().into())
    }

    pub fn into_os_string(self) -> OsString {
        self.0.into()
    }
}

/// A command. Its streams that are no terminal come with it.
#[derive(Serialize, Deserialize)]
pub struct Call {
    pub terms: Terms,
    /// The names of the guarantees that it requires.
    pub required: Vec<String>,
    pub arm: Arm,
    pub words: Vec<Text>,
    pub directory: Option<Text>,
    #[serde(default)]
    pub is_implied: bool,
    pub caller: Vec<(Text, Text)>,
    pub declared: Vec<(Text, Text)>,
    pub on_terminal: [bool; 3],
    pub has_null_input: bool,
    pub timeout: Option<Duration>,
    pub is_cancelled: bool,
    pub wants_start: bool,
}

/// From the caller of a command.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The terminal has its size and modes.
    Start,
    Signal(i32),
    Terminate,
    Linger(Duration),
    Kill,
    /// The output has been delivered, and ended with these lines.
    Finish {
        status: Status,
        tails: Vec<String>,
    },
}

/// To the caller of a command.
#[derive(Serialize, Deserialize)]
#[expect(
    clippy::large_enum_variant,
    reason = "each is sent at once, and none is kept"
)]
pub enum News {
    /// Its master comes with this.
    Terminal,
    Started {
        backend: String,
        #[serde(with = "SentAssurances")]
        guarantees: Assurances,
        env: Vec<String>,
        program: Text,
    },
    Stopped,
    Lingering,
    Ended(Status),
    Refused(SentError),
}

#[derive(Serialize, Deserialize)]
pub struct Finished(#[serde(with = "SentOutcome")] pub Outcome);

/// Where a path of the box is. The directory that it starts from comes with this.
#[derive(Serialize, Deserialize)]
pub struct Located {
    pub path: Text,
    /// The host id under which entries must be made there.
    pub owner: Option<u32>,
    /// What must not be copied in.
    #[serde(with = "stored_path::list")]
    pub hidden: Vec<PathBuf>,
    pub hidden_globs: Vec<String>,
    /// Whether what is there outlasts a stop.
    pub is_kept: bool,
}

/// The answer to `Stop`, once the draft is stored. Its form must stay.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stopped {
    pub notes: Vec<String>,
    /// Whether the keeper's process ends with the box.
    pub exits: bool,
}
