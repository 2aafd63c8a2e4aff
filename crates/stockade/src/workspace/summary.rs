//! What a run's result says of its changes.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use stockade_policy::Changes;

use super::layer::{Entry, Layer};

const NAMED_IN_A_SENTENCE: usize = 10;

/// A path as it is shown: relative to the workspace when it is inside it.
pub fn shown_path(workspace: &Path, root: &Path, path: &Path) -> PathBuf {
    let root = root.strip_prefix(workspace).unwrap_or(root);
    match (root.as_os_str().is_empty(), path.as_os_str().is_empty()) {
        (true, true) => ".".into(),
        (false, true) => root.to_owned(),
        _ => root.join(path),
    }
}

/// The first few items, and how many more there are.
pub fn some_of(mut items: impl Iterator<Item: Display>) -> String {
    let first = items.by_ref().take(NAMED_IN_A_SENTENCE);
    let list = first
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    match items.count() {
        0 => list,
        more => format!("{list} and {more} more"),
    }
}

pub struct Tally<'a> {
    workspace: &'a Path,
    changes: Changes,
    conflicts: Vec<String>,
}

impl<'a> Tally<'a> {
    pub fn new(workspace: &'a Path) -> Self {
        Tally {
            workspace,
            changes: Changes::default(),
            conflicts: Vec::new(),
        }
    }

    pub fn add(&mut self, layer: &Layer, entries: &[Entry]) {
        for entry in entries {
            let shown = || {
                shown_path(self.workspace, &layer.root, &entry.path)
                    .display()
                    .to_string()
            };
            if layer.ledger.conflicts(entry) {
                self.conflicts.push(shown());
            }
            if let Some(kind) = entry.listed_as() {
                self.changes.record(shown(), kind);
            }
        }
    }

    pub fn into_changes(mut self) -> Changes {
        if !self.conflicts.is_empty() {
            let paths = some_of(self.conflicts.iter());
            self.changes.notes.push(format!(
                "the real tree has changed beneath the draft's copy of {paths}"
            ));
        }
        self.changes
    }
}
