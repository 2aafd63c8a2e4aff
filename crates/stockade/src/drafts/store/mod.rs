//! The state directory. `docs/drafts.md` describes its format.

mod dead_runs;
#[cfg_attr(not(target_os = "linux"), path = "door_absent.rs")]
pub mod door;
mod draft;
mod draft_store;
mod flush;
mod lending;
#[cfg(target_os = "linux")]
mod monitor;
mod record;
mod runs;

pub use dead_runs::{store_dead_runs, sweep};
pub use draft::{Open, StoredDraft};
pub use draft_store::{DraftStore, TERMS, UNNAMED_DRAFTS_KEPT};
pub use flush::flush_contents;
pub use record::{FORMAT, Holds, Record};
pub use runs::RunDirectory;

pub const CACHE_PREFIX: &str = "cache-";
