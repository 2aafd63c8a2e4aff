//! Flushes each part of a draft once. Every flush is a wait for the disk.

use std::io;
use std::path::Path;

use super::CACHE_PREFIX;
use super::draft_store::RUNNING;
use super::record::RECORD;
use crate::base::files::{Nanos, flush_changed_if};
use crate::drafts::layer::{LEDGER, TREE_PREFIX, UPPER};

/// Flushes what has changed in a draft whose record is about to be written. That write flushes the
/// draft's own directory, and a ledger's flushes the ledger.
pub fn flush_contents(draft: &Path, since: Nanos) -> io::Result<()> {
    let is_layer = |path: &Path| {
        let name = path.to_str().filter(|_| path.iter().count() == 1);
        name.is_some_and(|it| it.starts_with(TREE_PREFIX) || it.starts_with(CACHE_PREFIX))
    };
    flush_changed_if(draft, since, |path, changed| match path.parent() {
        None => false,
        Some(_) if path == RECORD || path == RUNNING => false,
        Some(above) if is_layer(above) && path.ends_with(LEDGER) => false,
        // Its `work` comes and goes with every run.
        Some(_) if is_layer(path) => changed.iter().any(|it| it.0 == path.join(UPPER)),
        Some(_) => true,
    })
}
