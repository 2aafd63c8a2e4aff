//! Listing, reviewing, applying and discarding the drafts of a workspace.

mod choice;
mod edit;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use stockade_policy::{Outcome, SandboxError, Status};

use super::apply::{
    self, Applied, ApplyOptions, ApplyProgress, LeftOut, Reason, Recovered, Undoable, Undone,
};
use super::diff::Diff;
use super::listing::DraftInfo;
use super::review::{Choice, Review};
use super::staging::cut_off;
use super::store::{DraftStore, Holds, StoredDraft, store_dead_runs};
use crate::base::files::{Interruption, Lock, failed};
use crate::base::places::Places;
use crate::base::resolve::real_path_of;

/// The drafts of one workspace: what runs with [`Keep`](stockade_policy::Keep) wrote to it.
///
/// Where a draft is optional, none means the newest unnamed one that holds more than git-ignored
/// files and caches, if any does. Every method first finishes or undoes an apply that was
/// interrupted, and makes a draft of what a killed run wrote.
///
/// ```no_run
/// use stockade::{ApplyOptions, DiffStyle, Drafts};
///
/// let drafts = Drafts::of("/src/project")?;
/// drafts.diff(None, &[])?.write_patch(&mut std::io::stdout(), DiffStyle::Patch)?;
/// println!("{}", drafts.apply(&ApplyOptions::new().path("src"))?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Drafts {
    store: DraftStore,
}

impl Drafts {
    /// Finds a workspace's drafts in the state directory. It creates nothing.
    pub fn of(workspace: impl AsRef<Path>) -> Result<Drafts, SandboxError> {
        let workspace = workspace.as_ref();
        let absolute = std::path::absolute(workspace).map_err(|error| {
            let action = format!("find the workspace '{}'", workspace.display());
            SandboxError::invalid_args(action, error.to_string(), "give its absolute path")
        })?;
        Ok(Drafts::within(&Places::locate()?, &real_path_of(&absolute)))
    }

    pub(crate) fn within(places: &Places, workspace: &Path) -> Drafts {
        Drafts {
            store: DraftStore::of(&places.state, workspace),
        }
    }

    /// Whether there is such a draft. A name that none could have is refused.
    pub fn has(&self, name: &str) -> Result<bool, SandboxError> {
        Ok(self.store.place_of(name)?.exists())
    }

    /// Finishes or undoes an interrupted apply, and says which, if there was one.
    pub fn recover(&self) -> Result<Option<Recovered>, SandboxError> {
        apply::recover(&self.store)
    }

    /// Makes drafts of what killed runs wrote, and returns a sentence for each. It is no stable
    /// interface: see [`DraftInfo::cut_off`].
    #[doc(hidden)]
    pub fn rescue(&self) -> Vec<String> {
        store_dead_runs(&self.store.state);
        cut_off::settle(&self.store, &Interruption::default())
    }

    /// Waits for any apply. A workspace that has no drafts has nothing to lock.
    fn lock(&self) -> Result<Option<Lock>, SandboxError> {
        (self.store.directory.exists().then(|| self.store.lock())).transpose()
    }

    fn catch_up(&self) -> Result<(), SandboxError> {
        self.recover()?;
        self.rescue();
        Ok(())
    }

    /// Every draft, newest first.
    pub fn list(&self) -> Result<Vec<DraftInfo>, SandboxError> {
        self.catch_up()?;
        let describe = |(name, record)| DraftInfo::of(&self.store.directory, name, record);
        Ok(self.store.records()?.into_iter().map(describe).collect())
    }

    /// A draft's changes against the real tree as it is now. `paths`, which are absolute or
    /// relative to the workspace, narrow it if there are any.
    pub fn diff(&self, draft: Option<&str>, paths: &[PathBuf]) -> Result<Diff, SandboxError> {
        self.catch_up()?;
        let review = match draft {
            None => self.review_of_ignored(paths, StoredDraft::view)?,
            Some(_) => None,
        };
        let meant = || Review::of(self.open("show", draft, StoredDraft::view)?, paths);
        review.map_or_else(meant, Ok).map(Diff::of)
    }

    /// Moves a draft's changes into the real tree.
    ///
    /// It writes nothing and answers [`SandboxError::Conflict`] if a real file has changed since
    /// the run began. An unnamed draft is removed once nothing is left in it.
    pub fn apply(&self, options: &ApplyOptions) -> Result<Applied, SandboxError> {
        self.apply_with_progress(options, |_| ControlFlow::Continue(()))
    }

    /// The same, telling `observer` how far it is. Breaking cancels it, and leaves the tree as it was.
    pub fn apply_with_progress(
        &self,
        options: &ApplyOptions,
        mut observer: impl FnMut(ApplyProgress) -> ControlFlow<()>,
    ) -> Result<Applied, SandboxError> {
        let name = options.draft.as_deref();
        self.rescue();
        let _lock = self.lock()?;
        let recovered = apply::recover_locked(&self.store)?;
        // A caller who repeats an interrupted command does not mean the next draft down.
        let repeated = (recovered.as_ref())
            .filter(|it| !it.was_undo && name.is_none_or(|name| name == it.draft));
        if let Some(recovered) = repeated.filter(|recovered| recovered.finished) {
            return Ok(recovered.as_applied());
        }
        let mut review = self.review_to_apply(options)?;
        let mut applied = apply::apply(&self.store, &review, options, &mut observer)?;
        let notes = &mut applied.changes.notes;
        notes.extend(recovered.map(|recovered| recovered.to_string()));
        notes.extend((review.draft.record.cut_off).then(|| cut_off::note(&review.draft.name)));
        if leaves_only_ignored(&review, &applied) {
            let draft = &mut review.draft;
            draft.record.holds = draft.record.holds.min(Holds::Ignored);
            // If this fails, what is left only goes on counting as an edit.
            let _ = draft.write_record();
        }
        Ok(applied)
    }

    /// Applies what a command that has exited left in its draft, with no option, and adds that to
    /// its `outcome`. After an error the outcome has a note, and the draft has the changes.
    pub fn apply_after(&self, outcome: &mut Outcome) -> Result<(), SandboxError> {
        let changes = &mut outcome.changes;
        let is_due = matches!(outcome.status, Status::Exited { .. }) && changes.edits().is_some();
        let Some(draft) = changes.draft.clone().filter(|_| is_due) else {
            return Ok(());
        };
        let applied = self.apply(&ApplyOptions::new().draft(&draft));
        let mut applied =
            applied.inspect_err(|error| changes.notes.push(format!("not applied: {error}")))?;
        let is_news = |it: &&LeftOut| it.reason != Reason::Ignored;
        changes.notes.append(&mut applied.changes.notes);
        changes.notes.extend(
            applied
                .left_out
                .iter()
                .filter(is_news)
                .map(ToString::to_string),
        );
        changes.draft.take_if(|_| self.has(&draft) == Ok(false));
        outcome.applied = Some(applied.changes);
        Ok(())
    }

    /// Reverses the newest apply that has not been undone. What that replaces is kept as an unnamed
    /// draft. It answers [`SandboxError::Conflict`] if one of those files has changed since, unless
    /// `force` is set.
    pub fn undo(&self, force: bool) -> Result<Undone, SandboxError> {
        let undone = self
            .lock()
            .and_then(|_held| apply::undo(&self.store, force));
        self.rescue();
        undone
    }

    /// The applies that [`undo`](Self::undo) would reverse, in that order.
    pub fn undoable(&self) -> Result<Vec<Undoable>, SandboxError> {
        self.recover()?;
        Ok(apply::undoable(&self.store)?
            .into_iter()
            .map(|(_, it)| it)
            .collect())
    }

    /// Removes a draft, and returns its name or id. None means the newest unnamed one, whatever it
    /// holds.
    pub fn discard(&self, draft: Option<&str>) -> Result<String, SandboxError> {
        self.catch_up()?;
        let damaged = draft.map(|name| self.store.hold_damaged(name));
        let damaged: Option<Lock> = damaged.transpose()?.flatten();
        let (name, removed) = match draft.zip(damaged) {
            Some((name, lock)) => (name.to_owned(), self.store.remove(name, &lock)),
            None => {
                let draft = self.open_to_discard(draft)?;
                (draft.name.clone(), draft.remove())
            }
        };
        removed.map_err(|error| {
            let place = self.store.directory.join(&name);
            let recovery = format!("remove {} yourself", place.display());
            failed(format!("discard draft {name}"), &error, &recovery)
        })?;
        Ok(name)
    }

    /// Removes every draft that it can, named ones too, and returns how each attempt went.
    pub fn discard_all(&self) -> Result<Vec<Result<String, SandboxError>>, SandboxError> {
        self.catch_up()?;
        let records = self.store.records()?;
        Ok(records
            .iter()
            .map(|(name, _)| self.discard(Some(name)))
            .collect())
    }
}

/// Whether an apply has left something in an unnamed draft, and none of it is an edit.
fn leaves_only_ignored(review: &Review, applied: &Applied) -> bool {
    let mut reasons = applied.left_out.iter().map(|group| group.reason);
    let leaves_an_edit = review.parts.iter().any(|part| {
        let mut all = part.entries.iter().zip(&part.classes).zip(&part.choices);
        all.any(|((entry, class), choice)| {
            *choice == Choice::Unchosen
                && entry.listed_as().is_some()
                && class.ignored_from.is_none()
        })
    });
    !review.draft.record.named
        && !applied.left_out.is_empty()
        && !leaves_an_edit
        && reasons.all(|reason| matches!(reason, Reason::Ignored | Reason::NotNamed))
}
