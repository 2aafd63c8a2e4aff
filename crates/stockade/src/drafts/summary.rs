//! What a run's result says of its changes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use stockade_policy::Changes;

use super::classify::{Class, classify};
use super::layer::{Layer, LayerEntry};
use crate::base::files::{CLOCK_LAG, Nanos, Node};
use crate::base::text::{NAMED_IN_A_SENTENCE, some_of};

/// What tools make for their own speed, and make again if it is missing.
#[rustfmt::skip]
const CACHES: &[&str] = &[
    "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".pytype",
    ".eslintcache", ".stylelintcache", ".parcel-cache", ".sass-cache", ".rollup.cache",
    ".phpunit.cache", ".phpunit.result.cache", ".zig-cache", ".ccls-cache",
];

/// A path as it is shown: relative to the workspace when it is inside it.
pub fn shown_path(workspace: &Path, path: &Path) -> PathBuf {
    match path.strip_prefix(workspace).unwrap_or(path) {
        top if top == "" => ".".into(),
        path => path.components().collect(),
    }
}

/// The `.git` that a path lies in. Its files make sense only together.
pub fn git_directory_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|at| at.ends_with(".git"))
}

pub struct Tally<'a> {
    workspace: &'a Path,
    began: Nanos,
    changes: Changes,
    conflicts: Vec<String>,
    at_hidden_paths: Vec<String>,
}

impl<'a> Tally<'a> {
    /// For a run that `began` then.
    pub fn new(workspace: &'a Path, began: Nanos) -> Self {
        Tally {
            workspace,
            began,
            changes: Changes::default(),
            conflicts: Vec::new(),
            at_hidden_paths: Vec::new(),
        }
    }

    pub fn add(&mut self, layer: &Layer, entries: &[LayerEntry]) {
        let shown = |path: &Path| {
            let shown = shown_path(self.workspace, &layer.root.join(path));
            shown.display().to_string()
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
        if listed.is_empty() {
            return;
        }
        let classes = classify(self.workspace, layer, entries);
        self.changes.made_history |= makes_history(entries, &classes, self.began);
        let caches = caches(entries, &classes);
        let is_ignored = |at: usize| caches[at] || classes[at].ignored_from.is_some();
        if listed.len() > NAMED_IN_A_SENTENCE {
            // Only the first few are named, and they should not all be build output.
            listed.sort_by_key(|(at, _)| is_ignored(*at) || classes[*at].git_directory.is_some());
        }
        for (position, kind) in listed {
            let path = shown(&entries[position].path);
            match is_ignored(position) {
                true => self.changes.record_ignored(path, kind, caches[position]),
                false => self.changes.record(path, kind),
            }
        }
    }

    /// A sentence, if git has been used on both sides of the named `draft`.
    pub fn git_has_diverged(&self, draft: &str) -> Option<String> {
        let git = self
            .conflicts
            .iter()
            .find_map(|it| git_directory_of(it.as_ref()))?
            .display();
        Some(format!(
            "git has been used on both sides, so a commit here could undo the host's; `stockade discard {draft} -- {git}` takes the host's state and keeps the draft's files"
        ))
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

/// For each entry, whether it is part of a cache, whatever git makes of it.
fn caches(entries: &[LayerEntry], classes: &[Class]) -> Vec<bool> {
    let mut within = vec![false; entries.len()];
    for (position, entry) in entries.iter().enumerate().skip(1) {
        let name = entry.path.file_name().unwrap_or_default();
        within[position] = within[entry.parent] || CACHES.iter().any(|cache| name == *cache);
    }
    // Any other file that was there already may be someone's own.
    let is_generated = |entry: &LayerEntry, class: &Class| {
        entry.old.is_none()
            || class.ignored_from.is_some()
            || entry.path.extension().is_some_and(|it| it == "pyc")
    };
    let all = entries.iter().zip(classes).zip(within);
    all.map(|((entry, class), within)| within && is_generated(entry, class))
        .collect()
}

fn makes_history(entries: &[LayerEntry], classes: &[Class], began: Nanos) -> bool {
    let wrote_in = |names: &[&str]| {
        entries.iter().zip(classes).any(|(entry, class)| {
            let is_fresh = |new: Node| !new.is_directory() && new.modified >= began - CLOCK_LAG;
            let is_named = |name: &OsStr| names.iter().any(|known| name == *known);
            let top = class
                .git_directory
                .filter(|_| entry.new.is_some_and(is_fresh));
            let within = top.and_then(|top| entry.path.strip_prefix(&entries[top].path).ok());
            entry.differs && within.is_some_and(|within| within.iter().any(is_named))
        })
    };
    wrote_in(&["objects"]) && wrote_in(&["refs", "logs", "reftable", "packed-refs"])
}
