//! Getting things on to the disk.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use stockade_sys::files::replace_through;

use super::{Kind, Nanos, Tree};
use crate::base::os::fd::AsFd;
use crate::base::os::flush_directory;

const NEVER: usize = usize::MAX / 2;

/// Past these, one flush of the whole file system is cheaper than finding and flushing each file.
/// Windows allows that only to an administrator.
const MOST_VISITED: usize = if cfg!(windows) { NEVER } else { 2000 };
pub const MOST_FLUSHED: usize = if cfg!(windows) { NEVER } else { 64 };

/// File times come from a clock that lags by up to a tick.
pub const CLOCK_LAG: Nanos = 20_000_000;

/// Replaces a file wholly or not at all, and durably.
pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let (partial, json) = (path.with_extension("partial"), serde_json::to_vec(value)?);
    replace_through(&partial, path, |file| {
        file.write_all(&json)?;
        file.sync_all()
    })?;
    flush_directory(path.parent().unwrap_or(path))
}

/// None if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(serde_json::from_slice(&bytes)?)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Flushes whatever has changed beneath a directory since a time.
pub fn flush_changed(directory: &Path, since: Nanos) -> io::Result<()> {
    flush_changed_if(directory, since, |_, _| true)
}

/// The same, for those that `is_needed`. It gets each path with all of the changed ones.
pub fn flush_changed_if(
    directory: &Path,
    since: Nanos,
    is_needed: impl Fn(&Path, &[(PathBuf, Kind)]) -> bool,
) -> io::Result<()> {
    let tree = Tree::open(directory)?;
    let Ok(Some(changed)) = few_changed(&tree, since - CLOCK_LAG) else {
        return flush_file_system(tree.root());
    };
    let mut needed = changed.iter().filter(|it| is_needed(&it.0, &changed));
    let flushed = needed.try_for_each(|(path, kind)| tree.flush(path, *kind));
    flushed.or_else(|_| flush_file_system(tree.root()))
}

fn few_changed(tree: &Tree, since: Nanos) -> io::Result<Option<Vec<(PathBuf, Kind)>>> {
    let (mut pending, mut changed, mut visited) = (vec![PathBuf::new()], Vec::new(), 0);
    while let Some(path) = pending.pop() {
        let Some(node) = tree.node(&path)? else {
            continue;
        };
        if node.is_directory() {
            let names = tree.names(&path)?;
            visited += names.len();
            pending.extend(names.iter().map(|name| path.join(name)));
        }
        if node.changed >= since && matches!(node.kind, Kind::File | Kind::Directory) {
            changed.push((path, node.kind));
        }
        if visited > MOST_VISITED || changed.len() > MOST_FLUSHED {
            return Ok(None);
        }
    }
    Ok(Some(changed))
}

#[cfg(target_os = "linux")]
pub fn flush_file_system(within: impl AsFd) -> io::Result<()> {
    Ok(rustix::fs::syncfs(within)?)
}

#[cfg(target_os = "macos")]
pub fn flush_file_system(_within: impl AsFd) -> io::Result<()> {
    rustix::fs::sync();
    Ok(())
}

/// Windows writes out the rest within seconds.
#[cfg(windows)]
pub fn flush_file_system(within: impl AsFd) -> io::Result<()> {
    Ok(crate::base::os::fs::fsync(within)?)
}
