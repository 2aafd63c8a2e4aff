//! Asks the kernel who has a file locked, open for writing or mapped for it.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use rustix::process::{FlockType, fcntl_getlk};

use crate::base::files::Node;
use crate::base::os::{MetadataExt, from_bytes};

/// Sees the locks of every user and every namespace.
pub fn is_locked(file: &File) -> bool {
    matches!(fcntl_getlk(file, &FlockType::WriteLock.into()), Ok(Some(_)))
        || flock(file, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK)
}

/// Process ids, by a file's name and inode. The rest of its path differs in a container, and its
/// device on some file systems. It has only the processes that `/proc` lets this user look into.
#[derive(Default)]
pub struct Writers(HashMap<(OsString, u64), u32>);

impl Writers {
    /// Looks no further at files of other names, which may be on a server that does not answer.
    pub fn of<'a>(paths: impl Iterator<Item = &'a Path>) -> Writers {
        let names: HashSet<_> = paths.filter_map(Path::file_name).collect();
        let mut writers = Writers::default();
        if names.is_empty() {
            return writers;
        }
        for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
            if let Some(id) = process.file_name().to_str().and_then(|it| it.parse().ok()) {
                let files = open_files(&process.path(), &names);
                let files = files
                    .into_iter()
                    .chain(mapped_files(&process.path(), &names));
                writers.0.extend(files.map(|file| (file, id)));
            }
        }
        writers
    }

    pub fn of_file(&self, path: &Path, node: Node) -> Option<u32> {
        (self.0.get(&(path.file_name()?.to_owned(), node.inode))).copied()
    }
}

/// The link for a descriptor has the mode that the file was opened with.
fn open_files(process: &Path, names: &HashSet<&OsStr>) -> Vec<(OsString, u64)> {
    let written = |link: fs::DirEntry| {
        let target = fs::read_link(link.path()).ok()?;
        let name = target.file_name().filter(|name| names.contains(name))?;
        let inode = fs::metadata(link.path()).ok()?.ino();
        let is_written = link.metadata().ok()?.mode() & 0o200 != 0;
        (is_written && !has_a_copy(process, &target)).then(|| (name.to_owned(), inode))
    };
    let links = fs::read_dir(process.join("fd")).into_iter().flatten();
    links.flatten().filter_map(written).collect()
}

/// A mapping outlives its descriptor. Each line is `RANGE MODE OFFSET DEVICE INODE PATH`.
fn mapped_files(process: &Path, names: &HashSet<&OsStr>) -> Vec<(OsString, u64)> {
    let written = |line: &[u8]| {
        let mut fields = line.splitn(6, |byte| *byte == b' ');
        (fields.nth(1)).filter(|mode| matches!(mode, [_, b'w', _, b's']))?;
        let inode = str::from_utf8(fields.nth(2)?).ok()?.parse().ok()?;
        let path = PathBuf::from(from_bytes(fields.next()?.trim_ascii_start()).into_owned());
        let name = path.file_name().filter(|name| names.contains(name))?;
        (!has_a_copy(process, &path)).then(|| (name.to_owned(), inode))
    };
    let maps = fs::read(process.join("maps")).unwrap_or_default();
    maps.split(|byte| *byte == b'\n')
        .filter_map(written)
        .collect()
}

/// Whether a process has another file system at `path`, as in a sandbox. A copy in an overlay keeps
/// the inode number of the real file.
fn has_a_copy(process: &Path, path: &Path) -> bool {
    let inside = process
        .join("root")
        .join(path.strip_prefix("/").unwrap_or(path));
    let device = |path: &Path| fs::metadata(path.parent()?).ok().map(|it| it.dev());
    matches!((device(&inside), device(path)), (Some(theirs), Some(ours)) if theirs != ours)
}
