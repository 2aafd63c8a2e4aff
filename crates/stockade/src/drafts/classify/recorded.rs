//! Sensitive files that a draft stages or commits. The work tree need not have them: the host's next
//! `git checkout` or `git reset` would write them.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::git_directory::{GitDirectory, is_its_name};
use crate::base::git::Id;
use crate::base::os::from_bytes;
use crate::drafts::git::{Sides, TREE_MODE, has_layout, visit_committed};
use crate::view::sensitive::{is_sensitive_name, reached_indirectly};

const LARGEST_COMPARED: u64 = 16 << 20;

/// Tells by name whether a path is sensitive, where there may be no file to look at.
pub struct Places<'a> {
    sides: &'a Sides<'a>,
    indirect: Vec<PathBuf>,
}

impl<'a> Places<'a> {
    /// It follows the links and the git settings of each of `trees`.
    pub fn of(sides: &'a Sides<'a>, trees: &[&Path]) -> Self {
        let reached = |tree: &&Path| -> Vec<_> {
            let paths = reached_indirectly(tree).into_iter();
            paths.map(|path| tree.join(path)).collect()
        };
        let indirect = trees.iter().flat_map(reached).collect();
        Places { sides, indirect }
    }

    /// Whether `top/path` is sensitive, or is on the way to something that is.
    pub fn is_sensitive(&self, top: &Path, path: &Path) -> bool {
        let whole = top.join(path);
        let is_obeyed = |within: &Path| {
            let name = within.file_name().unwrap_or_default();
            let is = |known: &str| name.eq_ignore_ascii_case(known);
            let has_head = || self.has(&top.join(within).with_file_name("HEAD"));
            is_sensitive_name(name)
                || is_its_name(name)
                || (["config", "commondir", "hooks"].into_iter().any(is) && has_head())
        };
        // With a `HEAD`, a directory may pass for a repository.
        path.ends_with("HEAD")
            || path.ancestors().any(is_obeyed)
            || (self.indirect.iter()).any(|it| whole.starts_with(it) || it.starts_with(&whole))
    }

    /// Whether git can be left to write in a directory.
    pub fn can_be_work_tree(&self, workspace: &Path, tree: &Path) -> bool {
        let is_git = |directory: &Path| has_layout(|name| self.has(&directory.join(name)));
        tree.strip_prefix(workspace).is_ok_and(|path| {
            !path.as_os_str().is_empty()
                && !self.is_sensitive(workspace, path)
                && !tree.ancestors().any(is_git)
        })
    }

    fn has(&self, path: &Path) -> bool {
        [&self.sides.before, &self.sides.after]
            .iter()
            .any(|side| side.node(path).is_some())
    }
}

/// Those of one git directory, by absolute path. It lists itself if it cannot all be read.
pub fn sensitive(sides: &Sides, workspace: &Path, git: &GitDirectory) -> BTreeSet<PathBuf> {
    let tree = git.work_tree.as_deref().unwrap_or(workspace);
    let places = Places::of(sides, &[workspace, tree]);
    let mut found = BTreeSet::new();
    let mut visit = |path: &[u8], mode: u32, id: &Id| {
        let path = PathBuf::from(&*from_bytes(path));
        // In a sparse index, a tree stands for all its files.
        let matters = mode & 0o170000 == TREE_MODE || places.is_sensitive(tree, &path);
        if matters && !is_as_on_the_host(sides, &tree.join(&path), mode, id) {
            found.insert(tree.join(path));
        }
    };
    let mut staged = HashSet::new();
    if let Some(index) = sides.before.index(&git.path) {
        index.for_each_entry(|path, mode, id| _ = staged.insert([mode, id, path].concat()));
    }
    if let Some(index) = sides.after.index(&git.path) {
        index.for_each_entry(|path, mode, id| {
            if !staged.contains(&[mode, id, path].concat()) {
                let mode = mode.try_into().map_or(TREE_MODE, u32::from_be_bytes);
                visit(path, mode, &Id::from_bytes(id));
            }
        });
    }
    if visit_committed(sides, &git.path, &mut visit).is_none() {
        found.insert(git.path.clone());
    }
    found
}

/// Recording the user's own version of a file gives the host nothing new.
fn is_as_on_the_host(sides: &Sides, path: &Path, mode: u32, id: &Id) -> bool {
    (sides.before.node(path)).is_some_and(|node| node.git_mode() == mode)
        && (sides.before.read(path, LARGEST_COMPARED)).is_some_and(|bytes| id.is_blob(&bytes))
}
