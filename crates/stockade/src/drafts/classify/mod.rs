//! Which changes need asking for: what git ignores, and what the host would run or trust.

mod git_directory;
mod git_operation;
mod git_settings;
mod ignored;
pub mod moves;
mod recorded;
mod repositories;
mod work_trees;

use std::path::{Path, PathBuf};

pub use git_directory::{GitDirectory, Role};
pub use repositories::{Repository, judge};

use super::layer::{Layer, LayerEntry};
use crate::base::files::Kind;
use crate::base::git;
use crate::base::resolve::real_path_of;
use crate::view::sensitive;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Class {
    /// The position of the highest git-ignored entry that it is, or is in.
    pub ignored_from: Option<usize>,
    /// The position of the git directory that it is, or is in.
    pub git_directory: Option<usize>,
    pub sensitive: bool,
    /// Whether it is a git directory, under any name, or is in one.
    pub is_in_repository: bool,
    /// What it is for there, if it is a change.
    pub role: Option<Role>,
    /// The repository whose new state goes with this change to a work tree.
    pub tracked_by: Option<usize>,
    /// Git ignores it, but it is half of a move whose other half is an edit.
    pub is_moved: bool,
}

impl Class {
    /// Whether the entry at `position` is beneath a `.git`, where no work tree has files.
    pub fn is_internal(&self, position: usize) -> bool {
        self.git_directory.is_some_and(|top| top != position)
    }
}

/// One root's layer, with its entries and their classes.
pub type Root<'a> = (&'a Layer, &'a [LayerEntry], &'a mut [Class]);

/// One class for each entry. A root outside the workspace is a linked work tree's git directory.
///
/// It goes by names, and by what was moved. [`judge`] adds what depends on the contents of git's own files.
pub fn classify(workspace: &Path, layer: &Layer, entries: &[LayerEntry]) -> Vec<Class> {
    let root_is_git = !layer.root.starts_with(workspace);
    let reached = sensitive::reached_indirectly(&layer.root);
    let mut indirect = less_own_settings(&layer.root, &layer.root, reached);
    let above = layer.root.strip_prefix(workspace).unwrap_or(Path::new(""));
    let mut classes = vec![Class {
        git_directory: root_is_git.then_some(0),
        sensitive: above
            .iter()
            .any(|name| sensitive::is_sensitive_name(name) || git_directory::is_its_name(name)),
        ..Class::default()
    }];
    for (position, entry) in entries.iter().enumerate().skip(1) {
        let mut class = classes[entry.parent];
        let name = entry.path.file_name().unwrap_or_default();
        if class.git_directory.is_none() {
            class.git_directory = git_directory::is_its_name(name).then_some(position);
            class.sensitive |= sensitive::is_sensitive_name(name);
        }
        // A link put in place of a directory on the way there redirects it too.
        let is_link = entry.new.is_some_and(|new| new.kind == Kind::Symlink);
        let leads_there =
            |path: &PathBuf| *path == entry.path || (is_link && path.starts_with(&entry.path));
        class.sensitive |= indirect.iter().any(leads_there);
        classes.push(class);
        // A submodule or a nested repository has settings of its own.
        if entry.holds_changes && layer.is_work_tree(entry) {
            let tree = layer.root.join(&entry.path);
            let named = sensitive::inside(&layer.root, sensitive::named_by_git(&tree));
            indirect.extend(less_own_settings(&layer.root, &tree, named));
        }
    }
    ignored::mark(layer, entries, &mut classes);
    moves::mark(layer, entries, &mut classes);
    classes
}

/// A repository's own configuration is judged by what changes in it. `paths` start from `root`.
fn less_own_settings(root: &Path, work_tree: &Path, mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let own = [
        git::common_directory(work_tree).join("config"),
        real_path_of(&git::git_directory(work_tree)).join("config.worktree"),
    ];
    // Only beneath a `.git` is it sure to be judged.
    let is_judged = |path: &Path| path.iter().any(git_directory::is_its_name);
    paths.retain(|path| !(own.contains(&root.join(path)) && is_judged(path)));
    paths
}
