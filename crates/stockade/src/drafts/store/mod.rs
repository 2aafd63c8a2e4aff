//! The state directory. `docs/drafts.md` describes its format.

mod dead_runs;
mod draft;
mod lending;
#[cfg(target_os = "linux")]
mod monitor;
mod record;
mod runs;
mod shelf;

pub use dead_runs::{shelve_dead_runs, sweep};
pub use draft::StoredDraft;
pub use record::{FORMAT, Holds, Record};
pub use runs::RunDirectory;
pub use shelf::{Shelf, UNNAMED_DRAFTS_KEPT};

pub const CACHE_PREFIX: &str = "cache-";
