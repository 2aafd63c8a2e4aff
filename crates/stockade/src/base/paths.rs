//! Small questions about the host's paths, for which an error is the same as no answer.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::os::fs::{Access, access};

/// The path in an environment variable. As in the XDG specification, a relative one is ignored.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name).filter(|_| !name.is_empty());
    value.map(PathBuf::from).filter(|path| path.is_absolute())
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

/// The paths of the entries of a directory, in no order.
pub fn children(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

pub fn is_older_than(path: &Path, age: Duration) -> bool {
    let modified = path.symlink_metadata().and_then(|found| found.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}

pub fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

#[cfg(unix)]
pub fn is_socket(path: &Path) -> bool {
    use std::os::unix::fs::FileTypeExt;
    path.metadata().is_ok_and(|it| it.file_type().is_socket())
}

/// The directories between the top of a tree and a relative `path` in it, outermost first.
pub fn directories_above(path: &Path) -> impl Iterator<Item = &Path> {
    let above = path.ancestors().skip(1).filter(|it| *it != "");
    Vec::from_iter(above).into_iter().rev()
}
