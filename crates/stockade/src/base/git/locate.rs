//! The files by which git finds a repository and its settings. Anyone may have written them.

use std::path::{Path, PathBuf};

use super::config::{self, Setting};
use crate::base::files::read_small;
use crate::base::os::from_bytes;

/// The path in a file such as `commondir`. Git drops the line endings after it, and no space.
pub fn named_by_pointer(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., b'\n' | b'\r'] = text {
        text = rest;
    }
    text
}

/// The path in a work tree's `.git` file.
pub fn named_by_marker(text: &[u8]) -> Option<&[u8]> {
    named_by_pointer(text).strip_prefix(b"gitdir: ")
}

/// Where the pointer file `name` leads from its `directory`. Links are not resolved.
pub fn read_pointer(directory: &Path, name: &str) -> Option<PathBuf> {
    let text = read_small(&directory.join(name))?;
    let named = match name {
        ".git" => named_by_marker(&text)?,
        _ => named_by_pointer(&text),
    };
    Some(directory.join(from_bytes(named)))
}

/// The git directory that git would use in a work tree, or would make there.
pub fn git_directory(work_tree: &Path) -> PathBuf {
    read_pointer(work_tree, ".git").unwrap_or_else(|| work_tree.join(".git"))
}

/// The git directory that all work trees of the repository share.
pub fn common_directory(work_tree: &Path) -> PathBuf {
    let own = git_directory(work_tree);
    crate::base::resolve::real_path_of(&read_pointer(&own, "commondir").unwrap_or(own))
}

/// None if the file is missing or malformed.
pub fn settings_in(file: &Path) -> Vec<Setting> {
    let settings = read_small(file).and_then(|text| config::parse(&text));
    settings.unwrap_or_default()
}

/// A path in a setting, which starts from `base` unless it starts with `~/`.
pub fn expand(home: &Path, base: &Path, path: &str) -> PathBuf {
    (path.strip_prefix("~/")).map_or_else(|| base.join(path), |rest| home.join(rest))
}

/// Adds to `files` those that they include under any condition, and returns all their settings.
/// It reads no more than `most` files.
pub fn with_includes(files: &mut Vec<PathBuf>, home: &Path, most: usize) -> Vec<Setting> {
    let mut settings = Vec::new();
    for next in 0..most {
        let Some(file) = files.get(next).cloned() else {
            break;
        };
        for setting in settings_in(&file) {
            if setting.key == "path" && matches!(&*setting.section, "include" | "includeif") {
                files.push(expand(
                    home,
                    file.parent().unwrap_or(&file),
                    &setting.text(),
                ));
            }
            settings.push(setting);
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_loses_only_its_line_endings() {
        assert_eq!(named_by_marker(b"gitdir: a \r\n\n"), Some(&b"a "[..]));
        assert_eq!(named_by_marker(b"gitdir:a\n"), None);
    }
}
