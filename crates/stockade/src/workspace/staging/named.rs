//! Starting a run from a named draft.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::CWD;
use stockade_policy::SandboxError;

use crate::workspace::files::{Kind, make_directory};
use crate::workspace::layer::{Depth, Layer};
use crate::workspace::store::{Record, RunDirectory, Shelf, StoredDraft};

/// Locks the draft, making it first if it is new, and says whether it was.
pub fn hold_or_create(
    shelf: &Shelf,
    name: &str,
    run: &RunDirectory,
    record: &Record,
) -> Result<(StoredDraft, bool), SandboxError> {
    if let Some(draft) = StoredDraft::hold(shelf, name)? {
        return Ok((draft, false));
    }
    let fresh = run.path.join("new");
    let made = make_directory(CWD, &fresh)
        .and_then(|_| record.write(&fresh))
        .and_then(|()| shelf.put(&fresh, name));
    // Another run may have made it meanwhile, and then this one is refused or follows on.
    match StoredDraft::hold(shelf, name)? {
        Some(draft) => Ok((draft, made.is_ok())),
        None => Err(SandboxError::setup(
            format!("make draft {name}"),
            made.err()
                .map_or("it was removed at once".into(), |error| error.to_string()),
            format!(
                "free some space in {}, or choose another name",
                shelf.directory.display()
            ),
        )),
    }
}

/// Brings the draft up to date with the real tree and with this run, and returns notes.
pub fn resume(draft: &mut StoredDraft, run: &Record) -> io::Result<Vec<String>> {
    let mut notes = Vec::new();
    if draft.catch_up()? {
        notes.push(format!("the previous run on draft {} was cut off, so a file that it was writing may be incomplete", draft.name));
    }
    let before = draft.record.clone();
    draft.record.named = true;
    draft.remove_unlisted_trees(&before.roots)?;
    let mut hidden = run.hidden.clone();
    for root in &before.roots {
        let mut layer = draft.layer(root)?;
        draft.settle(&mut layer, None, Depth::Shared)?;
        refuse_hidden_copies(&layer, &run.hidden, &before.hidden)?;
        // What an earlier run replaced without being able to see it stays out of bounds.
        for path in &before.hidden {
            if path
                .strip_prefix(root)
                .map_or(Ok(false), |beneath| layer.shadows(beneath))?
            {
                hidden.push(path.clone());
            }
        }
    }
    hidden.sort();
    hidden.dedup();
    draft.record.hidden = hidden;
    if draft.record != before {
        draft.record.write(&draft.directory)?;
    }
    draft.mark_running(run.began)?;
    for root in &draft.record.roots {
        let mut layer = draft.layer(root)?;
        layer.restore_modes()?;
        StoredDraft::write_ledger(&draft.directory, root, &layer.ledger)?;
    }

    Ok(notes)
}

/// The upper layer lies above the one that hides, so what the draft holds there would show.
/// Removing it would lose work, so the run is refused instead.
fn refuse_hidden_copies(layer: &Layer, hidden: &[PathBuf], known: &[PathBuf]) -> io::Result<()> {
    for path in hidden.iter().filter(|path| !known.contains(path)) {
        let Ok(beneath) = path.strip_prefix(&layer.root) else {
            continue;
        };
        if layer
            .upper
            .node(beneath)?
            .is_some_and(|node| node.kind != Kind::Special)
        {
            let why = format!(
                "it holds a copy of {}, which this run hides",
                path.display()
            );
            return Err(io::Error::other(why));
        }
    }
    Ok(())
}

pub fn add_root(draft: &mut StoredDraft, root: &Path) -> io::Result<()> {
    if draft.record.roots.iter().any(|known| known == root) {
        return Ok(());
    }
    draft.record.roots.push(root.to_owned());
    draft.record.write(&draft.directory)
}
