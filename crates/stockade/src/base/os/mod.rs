//! The file calls that portable code may use: rustix's on Unix, and the same names on Windows.

#[cfg(windows)]
#[warn(dead_code)]
mod windows;

#[cfg(windows)]
pub use windows::{MetadataExt, fd, fs, io, path, process};
#[cfg(unix)]
pub use {
    rustix::{fs, io, path, process},
    std::os::{fd, unix::fs::MetadataExt},
};

pub use stockade_sys::paths::{RealPath, from_bytes, slashed};

use std::fs::{DirBuilder, File};
use std::path::Path;

/// Waits until a file that is open for reading is on the disk.
pub fn flush(file: &File) -> std::io::Result<()> {
    #[cfg(unix)]
    return file.sync_all();
    #[cfg(windows)]
    return Ok(fs::fsync(file)?);
}

/// Waits until the names in a directory are on the disk.
pub fn flush_directory(path: &Path) -> std::io::Result<()> {
    let flags = fs::OFlags::RDONLY | fs::OFlags::CLOEXEC;
    flush(&fs::openat(fs::CWD, path, flags, fs::Mode::empty())?.into())
}

/// Makes a directory and those above it. On Windows they are as private as the one that they are in.
pub fn make_private_directories(path: &Path) -> std::io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Whether `error` tells of a lack that may pass, and so nothing of the file or the machine.
pub fn is_shortage(error: &std::io::Error) -> bool {
    use io::Errno;

    let errno = Errno::from_io_error(error);
    matches!(errno, Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM))
        || error.kind() == std::io::ErrorKind::WouldBlock
}

/// The entries of a directory, or none if it cannot be listed. Only a shortage is an error.
pub fn entries_of(path: &Path) -> std::io::Result<impl Iterator<Item = std::fs::DirEntry> + use<>> {
    match path.read_dir() {
        Err(error) if is_shortage(&error) => Err(error),
        entries => Ok(entries.into_iter().flatten().flatten()),
    }
}

/// The refusal for a shortage.
pub fn shortage(error: &std::io::Error) -> stockade_policy::SandboxError {
    stockade_policy::SandboxError::setup(
        "set up the sandbox",
        error.to_string(),
        "raise the limit on open files, processes or memory, or grant fewer paths",
    )
}
