//! A git directory that a draft changes, and what each file in it is for.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::{git_operation, git_settings};
use crate::base::files::Kind;
use crate::base::os::from_bytes;
use crate::drafts::git::{Side, Sides, common_directory, has_layout, settings_in, work_tree_of};
use crate::drafts::layer::{Layer, LayerEntry};

#[derive(Debug)]
pub struct GitDirectory {
    pub path: PathBuf,
    pub position: usize,
    /// As the draft leaves it. None if it has none within the draft's roots.
    pub work_tree: Option<PathBuf>,
    pub is_new: bool,
    pub is_nested: bool,
    /// It is the record of a linked work tree that the draft removes with it.
    pub is_dismantled: bool,
    /// It is where none belongs, or is made around files that were not judged as git's.
    pub is_irregular: bool,
}

impl GitDirectory {
    pub fn at(
        sides: &Sides,
        layer: &Layer,
        entry: &LayerEntry,
        position: usize,
        outer: Option<&Path>,
    ) -> GitDirectory {
        let path: PathBuf = layer.root.join(&entry.path).components().collect();
        let real_has = |name: &str| layer.real.has(&entry.path.join(name));
        let is_converted = entry.old.is_some()
            && !has_layout(real_has)
            && has_layout(|name| layer.either_has(&entry.path.join(name)));
        let within = outer.and_then(|outer| entry.path.strip_prefix(outer).ok());
        let names = within.map(|within| within.iter().map(|it| it.to_str()).collect::<Vec<_>>());
        let is_linked = matches!(names.as_deref(), Some([Some("worktrees"), _]));
        let is_in_place =
            is_linked || matches!(names.as_deref(), None | Some([Some("modules"), _, ..]));
        // Inside a sandbox, `git worktree prune` takes each work tree that it cannot see for gone.
        let has_gone = |tree: PathBuf| sides.after.node(&tree.join(".git")).is_none();
        GitDirectory {
            work_tree: work_tree_of(&sides.after, &path),
            is_dismantled: is_linked
                && entry.new.is_none()
                && work_tree_of(&sides.before, &path).is_some_and(has_gone),
            is_new: entry.old.is_none(),
            is_nested: outer.is_some(),
            is_irregular: is_converted || !is_in_place,
            path,
            position,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Objects, refs, logs, and where an unfinished operation stands.
    State,
    /// State too, of which only the entries are applied.
    Index,
    /// A setting that is known to be harmless.
    Inert,
    /// A message that git leaves itself and never reads back. No draft is kept for its sake.
    Note,
    /// What a killed git left, which would stop the host's. It is never applied.
    Lock,
    /// An object or `HEAD` that would be lost, and with it perhaps the repository.
    Loss,
    /// The state means the same without it.
    Hook,
    /// Anything else, since git may run or obey it.
    Setting,
}

impl Role {
    pub fn is_state(self) -> bool {
        matches!(self, Role::State | Role::Index)
    }

    pub fn is_sensitive(self) -> bool {
        matches!(self, Role::Loss | Role::Hook | Role::Setting)
    }
}

#[rustfmt::skip]
const STATE_FILES: &[&str] = &[
    "HEAD", "packed-refs", "shallow", "ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "MERGE_HEAD",
    "MERGE_MODE", "MERGE_MSG", "MERGE_AUTOSTASH", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD",
    "REBASE_HEAD", "NOTES_MERGE_PARTIAL", "NOTES_MERGE_REF", "BISECT_ANCESTORS_OK",
    "BISECT_EXPECTED_REV", "BISECT_FIRST_PARENT", "BISECT_HEAD", "BISECT_LOG", "BISECT_NAMES",
    "BISECT_RUN", "BISECT_START", "BISECT_TERMS", "locked",
];

#[rustfmt::skip]
const NOTES: &[&str] = &[
    "COMMIT_EDITMSG", "TAG_EDITMSG", "NOTES_EDITMSG", "EDIT_DESCRIPTION", "gc.log",
];

pub fn is_its_name(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

/// The role of a changed entry, which is at `path` in `git`.
pub fn role(sides: &Sides, git: &GitDirectory, path: &Path, entry: &LayerEntry) -> Role {
    let within = path.strip_prefix(&git.path).into_iter().flatten();
    let names: Vec<_> = within.map(|name| name.to_str().unwrap_or("?")).collect();
    let is_plain = (entry.new).is_none_or(|new| matches!(new.kind, Kind::File | Kind::Directory));
    let loses_contents = entry.old.is_some() && !entry.was_directory();
    let is_written_file = !entry.was_directory() && entry.new.is_some() && !entry.is_directory();
    let is_new_directory = entry.old.is_none() && entry.is_directory();
    let after = &sides.after;
    let checked = |is_harmless, role| if is_harmless { role } else { Role::Setting };
    match names[..] {
        _ if git.is_dismantled => Role::State,
        ["hooks", name] if git.is_new && is_plain && name.ends_with(".sample") => Role::Inert,
        [] | ["hooks" | "branches" | "info" | "modules" | "worktrees"] if is_new_directory => {
            Role::Inert
        }
        ["hooks", ..] => Role::Hook,
        _ if !is_plain => Role::Setting,
        [.., name] if (name.ends_with(".lock") || name == "gc.pid") && is_written_file => {
            Role::Lock
        }
        [name] if NOTES.contains(&name) && is_written_file => Role::Note,
        [name] if NOTES.contains(&name) => Role::Inert,
        // These name other places to read objects from.
        ["objects", info, name, ..]
            if info.eq_ignore_ascii_case("info")
                && name.to_ascii_lowercase().ends_with("alternates") =>
        {
            Role::Setting
        }
        ["objects", store, _, ..] if store != "info" && loses_contents => Role::Loss,
        ["lfs", "objects", ..] if loses_contents => Role::Loss,
        ["HEAD"] if loses_contents && entry.new.is_none_or(|new| new.is_directory()) => Role::Loss,
        [
            "objects" | "refs" | "reftable" | "logs" | "rr-cache" | "lost-found",
            ..,
        ]
        | ["lfs", "objects", ..]
        | ["info", "refs" | "sparse-checkout"]
        | ["rebase-merge" | "rebase-apply" | "sequencer"] => Role::State,
        ["lfs", "tmp" | "incomplete" | "cache" | "logs", ..] | ["description"] => Role::Inert,
        ["info", "exclude"] if git.is_new => Role::Inert,
        [name] if STATE_FILES.contains(&name) => Role::State,
        ["rebase-merge" | "rebase-apply" | "sequencer", ..] | ["MERGE_RR" | "index"]
            if entry.new.is_none() =>
        {
            Role::State
        }
        ["rebase-merge" | "rebase-apply" | "sequencer", name] => {
            checked(git_operation::is_harmless(after, path, name), Role::State)
        }
        ["MERGE_RR"] => checked(
            git_operation::lists_own_files(after, path, git.work_tree.as_deref()),
            Role::State,
        ),
        ["index"] => checked(is_plain_index(&sides.after, git), Role::Index),
        ["config" | "config.worktree"] if entry.new.is_some() => checked(
            git_settings::is_harmless_change(sides, path, git.is_new),
            Role::Inert,
        ),
        ["gitdir" | "commondir"] => checked(is_own_work_tree(sides, git), Role::State),
        _ => Role::Setting,
    }
}

/// Whether it is the record of a work tree that is within reach, in the repository that it shares.
fn is_own_work_tree(sides: &Sides, git: &GitDirectory) -> bool {
    let list = git.path.parent().filter(|list| list.ends_with("worktrees"));
    let common = common_directory(&sides.after, &git.path);
    git.is_nested
        && list.and_then(Path::parent) == Some(&common)
        && sides.after.node(&git.path.join("gitdir")).is_some()
        && git.work_tree.is_some()
        && (git.is_new || work_tree_of(&sides.before, &git.path).is_some())
}

fn is_plain_index(side: &Side, git: &GitDirectory) -> bool {
    let settings = settings_in(side, &common_directory(side, &git.path).join("config"));
    let mut settings = settings.into_iter().flatten();
    let format = settings.rfind(|it| it.is("extensions", "objectformat"));
    let id_length = if format.is_some_and(|it| it.text() == "sha256") {
        32
    } else {
        20
    };
    side.index(&git.path).is_some_and(|index| {
        let mut is_plain = index.is_unambiguous(id_length);
        index.for_each_path(|path| is_plain &= is_in_work_tree(path));
        is_plain
    })
}

/// Git checks a path as it is staged, and afterwards writes wherever the index says.
fn is_in_work_tree(path: &[u8]) -> bool {
    let is_ordinary = |it| matches!(it, Component::Normal(name) if !is_its_name(name));
    Path::new(&from_bytes(path)).components().all(is_ordinary)
}

/// Git takes any directory with a `HEAD` for a repository when it is run there, and obeys its
/// configuration. This finds the makings of one that is not yet complete.
pub fn is_bare_config(layer: &Layer, entry: &LayerEntry) -> bool {
    let has_sibling = |name| layer.either_has(&entry.path.with_file_name(name));
    let name = entry.path.file_name().unwrap_or_default();
    let is = |known| name.eq_ignore_ascii_case(known);
    let obeyed = ["config", "commondir", "hooks"];
    (obeyed.into_iter().any(is) && has_sibling("HEAD"))
        || (is("HEAD") && obeyed.into_iter().any(has_sibling))
}
