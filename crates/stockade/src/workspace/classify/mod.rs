//! Which changes need asking for: what git ignores, and what the host would run or trust.

mod git_directory;
mod ignored;
mod sensitive;
mod watch;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use watch::{Watch, sensitive_paths};

use super::files::Kind;
use super::layer::{Entry, Layer};
use git_directory::Role;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Class {
    /// The position of the highest git-ignored entry that it is, or is in.
    pub ignored_from: Option<usize>,
    /// The position of the git directory that it is, or is in.
    pub git_directory: Option<usize>,
    pub sensitive: bool,
    /// A note that git leaves itself and never reads back. No draft is kept for its sake.
    pub disposable: bool,
}

/// One class for each entry. A root outside the workspace is a linked work tree's git directory.
pub fn classify(workspace: &Path, layer: &Layer, entries: &[Entry]) -> Vec<Class> {
    let root_is_git = !layer.root.starts_with(workspace);
    let indirect = sensitive::reached_indirectly(&layer.root);
    let above = layer.root.strip_prefix(workspace).unwrap_or(Path::new(""));
    let mut classes = vec![Class {
        git_directory: root_is_git.then_some(0),
        sensitive: above
            .iter()
            .any(|name| sensitive::is_sensitive_name(name) || git_directory::is_its_name(name)),
        ..Class::default()
    }];
    let mut damaged = HashSet::new();
    for (position, entry) in entries.iter().enumerate().skip(1) {
        let mut class = classes[entry.parent];
        let name = entry.path.file_name().unwrap_or_default();
        if let Some(top) = class.git_directory {
            let role = git_directory::role(layer, &entries[top].path, entry);
            // A directory such as `worktrees` holds both history and settings.
            let is_mere_parent = entry.is_directory() && entry.listed_as().is_none();
            class.sensitive |= role == Role::Setting && !is_mere_parent;
            class.disposable = role == Role::Note;
            damaged.extend((role == Role::Loss).then_some(top));
        } else if git_directory::is_its_name(name) {
            class.git_directory = Some(position);
            // Deleting it loses the history, and a file or link in its place leads git elsewhere.
            class.sensitive |=
                !entry.is_directory() || (entry.old.is_some() && !entry.was_directory());
        } else {
            class.sensitive |=
                sensitive::is_sensitive_name(name) || git_directory::is_bare_config(layer, entry);
        }
        // A link put in place of a directory on the way there redirects it too.
        let is_link = entry.new.is_some_and(|new| new.kind == Kind::Symlink);
        let leads_there =
            |path: &PathBuf| *path == entry.path || (is_link && path.starts_with(&entry.path));
        class.sensitive |= indirect.iter().any(leads_there);
        classes.push(class);
    }
    // Refs are of no use without their objects, so such a directory is applied whole or not at all.
    for class in &mut classes {
        class.sensitive |= (class.git_directory).is_some_and(|top| damaged.contains(&top));
    }
    ignored::mark(layer, entries, &mut classes);
    classes
}
