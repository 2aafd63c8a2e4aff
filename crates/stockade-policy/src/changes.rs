use serde::Serialize;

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
    /// The first 100 changes.
    pub paths: Vec<Change>,
    /// Sentences about the changes that the user should see.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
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
}

/// One changed entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The path, relative to the workspace when it is inside it.
    pub path: String,
    /// What happened to it.
    pub kind: ChangeKind,
}

/// What happened to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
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
