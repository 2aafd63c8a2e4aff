//! Reverses the newest apply, by applying its inverse.

use std::fmt;
use std::ops::ControlFlow;

use serde::Serialize;
use stockade_policy::{Changes, SCHEMA, SandboxError};

use super::inverse::{self, Undoable, Versions, version};
use super::journal::Journal;
use super::plan::{Verdict, with_directories};
use super::{ApplyOptions, Reason, busy, carry_out, recover_locked, report};
use crate::base::files::failed;
use crate::base::text::some_paths;
use crate::drafts::layer::LayerEntry;
use crate::drafts::review::{Part, Review};
use crate::drafts::store::{DraftStore, Record, StoredDraft};

const ACTION: &str = "undo the last apply";

/// What an undo did. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Undone {
    schema: u32,
    /// The draft whose apply was undone, and what the undo changed in the real tree.
    #[serde(flatten)]
    pub changes: Changes,
    /// The unnamed draft that now holds what the undo replaced.
    pub kept_in: Option<String>,
}

impl Undone {
    fn nothing(note: String) -> Undone {
        let (mut changes, kept_in) = (Changes::default(), None);
        changes.notes.push(note);
        Undone {
            schema: SCHEMA,
            changes,
            kept_in,
        }
    }
}

impl fmt::Display for Undone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(draft) = &self.changes.draft else {
            return write!(f, "undid nothing more");
        };
        write!(
            f,
            "undid the apply of draft {draft}: {}",
            self.changes.counts()
        )?;
        (self.kept_in.iter()).try_for_each(|id| write!(f, "; `stockade apply {id}` does it again"))
    }
}

/// Newest first.
pub fn undoable(store: &DraftStore) -> Result<Vec<(String, Undoable)>, SandboxError> {
    inverse::list(store).map_err(|error| failed("list the applies", &error, "make that readable"))
}

/// The caller holds the store's lock.
pub fn undo(store: &DraftStore, force: bool) -> Result<Undone, SandboxError> {
    let recovered = recover_locked(store)?;
    // A caller who repeats an interrupted undo does not mean the apply before.
    if let Some(recovered) = recovered.as_ref().filter(|it| it.was_undo && it.finished) {
        return Ok(Undone::nothing(recovered.to_string()));
    }
    let Some((name, summary)) = undoable(store)?.into_iter().next() else {
        let subject = format!("no apply to {} is remembered", store.workspace.display());
        return Err(SandboxError::invalid_args(
            "undo",
            subject,
            "name another workspace with --workspace",
        ));
    };
    let inverses = store.inverses();
    let held = summary
        .not_kept
        .is_none()
        .then(|| StoredDraft::hold(&inverses, &name));
    let Some(Ok(Some(draft))) = held else {
        let why = summary
            .not_kept
            .as_deref()
            .unwrap_or("its record is damaged");
        let subject = format!("what draft {} replaced was not kept: {why}", summary.draft);
        if !force {
            let recovery = "`stockade undo --force` passes over it, to the apply before";
            return Err(SandboxError::conflict(ACTION, subject, recovery));
        }
        let removed = Record::remove_with_draft(&inverses.directory.join(name));
        removed.map_err(|error| failed(ACTION, &error, "make that writable"))?;
        return Ok(Undone::nothing(format!(
            "passed over an apply, since {subject}"
        )));
    };
    let review = Review::of(draft, &[])?;
    let (mut verdicts, mut conflicts) = (Vec::new(), Vec::new());
    for part in &review.parts {
        let (directory, root) = (&review.draft.directory, &part.layer.root);
        // The scan has opened up what its owner could not read.
        let versions = part
            .layer
            .ledger
            .write(directory, root)
            .and_then(|()| Versions::read(directory, root));
        let versions = versions.map_err(|error| review.draft.unreadable(&error))?;
        let decided = decide(part, &versions);
        let applied = (0..decided.len()).filter(|at| decided[*at] == Verdict::Apply);
        conflicts.extend(
            applied
                .filter(|at| has_changed(part, &part.entries[*at], &versions))
                .map(|at| part.shown(at)),
        );
        verdicts.push(decided);
    }
    if !force && !conflicts.is_empty() {
        return Err(SandboxError::conflict(
            ACTION,
            format!(
                "the real tree has changed since then at {}",
                some_paths(&conflicts)
            ),
            "nothing was written: add --force, which keeps those versions in a draft",
        ));
    }
    let options = ApplyOptions {
        force,
        ..ApplyOptions::new()
    };
    busy::check(&review, &verdicts, &options)?;
    let mut journal = Journal::new(&format!("undo-{name}"), false);
    journal.undoes = Some(name);
    let kept_in = journal.token.clone();
    carry_out(store, &review, &verdicts, journal, &options, &mut |_| {
        ControlFlow::Continue(())
    })?;

    let done = report(&review, &verdicts);
    let mut changes = done.changes;
    changes.draft = Some(summary.draft);
    changes.notes.extend(recovered.map(|it| it.to_string()));
    let later = Vec::from_iter(done.left_out.iter().flat_map(|it| &it.paths));
    changes.notes.extend(
        (!later.is_empty()).then(|| format!("left what was added since: {}", some_paths(&later))),
    );
    let kept_in = (changes.total() > 0).then_some(kept_in);
    Ok(Undone {
        schema: SCHEMA,
        changes,
        kept_in,
    })
}

/// Only what the apply touched is put back. What was added beside it since stays.
fn decide(part: &Part, versions: &Versions) -> Vec<Verdict> {
    let own = part
        .entries
        .iter()
        .map(|entry| match versions.0.contains_key(&entry.path) {
            _ if !entry.differs => Verdict::Unchanged,
            _ if entry.unexplored => Verdict::Leave(Reason::Unreadable),
            true => Verdict::Apply,
            false if entry.was_directory() && entry.is_directory() => Verdict::Unchanged,
            false => Verdict::Leave(Reason::NotNamed),
        });
    with_directories(part, &Vec::from_iter(own))
}

/// Whether the real entry is no longer as the apply left it.
fn has_changed(part: &Part, entry: &LayerEntry, versions: &Versions) -> bool {
    let now = entry
        .old
        .map(|it| version(&part.layer.real, &entry.path, &entry.path, it));
    versions
        .0
        .get(&entry.path)
        .is_none_or(|[_, after]| *after != now)
}
