//! What each file in a git directory is for.

use std::ffi::OsStr;
use std::path::Path;

use crate::workspace::files::{Kind, Tree};
use crate::workspace::layer::{Entry, Layer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Objects, refs, logs, HEAD and the index.
    History,
    /// An object or `HEAD` that would be lost, and with it perhaps the repository.
    Loss,
    /// A message that git leaves itself.
    Note,
    /// Anything else, since git may run or obey it.
    Setting,
}

pub fn is_its_name(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

/// `top` is the git directory that holds the entry.
pub fn role(layer: &Layer, top: &Path, entry: &Entry) -> Role {
    let is_plain = entry
        .new
        .is_none_or(|new| matches!(new.kind, Kind::File | Kind::Directory));
    let within = entry
        .path
        .strip_prefix(innermost(&layer.real, top, &entry.path));
    let names: Vec<_> = within
        .into_iter()
        .flatten()
        .map(|name| name.to_str().unwrap_or_default())
        .collect();
    let loses_contents = entry.differs && entry.old.is_some() && !entry.was_directory();
    match names[..] {
        _ if !is_plain => Role::Setting,
        // These name other places to read objects from.
        ["objects", info, name, ..]
            if info.eq_ignore_ascii_case("info")
                && name.to_ascii_lowercase().ends_with("alternates") =>
        {
            Role::Setting
        }
        ["objects", store, _, ..] if store != "info" && loses_contents => Role::Loss,
        ["HEAD"] if loses_contents && entry.new.is_none_or(|new| new.is_directory()) => Role::Loss,
        ["objects" | "refs" | "reftable" | "logs", ..] => Role::History,
        [
            "HEAD" | "index" | "packed-refs" | "shallow" | "ORIG_HEAD" | "FETCH_HEAD"
            | "AUTO_MERGE",
        ]
        | ["info", "refs"] => Role::History,
        [name] if name.starts_with("sharedindex.") => Role::History,
        ["COMMIT_EDITMSG" | "TAG_EDITMSG"] => Role::Note,
        _ => Role::Setting,
    }
}

/// Linked work trees and submodules have git directories within the main one. Only those that the
/// real tree has count, because a submodule may be named so that its `config` looks like a ref.
fn innermost<'a>(real: &Tree, top: &'a Path, path: &'a Path) -> &'a Path {
    if !["worktrees", "modules"]
        .iter()
        .any(|name| path.starts_with(top.join(name)))
    {
        return top;
    }
    let has = |directory: &Path, name| matches!(real.node(&directory.join(name)), Ok(Some(_)));
    let is_git = |directory: &&Path| {
        has(directory, "HEAD") && (has(directory, "config") || has(directory, "commondir"))
    };
    let mut above = path
        .ancestors()
        .skip(1)
        .take_while(|directory| *directory != top);
    above.find(is_git).unwrap_or(top)
}

/// Git takes any directory with a `HEAD` for a repository when it is run there, and obeys its
/// configuration.
pub fn is_bare_config(layer: &Layer, entry: &Entry) -> bool {
    let has_sibling = |name| {
        let sibling = entry.path.with_file_name(name);
        [&layer.upper, &layer.real]
            .iter()
            .any(|tree| matches!(tree.node(&sibling), Ok(Some(_))))
    };
    let name = entry.path.file_name().unwrap_or_default();
    let is = |known| name.eq_ignore_ascii_case(known);
    let obeyed = ["config", "commondir", "hooks"];
    (obeyed.into_iter().any(is) && has_sibling("HEAD"))
        || (is("HEAD") && obeyed.into_iter().any(has_sibling))
}
