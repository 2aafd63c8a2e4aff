//! Real files that a process on the host is using. It would go on writing to the file that was
//! replaced, and all of that would be lost.

use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::plan::{Verdict, applied};
use super::{ApplyOptions, action};
use crate::base::files::{Kind, Node};
use crate::base::text::some_of;
use crate::drafts::layer::{LayerEntry, position_of};
use crate::drafts::review::{Part, Review};

/// SQLite takes a file with one of these endings for part of the database beside it.
const SQLITE_COMPANIONS: [&str; 3] = ["-wal", "-shm", "-journal"];

pub fn check(
    review: &Review,
    verdicts: &[Vec<Verdict>],
    options: &ApplyOptions,
) -> Result<(), SandboxError> {
    if options.force {
        return Ok(());
    }
    let (mut files, mut git_locks) = (Vec::new(), Vec::new());
    let shown = |part: &Part, path: &Path| {
        let path = review.shown(&part.layer.root.join(path));
        path.display().to_string()
    };
    for (part, verdicts) in review.parts.iter().zip(verdicts) {
        for (position, entry) in applied(part, verdicts) {
            files.extend(affected(part, entry).map(|(path, node)| (part, path, node)));
            if part.classes[position].is_in_repository {
                git_locks.extend(git_lock(part, entry).map(|lock| shown(part, &lock)));
            }
        }
    }
    if !git_locks.is_empty() {
        return Err(SandboxError::conflict(
            action(review),
            format!("git on the host holds {}", some_of(git_locks.iter())),
            "nothing was written: let it finish, or remove the lock if no git is running, then apply again",
        ));
    }
    let writers = system::Writers::of(files.iter().map(|(_, path, _)| path.as_path()));
    let describe = |(part, path, node): &(&Part, PathBuf, Node)| match writers.of_file(path, *node)
    {
        Some(process) => Some(format!("{} (process {process})", shown(part, path))),
        None => system::is_locked(&part.layer.real.file(path).ok()?).then(|| shown(part, path)),
    };
    let busy: Vec<_> = files.iter().filter_map(describe).collect();
    if busy.is_empty() {
        return Ok(());
    }
    Err(SandboxError::conflict(
        action(review),
        format!(
            "a process on the host has locked, or opened for writing, {}",
            some_of(busy.iter())
        ),
        "nothing was written: stop that process and run the command again, apply only other paths, or lose its writes with --force",
    ))
}

/// The real file that an entry replaces, or the database that it becomes part of.
fn affected(part: &Part, entry: &LayerEntry) -> Option<(PathBuf, Node)> {
    let (path, node) = match entry.old {
        Some(old) => (entry.path.clone(), old),
        None => {
            let name = entry.path.file_name()?.to_str()?;
            let database = (SQLITE_COMPANIONS.iter()).find_map(|end| name.strip_suffix(end))?;
            let path = entry.path.with_file_name(database);
            let node = part.layer.real.node(&path).ok()??;
            (path, node)
        }
    };
    (node.kind == Kind::File).then_some((path, node))
}

/// Git locks a file by making another beside it. One that the draft removes is taken to be stale.
fn git_lock(part: &Part, entry: &LayerEntry) -> Option<PathBuf> {
    if !part.entries[entry.parent].was_directory() {
        return None;
    }
    let lock = entry.path.with_added_extension("lock");
    part.layer.real.node(&lock).ok()??;
    let drafted = position_of(&part.entries, &lock);
    (!drafted.is_some_and(|at| part.entries[at].differs)).then_some(lock)
}

#[cfg(unix)]
#[path = "busy_unix.rs"]
mod system;

/// Windows itself refuses to replace a file that is in use.
#[cfg(windows)]
mod system {
    use super::{Node, Path};

    pub struct Writers;

    impl Writers {
        pub fn of<'a>(_: impl Iterator<Item = &'a Path>) -> Writers {
            Writers
        }

        pub fn of_file(&self, _: &Path, _: Node) -> Option<u32> {
            None
        }
    }

    pub fn is_locked(_: &std::fs::File) -> bool {
        false
    }
}
