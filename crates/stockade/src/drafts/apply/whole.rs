//! Refuses an apply that would bring part of a repository's state, or its files without it.

use std::collections::HashSet;
use std::path::PathBuf;

use stockade_policy::SandboxError;

use super::plan::Verdict;
use super::{ApplyOptions, Reason, action};
use crate::base::text::some_of;
use crate::drafts::classify::{Class, Repository, Role};
use crate::drafts::layer::LayerEntry;
use crate::drafts::review::{Part, Review};

/// One entry, with what was decided about it.
#[derive(Clone, Copy)]
struct Decided<'a> {
    part: &'a Part,
    position: usize,
    verdict: Verdict,
}

impl Decided<'_> {
    fn entry(&self) -> &LayerEntry {
        &self.part.entries[self.position]
    }

    fn class(&self) -> Class {
        self.part.classes[self.position]
    }

    fn shown(&self) -> PathBuf {
        self.part.shown(self.position)
    }

    fn left_for(&self) -> Option<Reason> {
        match self.verdict {
            Verdict::Leave(reason) => Some(reason),
            _ => None,
        }
    }

    /// Whether it is a work tree's `.git`.
    fn is_marker(&self) -> bool {
        self.class().git_directory == Some(self.position)
    }

    fn is_withheld(&self) -> bool {
        self.left_for() == Some(Reason::Sensitive)
    }
}

pub fn check(
    review: &Review,
    verdicts: &[Vec<Verdict>],
    options: &ApplyOptions,
) -> Result<(), SandboxError> {
    let mut outside = Vec::new();
    for (part, verdicts) in review.parts.iter().zip(verdicts) {
        let all = decided(part, verdicts, 0..verdicts.len());
        outside.extend(all.filter(|it| !it.class().is_internal(it.position)));
    }
    let (applied, left): (Vec<_>, Vec<_>) = (outside.into_iter())
        .filter(|it| it.verdict == Verdict::Apply || it.left_for().is_some())
        .partition(|it| it.verdict == Verdict::Apply);
    let markers: Vec<_> = applied.iter().filter(|it| it.is_marker()).collect();
    let (mut missing, mut recorded) = (Vec::new(), Vec::new());
    for (number, repository) in review.repositories.iter().enumerate() {
        let (part, positions) = (repository.part, repository.positions.clone());
        let own = decided(&review.parts[part], &verdicts[part], positions);
        let is_needed = |role| !matches!(role, Role::Hook | Role::Note | Role::Lock);
        let own: Vec<_> = (own.filter(|it| it.class().role.is_some_and(is_needed))).collect();
        let goes_with_it = |it: &&Decided| it.class().tracked_by == Some(number);
        if own.iter().any(brings_state) || markers.iter().any(goes_with_it) {
            let belongs = |it: &&Decided| goes_with_it(it) || (it.is_marker() && it.is_withheld());
            missing.extend(left.iter().filter(belongs));
        } else if !(own.iter().any(withholds_work) && changes_files_of(repository, &applied)) {
            continue;
        }
        if !options.include_sensitive {
            recorded.extend(review.recorded(repository));
        }
        missing.extend(own.into_iter().filter(|it| it.left_for().is_some()));
    }
    match missing.is_empty() && recorded.is_empty() {
        true => Ok(()),
        false => Err(refusal(review, verdicts, &missing, &recorded)),
    }
}

fn decided<'a>(
    part: &'a Part,
    verdicts: &'a [Verdict],
    positions: std::ops::Range<usize>,
) -> impl Iterator<Item = Decided<'a>> {
    let listed = positions.filter(|position| part.entries[*position].listed_as().is_some());
    listed.map(move |position| Decided {
        part,
        position,
        verdict: verdicts[position],
    })
}

fn brings_state(it: &Decided) -> bool {
    it.verdict == Verdict::Apply
        && matches!(
            it.class().role,
            Some(Role::State | Role::Index | Role::Loss)
        )
}

/// A repository that was only deleted or started afresh has recorded nothing of its files.
fn withholds_work(it: &Decided) -> bool {
    it.is_withheld()
        && it.class().role.is_some_and(Role::is_state)
        && it.entry().new.is_some_and(|new| !new.is_directory())
        && !it.entry().path.ends_with("HEAD")
}

fn changes_files_of(repository: &Repository, applied: &[Decided]) -> bool {
    let mut trees = (repository.directories.iter()).filter_map(|git| git.work_tree.as_ref());
    let path = |it: &Decided| it.part.layer.root.join(&it.entry().path);
    trees.any(|tree| applied.iter().any(|it| path(it).starts_with(tree)))
}

fn refusal(
    review: &Review,
    verdicts: &[Vec<Verdict>],
    missing: &[Decided],
    recorded: &[PathBuf],
) -> SandboxError {
    const RULE: &str = "git's state is applied whole or not at all";
    let (name, action) = (&review.draft.name, action(review));
    let is_for = |reason| missing.iter().any(|it| it.left_for() == Some(reason));
    let paths = some_of(missing.iter().map(|it| it.shown().display().to_string()));
    let mut needs = Vec::new();
    if is_for(Reason::NotNamed) {
        needs.push("no path");
    }
    let is_ignored = |it: &Decided| it.class().ignored_from.is_some();
    if missing.iter().any(is_ignored) {
        needs.push("--include-ignored");
    }
    let is_gated = |it: &Decided| {
        it.is_withheld() || (it.class().sensitive && it.left_for() == Some(Reason::NotNamed))
    };
    let needs_consent = missing.iter().any(is_gated) || !recorded.is_empty();
    if needs_consent {
        needs.push("--include-sensitive");
    }
    let again = format!("apply again with {}", needs.join(" and "));
    let stuck = [Reason::HoldsHidden, Reason::Unreadable].into_iter();
    let mut stuck = stuck.chain(needs.is_empty().then_some(Reason::Moved));
    match stuck.find(|reason| is_for(*reason)) {
        Some(reason) => {
            let (what, recovery) = reason.explanation();
            let subject = format!("{RULE}, and it needs changes {what}: {paths}");
            SandboxError::conflict(action, subject, format!("nothing was written: {recovery}"))
        }
        None if needs_consent => SandboxError::denied(
            action,
            format!(
                "{RULE}, and {}",
                dangers(review, verdicts, is_gated, recorded)
            ),
            format!(
                "nothing was written: review with `stockade diff {name} -- PATH`, then {again}; to leave git's state out, name the files to apply"
            ),
        ),
        None => SandboxError::invalid_args(
            action,
            format!("{RULE}, and this would leave out {paths}"),
            format!("nothing was written: {again}, or name only files outside the git directory"),
        ),
    }
}

/// All that the flag would let in, since nobody should agree to a file without seeing its name.
fn dangers(
    review: &Review,
    verdicts: &[Vec<Verdict>],
    is_gated: fn(&Decided) -> bool,
    recorded: &[PathBuf],
) -> String {
    let parts = review.parts.iter().zip(verdicts);
    let all = parts.flat_map(|(part, verdicts)| decided(part, verdicts, 0..verdicts.len()));
    let gated = all.filter(|it| is_gated(it) && !it.part.is_buried(it.position));
    let (mut losses, mut named, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for it in gated {
        let list = match it.class().role {
            Some(Role::Loss) => &mut losses,
            Some(Role::Hook | Role::Setting) | None => &mut named,
            Some(_) => &mut others,
        };
        list.push(it.shown().display().to_string());
    }
    let listed: HashSet<_> = named.iter().cloned().collect();
    let recorded = recorded.iter().map(|path| path.display().to_string());
    let recorded = recorded.filter(|path| !listed.contains(path));
    named.extend(recorded.map(|path| format!("{path} (staged or committed)")));
    let removes = format!("it removes or replaces {}", some_of(losses.iter()));
    match (losses.is_empty(), named.is_empty()) {
        (true, true) => format!("the host may run or trust {}", some_of(others.iter())),
        (true, false) => format!("the host may run or trust {}", named.join(", ")),
        (false, true) => format!("{removes}, as `git gc` does"),
        (false, false) => format!(
            "{removes}, and the host may run or trust {}",
            named.join(", ")
        ),
    }
}
