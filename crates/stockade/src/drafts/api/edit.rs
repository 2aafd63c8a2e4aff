//! Taking changes out of a draft, and making one draft from another.

use std::path::PathBuf;

use stockade_policy::{Changes, SandboxError};

use super::Drafts;
use crate::base::files::failed;
use crate::drafts::fork::fork;
use crate::drafts::layer::Depth;
use crate::drafts::review::{Choice, Review, locate, within};
use crate::drafts::store::StoredDraft;

impl Drafts {
    /// Gives `paths`, which are absolute or relative to the workspace, the real tree's version
    /// again. It returns the changes that the draft has so lost.
    pub fn discard_paths(
        &self,
        draft: Option<&str>,
        paths: &[PathBuf],
    ) -> Result<Changes, SandboxError> {
        self.catch_up()?;
        if paths.is_empty() {
            return Err(SandboxError::invalid_args(
                "discard paths",
                "none is named",
                "name one",
            ));
        }
        let _lock = self.lock()?;
        let mut review = Review::of(self.open("discard", draft, StoredDraft::hold)?, paths)?;
        let action = format!("discard paths of draft {}", review.draft.name);
        review.expect_matched(&action)?;
        let (mut lost, mut is_any_left) = (Changes::default(), false);
        lost.draft = Some(review.draft.name.clone());
        for part in &review.parts {
            for (position, entry) in part.entries.iter().enumerate() {
                match (entry.listed_as(), part.choices[position]) {
                    (None, _) => {}
                    (_, Choice::Unchosen) => is_any_left = true,
                    (Some(kind), _) => {
                        lost.record(part.shown(position).display().to_string(), kind)
                    }
                }
            }
        }
        let Review { draft, parts, .. } = &mut review;
        let paths = paths
            .iter()
            .map(|path| locate(draft, path))
            .collect::<Result<Vec<_>, _>>()?;
        if let Some(visit) = &draft.visit {
            return visit.discard(paths).map(|()| lost);
        }
        let reverted = match is_any_left || draft.record.named {
            false => draft.remove(),
            true => parts.iter_mut().try_for_each(|part| {
                let root = part.layer.root.clone();
                let mut beneath = paths.iter().filter_map(|path| within(&root, path));
                let reverted = beneath.try_for_each(|path| part.layer.revert(path));
                draft
                    .settle(&mut part.layer, None, Depth::Everything)
                    .and(reverted)
            }),
        };
        reverted
            .map(|()| lost)
            .map_err(|error| failed(action, &error, "name another path"))
    }

    /// Makes the named draft `new`, with the files, the home and the caches that `draft` has now.
    pub fn fork(&self, draft: &str, new: &str) -> Result<(), SandboxError> {
        self.catch_up()?;
        let action = format!("fork draft {draft} as {new}");
        if self.has(new)? {
            let recovery = format!("choose another name, or run `stockade discard {new}`");
            return Err(SandboxError::conflict(
                action,
                "there is a draft of that name",
                recovery,
            ));
        }
        let review = Review::of(self.open("fork", Some(draft), StoredDraft::view)?, &[])?;
        fork(&self.store, &review, new)
            .map_err(|error| failed(action, &error, "put that right, and try again"))
    }

    /// The paths and globs that the latest run on a draft could not see.
    #[cfg(target_os = "linux")]
    pub(crate) fn hidden_from(&self, draft: &str) -> Result<Vec<PathBuf>, SandboxError> {
        let record = self
            .open("use", Some(draft), StoredDraft::view)?
            .record
            .clone();
        let hidden = record
            .hidden
            .into_iter()
            .filter(|it| it.starts_with(&record.workspace));
        Ok(hidden
            .chain(record.hidden_globs.into_iter().map(Into::into))
            .collect())
    }
}
