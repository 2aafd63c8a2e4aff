//! What a copy says of itself to other runs.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Placement;
use crate::base::files::{Nanos, now, read_json, shortage};
use crate::base::stored_path;

/// Left by a run that ended in good order.
pub const IDLE: &str = "idle.json";
/// Present while the copy may hold work that its draft lacks.
pub const SERVING: &str = "serving.json";
/// Made when the last of that work begins to leave the copy.
pub const CARRYING: &str = "carrying";

const LONGEST_WAIT: Nanos = 7 * 24 * 3600 * 1_000_000_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    pub since: Nanos,
    pub bytes: u64,
    pub placement: Placement,
    /// A copy is never flushed, so after a restart it may not be what its manifest says.
    pub boot: String,
    /// What it is a copy of.
    #[serde(with = "stored_path::list")]
    pub roots: Vec<PathBuf>,
    /// The directory of its named draft, if it has one, or of the run whose work it holds.
    #[serde(with = "stored_path::list")]
    pub drafts: Vec<PathBuf>,
}

impl Mark {
    /// None unless the copy is still of use.
    pub fn read(slot: &Path, name: &str) -> Option<Mark> {
        Mark::try_read(slot, name).ok()?
    }

    /// The same, but a shortage is not taken for the lack of a mark.
    pub fn try_read(slot: &Path, name: &str) -> io::Result<Option<Mark>> {
        let mark = match read_json::<Mark>(&slot.join(name)) {
            Ok(Some(mark)) => mark,
            Err(error) if shortage(&error).is_some() => return Err(error),
            _ => return Ok(None),
        };
        // Work is kept for a tree that may yet be moved back.
        let roots = mark.roots.iter().filter(|_| name != SERVING);
        let is_wanted = roots.chain(&mark.drafts).all(|it| it.exists());
        let is_current = mark.boot == boot() && now() - mark.since < LONGEST_WAIT;
        Ok((is_wanted && is_current).then_some(mark))
    }

    pub fn write(&mut self, slot: &Path, name: &str) -> io::Result<()> {
        self.since = now();
        fs::write(slot.join(name), serde_json::to_vec(self)?)
    }
}

/// Empty where the system does not say.
pub fn boot() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}
