use serde::{Deserialize, Serialize};

const LISTED_PATHS: usize = 100;

/// What a run wrote to its copy of the workspace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Changes {
    /// The draft that holds the changes, if they were kept.
    pub draft: Option<String>,
    /// How many entries are new.
    pub added: u64,
    /// How many entries differ from the real tree's.
    pub modified: u64,
    /// How many entries were removed.
    pub deleted: u64,
    /// How many of all those are ignored by git, or are in a well-known cache such as `__pycache__`.
    #[serde(skip_serializing_if = "is_zero")]
    pub ignored: u64,
    /// The first 100 changes.
    pub paths: Vec<Change>,
    /// Sentences about the changes that the user should see.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Whether the run wrote both an object and a ref to a git directory.
    #[doc(hidden)]
    #[serde(skip)]
    pub made_history: bool,
    /// Whether the last result from the same box listed just these.
    #[doc(hidden)]
    #[serde(skip)]
    pub were_told: bool,
    #[serde(skip)]
    pub(crate) ignored_by_kind: [u64; 3],
    #[serde(skip)]
    pub(crate) caches: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Changes {
    /// Counts one change, and lists it if it is among the first 100.
    pub fn record(&mut self, path: String, kind: ChangeKind) {
        match kind {
            ChangeKind::Added => self.added += 1,
            ChangeKind::Modified => self.modified += 1,
            ChangeKind::Deleted => self.deleted += 1,
        }
        if self.paths.len() < LISTED_PATHS {
            self.paths.push(Change { path, kind });
        }
    }

    /// How many entries changed in all.
    pub fn total(&self) -> u64 {
        self.added + self.modified + self.deleted
    }

    /// Counts a change that is no edit.
    #[doc(hidden)]
    pub fn record_ignored(&mut self, path: String, kind: ChangeKind, is_cache: bool) {
        self.record(path, kind);
        self.ignored += 1;
        self.ignored_by_kind[kind as usize] += 1;
        self.caches += u64::from(is_cache);
    }

    /// How many of the ignored changes are in caches.
    #[doc(hidden)]
    pub fn caches(&self) -> u64 {
        self.caches
    }

    /// The changes that are not ignored, such as "2 added, 1 deleted", if there are any.
    #[doc(hidden)]
    pub fn edits(&self) -> Option<String> {
        let all = [self.added, self.modified, self.deleted].into_iter();
        let edits = (all.zip(self.ignored_by_kind)).map(|(all, other)| all.saturating_sub(other));
        in_words(edits)
    }

    /// The same for all of them.
    #[doc(hidden)]
    pub fn counts(&self) -> String {
        in_words([self.added, self.modified, self.deleted]).unwrap_or("no changes".into())
    }
}

fn in_words(counts: impl IntoIterator<Item = u64>) -> Option<String> {
    let all = counts.into_iter().zip(["added", "modified", "deleted"]);
    let some = all.filter(|(count, _)| *count > 0);
    let words = Vec::from_iter(some.map(|(count, kind)| format!("{count} {kind}")));
    (!words.is_empty()).then(|| words.join(", "))
}

/// One changed entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The path, relative to the workspace when it is inside it.
    pub path: String,
    /// What happened to it.
    pub kind: ChangeKind,
}

/// What happened to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is not in the real tree.
    Added,
    /// Its contents, type or mode differ.
    Modified,
    /// It is only in the real tree.
    Deleted,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_every_change_and_lists_the_first_hundred() {
        let mut changes = Changes::default();
        (0..150).for_each(|n| changes.record(n.to_string(), ChangeKind::Added));
        changes.record("gone".into(), ChangeKind::Deleted);
        assert_eq!((changes.added, changes.total()), (150, 151));
        assert_eq!(changes.paths.len(), 100);
        assert_eq!(changes.paths[99].path, "99");
    }
}
