//! What a run's result says of its changes.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use stockade_policy::Changes;

use super::classify::classify;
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

/// Such as "2 added, 1 deleted".
pub fn counts(changes: &Changes) -> String {
    let all = [
        (changes.added, "added"),
        (changes.modified, "modified"),
        (changes.deleted, "deleted"),
    ];
    let some = all.iter().filter(|(count, _)| *count > 0);
    match some
        .map(|(count, kind)| format!("{count} {kind}"))
        .collect::<Vec<_>>()
    {
        none if none.is_empty() => "no changes".into(),
        some => some.join(", "),
    }
}

pub struct Tally<'a> {
    workspace: &'a Path,
    changes: Changes,
    conflicts: Vec<String>,
    at_hidden_paths: Vec<String>,
}

impl<'a> Tally<'a> {
    pub fn new(workspace: &'a Path) -> Self {
        Tally {
            workspace,
            changes: Changes::default(),
            conflicts: Vec::new(),
            at_hidden_paths: Vec::new(),
        }
    }

    pub fn add(&mut self, layer: &Layer, entries: &[Entry]) {
        let shown = |path: &Path| {
            shown_path(self.workspace, &layer.root, path)
                .display()
                .to_string()
        };
        let conflicts = entries.iter().filter(|entry| layer.ledger.conflicts(entry));
        self.conflicts
            .extend(conflicts.map(|entry| shown(&entry.path)));
        self.at_hidden_paths
            .extend(layer.written_hidden.iter().map(|path| shown(path)));

        let listed = entries
            .iter()
            .enumerate()
            .filter_map(|(position, entry)| Some((position, entry.listed_as()?)));
        let mut listed: Vec<_> = listed.collect();
        if listed.len() > NAMED_IN_A_SENTENCE {
            // Only the first few are named, and they should not all be build output.
            let classes = classify(self.workspace, layer, entries);
            listed.sort_by_key(|(position, _)| {
                classes[*position]
                    .ignored_from
                    .or(classes[*position].git_directory)
                    .is_some()
            });
        }
        for (position, kind) in listed {
            self.changes.record(shown(&entries[position].path), kind);
        }
    }

    /// Conflicts matter only to a draft that is kept.
    pub fn into_changes(mut self, is_kept: bool) -> Changes {
        if is_kept && !self.conflicts.is_empty() {
            let paths = some_of(self.conflicts.iter());
            self.changes.notes.push(format!(
                "the real tree has changed beneath the draft's copy of {paths}"
            ));
        }
        if is_kept && !self.at_hidden_paths.is_empty() {
            let paths = some_of(self.at_hidden_paths.iter());
            self.changes.notes.push(format!(
                "what was written at a hidden path is never shown or applied: {paths}"
            ));
        }
        self.changes
    }
}
