//! Decides which entries to apply, and turns them into steps. It writes nothing.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use super::journal::{DirectoryMode, Replacement, TreeSteps};
use super::report::{ApplyOptions, Reason};
use crate::base::files::about;
use crate::base::os::fs::{Access, AtFlags, accessat};
use crate::base::os::io::Errno;
use crate::drafts::classify::{Role, moves};
use crate::drafts::layer::{LayerEntry, Stamp};
use crate::drafts::review::{Choice, Part};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Unchanged,
    Apply,
    /// Not worth keeping a draft for.
    Drop,
    Leave(Reason),
}

/// One verdict for each entry.
pub fn decide(part: &Part, options: &ApplyOptions) -> Vec<Verdict> {
    let positions = 0..part.entries.len();
    let mut own: Vec<_> = positions.map(|it| on_its_own(part, it, options)).collect();
    let mut verdicts = with_directories(part, &own);
    if !verdicts.iter().any(|it| matches!(it, Verdict::Leave(_))) {
        return verdicts;
    }
    let loses_any = |it: &moves::Candidates| it.sources.iter().any(|at| own[*at] == Verdict::Apply);
    let mut sources: HashMap<usize, Vec<usize>> = HashMap::new();
    for found in moves::find(&part.layer, &part.entries, &part.classes, loses_any) {
        sources.entry(found.to).or_default().push(found.from);
    }
    while hold_back(part, &verdicts, &mut sources, &mut own) {
        verdicts = with_directories(part, &own);
    }
    verdicts
}

/// Keeps the old path of each move whose new one is left out, and says whether there was any.
/// `sources` has the old paths by the new.
fn hold_back(
    part: &Part,
    verdicts: &[Verdict],
    sources: &mut HashMap<usize, Vec<usize>>,
    own: &mut [Verdict],
) -> bool {
    let is_left = |to: &usize| match (verdicts[*to], part.classes[*to]) {
        // An ordinary edit that was not named stays in plain sight.
        (Verdict::Leave(Reason::NotNamed), class) => {
            class.is_moved || class.sensitive || class.ignored_from.is_some()
        }
        (verdict, _) => matches!(verdict, Verdict::Leave(_)),
    };
    let mut left: Vec<_> = sources.keys().copied().filter(is_left).collect();
    let mut is_any_held = false;
    while let Some(to) = left.pop() {
        for from in sources.remove(&to).unwrap_or_default() {
            if own[from] == Verdict::Apply {
                (own[from], is_any_held) = (Verdict::Leave(Reason::Moved), true);
                left.push(from);
            }
        }
    }
    is_any_held
}

/// Makes the verdicts of directories and their contents agree.
pub fn with_directories(part: &Part, own: &[Verdict]) -> Vec<Verdict> {
    let entries = &part.entries;
    let mut verdicts: Vec<Verdict> = Vec::with_capacity(entries.len());
    for (entry, &own) in entries.iter().zip(own) {
        let parent = &entries[entry.parent];
        // Nothing can go into a directory that may not take a file's place.
        let displaces_file = parent.old.is_some() && !parent.was_directory();
        verdicts.push(match verdicts.get(entry.parent) {
            Some(Verdict::Leave(reason))
                if displaces_file && own == Verdict::Apply && *reason != Reason::NotNamed =>
            {
                Verdict::Leave(*reason)
            }
            _ => own,
        });
    }
    let mut holds_applied = vec![false; entries.len()];
    let mut holds_left = vec![None; entries.len()];
    for (position, entry) in entries.iter().enumerate().rev() {
        verdicts[position] = match (verdicts[position], holds_left[position]) {
            (Verdict::Unchanged, _) => Verdict::Unchanged,
            // A directory comes with the first thing in it, and goes with the last.
            _ if !entry.was_directory() && holds_applied[position] => Verdict::Apply,
            (Verdict::Leave(Reason::NotNamed | Reason::Ignored), None)
                if entry.new.is_none() && holds_applied[position] =>
            {
                Verdict::Apply
            }
            (Verdict::Apply, Some(reason)) if !entry.is_directory() || entry.old.is_none() => {
                Verdict::Leave(reason)
            }
            (verdict, _) => verdict,
        };
        holds_applied[entry.parent] |= verdicts[position] == Verdict::Apply;
        if let Verdict::Leave(reason) = verdicts[position] {
            holds_left[entry.parent] = Some(reason);
        }
    }
    verdicts
}

fn on_its_own(part: &Part, position: usize, options: &ApplyOptions) -> Verdict {
    let (entry, class, choice) = (
        &part.entries[position],
        part.classes[position],
        part.choices[position],
    );
    let is_asked_for = options.include_ignored || choice >= Choice::Named;
    let is_folded = class.ignored_from.is_some() && !is_asked_for;
    match choice {
        _ if !entry.differs => Verdict::Unchanged,
        _ if class.role == Some(Role::Lock) => Verdict::Drop,
        Choice::Unchosen => Verdict::Leave(Reason::NotNamed),
        _ if class.sensitive && !options.include_sensitive && !part.is_buried(position) => {
            Verdict::Leave(Reason::Sensitive)
        }
        _ if is_folded => Verdict::Leave(Reason::Ignored),
        _ if class.sensitive && !options.include_sensitive => Verdict::Leave(Reason::Sensitive),
        _ if class.role == Some(Role::Note) && !options.include_sensitive => Verdict::Drop,
        _ if entry.unexplored => Verdict::Leave(Reason::Unreadable),
        _ if entry.holds_hidden && !entry.is_directory() => Verdict::Leave(Reason::HoldsHidden),
        _ => Verdict::Apply,
    }
}

/// The steps, and for each of the `put` list the position of its entry.
pub fn steps(part: &Part, verdicts: &[Verdict]) -> io::Result<(TreeSteps, Vec<usize>)> {
    let mut steps = TreeSteps {
        root: part.layer.root.clone(),
        spent: spent(part, verdicts),
        ..TreeSteps::default()
    };
    let (mut put_positions, mut written_to) = (Vec::new(), BTreeSet::new());
    for (position, entry) in applied(part, verdicts) {
        let keeps_directory = entry.was_directory() && entry.is_directory();
        if let Some(new) = entry
            .new
            .filter(|new| new.is_directory() && (keeps_directory || new.mode & 0o700 != 0o700))
        {
            steps.modes.push(DirectoryMode {
                path: entry.path.clone(),
                mode: new.safe_mode(),
            });
        }
        if keeps_directory || !part.entries[entry.parent].was_directory() {
            continue;
        }
        written_to.insert(entry.parent);
        let replacement = Replacement {
            path: entry.path.clone(),
            old: entry.old.map(Stamp::of),
        };
        if entry.new.is_some() {
            steps.put.push(replacement);
            put_positions.push(position);
        } else {
            steps.remove.push(replacement);
        }
    }
    for position in written_to {
        let Some(opened) = must_be_opened(part, position)? else {
            continue;
        };
        if verdicts[position] != Verdict::Apply {
            steps.modes.push(opened.clone());
        }
        steps.opened.push(opened);
    }
    steps.remove.reverse();
    steps.modes.sort_by(|a, b| b.path.cmp(&a.path));
    Ok((steps, put_positions))
}

/// The highest entries that are applied with nothing left beneath them. Comparing afterwards would
/// find most of them too, but not one that its own mode makes unreadable.
fn spent(part: &Part, verdicts: &[Verdict]) -> Vec<PathBuf> {
    let mut is_needed = vec![false; verdicts.len()];
    for (position, entry) in part.entries.iter().enumerate().rev() {
        let is_linked = entry.new.is_some_and(|new| new.has_other_names);
        is_needed[position] |= is_linked || matches!(verdicts[position], Verdict::Leave(_));
        is_needed[entry.parent] |= is_needed[position];
    }
    let mut spent: Vec<PathBuf> = Vec::new();
    for (position, entry) in applied(part, verdicts) {
        let is_included = spent
            .last()
            .is_some_and(|last| entry.path.starts_with(last));
        if position > 0 && !is_needed[position] && !entry.covered && !is_included {
            spent.push(entry.path.clone());
        }
    }
    spent
}

pub fn applied<'a>(
    part: &'a Part,
    verdicts: &'a [Verdict],
) -> impl Iterator<Item = (usize, &'a LayerEntry)> {
    part.entries
        .iter()
        .enumerate()
        .filter(|(position, _)| verdicts[*position] == Verdict::Apply)
}

/// A read-only directory of the user's own, which the command must have opened up too.
fn must_be_opened(part: &Part, position: usize) -> io::Result<Option<DirectoryMode>> {
    let LayerEntry { path, old, .. } = &part.entries[position];
    let directory = part.layer.real.directory(path)?;
    let is_own = |owner| owner == crate::base::os::process::geteuid().as_raw();
    let access = accessat(
        &*directory,
        Path::new("."),
        Access::WRITE_OK,
        AtFlags::empty(),
    );
    match (access, old) {
        (Ok(()), _) => Ok(None),
        (Err(Errno::ACCESS), Some(old)) if is_own(old.owner) => Ok(Some(DirectoryMode {
            path: path.clone(),
            mode: old.mode,
        })),
        (Err(error), _) => Err(about(&part.shown(position), error.into())),
    }
}
