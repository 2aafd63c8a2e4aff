//! Ties a git directory's claim to a work tree to that tree's `.git` file. One without the other
//! would let git write where a later draft chooses.

use std::path::Path;

use super::git_directory::{GitDirectory, Role};
use super::recorded::Places;
use super::{Class, Root};
use crate::drafts::git::{Sides, claimed_work_tree};
use crate::drafts::layer::position_of;

/// `repository` is the number of the one that `git` is in.
pub fn tie(
    sides: &Sides,
    workspace: &Path,
    repository: usize,
    git: &GitDirectory,
    roots: &mut [Root],
) {
    let [old, new] = [&sides.before, &sides.after].map(|side| claimed_work_tree(side, &git.path));
    if old == new {
        return;
    }
    let is_own = |tree: &Path| git.path == tree.join(".git");
    let places = Places::of(sides, &[workspace]);
    let mut is_sound = (new.as_deref())
        .is_none_or(|tree| is_own(tree) || places.can_be_work_tree(workspace, tree));
    for tree in old.iter().chain(&new).filter(|tree| !is_own(tree)) {
        if let Some(marker) = changed(roots, &tree.join(".git")) {
            (marker.tracked_by, marker.ignored_from) = (Some(repository), None);
            is_sound &= !marker.sensitive;
        }
    }
    for name in ["config", "config.worktree", "gitdir"] {
        if let Some(claim) = changed(roots, &git.path.join(name)) {
            match is_sound {
                true if claim.role == Some(Role::Inert) => claim.role = Some(Role::State),
                true => {}
                false => (claim.role, claim.sensitive) = (Some(Role::Setting), true),
            }
        }
    }
}

fn changed<'a>(roots: &'a mut [Root], path: &Path) -> Option<&'a mut Class> {
    roots.iter_mut().find_map(|(layer, entries, classes)| {
        let within = path.strip_prefix(&layer.root).ok()?;
        let position = position_of(entries, within)?;
        entries[position].differs.then(|| &mut classes[position])
    })
}
