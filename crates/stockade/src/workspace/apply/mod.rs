//! Moves a draft's changes into the real tree, wholly or not at all.
//!
//! 1. Check: decide what goes, and refuse if the real tree has moved on. Nothing is written.
//! 2. Prepare: write the journal, then each new entry under a temporary name beside its place.
//! 3. Commit: rename the journal. Before this an interruption is undone; after it, finished.
//! 4. Replay: remove, rename and change modes, then drop from the draft what has been applied.

mod journal;
mod lend;
mod plan;
mod prepare;
mod recover;
mod replay;
mod report;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

pub use recover::{Recovered, recover, recover_locked};
pub use report::{Applied, ApplyOptions, ApplyProgress, LeftOut, Reason};

use super::files::{Kind, MOST_FLUSHED, Tree, flush_file_system};
use super::layer::Stamp;
use super::review::{Choice, Review};
use super::store::{FORMAT, Shelf, new_id};
use super::summary::some_of;
use journal::{Journal, Phase};
use plan::{Verdict, applied};

const MOST_CONFLICTS_NAMED: usize = 100;

pub type Observer<'a> = &'a mut dyn FnMut(ApplyProgress) -> ControlFlow<()>;

/// The caller holds the shelf's lock, and the draft's exclusively.
pub fn apply(
    shelf: &Shelf,
    review: &Review,
    options: &ApplyOptions,
    observer: Observer,
) -> Result<Applied, SandboxError> {
    let verdicts: Vec<_> = review
        .parts
        .iter()
        .map(|part| plan::decide(part, options))
        .collect();
    check(review, &verdicts, options)?;
    let report = report(review, &verdicts);
    if report.changes.total() == 0 && !report.left_out.is_empty() {
        return Ok(report);
    }
    let mut journal = Journal {
        version: FORMAT,
        draft: review.draft.name.clone(),
        token: new_id(),
        exhausts_draft: report.left_out.is_empty(),
        trees: Vec::new(),
    };
    let prepared = prepare_all(shelf, review, &verdicts, &mut journal, observer)
        .map_err(|error| not_prepared(review, &error));
    if let Err(error) = prepared.and_then(|()| check_again(review, &verdicts)) {
        // If this fails too, the journal is still there for the next call.
        let _ = replay::undo(&journal).and_then(|()| Journal::end(shelf, Phase::Preparing));
        return Err(error);
    }
    Journal::commit(shelf).map_err(|error| recover::unfinished(shelf, &error))?;
    recover::complete(shelf, &journal, Some(&review.draft))?;
    Ok(report)
}

fn check(
    review: &Review,
    verdicts: &[Vec<Verdict>],
    options: &ApplyOptions,
) -> Result<(), SandboxError> {
    let (name, action) = (&review.draft.name, action(review));
    if !review.unmatched.is_empty() {
        let paths = some_of(review.unmatched.iter().map(|path| path.display()));
        let recovery = format!("name a path that `stockade diff {name} --stat` lists");
        return Err(SandboxError::invalid_args(
            action,
            format!("it changes nothing at {paths}"),
            recovery,
        ));
    }
    let (mut withheld, mut conflicts) = (Vec::new(), Vec::new());
    for (part, verdicts) in review.parts.iter().zip(verdicts) {
        for (position, entry) in part.entries.iter().enumerate() {
            match verdicts[position] {
                Verdict::Apply | Verdict::Leave(Reason::Unreadable)
                    if !options.force && part.layer.ledger.conflicts(entry) =>
                {
                    conflicts.push(part.shown(position))
                }
                Verdict::Leave(Reason::Sensitive) if part.choices[position] == Choice::Demanded => {
                    withheld.push(part.shown(position))
                }
                _ => {}
            }
        }
    }
    if !withheld.is_empty() {
        let paths = some_of(withheld.iter().map(|path| path.display()));
        let recovery =
            format!("review it with `stockade diff {name} -- PATH`, then add --include-sensitive");
        return Err(SandboxError::denied(
            action,
            format!("the host may run or trust {paths}"),
            recovery,
        ));
    }
    refuse_conflicts(review, &conflicts)
}

/// Preparing may take long enough for someone to save a file.
fn check_again(review: &Review, verdicts: &[Vec<Verdict>]) -> Result<(), SandboxError> {
    let mut conflicts = Vec::new();
    for (part, verdicts) in review.parts.iter().zip(verdicts) {
        for (position, entry) in
            applied(part, verdicts).filter(|(_, entry)| part.entries[entry.parent].was_directory())
        {
            let is_as_before = match (part.layer.real.node(&entry.path), entry.old) {
                (Ok(Some(node)), Some(old)) => Stamp::of(old).still_describes(node),
                (Ok(None), None) => true,
                _ => false,
            };
            if !is_as_before {
                conflicts.push(part.shown(position));
            }
        }
    }
    refuse_conflicts(review, &conflicts)
}

fn refuse_conflicts(review: &Review, conflicts: &[PathBuf]) -> Result<(), SandboxError> {
    if conflicts.is_empty() {
        return Ok(());
    }
    let named = conflicts
        .iter()
        .take(MOST_CONFLICTS_NAMED)
        .map(|path| path.to_string_lossy());
    let mut paths = named.collect::<Vec<_>>().join(", ");
    if conflicts.len() > MOST_CONFLICTS_NAMED {
        paths += &format!(" and {} more", conflicts.len() - MOST_CONFLICTS_NAMED);
    }
    Err(SandboxError::conflict(
        action(review),
        format!("the real tree has changed since the run began at {paths}"),
        "nothing was written: run the command again, apply only other paths, or overwrite these with --force",
    ))
}

fn report(review: &Review, verdicts: &[Vec<Verdict>]) -> Applied {
    let mut report = Applied::of(&review.draft.name);
    for (part, verdicts) in review.parts.iter().zip(verdicts) {
        for (position, entry) in part.entries.iter().enumerate() {
            let stands_for = part.classes[position].ignored_from.unwrap_or(position);
            match (verdicts[position], entry.listed_as()) {
                (Verdict::Apply, Some(kind)) => report
                    .changes
                    .record(part.shown(position).display().to_string(), kind),
                (Verdict::Leave(Reason::Ignored), Some(_)) => {
                    report.leave(Reason::Ignored, &part.shown(stands_for))
                }
                (Verdict::Leave(reason), Some(_)) => report.leave(reason, &part.shown(position)),
                _ => {}
            }
        }
    }
    report
}

fn prepare_all(
    shelf: &Shelf,
    review: &Review,
    verdicts: &[Vec<Verdict>],
    journal: &mut Journal,
    observer: Observer,
) -> io::Result<()> {
    let mut put_positions = Vec::new();
    for (part, verdicts) in review.parts.iter().zip(verdicts) {
        let (steps, positions) = plan::steps(part, verdicts)?;
        journal.trees.push(steps);
        put_positions.push(positions);
    }
    journal.begin(shelf)?;
    let total = verdicts
        .iter()
        .flatten()
        .filter(|verdict| **verdict == Verdict::Apply)
        .count();
    let mut progress = ApplyProgress {
        done: 0,
        total: total as u64,
    };
    let mut pulse = |finished| {
        progress.done += finished;
        match observer(progress) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(io::Error::other("it was cancelled")),
        }
    };
    for (index, part) in review.parts.iter().enumerate() {
        for opened in &journal.trees[index].opened {
            part.layer
                .real
                .set_mode(&opened.path, Kind::Directory, opened.mode | 0o700)?;
        }
        let temporary = |(number, &position): (usize, &usize)| {
            (
                position,
                journal.temporary(number, &part.entries[position].path),
            )
        };
        let temporaries = put_positions[index]
            .iter()
            .enumerate()
            .map(temporary)
            .collect();
        prepare::prepare(
            &review.draft,
            part,
            &verdicts[index],
            &temporaries,
            &mut pulse,
        )?;
    }
    Ok(())
}

fn not_prepared(review: &Review, error: &io::Error) -> SandboxError {
    let recovery = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space and apply it again",
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            "make that writable and apply it again"
        }
        _ => "apply it again",
    };
    SandboxError::setup(
        action(review),
        error.to_string(),
        format!("nothing was changed: {recovery}"),
    )
}

fn action(review: &Review) -> String {
    format!("apply draft {}", review.draft.name)
}

fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Flushes these entries, as far as they exist, and the directories that hold them.
fn flush<'a>(tree: &Tree, paths: impl Iterator<Item = &'a Path>) -> io::Result<()> {
    let paths: Vec<_> = paths.take(MOST_FLUSHED + 1).collect();
    let flush_one = |path: &Path| match tree.node(path)?.map(|node| node.kind) {
        Some(Kind::File) => crate::os::flush(&tree.file(path)?),
        Some(Kind::Directory) => Ok(crate::os::fs::fsync(tree.directory(path)?)?),
        _ => Ok(()),
    };
    let parents: BTreeSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
    if paths.len() > MOST_FLUSHED {
        return flush_file_system(tree.root());
    }
    match paths.iter().copied().chain(parents).try_for_each(flush_one) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => flush_file_system(tree.root()),
        flushed => flushed,
    }
}
