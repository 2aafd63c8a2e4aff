//! Searches a directory for sensitive files.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::git::named_by_git;
use super::listings::{Listings, Notable};
use super::names::{GIT_SETTINGS, inside, is_sensitive_name, reached_indirectly};
use crate::base::files::read_text;
use crate::base::os::fs::lstat;
use crate::base::os::{RealPath, entries_of};

/// The search goes level by level, and opens no more directories once it has seen this many names.
pub const MOST_NAMES: usize = 20_000;

/// Other people's packages, which installers replace wholesale and nobody opens as a project.
const PASSED_OVER: &[&str] = &["node_modules", "site-packages", "__pycache__"];

const TO_DO: &str = "rebase-merge/git-rebase-todo";

/// The existing files and directories that must stay read-only. None of them is a link.
pub fn sensitive_paths(root: &Path, listings: &Listings) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = Vec::new();
    let found = survey(root, listings)?.found.into_keys();
    // Git rewrites that list at each step.
    for path in found.filter(|path| !path.ends_with(TO_DO)) {
        let is_covered = paths.last().is_some_and(|last| path.starts_with(last));
        if !is_covered && path.real_path().is_ok_and(|resolved| resolved == path) {
            paths.push(path);
        }
    }
    Ok(paths)
}

pub struct Survey {
    pub found: BTreeMap<PathBuf, Identity>,
    /// The depth of the first directory that was not opened, if there was one.
    pub stopped_at: Option<usize>,
}

/// An inode number, which may be reused at once, and so also where a link leads.
type Identity = (u64, Option<PathBuf>);

/// Only a shortage is an error.
pub fn survey(root: &Path, listings: &Listings) -> io::Result<Survey> {
    let indirect = reached_indirectly(root).into_iter();
    let mut found: Vec<_> = indirect.map(|path| root.join(path)).collect();
    let (mut pending, mut seen) = (VecDeque::from([root.to_owned()]), 0);
    while let Some(directory) = pending.pop_front_if(|_| seen < MOST_NAMES) {
        let listing = listings.of(&directory)?;
        let has = |name: &&str| listing.notable.iter().any(|it| it.0.as_os_str() == *name);
        if directory != root && has(&".git") {
            let named = inside(root, named_by_git(&directory));
            found.extend(named.into_iter().map(|path| root.join(path)));
        }
        // A bare repository, or a git directory that was granted by itself.
        if ["HEAD", "objects", "refs"].iter().all(has) {
            add_git_settings(directory.clone(), &mut found)?;
        }
        seen += listing.count;
        for &Notable(ref name, is_directory) in &listing.notable {
            let (path, name) = (directory.join(name), name.as_os_str());
            match name.eq_ignore_ascii_case(".git") {
                true if is_directory => add_git_settings(path, &mut found)?,
                true => found.push(path),
                false if is_sensitive_name(name) => found.push(path),
                false if is_directory && !PASSED_OVER.iter().any(|known| name == *known) => {
                    pending.push_back(path)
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
    let depth = |path: &PathBuf| path.components().count() - root.components().count();
    Ok(Survey {
        found: found.into_iter().filter_map(identify).collect(),
        stopped_at: pending.front().map(depth),
    })
}

/// Covers the git directories of its linked work trees and submodules too.
fn add_git_settings(git: PathBuf, found: &mut Vec<PathBuf>) -> io::Result<()> {
    let (mut pending, mut seen) = (vec![(git, true)], 0);
    while let Some((directory, is_top)) = pending.pop().filter(|_| seen < MOST_NAMES) {
        seen += 1;
        if is_top || directory.join("HEAD").exists() {
            found.extend(GIT_SETTINGS.iter().map(|name| directory.join(name)));
            let runs = |line: &str| matches!(line.split_whitespace().next(), Some("exec" | "x"));
            let has_commands =
                read_text(&directory.join(TO_DO)).is_some_and(|it| it.lines().any(runs));
            found.extend(has_commands.then(|| directory.join(TO_DO)));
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
