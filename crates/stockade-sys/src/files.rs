//! Replacing a file, so that a reader finds all of the old one or all of the new.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::Path;

/// Any number of processes may do this at once. It does not wait for the disk.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let unique = RandomState::new().hash_one(std::process::id());
    let partial = path.with_extension(format!("{unique:x}"));
    replace_through(&partial, path, |file| file.write_all(contents))
}

/// Has `write` fill a file at `partial`, which must be the caller's alone, and renames it to `path`.
pub fn replace_through(
    partial: &Path,
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let written = File::create(partial).and_then(|mut file| write(&mut file));
    let renamed = written.and_then(|()| fs::rename(partial, path));
    renamed.inspect_err(|_| _ = fs::remove_file(partial))
}
