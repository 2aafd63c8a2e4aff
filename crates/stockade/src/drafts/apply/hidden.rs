//! Refuses git state that misstates a hidden file. Git takes one for deleted, and `git commit -a`,
//! `git add -A` or `git stash` records that, while the real file stays.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::action;
use super::plan::Verdict;
use crate::base::os::{from_bytes, slashed};
use crate::base::text::some_paths;
use crate::drafts::classify::{GitDirectory, Repository, Role};
use crate::drafts::git::{Commit, History, Objects, Side, Sides, common_directory};
use crate::drafts::review::Review;

/// For each path as git spells it, the mode and id of each of its stages.
type Staged = BTreeMap<Vec<u8>, Vec<u8>>;

pub fn check(review: &Review, verdicts: &[Vec<Verdict>]) -> Result<(), SandboxError> {
    let (sides, record) = (review.sides(), &review.draft.record);
    let is_applied = |repository: &&Repository| {
        let (part, verdicts) = (&review.parts[repository.part], &verdicts[repository.part]);
        let is_state = |at: usize| part.classes[at].role.is_some_and(Role::is_state);
        (repository.positions.clone()).any(|at| verdicts[at] == Verdict::Apply && is_state(at))
    };
    let applied = review.repositories.iter().filter(is_applied);
    let misstated: BTreeSet<_> = (applied.flat_map(|repository| &repository.directories))
        .flat_map(|git| misstated(&sides, git, &record.hidden))
        .map(|path| review.shown(&path))
        .collect();
    if misstated.is_empty() {
        return Ok(());
    }
    let paths = some_paths(&misstated);
    Err(SandboxError::conflict(
        action(review),
        format!("git's index or commits would lose or change {paths}, hidden from the command"),
        "nothing was written: mark each with `git update-index --skip-worktree` and run the command again, or name only files to apply and commit them yourself",
    ))
}

fn misstated(sides: &Sides, git: &GitDirectory, hidden: &[PathBuf]) -> Vec<PathBuf> {
    let Some(tree) = &git.work_tree else {
        return Vec::new();
    };
    let within = hidden.iter().filter_map(|it| it.strip_prefix(tree).ok());
    let within: Vec<_> = within.map(|path| slashed(path).into_owned()).collect();
    if within.is_empty() {
        return Vec::new();
    }
    let [old, new] = [&sides.before, &sides.after].map(|side| staged(side, git, tree));
    let mut paths = Vec::new();
    if let (Some(old), Some(new)) = (&old, &new) {
        let changed = old.keys().chain(new.keys());
        paths.extend(changed.filter(|it| old.get(*it) != new.get(*it)).cloned());
    }
    if paths.is_empty() {
        let tracked = old.map_or(within, |old| old.into_keys().collect());
        paths = dropped_by_commits(sides, git, tracked);
    }
    (paths.iter().map(|path| tree.join(from_bytes(path)))).collect()
}

/// What an index stages at hidden paths. None if it cannot be read.
fn staged(side: &Side, git: &GitDirectory, tree: &Path) -> Option<Staged> {
    let mut staged = Staged::new();
    side.index(&git.path)?.for_each_entry(|path, mode, id| {
        if side.is_hidden(&tree.join(from_bytes(path))) {
            (staged.entry(path.to_vec()).or_default()).extend([mode, id].concat());
        }
    });
    Some(staged)
}

/// A stash, or a commit on another branch, can drop a file that the index has kept.
fn dropped_by_commits(sides: &Sides, git: &GitDirectory, mut paths: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    if paths.is_empty() {
        return paths;
    }
    let common = common_directory(&sides.after, &git.path);
    let members = BTreeSet::from([common.as_path(), &git.path]);
    let history = History::of(sides, &common, &Vec::from_iter(members));
    // What was fetched is other people's doing.
    let is_local =
        |name: &str| !name.starts_with("refs/remotes/") && !name.starts_with("refs/tags/");
    let objects = Objects::of(&sides.after, &common);
    let (commits, _) = history.new_commits(sides, is_local);
    let with_parent = |it: &Commit| {
        Some((
            it.tree.clone(),
            Commit::read(&objects, it.parents.first()?)?.tree,
        ))
    };
    let trees: Vec<_> = commits.iter().filter_map(with_parent).collect();
    paths.retain(|path| {
        let holds = |tree| objects.tree_holds(tree, path);
        (trees.iter()).any(|(own, parent)| holds(own) == Some(false) && holds(parent) == Some(true))
    });
    paths
}
