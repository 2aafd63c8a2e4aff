//! Which draft a command means when it names none.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::SystemTime;

use stockade_policy::SandboxError;

use super::Drafts;
use crate::base::text::some_of;
use crate::drafts::apply::ApplyOptions;
use crate::drafts::review::{Choice, Review};
use crate::drafts::store::{DraftStore, Holds, Open, Record, StoredDraft};

impl Drafts {
    pub(super) fn open(
        &self,
        verb: &str,
        name: Option<&str>,
        open: Open,
    ) -> Result<StoredDraft, SandboxError> {
        let chosen = match name {
            Some(name) => Some(name.to_owned()),
            None => self.newest_unnamed(|holds| holds)?,
        };
        let found = chosen
            .map(|name| StoredDraft::or_visit(open, &self.store, &name))
            .transpose()?;
        found
            .flatten()
            .ok_or_else(|| self.no_such_draft(verb, name))
    }

    pub(super) fn review_to_apply(&self, options: &ApplyOptions) -> Result<Review, SandboxError> {
        let (name, paths) = (options.draft.as_deref(), &options.paths);
        let of =
            |name: Option<&str>| Review::of(self.open("apply", name, StoredDraft::hold)?, paths);
        if name.is_some() {
            return of(name);
        }
        let review = match self.review_of_ignored(paths, StoredDraft::hold)? {
            Some(review) => review,
            None if options.include_ignored && paths.is_empty() => {
                let mut newer = self.ahead_of_the_edits()?.into_iter();
                let output = newer.find(|(_, holds)| *holds == Holds::Ignored);
                of(output.as_ref().map(|(name, _)| name.as_str()))?
            }
            None => of(None)?,
        };
        self.refuse_overlap(&review.draft).map(|()| review)
    }

    /// The newest draft with no edits in which `paths` name something that git ignores, unless a
    /// draft with edits is newer still.
    pub(super) fn review_of_ignored(
        &self,
        paths: &[PathBuf],
        open: Open,
    ) -> Result<Option<Review>, SandboxError> {
        if paths.is_empty() {
            return Ok(None);
        }
        for (name, _) in self.ahead_of_the_edits()? {
            let review = open(&self.store, &name)?.map(|draft| Review::of(draft, paths));
            let is_named = |review: &Review| {
                let mut choices = review.parts.iter().flat_map(|part| &part.choices);
                review.unmatched.is_empty() && choices.any(|choice| *choice >= Choice::Named)
            };
            if let Some(review) = review.transpose()?.filter(is_named) {
                return Ok(Some(review));
            }
        }
        Ok(None)
    }

    /// The unnamed drafts that were made, or partly applied, since the last with edits was. The
    /// latest is first, so that what an apply has just left out is the first to be asked for.
    fn ahead_of_the_edits(&self) -> Result<Vec<(String, Holds)>, SandboxError> {
        let records = self.store.records()?.into_iter();
        let mut unnamed: Vec<_> = records
            .filter_map(|(name, record)| Some((name, record.ok().filter(|it| !it.named)?.holds)))
            .collect();
        unnamed.sort_by_cached_key(|(name, _)| Reverse(self.written(name)));
        let ahead = unnamed.into_iter();
        Ok(ahead.take_while(|(_, it)| *it != Holds::Edits).collect())
    }

    fn written(&self, name: &str) -> Option<SystemTime> {
        let directory = self.store.directory.join(name);
        directory.metadata().ok()?.modified().ok()
    }

    /// The newest, whatever it holds: to pass over build output would be to throw away an edit
    /// that nobody named.
    pub(super) fn open_to_discard(&self, name: Option<&str>) -> Result<StoredDraft, SandboxError> {
        let newest = name.is_none().then(|| self.newest_unnamed(|_| ()));
        let newest = newest.transpose()?.flatten();
        let name = name.or(newest.as_deref());
        let found = name
            .map(|name| StoredDraft::hold(&self.store, name))
            .transpose()?;
        found
            .flatten()
            .ok_or_else(|| self.no_such_draft("discard", name))
    }

    /// Of those that rank highest.
    fn newest_unnamed<R: Ord>(&self, rank: fn(Holds) -> R) -> Result<Option<String>, SandboxError> {
        let records = self.store.records()?;
        let unnamed = records.iter().filter_map(|(name, record)| {
            Some((name, record.as_ref().ok().filter(|it| !it.named)?.holds))
        });
        let newest = unnamed.min_by_key(|(_, holds)| Reverse(rank(*holds)));
        let newest = newest.map(|(name, _)| name);
        // One that cannot be read may be the newest, unless its directory is older.
        let since = newest.and_then(|name| self.written(name));
        let doubt = records
            .iter()
            .find(|(name, record)| record.is_err() && self.written(name) >= since);
        Ok(doubt.map(|(name, _)| name).or(newest).cloned())
    }

    fn refuse_overlap(&self, newest: &StoredDraft) -> Result<(), SandboxError> {
        let overlaps = |record: &Record| {
            let newest = &newest.record;
            !record.named
                && record.holds >= newest.holds
                && record.finished > newest.began
                && record.began <= newest.finished
        };
        let mut records = self.store.records()?;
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
        let DraftStore {
            state, workspace, ..
        } = &self.store;
        let names =
            |store: &DraftStore| store.records().into_iter().flatten().map(|(name, _)| name);
        let known = Vec::from_iter(names(&self.store));
        let above = workspace
            .ancestors()
            .skip(1)
            .find(|above| names(&DraftStore::of(state, above)).next().is_some());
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
