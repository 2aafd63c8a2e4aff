//! How git directories and work trees lead to each other.

use std::path::{Component, Path, PathBuf};

use super::Side;
use crate::base::files::SMALL_FILE;
use crate::base::git::{Setting, config, named_by_marker, named_by_pointer};
use crate::base::os::from_bytes;

const LONGEST_POINTER: u64 = 8 << 10;

/// Whether git may take a directory for a git directory. `has` says if it holds a name.
pub fn has_layout(has: impl Fn(&str) -> bool) -> bool {
    has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
}

/// Where a path in one of git's files leads from `base`. It may climb only at its start, since
/// further on the way back could go through a link.
pub fn follow(base: &Path, text: &[u8]) -> Option<PathBuf> {
    if text.iter().any(u8::is_ascii_control) {
        return None;
    }
    let (mut path, mut has_descended) = (base.to_owned(), false);
    for component in Path::new(&from_bytes(text)).components() {
        match component {
            Component::ParentDir if has_descended || !path.pop() => return None,
            Component::ParentDir | Component::CurDir => {}
            name => {
                path.push(name);
                has_descended = true;
            }
        }
    }
    Some(path)
}

/// The git directory that a work tree's `.git` file names.
pub fn marker_target(side: &Side, work_tree: &Path) -> Option<PathBuf> {
    let text = side.read(&work_tree.join(".git"), LONGEST_POINTER)?;
    follow(work_tree, named_by_marker(&text)?)
}

/// The git directory that holds the objects and branches of this one.
pub fn common_directory(side: &Side, directory: &Path) -> PathBuf {
    let named = side.read(&directory.join("commondir"), LONGEST_POINTER);
    (named.and_then(|text| follow(directory, named_by_pointer(&text))))
        .unwrap_or_else(|| directory.to_owned())
}

/// The settings in a file, which are none if it is missing.
pub fn settings_in(side: &Side, file: &Path) -> Option<Vec<Setting>> {
    match side.node(file) {
        Some(_) => config::parse(&side.read(file, SMALL_FILE)?),
        None => Some(Vec::new()),
    }
}

/// The work tree of a git directory, provided that it leads back there.
pub fn work_tree_of(side: &Side, directory: &Path) -> Option<PathBuf> {
    if directory.ends_with(".git") {
        return directory.parent().map(Path::to_owned);
    }
    let tree = claimed_work_tree(side, directory)?;
    (marker_target(side, &tree)? == directory).then_some(tree)
}

/// The work tree that a git directory's own files name.
pub fn claimed_work_tree(side: &Side, directory: &Path) -> Option<PathBuf> {
    if let Some(text) = side.read(&directory.join("gitdir"), LONGEST_POINTER) {
        let marker =
            follow(directory, named_by_pointer(&text)).filter(|marker| marker.ends_with(".git"))?;
        return marker.parent().map(Path::to_owned);
    }
    let settings = settings_in(side, &directory.join("config"))?;
    let named = settings.iter().rfind(|it| it.is("core", "worktree"))?;
    follow(directory, named.value.as_ref()?)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_path_climbs_only_at_its_start() {
        let from = |text: &str| follow(Path::new("/a/b"), text.as_bytes());
        assert_eq!(from("../c/./d"), Some("/a/c/d".into()));
        assert_eq!(from("/x"), Some("/x".into()));
        for text in ["link/../c", "/x/../y", "../../..", "c\nd"] {
            assert_eq!(from(text), None, "{text}");
        }
    }
}
