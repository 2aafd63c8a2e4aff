//! Applying a draft that commands may be writing to.

use stockade_policy::SandboxError;

use super::plan::{Verdict, applied};
use super::prepare::Places;
use super::report::Reviewed;
use super::{ApplyOptions, action};
use crate::base::files::{Kind, Node};
use crate::base::text::some_paths;
use crate::drafts::classify::Role;
use crate::drafts::layer::{Handover, LayerEntry, Stamp, layer_directory};
use crate::drafts::review::Review;

pub fn reviewed(review: &Review) -> Reviewed {
    let mut all = Reviewed::new();
    for part in &review.parts {
        let changes = part.entries.iter().filter(|entry| entry.differs);
        all.extend(changes.map(|it| (part.layer.root.join(&it.path), it.new.map(Stamp::of))));
    }
    all
}

/// Refuses what was changed after the user saw it, and git's state while git is changing it.
pub fn check(
    review: &Review,
    verdicts: &[Vec<Verdict>],
    options: &ApplyOptions,
) -> Result<(), SandboxError> {
    if let Some(reviewed) = &options.reviewed {
        refuse_where(review, verdicts, "after it was shown", |index, position| {
            let (part, entry) = (&review.parts[index], &review.parts[index].entries[position]);
            reviewed.get(&part.layer.root.join(&entry.path)) != Some(&entry.new.map(Stamp::of))
        })?;
    }
    for repository in review
        .repositories
        .iter()
        .filter(|_| review.draft.visit.is_some())
    {
        let (part, verdicts) = (&review.parts[repository.part], &verdicts[repository.part]);
        let is_lock = |at: &usize| {
            let entry = &part.entries[*at];
            part.classes[*at].role == Some(Role::Lock) && entry.differs && entry.new.is_some()
        };
        let is_applied = repository
            .positions
            .clone()
            .any(|at| verdicts[at] == Verdict::Apply);
        if let Some(lock) = repository
            .positions
            .clone()
            .find(is_lock)
            .filter(|_| is_applied)
        {
            let (name, lock) = (&review.draft.name, part.shown(lock));
            return Err(SandboxError::conflict(
                action(review),
                format!("git in the box holds {}", lock.display()),
                format!(
                    "nothing was written: let it finish, or if no git is running use `stockade discard {name} -- {}`",
                    lock.display()
                ),
            ));
        }
    }
    Ok(())
}

/// An ordinary file may go on growing, as a log does, since it was copied whole as it stood.
pub fn check_again(
    review: &Review,
    verdicts: &[Vec<Verdict>],
    places: &[Places],
    options: &ApplyOptions,
) -> Result<(), SandboxError> {
    let has_changed = |index: usize, position: usize| {
        let part = &review.parts[index];
        let (layer, entry, class) = (
            &part.layer,
            &part.entries[position],
            &part.classes[position],
        );
        let Some(judged) = entry.new.filter(|it| !it.is_directory()) else {
            return false;
        };
        layer.upper.forget();
        let may_grow =
            !class.sensitive && class.git_directory.is_none() && options.reviewed.is_none();
        let has_only_grown = |now: Node| {
            let is_same =
                (now.inode, now.kind, now.mode) == (judged.inode, Kind::File, judged.mode);
            let place = places[index].get(&position).filter(|_| is_same && may_grow);
            place.is_some_and(|it| layer.starts_with_real(&entry.path, it).unwrap_or(false))
        };
        !matches!(layer.upper.node(&entry.path), Ok(Some(now)) if now == judged || has_only_grown(now))
    };
    match review.draft.visit {
        Some(_) => refuse_where(review, verdicts, "while it was being applied", has_changed),
        None => Ok(()),
    }
}

/// `has_changed` is given the index of a part, and a position in it.
fn refuse_where(
    review: &Review,
    verdicts: &[Vec<Verdict>],
    when: &str,
    has_changed: impl Fn(usize, usize) -> bool,
) -> Result<(), SandboxError> {
    let mut changed = Vec::new();
    for (index, (part, verdicts)) in review.parts.iter().zip(verdicts).enumerate() {
        let found = applied(part, verdicts).filter(|(at, _)| has_changed(index, *at));
        changed.extend(found.map(|(position, _)| part.shown(position)));
    }
    match changed.is_empty() {
        true => Ok(()),
        false => Err(SandboxError::conflict(
            action(review),
            format!("a command changed {} {when}", some_paths(&changed)),
            "nothing was written: apply again",
        )),
    }
}

/// Tells the box which real entries are its own now. Without word it finds most by comparing.
pub fn hand_over(review: &Review, verdicts: &[Vec<Verdict>]) -> Result<(), SandboxError> {
    let Some(visit) = &review.draft.visit else {
        return Ok(());
    };
    let mut notes = Vec::new();
    for (part, verdicts) in review.parts.iter().zip(verdicts) {
        part.layer.real.forget();
        let handover = |(_, entry): (usize, &LayerEntry)| Handover {
            path: entry.path.clone(),
            upper: entry.new.map(Stamp::of),
            real: part
                .layer
                .real
                .node(&entry.path)
                .ok()
                .flatten()
                .map(Stamp::of),
        };
        let all = Vec::from_iter(applied(part, verdicts).map(handover));
        let left = Handover::leave(
            &all,
            &layer_directory(&review.draft.directory, &part.layer.root),
        );
        left.map_err(|error| review.draft.unreadable(&error))?;
        let is_note = |at: &usize| {
            let is_file = part.entries[*at].new.is_none_or(|it| it.kind == Kind::File);
            verdicts[*at] == Verdict::Drop && part.classes[*at].role == Some(Role::Note) && is_file
        };
        let dropped = (0..verdicts.len()).filter(is_note);
        notes.extend(dropped.map(|at| part.layer.root.join(&part.entries[at].path)));
    }
    visit.discard(notes)
}
