//! Looking at a named draft that commands are still writing to. Nothing here disturbs them.

use std::io;
use std::path::PathBuf;

use stockade_policy::{Changes, SandboxError};

use super::Staging;
use crate::base::files::Nanos;
use crate::drafts::copied::Activity;
use crate::drafts::diff::Diff;
use crate::drafts::layer::Depth;
use crate::drafts::review::Review;
use crate::drafts::store::StoredDraft;
use crate::drafts::summary::Tally;

impl Staging {
    /// What the draft holds now. A count that fails is no failure of the run that asks for it.
    pub fn changes_so_far(&self) -> Changes {
        self.count_in_use(self.draft_in_use(), self.record.began)
    }

    /// The same, for a command that `began` then.
    pub(super) fn count_in_use(&self, draft: io::Result<StoredDraft>, began: Nanos) -> Changes {
        let mut tally = Tally::new(&self.record.workspace, began);
        let counted = draft.and_then(|draft| {
            for root in &draft.record.roots {
                let mut layer = draft.layer(root)?;
                let entries = layer.scan(Depth::Everything)?;
                tally.add(&layer, &entries);
            }
            Ok(())
        });
        let name = self.named_draft().map(|draft| draft.name.clone());
        let diverged = name.as_ref().and_then(|name| tally.git_has_diverged(name));
        let mut changes = tally.into_changes(true);
        changes.draft = name;
        changes.notes.extend(diverged);
        let failed = |error| format!("the draft is in use, and could not be counted: {error}");
        changes.notes.extend(counted.err().map(failed));
        changes
    }

    pub fn diff_so_far(&self, paths: &[PathBuf]) -> Result<Diff, SandboxError> {
        let draft = self.draft_in_use().map_err(|error| {
            let recovery = "try again when the commands that use it have ended";
            SandboxError::setup("read the draft", error.to_string(), recovery)
        })?;
        Review::of(draft, paths).map(Diff::of)
    }

    fn draft_in_use(&self) -> io::Result<StoredDraft> {
        self.carry_copies(Activity::InUse)?;
        self.draft_as_carried()
    }

    pub(super) fn draft_as_carried(&self) -> io::Result<StoredDraft> {
        let draft = self
            .named_draft()
            .ok_or_else(|| io::Error::other("it has no name"))?;
        draft.in_use_since(self.at_risk_since())
    }
}
