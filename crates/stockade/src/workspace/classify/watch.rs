//! Sensitive files in a directory that a command writes to in place.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::sensitive::{GIT_SETTINGS, is_sensitive_name, reached_indirectly};
use crate::os::fs::lstat;
use crate::os::{RealPath, entries_of};
use crate::workspace::summary::some_of;

/// The search goes level by level, and opens no more directories once it has seen this many names.
const MOST_NAMES: usize = 20_000;

/// Other people's packages, which installers replace wholesale and nobody opens as a project.
const PASSED_OVER: &[&str] = &["node_modules", "site-packages", "__pycache__"];

/// The existing files and directories that must stay read-only. None of them is a link.
pub fn sensitive_paths(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = Vec::new();
    for path in survey(root)?.into_keys() {
        let is_covered = paths.last().is_some_and(|last| path.starts_with(last));
        if !is_covered && path.real_path().is_ok_and(|resolved| resolved == path) {
            paths.push(path);
        }
    }
    Ok(paths)
}

/// Remembers the sensitive files from before a run.
pub struct Watch {
    root: PathBuf,
    /// Paths inside it are told without it.
    workspace: Option<PathBuf>,
    before: BTreeMap<PathBuf, Identity>,
}

/// An inode number, which may be reused at once, and so also where a link leads.
type Identity = (u64, Option<PathBuf>);

impl Watch {
    pub fn begin(root: &Path, workspace: Option<&Path>) -> io::Result<Watch> {
        Ok(Watch {
            root: root.to_owned(),
            workspace: workspace.map(Into::into),
            before: survey(root)?,
        })
    }

    /// A sentence about those that have appeared or been replaced since, if any have.
    pub fn report(self) -> Option<String> {
        let mut after = match survey(&self.root) {
            Ok(after) => after,
            Err(error) => {
                let root = self.root.display();
                return Some(format!(
                    "{root} could not be searched for files that the host may run: {error}"
                ));
            }
        };
        after.retain(|path, identity| self.before.get(path) != Some(identity));
        let paths = after.keys().map(|path| {
            let inside = self
                .workspace
                .as_ref()
                .and_then(|it| path.strip_prefix(it).ok());
            inside.unwrap_or(path).display()
        });
        let list = some_of(paths);
        (!after.is_empty()).then(|| {
            format!("the run created files that the host may run or trust, so review them: {list}")
        })
    }
}

/// Only a shortage is an error.
fn survey(root: &Path) -> io::Result<BTreeMap<PathBuf, Identity>> {
    let indirect = reached_indirectly(root).into_iter();
    let mut found: Vec<_> = indirect.map(|path| root.join(path)).collect();
    let (mut pending, mut seen) = (VecDeque::from([root.to_owned()]), 0);
    while let Some(directory) = pending.pop_front().filter(|_| seen < MOST_NAMES) {
        let entries: Vec<_> = entries_of(&directory)?.collect();
        let has = |name: &&str| entries.iter().any(|entry| entry.file_name() == *name);
        // A bare repository, or a git directory that was granted by itself.
        if ["HEAD", "objects", "refs"].iter().all(has) {
            add_git_settings(directory, &mut found)?;
        }
        for entry in entries {
            seen += 1;
            let name = entry.file_name();
            let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
            match name.eq_ignore_ascii_case(".git") {
                true if is_directory => add_git_settings(entry.path(), &mut found)?,
                true => found.push(entry.path()),
                false if is_sensitive_name(&name) => found.push(entry.path()),
                false if is_directory && !PASSED_OVER.iter().any(|known| name == *known) => {
                    pending.push_back(entry.path())
                }
                false => {}
            }
        }
    }
    let identify = |path: PathBuf| {
        let inode = lstat(&path).ok()?.st_ino;
        let target = fs::read_link(&path).ok();
        Some((path, (inode, target)))
    };
    Ok(found.into_iter().filter_map(identify).collect())
}

/// Covers the git directories of its linked work trees and submodules too.
fn add_git_settings(git: PathBuf, found: &mut Vec<PathBuf>) -> io::Result<()> {
    let (mut pending, mut seen) = (vec![(git, true)], 0);
    while let Some((directory, is_top)) = pending.pop().filter(|_| seen < MOST_NAMES) {
        seen += 1;
        if is_top || directory.join("HEAD").exists() {
            found.extend(GIT_SETTINGS.iter().map(|name| directory.join(name)));
            pending.extend(["modules", "worktrees"].map(|name| (directory.join(name), false)));
        } else {
            let entries = entries_of(&directory)?;
            let directories =
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            pending.extend(directories.map(|entry| (entry.path(), false)));
        }
    }
    Ok(())
}
