//! Starting a run from a named draft.

use std::io;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use crate::base::files::{Kind, Tree, about, failed, make_directory};
use crate::drafts::layer::{Depth, UPPER, layer_directory};
use crate::drafts::store::{DraftStore, Holds, Record, RunDirectory, StoredDraft};

/// Locks the draft, making it first if it is new, and says whether it was.
pub fn hold_or_create(
    store: &DraftStore,
    name: &str,
    run: &RunDirectory,
    record: &Record,
) -> Result<(StoredDraft, bool), SandboxError> {
    if let Some(draft) = StoredDraft::hold(store, name)? {
        return Ok((draft, false));
    }
    let fresh = run.path.join("new");
    let made = make_directory(&fresh)
        .and_then(|_| record.write(&fresh))
        .and_then(|()| store.put(&fresh, name));
    // Another run may have made it meanwhile, and then this one is refused or follows on.
    match StoredDraft::hold(store, name)? {
        Some(draft) => Ok((draft, made.is_ok())),
        None => {
            let error = (made.err()).unwrap_or(io::Error::other("it was removed at once"));
            let (action, error) = (format!("make draft {name}"), about(&store.directory, error));
            Err(failed(action, &error, "try again, or choose another name"))
        }
    }
}

/// Brings the draft up to date with the real tree and with this run, and returns a note.
pub fn resume(draft: &mut StoredDraft, run: &Record) -> Result<Option<String>, SandboxError> {
    let was_cut_off = draft.catch_up().map_err(|error| draft.unreadable(&error))?;
    let was_rescued = draft.record.cut_off;
    refuse_hidden_copies(draft, &run.hidden)?;
    reopen(draft, run).map_err(|error| draft.unreadable(&error))?;
    Ok((was_cut_off || was_rescued).then(|| {
        let name = &draft.name;
        format!("the previous run on draft {name} was cut off, so what it wrote may be incomplete")
    }))
}

fn reopen(draft: &mut StoredDraft, run: &Record) -> io::Result<()> {
    let before = draft.record.clone();
    (draft.record.named, draft.record.cut_off) = (true, false);
    draft.record.holds = Holds::Edits;
    draft.remove_unlisted_trees(&before.roots)?;
    draft.end_lending()?;
    let mut hidden = run.hidden.clone();
    for root in &before.roots {
        let mut layer = draft.layer(root)?;
        draft.settle(&mut layer, None, Depth::Shared)?;

        // What an earlier run replaced without being able to see it stays out of bounds.
        for path in &before.hidden {
            if let Ok(beneath) = path.strip_prefix(root)
                && layer.shadows(beneath)?
            {
                hidden.push(path.clone());
            }
        }
    }
    hidden.sort();
    hidden.dedup();
    draft.record.hidden = hidden;
    draft.record.hidden_globs.clone_from(&run.hidden_globs);
    if draft.record != before {
        draft.write_record()?;
    }
    draft.mark_running(run.began)?;
    for root in &draft.record.roots {
        let mut layer = draft.layer(root)?;
        layer.restore_modes()?;
        layer.ledger.write(&draft.directory, root)?;
    }

    Ok(())
}

/// The upper layer lies above the one that hides, so what the draft holds there would show.
/// Removing it would lose work, so the run is refused instead.
fn refuse_hidden_copies(draft: &StoredDraft, hidden: &[PathBuf]) -> Result<(), SandboxError> {
    let newly_hidden = hidden
        .iter()
        .filter(|path| !draft.record.hidden.contains(path));
    for path in newly_hidden {
        for root in &draft.record.roots {
            let Ok(beneath) = path.strip_prefix(root) else {
                continue;
            };
            let upper = Tree::open(&layer_directory(&draft.directory, root).join(UPPER));
            let copy = upper
                .and_then(|upper| upper.node(beneath))
                .map_err(|error| draft.unreadable(&error))?;
            if copy.is_some_and(|copy| copy.kind != Kind::Special) {
                return Err(SandboxError::conflict(
                    format!("hide {}", path.display()),
                    format!("draft {} holds a copy of it", draft.name),
                    "use another draft, or apply or discard this one first",
                ));
            }
        }
    }
    Ok(())
}

/// A cache's copies would show in the same way, but a cache can lose them.
#[cfg(target_os = "linux")]
pub fn drop_hidden_from_cache(layer: &Path, root: &Path, hidden: &[PathBuf]) -> io::Result<()> {
    let upper = Tree::open(&layer.join(UPPER))?;
    let beneath = hidden
        .iter()
        .filter_map(|path| path.strip_prefix(root).ok());
    beneath
        .filter(|path| !path.as_os_str().is_empty())
        .try_for_each(|path| upper.remove_all(path))
}

pub fn add_root(draft: &mut StoredDraft, root: &Path) -> io::Result<()> {
    if draft.record.roots.iter().any(|known| known == root) {
        return Ok(());
    }
    draft.record.roots.push(root.to_owned());
    draft.write_record()
}

const ROOT_PREFIX: &str = "cache-root-";

/// The layer with a draft's changes to the other root that has this key.
pub fn root_layer_name(key: &Path) -> String {
    format!("{ROOT_PREFIX}{}", crate::base::fingerprint::key_of(key))
}

/// A sentence, if the draft has changed a root that a run on the one with this `key` cannot see.
pub fn note_on_roots(draft: &StoredDraft, key: Option<&Path>) -> Option<String> {
    let (own, names) = (
        key.map(root_layer_name),
        crate::base::files::names_in(&draft.directory),
    );
    let is_other = |name: &str| name.starts_with(ROOT_PREFIX) && Some(name) != own.as_deref();
    let has_other = names.ok()?.iter().flat_map(|it| it.to_str()).any(is_other);
    let system = key.map_or("the host's system", |_| "this one");
    has_other.then(|| format!(
        "draft {} has changes to another root, which do not show on {system}; give the --image or --root that it had",
        draft.name
    ))
}
