//! Moves a draft's changes into the real tree, wholly or not at all.
//!
//! 1. Check: decide what goes, and refuse if the real tree has moved on or git's state would
//!    arrive in part. Nothing is written.
//! 2. Prepare: write the journal, then each new entry under a temporary name beside its place,
//!    and keep what they will replace as the apply's inverse.
//! 3. Commit: rename the journal. Before this an interruption is undone; after it, finished.
//! 4. Replay: remove, rename and change modes, then drop from the draft what has been applied.

mod busy;
mod check;
mod hidden;
mod inverse;
mod journal;
mod lend;
mod live;
mod plan;
mod prepare;
mod recover;
mod refresh;
mod replay;
mod report;
mod undo;
mod whole;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::path::Path;

pub use inverse::Undoable;
pub use live::reviewed;
pub use recover::{Recovered, recover, recover_locked};
pub use report::{Applied, ApplyOptions, ApplyProgress, LeftOut, Reason};
pub use undo::{Undone, undo, undoable};

use stockade_policy::SandboxError;

use super::review::Review;
use super::store::DraftStore;
use crate::base::files::{Kind, MOST_FLUSHED, Tree, flush_file_system, shortage};
use check::{check, check_again};
use journal::Journal;
use plan::Verdict;

pub type Observer<'a> = &'a mut dyn FnMut(ApplyProgress) -> ControlFlow<()>;

/// The caller holds the store's lock, and the draft's exclusively.
pub fn apply(
    store: &DraftStore,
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
    let mut report = report(review, &verdicts);
    if report.changes.total() == 0 && !report.left_out.is_empty() {
        return Ok(report);
    }
    let journal = Journal::new(&review.draft.name, report.left_out.is_empty());
    let note = carry_out(store, review, &verdicts, journal, options, observer)?;
    report.changes.notes.extend(note);
    let untold =
        |error: SandboxError| format!("the box may still list it: {}", error.refusal().subject);
    report
        .changes
        .notes
        .extend(live::hand_over(review, &verdicts).err().map(untold));
    Ok(report)
}

/// Returns a sentence if it cannot be undone.
fn carry_out(
    store: &DraftStore,
    review: &Review,
    verdicts: &[Vec<Verdict>],
    mut journal: Journal,
    options: &ApplyOptions,
    observer: Observer,
) -> Result<Option<String>, SandboxError> {
    let prepared = prepare_all(store, review, verdicts, &mut journal, observer)
        .and_then(|places| {
            Ok((
                inverse::make(store, review, verdicts, &places, &journal)?,
                places,
            ))
        })
        .map_err(|error| not_prepared(review, &error));
    let checked = prepared
        .and_then(|(note, places)| check_again(review, verdicts, &places, options).map(|()| note));
    // If this fails too, the journal is still there for the next call.
    let note = checked.inspect_err(|_| _ = recover::abandon(store, &journal))?;
    Journal::commit(store).map_err(|error| recover::unfinished(store, &error))?;
    let is_held = review.draft.visit.is_none() && journal.undoes.is_none();
    recover::complete(store, &journal, is_held.then_some(&review.draft))?;
    refresh::indexes(review, verdicts);
    Ok(note)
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
                (Verdict::Drop, Some(_)) => report.dropped += 1,
                _ => {}
            }
        }
    }
    report
}

fn prepare_all(
    store: &DraftStore,
    review: &Review,
    verdicts: &[Vec<Verdict>],
    journal: &mut Journal,
    observer: Observer,
) -> io::Result<Vec<prepare::Places>> {
    let (mut put_positions, mut places) = (Vec::new(), Vec::new());
    for (part, verdicts) in review.parts.iter().zip(verdicts) {
        let (steps, positions) = plan::steps(part, verdicts)?;
        journal.trees.push(steps);
        put_positions.push(positions);
    }
    journal.begin(store)?;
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
        places.push(prepare::prepare(
            &review.draft,
            part,
            &verdicts[index],
            &temporaries,
            &mut pulse,
        )?);
    }
    Ok(places)
}

/// What to do about an error from writing, if that is known.
fn remedy(error: &io::Error) -> Option<&'static str> {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Some("free some space"),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Some("make that writable"),
        _ => shortage(error),
    }
}

fn not_prepared(review: &Review, error: &io::Error) -> SandboxError {
    let first = remedy(error).map_or(String::new(), |remedy| format!("{remedy} and "));
    SandboxError::setup(
        action(review),
        error.to_string(),
        format!(
            "nothing was changed: {first}{}",
            if review.draft.is_inverse() {
                "try again"
            } else {
                "apply it again"
            }
        ),
    )
}

fn action(review: &Review) -> String {
    match review.draft.is_inverse() {
        true => "undo the last apply".into(),
        false => format!("apply draft {}", review.draft.name),
    }
}

/// Flushes these entries, as far as they exist, and the directories that hold them.
fn flush<'a>(tree: &Tree, paths: impl Iterator<Item = &'a Path>) -> io::Result<()> {
    let paths: Vec<_> = paths.take(MOST_FLUSHED + 1).collect();
    let flush_one = |path: &Path| (tree.node(path)?).map_or(Ok(()), |it| tree.flush(path, it.kind));
    let parents: BTreeSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
    if paths.len() > MOST_FLUSHED {
        return flush_file_system(tree.root());
    }
    match paths.iter().copied().chain(parents).try_for_each(flush_one) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => flush_file_system(tree.root()),
        flushed => flushed,
    }
}
