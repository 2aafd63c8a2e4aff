//! Listing, reviewing, applying and discarding the drafts of a workspace.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::apply::{self, Applied, ApplyOptions, ApplyProgress, Recovered};
use super::diff::Diff;
use super::listing::DraftInfo;
use super::review::Review;
use super::store::{Record, Shelf, StoredDraft};
use super::summary::some_of;
use crate::places::{Places, resolve};

/// The drafts of one workspace: what runs with [`Keep`](stockade_policy::Keep) wrote to it.
///
/// Where a draft is optional, none means the newest unnamed one. Every method first finishes or
/// undoes an apply that was interrupted.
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
    shelf: Shelf,
}

impl Drafts {
    /// Finds a workspace's drafts in the state directory. It creates nothing.
    pub fn of(workspace: impl AsRef<Path>) -> Result<Drafts, SandboxError> {
        let workspace = workspace.as_ref();
        let absolute = std::path::absolute(workspace).map_err(|error| {
            let action = format!("find the workspace '{}'", workspace.display());
            SandboxError::invalid_args(action, error.to_string(), "give its absolute path")
        })?;
        Ok(Drafts::within(&Places::locate()?, &resolve(&absolute)))
    }

    pub(crate) fn within(places: &Places, workspace: &Path) -> Drafts {
        Drafts {
            shelf: Shelf::of(&places.state, workspace),
        }
    }

    /// Whether there is such a draft. A name that none could have is refused.
    pub(crate) fn has(&self, name: &str) -> Result<bool, SandboxError> {
        Ok(self.shelf.place_of(name)?.exists())
    }

    /// Finishes or undoes an interrupted apply, and says which, if there was one.
    pub fn recover(&self) -> Result<Option<Recovered>, SandboxError> {
        apply::recover(&self.shelf)
    }

    /// Every draft, newest first.
    pub fn list(&self) -> Result<Vec<DraftInfo>, SandboxError> {
        self.recover()?;
        let describe = |(name, record)| DraftInfo::of(&self.shelf.directory, name, record);
        Ok(self.shelf.records()?.into_iter().map(describe).collect())
    }

    /// A draft's changes against the real tree as it is now. `paths`, which are absolute or
    /// relative to the workspace, narrow it if there are any.
    pub fn diff(&self, draft: Option<&str>, paths: &[PathBuf]) -> Result<Diff, SandboxError> {
        self.recover()?;
        let draft = self.open("show", draft, StoredDraft::view)?;
        Review::of(draft, paths).map(Diff::of)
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
        let _lock = self
            .shelf
            .directory
            .exists()
            .then(|| self.shelf.lock())
            .transpose()?;
        let recovered = apply::recover_locked(&self.shelf)?;
        // A caller who repeats an interrupted command does not mean the next draft down.
        let repeated = recovered
            .as_ref()
            .filter(|recovered| name.is_none_or(|name| name == recovered.draft));
        if let Some(recovered) = repeated.filter(|recovered| recovered.finished) {
            return Ok(recovered.as_applied());
        }
        let draft = self.open("apply", name, StoredDraft::hold)?;
        if name.is_none() {
            self.refuse_overlap(&draft)?;
        }
        let review = Review::of(draft, &options.paths)?;
        let mut applied = apply::apply(&self.shelf, &review, options, &mut observer)?;
        applied
            .changes
            .notes
            .extend(recovered.map(|recovered| recovered.to_string()));
        Ok(applied)
    }

    /// Removes a draft, and returns its name or id.
    pub fn discard(&self, draft: Option<&str>) -> Result<String, SandboxError> {
        self.recover()?;
        let draft = self.open("discard", draft, StoredDraft::hold)?;
        draft.remove().map_err(|error| {
            let recovery = format!("remove {} yourself", draft.directory.display());
            SandboxError::setup(
                format!("discard draft {}", draft.name),
                error.to_string(),
                recovery,
            )
        })?;
        Ok(draft.name)
    }

    /// Removes every draft that it can, named ones too, and returns how each attempt went.
    pub fn discard_all(&self) -> Result<Vec<Result<String, SandboxError>>, SandboxError> {
        self.recover()?;
        let records = self.shelf.records()?;
        Ok(records
            .iter()
            .map(|(name, _)| self.discard(Some(name)))
            .collect())
    }

    fn open(
        &self,
        verb: &str,
        name: Option<&str>,
        open: fn(&Shelf, &str) -> Result<Option<StoredDraft>, SandboxError>,
    ) -> Result<StoredDraft, SandboxError> {
        let chosen = match name {
            Some(name) => Some(name.to_owned()),
            None => self.newest_unnamed()?,
        };
        let found = chosen.map(|name| open(&self.shelf, &name)).transpose()?;
        found
            .flatten()
            .ok_or_else(|| self.no_such_draft(verb, name))
    }

    fn newest_unnamed(&self) -> Result<Option<String>, SandboxError> {
        let records = self.shelf.records()?;
        let is_unnamed =
            |record: &Result<Record, _>| record.as_ref().is_ok_and(|record| !record.named);
        let newest = records
            .iter()
            .find(|(_, record)| is_unnamed(record))
            .map(|(name, _)| name);
        // One that cannot be read may be the newest, unless its directory is older.
        let written = |name: &String| {
            self.shelf
                .directory
                .join(name)
                .metadata()
                .ok()?
                .modified()
                .ok()
        };
        let doubt = records
            .iter()
            .find(|(name, record)| record.is_err() && written(name) >= newest.and_then(written));
        Ok(doubt.map(|(name, _)| name).or(newest).cloned())
    }

    fn refuse_overlap(&self, newest: &StoredDraft) -> Result<(), SandboxError> {
        let overlaps = |record: &Record| !record.named && record.finished > newest.record.began;
        let mut records = self.shelf.records()?;
        records.retain(|(_, record)| record.as_ref().is_ok_and(overlaps));
        if records.len() < 2 {
            return Ok(());
        }
        Err(SandboxError::conflict(
            "tell which draft to apply",
            format!(
                "the runs that left {} overlapped",
                some_of(records.iter().map(|(name, _)| name))
            ),
            format!(
                "give its id, as in `stockade apply {}`; `stockade drafts` lists their commands",
                newest.name
            ),
        ))
    }

    fn no_such_draft(&self, verb: &str, name: Option<&str>) -> SandboxError {
        let Shelf {
            state, workspace, ..
        } = &self.shelf;
        let names = |shelf: &Shelf| -> Vec<_> {
            shelf
                .records()
                .into_iter()
                .flatten()
                .map(|(name, _)| name)
                .collect()
        };
        let known = names(&self.shelf);
        let above = workspace
            .ancestors()
            .skip(1)
            .find(|above| !names(&Shelf::of(state, above)).is_empty());
        let recovery = match (name, above) {
            (Some(path), _) if workspace.join(path).exists() => {
                format!("if you meant the path, write `-- {path}`")
            }
            _ if !known.is_empty() => format!("name one of {}", some_of(known.iter())),
            (_, Some(above)) => format!(
                "for the drafts of {0}, add --workspace {0}",
                above.display()
            ),
            _ => "run a command that changes something, or name another workspace with --workspace"
                .into(),
        };
        let (action, lacks) = match name {
            Some(name) => (format!("{verb} draft {name}"), "no draft of that name"),
            None if known.is_empty() => (format!("{verb} a draft"), "no drafts"),
            None => (format!("{verb} a draft"), "no unnamed draft"),
        };
        SandboxError::invalid_args(
            action,
            format!("{} has {lacks}", workspace.display()),
            recovery,
        )
    }
}
