//! Finds the repositories that a draft changes, and judges what it does to each.
//!
//! This looks at all of a draft's roots at once, since a linked work tree and its git directory are
//! in different ones.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::git_directory::{GitDirectory, Role, is_bare_config, role};
use super::{Root, recorded, work_trees};
use crate::base::files::Kind;
use crate::base::os::slashed;
use crate::drafts::git::{Side, Sides, claimed_work_tree, has_layout, marker_target};
use crate::drafts::layer::{LayerEntry, beneath};

/// One of these changes whenever git updates a work tree or records it.
const FOLLOWS_WORK_TREE: [&str; 5] = ["index", "HEAD", "logs/HEAD", "refs/stash", "reftable"];

/// An outermost git directory. Its state is applied whole or not at all.
#[derive(Debug)]
pub struct Repository {
    /// Which root it is in, and the positions of its entries there.
    pub part: usize,
    pub positions: Range<usize>,
    /// Itself, and those of its submodules and linked work trees that hold changes.
    pub directories: Vec<GitDirectory>,
    /// The sensitive files that its new state stages or commits, by absolute path.
    pub recorded: BTreeSet<PathBuf>,
}

/// Adds to the classes what depends on git's own files.
pub fn judge(workspace: &Path, roots: &mut [Root]) -> Vec<Repository> {
    let sides = Sides::of(roots.iter().map(|(layer, entries, _)| (*layer, *entries)));
    let mut repositories = Vec::new();
    for (part, root) in roots.iter().enumerate() {
        find(&sides, part, root, &mut repositories);
    }
    for repository in &repositories {
        assign_roles(&sides, repository, &mut roots[repository.part]);
    }
    let directories = repositories.iter().flat_map(|it| &it.directories);
    let linked = directories.filter(|git| git.is_nested && !git.is_irregular);
    let linked = linked.filter_map(|git| Some((git.work_tree.as_deref()?, git.path.as_path())));
    let linked = linked.collect();
    for root in roots.iter_mut() {
        mark_detours(&sides, workspace, &linked, root);
    }
    for (number, repository) in repositories.iter_mut().enumerate() {
        for git in &repository.directories {
            work_trees::tie(&sides, workspace, number, git, roots);
            // Nothing is checked out from a bare repository.
            if roots[repository.part].2[git.position]
                .git_directory
                .is_some()
                || git.is_nested
            {
                (repository.recorded).extend(recorded::sensitive(&sides, workspace, git));
            }
            let (_, entries, classes) = &roots[repository.part];
            let changes = |name| is_changed(entries, &entries[git.position].path.join(name));
            if classes[git.position].ignored_from.is_none()
                && FOLLOWS_WORK_TREE.into_iter().any(changes)
            {
                mark_tracked(&sides, number, git, roots);
            }
        }
    }
    repositories
}

fn is_changed(entries: &[LayerEntry], path: &Path) -> bool {
    let found = entries[beneath(entries, path)].first();
    found.is_some_and(|entry| entry.differs || entry.holds_changes)
}

fn find(sides: &Sides, part: usize, root: &Root, repositories: &mut Vec<Repository>) {
    let (layer, entries, classes) = root;
    // For each entry, the position of the innermost git directory that it is, or is in.
    let mut innermost: Vec<Option<usize>> = vec![None; entries.len()];
    for (position, entry) in entries.iter().enumerate() {
        let outer = innermost[entry.parent];
        innermost[position] = outer;
        let is_named = classes[position].git_directory == Some(position);
        let is_laid_out = || has_layout(|name| layer.either_has(&entry.path.join(name)));
        let is_one = (entry.holds_changes || entry.differs)
            && (entry.is_directory() || entry.was_directory())
            && (is_named || (position > 0 && is_laid_out()));
        if !is_one {
            continue;
        }
        innermost[position] = Some(position);
        let outer = outer.map(|outer| entries[outer].path.as_path());
        let git = GitDirectory::at(sides, layer, entry, position, outer);
        match repositories.last_mut().filter(|_| outer.is_some()) {
            Some(repository) => repository.directories.push(git),
            None => repositories.push(Repository {
                part,
                positions: beneath(entries, &entry.path),
                directories: vec![git],
                recorded: BTreeSet::new(),
            }),
        }
    }
}

fn assign_roles(sides: &Sides, repository: &Repository, root: &mut Root) {
    let (layer, entries, classes) = root;
    let mut directories = repository.directories.iter().peekable();
    let mut enclosing: Vec<&GitDirectory> = Vec::new();
    for position in repository.positions.clone() {
        let (entry, class) = (&entries[position], &mut classes[position]);
        let path = layer.root.join(&entry.path);
        enclosing.retain(|git| path.starts_with(&git.path));
        enclosing.extend(directories.next_if(|git| git.position == position));
        class.is_in_repository = true;
        // A directory that comes or goes with its contents is judged by them.
        if let (Some(git), Some(_)) = (enclosing.last(), entry.listed_as()) {
            let role = match enclosing.iter().any(|git| git.is_irregular) {
                true => Role::Setting,
                false => role(sides, git, &path, entry),
            };
            class.role = Some(role);
            class.sensitive |= role.is_sensitive();
        }
    }
    // Refs are of no use without their objects.
    let classes = &mut classes[repository.positions.clone()];
    if classes.iter().any(|class| class.role == Some(Role::Loss)) {
        classes.iter_mut().for_each(|class| class.sensitive = true);
    }
}

/// Marks what could lead git to a directory that has not been judged. `linked` maps work trees to
/// the nested git directories that have.
fn mark_detours(sides: &Sides, workspace: &Path, linked: &HashMap<&Path, &Path>, root: &mut Root) {
    let (layer, entries, classes) = root;
    let mut is_detour = vec![false; entries.len()];
    for (position, entry) in entries.iter().enumerate().skip(1) {
        let class = &mut classes[position];
        let is_sound_marker = || {
            let tree = layer.root.join(&entries[entry.parent].path);
            let leads_back = || {
                let target = marker_target(&sides.after, &tree);
                target.is_some() && target.as_deref() == linked.get(tree.as_path()).copied()
            };
            let is_given_up = || {
                let target = marker_target(&sides.before, &tree);
                let claims = |side| target.as_ref().and_then(|git| claimed_work_tree(side, git));
                claims(&sides.before).as_ref() == Some(&tree)
                    && claims(&sides.after).as_ref() != Some(&tree)
            };
            let is_sound = |kind| kind == Kind::File && leads_back();
            tree != workspace
                && !entry.was_directory()
                && entry.new.map_or_else(is_given_up, |it| is_sound(it.kind))
        };
        is_detour[position] = is_detour[entry.parent]
            || match class.git_directory == Some(position) {
                // Deleting it loses the history, and a file or link in its place leads git elsewhere.
                true if entry.is_directory() => entry.old.is_some() && !entry.was_directory(),
                true => !is_sound_marker(),
                false => !class.is_in_repository && is_bare_config(layer, entry),
            };
        class.sensitive |= is_detour[position];
    }
}

/// Marks the changed files of a work tree that its git directory speaks of. No ignore rule applies
/// to those.
fn mark_tracked(sides: &Sides, repository: usize, git: &GitDirectory, roots: &mut [Root]) {
    let Some(tree) = &git.work_tree else { return };
    for (layer, entries, classes) in roots {
        let Ok(top) = tree.strip_prefix(&layer.root) else {
            continue;
        };
        let changed = beneath(entries, top).filter(|position| {
            entries[*position].listed_as().is_some() && !classes[*position].is_internal(*position)
        });
        let name = |position: usize| Some(slashed(entries[position].path.strip_prefix(top).ok()?));
        let positions: HashMap<_, _> = changed.filter_map(|it| Some((name(it)?, it))).collect();
        if positions.is_empty() {
            continue;
        }
        let mut tracked: HashSet<_> = positions.get(&b".git"[..]).into_iter().collect();
        let mut add = |side: &Side| match side.index(&git.path) {
            Some(index) => index.for_each_path(|path| tracked.extend(positions.get(path))),
            // Any file may be in an index that cannot be read.
            None => tracked
                .extend((positions.values()).filter(|it| classes[**it].ignored_from.is_none())),
        };
        add(&sides.before);
        add(&sides.after);
        for &position in tracked {
            classes[position].tracked_by = Some(repository);
            classes[position].ignored_from = None;
        }
    }
}
