//! Completes a committed apply, and puts right one that was interrupted.

use std::fmt;
use std::io;

use stockade_policy::SandboxError;

use super::journal::{Journal, Phase, TreeSteps};
use super::{Applied, inverse, remedy, replay};
use crate::base::text::some_of;
use crate::drafts::layer::Depth;
use crate::drafts::store::{DraftStore, StoredDraft};

/// What was done about an interrupted apply. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovered {
    /// The draft that was being applied.
    pub draft: String,
    /// Whether the apply was finished. Otherwise it was undone.
    pub finished: bool,
    /// Whether it was the apply of an inverse.
    pub(crate) was_undo: bool,
}

impl Recovered {
    pub(crate) fn as_applied(&self) -> Applied {
        let mut applied = Applied::of(&self.draft);
        applied.resumed = true;
        applied
    }
}

impl fmt::Display for Recovered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.finished { "finished" } else { "undid" };
        match (self.was_undo, self.finished) {
            (true, true) => write!(f, "finished the interrupted undo"),
            (true, false) => write!(f, "cleared up after an undo that changed nothing"),
            (false, _) => write!(f, "{verb} the interrupted apply of draft {}", self.draft),
        }
    }
}

/// Waits for an apply that is under way, and finishes or undoes one that died.
pub fn recover(store: &DraftStore) -> Result<Option<Recovered>, SandboxError> {
    if Phase::of(store).is_none() {
        return Ok(None);
    }
    let _lock = store.lock()?;
    recover_locked(store)
}

pub fn recover_locked(store: &DraftStore) -> Result<Option<Recovered>, SandboxError> {
    let Some(phase) = Phase::of(store) else {
        return Ok(None);
    };
    let journal = Journal::read(store, phase)?;
    match phase {
        Phase::Preparing => abandon(store, &journal).map_err(|error| unfinished(store, &error))?,
        // A box finds out by itself what the real tree now has.
        Phase::Committed if journal.undoes.is_some() || store.has_box(&journal.draft) => {
            complete(store, &journal, None)?;
        }
        Phase::Committed => complete(
            store,
            &journal,
            StoredDraft::hold(store, &journal.draft)?.as_ref(),
        )?,
    }
    Ok(Some(Recovered {
        was_undo: journal.undoes.is_some(),
        draft: journal.draft,
        finished: phase == Phase::Committed,
    }))
}

/// Removes all that was prepared.
pub(super) fn abandon(store: &DraftStore, journal: &Journal) -> io::Result<()> {
    replay::undo(journal)?;
    inverse::abandon(store, journal)?;
    Journal::end(store, Phase::Preparing)
}

pub(super) fn complete(
    store: &DraftStore,
    journal: &Journal,
    draft: Option<&StoredDraft>,
) -> Result<(), SandboxError> {
    let completed = replay::finish(journal).and_then(|skipped| {
        draft.map_or(Ok(()), |draft| tidy(draft, journal, skipped.is_empty()))?;
        inverse::keep(store, journal, skipped.is_empty())?;
        Journal::end(store, Phase::Committed).map(|()| skipped)
    });
    let skipped = completed.map_err(|error| unfinished(store, &error))?;
    if skipped.is_empty() {
        return Ok(());
    }
    let skipped = some_of(
        skipped
            .iter()
            .map(|(path, why)| format!("{} ({why})", path.display())),
    );
    if journal.undoes.is_some() {
        let recovery = "the rest was undone, and `stockade undo` tries those again";
        return Err(SandboxError::conflict(
            "undo all of the apply",
            skipped,
            recovery,
        ));
    }
    Err(SandboxError::conflict(
        format!("apply all of draft {}", journal.draft),
        skipped,
        format!(
            "the rest was applied, and `stockade diff {}` shows what is left",
            journal.draft
        ),
    ))
}

/// Drops from a draft what the real tree now has.
fn tidy(draft: &StoredDraft, journal: &Journal, took_every_step: bool) -> io::Result<()> {
    match (
        journal.exhausts_draft && took_every_step,
        draft.record.named,
    ) {
        (true, false) => return draft.remove(),
        (true, true) => return draft.remove_trees(),
        (false, _) => {}
    }
    let remains =
        |steps: &&TreeSteps| steps.root.exists() && draft.record.roots.contains(&steps.root);
    for steps in journal.trees.iter().filter(remains) {
        let mut layer = draft.layer(&steps.root)?;
        for path in steps.spent.iter().filter(|_| took_every_step) {
            layer.upper.remove_all(path)?;
        }
        draft.settle(&mut layer, None, Depth::Shared)?;
    }
    Ok(())
}

pub(super) fn unfinished(store: &DraftStore, error: &io::Error) -> SandboxError {
    SandboxError::setup(
        format!("finish an apply to {}", store.workspace.display()),
        error.to_string(),
        format!(
            "{} and run `stockade apply` again, which goes on from the journal in {}",
            remedy(error).unwrap_or("put that right"),
            store.directory.display()
        ),
    )
}
