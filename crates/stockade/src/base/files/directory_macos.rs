//! The parts of `Directory` that are macOS's own.

use std::ffi::OsStr;
use std::fs::File;
use std::io;

use rustix::fs::{self, AtFlags, CloneFlags, OFlags};

use super::{AsFd, Directory, permissions};

/// A new file, and whether it already has the contents of `from`.
pub fn create_clone(at: &Directory, name: &OsStr, from: &File) -> io::Result<(File, bool)> {
    // A clone of a locked file would be locked too, and could not be replaced.
    let is_plain = fs::fstat(from)?.st_flags == 0;
    match is_plain && fs::fclonefileat(from, &at.0, name, CloneFlags::NOOWNERCOPY).is_ok() {
        true => Ok((at.file(name)?, true)),
        false => Ok((at.create(name)?, false)),
    }
}

pub fn make_whiteout(_at: &Directory, _name: &OsStr) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn set_mode_unopened(at: impl AsFd, name: &OsStr, _: OFlags, mode: u32) -> io::Result<()> {
    let flags = AtFlags::SYMLINK_NOFOLLOW;
    Ok(fs::chmodat(at, name, permissions(mode), flags)?)
}

pub fn is_owners_attribute(name: &[u8]) -> bool {
    !name.is_empty() && !name.starts_with(b"com.apple.")
}

pub fn is_kernels(_directory: &Directory) -> bool {
    false
}

pub fn times_miss_writes(_directory: &Directory) -> bool {
    false
}

pub fn is_mount_point(at: &Directory, name: &OsStr) -> bool {
    let inner = fs::statat(&at.0, name, AtFlags::SYMLINK_NOFOLLOW);
    matches!((inner, fs::fstat(&at.0)), (Ok(inner), Ok(outer)) if inner.st_dev != outer.st_dev)
}
