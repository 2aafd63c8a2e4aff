//! Telling whether two open files, or a file and a path, are one.

use std::fs::File;
use std::io;
#[cfg(windows)]
use std::os::windows::{fs::OpenOptionsExt, io::AsHandle};
#[cfg(unix)]
use std::os::{fd::AsFd, unix::fs::MetadataExt};
use std::path::Path;

/// A device, and a file's number on it.
pub type Identity = (u64, u64);

pub fn of(file: &File) -> Option<Identity> {
    #[cfg(unix)]
    return file.metadata().ok().map(|it| (it.dev(), it.ino()));
    #[cfg(windows)]
    return (crate::windows::files::status(file).ok()).map(|it| (it.volume.into(), it.id));
}

pub fn at(path: &Path) -> Option<Identity> {
    #[cfg(unix)]
    return path.metadata().ok().map(|it| (it.dev(), it.ino()));
    #[cfg(windows)]
    return of(&File::options().access_mode(0).open(path).ok()?);
}

/// Copies of this process's standard output and error.
pub fn output_streams() -> impl Iterator<Item = File> {
    let (stdout, stderr) = (io::stdout(), io::stderr());
    #[cfg(unix)]
    let streams = [stdout.as_fd(), stderr.as_fd()];
    #[cfg(windows)]
    let streams = [stdout.as_handle(), stderr.as_handle()];
    let copies = streams.map(|stream| stream.try_clone_to_owned());
    copies.into_iter().flatten().map(File::from)
}
