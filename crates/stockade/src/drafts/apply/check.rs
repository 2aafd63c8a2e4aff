//! The reasons to refuse an apply before it changes anything.

use std::path::PathBuf;

use stockade_policy::SandboxError;

use super::plan::{Verdict, applied};
use super::{ApplyOptions, Reason, action, busy, hidden, live, whole};
use crate::base::text::{first_of, some_paths};
use crate::drafts::layer::Stamp;
use crate::drafts::review::{Choice, Review};
use crate::drafts::summary::git_directory_of;

const MOST_CONFLICTS_NAMED: usize = 100;

pub fn check(
    review: &Review,
    verdicts: &[Vec<Verdict>],
    options: &ApplyOptions,
) -> Result<(), SandboxError> {
    let (name, action) = (&review.draft.name, action(review));
    review.expect_matched(&action)?;
    live::check(review, verdicts, options)?;
    hidden::check(review, verdicts)?;
    whole::check(review, verdicts, options)?;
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
        let paths = some_paths(&withheld);
        let recovery =
            format!("review it with `stockade diff {name} -- PATH`, then add --include-sensitive");
        return Err(SandboxError::denied(
            action,
            format!("the host may run or trust {paths}"),
            recovery,
        ));
    }
    busy::check(review, verdicts, options)?;
    refuse_conflicts(review, &conflicts)
}

/// Preparing may take long enough for someone to save a file, or to open one.
pub fn check_again(
    review: &Review,
    verdicts: &[Vec<Verdict>],
    places: &[super::prepare::Places],
    options: &ApplyOptions,
) -> Result<(), SandboxError> {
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
    live::check_again(review, verdicts, places, options)?;
    busy::check(review, verdicts, options)?;
    refuse_conflicts(review, &conflicts)
}

fn refuse_conflicts(review: &Review, conflicts: &[PathBuf]) -> Result<(), SandboxError> {
    if conflicts.is_empty() {
        return Ok(());
    }
    let paths = first_of(
        conflicts.iter().map(|it| it.display()),
        MOST_CONFLICTS_NAMED,
    );
    let (name, mut taken) = (
        &review.draft.name,
        Vec::from_iter(
            conflicts
                .iter()
                .map(|it| git_directory_of(it).unwrap_or(it)),
        ),
    );
    taken.dedup();
    let listed = match taken.len() > MOST_CONFLICTS_NAMED {
        true => "PATH...".into(),
        false => stockade_policy::shell_words(taken.iter().map(|it| it.to_string_lossy())),
    };
    let has_git = taken.iter().any(|it| it.ends_with(".git"));
    let with_git = |cost| if has_git { cost } else { "" };
    let first = match review.draft.record.named {
        true => format!(
            "take the real tree's version with `stockade discard {name} -- {listed}` from the top of the workspace{}",
            with_git(" (commits made inside are then lost)")
        ),
        false => "run the command again".into(),
    };
    // Looking at another branch and coming back leaves just this.
    let ways = match conflicts.iter().all(|it| it.ends_with(".git/logs/HEAD")) {
        true => "add --force, which loses only the host's newest lines of `git reflog`".into(),
        false => format!(
            "{first}, apply only other paths, or overwrite these with --force{}",
            with_git(", which can take the host's commits off their branch")
        ),
    };
    Err(SandboxError::conflict(
        action(review),
        format!("the real tree has changed since the run began at {paths}"),
        format!("nothing was written: {ways}"),
    ))
}
