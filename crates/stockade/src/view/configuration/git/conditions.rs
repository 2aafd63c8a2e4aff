//! `includeIf "gitdir:…"`, where the workspace is not at the path that the pattern expects.
//!
//! Git decides each condition inside, so that it holds for repositories made during the run too.
//! But a backend without mounts works in a copy at another path, and a workspace that was entered
//! through a link has only its real path. For those, what is left of the pattern after the
//! workspace's path is put after the other path.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use crate::base::os::slashed;
use crate::base::places::Places;
use crate::base::resolve::real_path_of;
use crate::view::View;

const ANY_DEPTH: &str = "**";

pub(super) struct GitDir {
    /// `gitdir` or `gitdir/i`.
    kind: String,
    /// The pattern in full, one name at a time.
    names: Vec<String>,
    /// Whether it is taken from the directory of its file, which has another place inside.
    is_relative: bool,
}

impl GitDir {
    /// `file` is the real path of the file that has the condition.
    pub fn parse(condition: &str, file: Option<&Path>, home: &Path) -> Option<GitDir> {
        let (kind, pattern) = condition.split_once(':')?;
        matches!(kind, "gitdir" | "gitdir/i").then_some(())?;
        let (base, rest) = match pattern.split_once('/') {
            Some(("~", rest)) => (literal(home), rest),
            Some((".", rest)) => (literal(file?.parent()?), rest),
            _ if Path::new(pattern).has_root() => (String::new(), pattern),
            _ => (ANY_DEPTH.into(), pattern),
        };
        let end = if pattern.ends_with('/') {
            ANY_DEPTH
        } else {
            ""
        };
        let whole = format!("{base}/{rest}{end}");
        let names = whole.split('/').filter(|name| !name.is_empty());
        Some(GitDir {
            kind: kind.into(),
            names: names.map(Into::into).collect(),
            is_relative: pattern.starts_with("./"),
        })
    }

    pub fn matches(&self, git_directory: &Path) -> bool {
        self.left_after(git_directory).contains(&self.names.len())
    }

    /// The condition itself, if it cannot stay as it was written.
    pub fn rewritten(&self) -> Option<String> {
        let root = if cfg!(windows) { "" } else { "/" };
        (self.is_relative).then(|| format!("{}:{root}{}", self.kind, self.names.join("/")))
    }

    /// The conditions that hold at the other paths of the view's trees.
    pub fn elsewhere(&self, view: &View) -> Vec<String> {
        let Ok(places) = Places::locate() else {
            return Vec::new();
        };
        let entered = env::var_os("PWD").map(PathBuf::from);
        let mut conditions = Vec::new();
        for tree in view.workspace.iter().chain(&view.git_directory) {
            let real = self.left_after(tree);
            let spelt = entered.iter().filter(|path| real_path_of(path) == *tree);
            let spelt: BTreeSet<usize> = spelt.flat_map(|path| self.left_after(path)).collect();
            let name = literal(tree.file_name().unwrap_or_default().as_ref());
            let copy = format!("{}/copies/**/{name}", literal(&places.state));
            for (base, left) in [(literal(tree), &spelt - &real), (copy, &spelt | &real)] {
                // A pattern that may start anywhere needs no help.
                let rests = left.into_iter().filter(|&from| from > 0);
                let mut rests: Vec<&[String]> = rests.map(|from| &self.names[from..]).collect();
                rests.retain(|rest| !rest.is_empty() || Some(tree) != view.workspace.as_ref());
                // One that follows `**` is a part of the one that starts with it.
                rests.dedup_by(|next, rest| rest[0] == ANY_DEPTH && rest[1..] == **next);
                for rest in rests {
                    let pattern = [std::slice::from_ref(&base), rest].concat().join("/");
                    conditions.push(format!("{}:{pattern}", self.kind));
                }
            }
        }
        conditions
    }

    /// Each position in the pattern that matching can have reached at the end of `path`.
    fn left_after(&self, path: &Path) -> BTreeSet<usize> {
        let is_any = |at: usize| self.names.get(at).is_some_and(|name| name == ANY_DEPTH);
        let with_skips = |at: usize| at..=(at..).find(|&end| !is_any(end)).unwrap_or(at);
        let path = text_of(path);
        let names = path.split('/').filter(|name| !name.is_empty());
        names.fold(with_skips(0).collect(), |reached: BTreeSet<usize>, name| {
            let step = |at: usize| match is_any(at) {
                true => Some(at),
                false => self
                    .name_matches(self.names.get(at)?, name)
                    .then_some(at + 1),
            };
            let stepped = reached.into_iter().filter_map(step);
            stepped.flat_map(with_skips).collect()
        })
    }

    fn name_matches(&self, pattern: &str, name: &str) -> bool {
        let ignores_case = self.kind.ends_with("/i");
        if !pattern.contains(['*', '?', '[', '\\']) {
            return pattern == name || (ignores_case && pattern.eq_ignore_ascii_case(name));
        }
        let pattern = pattern.replace('{', r"\{").replace('}', r"\}");
        let mut glob = GlobBuilder::new(&pattern);
        let glob = glob.case_insensitive(ignores_case).backslash_escape(true);
        (glob.build()).is_ok_and(|glob| glob.compile_matcher().is_match(name))
    }
}

fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&slashed(path)).into()
}

/// A pattern that matches only `path`.
fn literal(path: &Path) -> String {
    let escape = |text: String, wild: char| text.replace(wild, &format!("\\{wild}"));
    let escaped = ['\\', '*', '?', '[']
        .into_iter()
        .fold(text_of(path), escape);
    // A subsection cannot hold a newline.
    escaped.replace('\n', "?")
}
