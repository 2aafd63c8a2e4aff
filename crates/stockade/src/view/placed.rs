//! Whether the files of a grant would land in the copy, and be seen there.

use std::collections::HashSet;
use std::path::{Component, Path};

use stockade_policy::{GrantSet, Keep, SandboxError};

use super::{Entry, View};

const MOST_FILES: usize = 10_000;
const LONGEST_NAME: usize = 1024;

impl View {
    pub(super) fn admit_files(&self, grant: &GrantSet) -> Result<(), SandboxError> {
        if grant.files.len() > MOST_FILES {
            return Err(SandboxError::invalid_args(
                format!("place {} files", grant.files.len()),
                format!("the limit is {MOST_FILES}"),
                "put them in a directory, and make that the workspace",
            ));
        }
        let mut taken = HashSet::new();
        for file in &grant.files {
            let refuse = |subject: &str, recovery: &str| {
                let action = format!("place the file '{:.200}'", file.path.to_string_lossy());
                Err(SandboxError::invalid_args(action, subject, recovery))
            };
            if !is_plain(&file.path) {
                let subject = "that is not the name of a file inside the workspace";
                return refuse(
                    subject,
                    "give a short relative path without .., such as src/a.c",
                );
            }
            if matches!(grant.keep, Keep::Named(_)) {
                return refuse("a named draft is not a fresh copy", "drop --draft");
            }
            let Some(workspace) = self.workspace.as_deref() else {
                return refuse("there is no workspace", "name one");
            };
            let path = workspace.join(&file.path);
            if self.entries.covering(&path) != Some((workspace, &Entry::Copy)) {
                let recovery = "drop --read-only, or the --read or --write that covers it";
                return refuse("the command has no copy of that place", recovery);
            }
            if !self.shows(&path) {
                return refuse("that place is hidden", "drop the --hide that covers it");
            }
            if !taken.insert(path) {
                return refuse("it is given twice", "keep one of the two");
            }
        }
        Ok(())
    }
}

fn is_plain(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    let last = text.rsplit(std::path::is_separator).next();
    path.components().all(stays_inside)
        && !matches!(last, Some("" | "."))
        && !text.contains('\0')
        && text.len() <= LONGEST_NAME
}
