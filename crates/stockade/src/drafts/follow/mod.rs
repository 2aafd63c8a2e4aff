//! Following the real tree while commands run on a copy of it.
//!
//! ```text
//! real tree ──watcher──▶ mirror ──▶ through the mounted overlay, which gives events inside
//!                          ▲    └─▶ or out of the upper directory, before a copied tree is synced
//! upper directory ─watcher─┘ adopt: a copy that equals the real entry follows it again
//! ```
//!
//! What the mirror puts in the upper directory gets a mark (`layer/marks.rs`), and is no change of
//! the draft's. Where commands have a version of their own it stays, and the ledger gets a conflict.

mod adopt;
mod directories;
mod mirror;
mod mounted;
mod watcher;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::base::files::{CLOCK_LAG, Nanos, SECOND};
pub use mirror::Mirror;
pub use watcher::{Changes, Watcher};

/// The paths of a tree that are not followed: hidden ones, and those of other grants.
#[derive(Clone, Default)]
pub struct Excluded(pub HashSet<PathBuf>);

impl Excluded {
    fn has(&self, path: &Path) -> bool {
        // Stockade's own unfinished files come and go.
        let is_own = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".stockade-");
        path.iter().any(is_own)
            || (!self.0.is_empty() && path.ancestors().any(|at| self.0.contains(at)))
    }
}

/// No file that changes from now on gets an earlier time than this.
pub fn file_clock() -> Nanos {
    let time = clock_gettime(ClockId::RealtimeCoarse);
    time.tv_sec * SECOND + time.tv_nsec
}

/// Waits until a write to a file with this time would give it another.
fn await_tick(time: Nanos) {
    while (0..CLOCK_LAG).contains(&time.saturating_sub(file_clock())) {
        std::thread::sleep(Duration::from_micros(250));
    }
}
