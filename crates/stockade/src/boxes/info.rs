//! What a box says of itself.

use serde::{Deserialize, Serialize};

/// A box that is up. It serialises as an entry of `stockade ps --json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BoxInfo {
    /// Its name, which is also its draft's.
    pub name: String,
    /// The real path of its workspace, with U+FFFD for invalid UTF-8.
    pub workspace: String,
    /// The process that keeps it. If that is killed, all in the box ends and the draft stays.
    pub pid: u32,
    /// The name of its backend.
    pub backend: String,
    /// How long it has been up.
    pub age_seconds: u64,
    /// How many commands are running in it.
    pub commands: u64,
    /// Whether any process is in it, a command's or one that a command left.
    pub is_busy: bool,
    /// Its grant, as options of the command line. Variables are left out.
    pub options: Vec<String>,
}
