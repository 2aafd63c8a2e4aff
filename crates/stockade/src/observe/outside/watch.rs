//! Sensitive files that appear in a directory that a command writes to in place.

use std::io;
use std::path::{Path, PathBuf};

use crate::base::text::some_of;
use crate::view::View;
use crate::view::sensitive::{Listings, MOST_NAMES, Survey, survey};

/// Remembers the sensitive files from before a run.
pub struct Watch {
    root: PathBuf,
    /// Paths inside it are told without it.
    workspace: Option<PathBuf>,
    before: Survey,
    listings: Listings,
}

impl Watch {
    pub fn begin(root: &Path, view: &View) -> io::Result<Watch> {
        Ok(Watch {
            root: root.to_owned(),
            workspace: view.workspace.clone(),
            before: survey(root, &view.listings)?,
            listings: view.listings.clone(),
        })
    }

    /// Sentences about those that have appeared or been replaced since, if any have.
    pub fn report(self) -> Vec<String> {
        let root = self.root.display();
        let mut after = match survey(&self.root, &self.listings) {
            Ok(after) => after,
            Err(error) => {
                return vec![format!(
                    "{root} could not be searched for files that the host may run: {error}"
                )];
            }
        };
        let mut notes = Vec::new();
        (after.found).retain(|path, identity| self.before.found.get(path) != Some(identity));
        if !after.found.is_empty() {
            let list = some_of(after.found.keys().map(|path| {
                let inside = (self.workspace.as_ref()).and_then(|it| path.strip_prefix(it).ok());
                inside.unwrap_or(path).display()
            }));
            notes.push(format!(
                "the run created files that the host may run or trust, so review them: {list}"
            ));
        }
        let reach = |survey: &Survey| survey.stopped_at.unwrap_or(usize::MAX);
        if reach(&after) < reach(&self.before) {
            notes.push(format!(
                "{root} now has over {MOST_NAMES} names, so files that the host may run or trust \
                are no longer guarded or reported in directories {} or more levels down",
                reach(&after)
            ));
        }
        notes
    }
}
