//! Turning the four lists of paths into flags.
//!
//! There, a denied write wins at any depth. Here the most specific path wins, so grants that would
//! undo a denial are left out or weakened.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use stockade::find_workspace;
use stockade_sys::paths::{RealPath, real_path_of};

use super::{Context, Listed, Reading};
use crate::policy::{Problem, Setting, expand};

const WILD: [char; 4] = ['*', '?', '[', '{'];

#[derive(Default)]
pub(super) struct Lists {
    pub allow_read: Vec<Listed>,
    pub deny_read: Vec<Listed>,
    pub allow_write: Vec<Listed>,
    pub deny_write: Vec<Listed>,
}

struct PathRule {
    listed: Listed,
    path: PathBuf,
    is_glob: bool,
}

fn resolved<'a>(entries: impl IntoIterator<Item = &'a PathRule>) -> Vec<PathBuf> {
    entries
        .into_iter()
        .map(|it| real_path_of(&it.path))
        .collect()
}

impl Reading {
    /// Relative paths start at `base`.
    pub(super) fn add_paths(&mut self, base: &Path, context: &Context) {
        let lists = std::mem::take(&mut self.lists);
        let hidden = self.entries(lists.deny_read, base);
        let frozen = self.entries(lists.deny_write, base);
        let readable = self.grantable(lists.allow_read, base);
        let writable = self.grantable(lists.allow_write, base);
        let (hidden_at, frozen_at) = (
            resolved(&hidden),
            resolved(frozen.iter().filter(|it| !it.is_glob)),
        );
        let by_flag = context
            .writable
            .iter()
            .map(|path| real_path_of(&std::path::absolute(path).unwrap_or_default()));
        let mut written_at = resolved(&writable);
        written_at.retain(|path| !is_under(path, &frozen_at));
        written_at.extend(by_flag);
        let workspace = context
            .workspace
            .clone()
            .or_else(|| find_workspace(".").ok());
        let workspace = Vec::from_iter(workspace.and_then(|path| path.real_path().ok()));

        (hidden.iter()).for_each(|it| self.settings.push(Setting::new("hide", &it.path)));
        for PathRule { path, .. } in &writable {
            let flag = if is_under(path, &frozen_at) {
                "read"
            } else {
                "write"
            };
            self.settings.push(Setting::new(flag, path));
        }
        // Only what exists can be hidden, or made read-only, where writes are in place.
        let is_written = |path: &Path| {
            let existing = path.ancestors().find(|at| at.exists()).unwrap_or(path);
            depth_under(path, &written_at) > depth_under(existing, &hidden_at)
        };
        for PathRule { path, .. } in readable.iter().filter(|it| !is_written(&it.path)) {
            self.settings.push(Setting::new("read", path));
        }
        let is_readable_again =
            |path: &Path| depth_under(path, &resolved(&readable)) > depth_under(path, &hidden_at);
        for PathRule {
            listed,
            path,
            is_glob,
        } in &frozen
        {
            let is_shown = !is_under(path, &hidden_at) || is_readable_again(path);
            let is_inside_frozen = || {
                let mut above = path.ancestors().skip(1);
                above.any(|at| at.exists() && is_under(at, &frozen_at))
            };
            let flag = match (path.exists(), is_written(path)) {
                _ if *is_glob => {
                    self.refuse_glob(listed, !written_at.is_empty());
                    continue;
                }
                (true, true) => "read",
                (true, false) if is_shown && is_under(path, &workspace) => "read",
                (true, false) => continue,
                (false, _) if is_inside_frozen() => continue,
                (false, true) => {
                    let subject = format!(
                        "{} does not exist, and its creation cannot be stopped",
                        path.display()
                    );
                    let recovery = "create what is absent, or remove it from the list";
                    self.refuse(&listed.key, Problem::new(subject, recovery));
                    continue;
                }
                // What is written at a hidden path of the copy is never applied.
                (false, false) if is_under(path, &workspace) => "hide",
                (false, false) => continue,
            };
            self.settings.push(Setting::new(flag, path));
        }
    }

    fn entries(&mut self, list: Vec<Listed>, base: &Path) -> Vec<PathRule> {
        let entry = |listed: Listed| {
            let text = listed
                .text
                .strip_suffix("/**/*")
                .or(listed.text.strip_suffix("/**"));
            let text = text.unwrap_or(&listed.text);
            let path = expand(text, base)
                .map_err(|it| self.refuse(&listed.key, it))
                .ok()?;
            let is_glob = text.contains(WILD) && !path.exists();
            Some(PathRule {
                listed,
                path,
                is_glob,
            })
        };
        list.into_iter().filter_map(entry).collect()
    }

    /// A grant that cannot be made only narrows the sandbox, so it is a note.
    fn grantable(&mut self, list: Vec<Listed>, base: &Path) -> Vec<PathRule> {
        let mut entries = self.entries(list, base);
        entries.retain(|PathRule { path, is_glob, .. }| {
            let why = match path.metadata() {
                _ if *is_glob => "is a glob",
                Err(_) => "does not exist",
                Ok(_) if path.starts_with("/dev") && !path.starts_with("/dev/shm") => {
                    "is the sandbox's own"
                }
                Ok(_) if path.starts_with("/proc") => "is the sandbox's own",
                Ok(found) if found.is_dir() || found.is_file() => return true,
                Ok(_) => "is a socket, a pipe or a device",
            };
            self.not_granted.push(format!("{} {why}", path.display()));
            false
        });
        entries
    }

    /// Claude Code's rules for its own editor bind a command only as far as writes are in place.
    fn refuse_glob(&mut self, listed: &Listed, writes_in_place: bool) {
        if listed.key.starts_with("permissions") && !writes_in_place {
            let note = format!(
                "{}: writes to {} go to the draft like any other",
                listed.key, listed.text
            );
            return self.notes.push(note);
        }
        let subject = format!("the glob '{}' cannot be kept", listed.text);
        self.refuse(
            &listed.key,
            Problem::new(subject, "name each path that a glob stands for"),
        );
    }
}

/// How deep the nearest of `roots` above or at `path` is. A root may be a glob.
fn depth_under(path: &Path, roots: &[PathBuf]) -> Option<usize> {
    let path = real_path_of(path);
    let depth = |root: &PathBuf| {
        let text = root.to_string_lossy();
        let glob = text
            .contains(WILD)
            .then(|| GlobBuilder::new(&text).literal_separator(true).build().ok());
        let glob = glob.flatten().map(|glob| glob.compile_matcher());
        let is_root =
            |at: &&Path| at == root || glob.as_ref().is_some_and(|glob| glob.is_match(at));
        path.ancestors()
            .find(is_root)
            .map(|at| at.components().count())
    };
    roots.iter().filter_map(depth).max()
}

fn is_under(path: &Path, roots: &[PathBuf]) -> bool {
    depth_under(path, roots).is_some()
}
