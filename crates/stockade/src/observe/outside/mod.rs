//! What a run wrote where no draft records it.

mod discarded;
mod rescue;
mod watch;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stockade_policy::{Keep, Outcome, SandboxError};

use crate::base::files::{Nanos, now};
use crate::base::os::shortage;
use crate::view::View;
use watch::Watch;

/// The files that a search found, each with its inode and change time.
pub(crate) type Written = HashSet<(PathBuf, u64, Nanos)>;

pub(crate) struct Outside {
    /// A box's next command can begin so soon that times alone would give it the last one's files.
    pub told: Arc<Written>,
    began: Nanos,
    watches: Vec<Watch>,
    /// Whether the original of a file that is moved out may be gone from the host too.
    can_lose_files: bool,
    /// Whether the home has what earlier runs left in it.
    is_kept: bool,
}

impl Outside {
    /// Call it just before the command starts.
    pub fn begin(view: &View, keep: &Keep) -> Result<Outside, SandboxError> {
        let watches = view.written_trees().map(|root| Watch::begin(root, view));
        let watches = watches.collect::<Result<_, _>>();
        Ok(Outside {
            watches: watches.map_err(|error| shortage(&error))?,
            told: Arc::default(),
            began: now(),
            is_kept: matches!(keep, Keep::Named(_)),
            can_lose_files: *keep == Keep::Unnamed || view.written_trees().next().is_some(),
        })
    }

    /// Starts afresh, for a sandbox that has waited for its command.
    #[cfg(target_os = "linux")]
    pub fn begin_again(&mut self, view: &View) -> Result<(), SandboxError> {
        let Outside { began, watches, .. } = Outside::begin(view, &Keep::Nothing)?;
        (self.began, self.watches) = (began, watches);
        Ok(())
    }

    /// Sentences about the writes that go nowhere, if there were any. `unkept` gives each private
    /// directory or toolchain as the command knows it, and where the writes to it really are.
    pub fn discarded<'a>(
        &mut self,
        view: &View,
        unkept: impl Iterator<Item = (&'a Path, PathBuf)>,
    ) -> Vec<String> {
        let (root, others): (Vec<_>, Vec<_>) = unkept.partition(|it| it.0 == Path::new("/"));
        let root = root.first().filter(|_| !self.is_kept);
        let of_root = root.and_then(|(_, place)| discarded::note_on_root(place));
        discarded::note(view, self, others.into_iter())
            .into_iter()
            .chain(of_root)
            .collect()
    }

    /// Names the new files under `--write` that the host may run or trust.
    pub fn note_sensitive(self, outcome: &mut Outcome) {
        let notes = self.watches.into_iter().flat_map(Watch::report);
        for note in notes {
            // One tree may lie in another.
            if !outcome.changes.notes.contains(&note) {
                outcome.changes.notes.push(note);
            }
        }
    }
}
