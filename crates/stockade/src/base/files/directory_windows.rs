//! The parts of `Directory` that are Windows's own.

use std::ffi::OsStr;
use std::fs::File;
use std::io;

use super::{AsFd, Directory, permissions};
use crate::base::os::fs::{AtFlags, OFlags, chmodat};

impl Directory {
    /// No copy is used twice, so no earlier command has left any.
    pub fn clear_attributes(&self) -> io::Result<()> {
        Ok(())
    }
}

/// A new file, and whether it already has the contents of `from`.
pub fn create_clone(at: &Directory, name: &OsStr, _from: &File) -> io::Result<(File, bool)> {
    Ok((at.create(name)?, false))
}

pub fn make_whiteout(_at: &Directory, _name: &OsStr) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn set_mode_unopened(at: impl AsFd, name: &OsStr, _: OFlags, mode: u32) -> io::Result<()> {
    Ok(chmodat(at, name, permissions(mode), AtFlags::empty())?)
}

pub fn is_kernels(_directory: &Directory) -> bool {
    false
}

/// Whoever may write to a file may set all its times, the change time included.
pub fn times_miss_writes(_directory: &Directory) -> bool {
    true
}

/// A volume that is mounted in a directory is a link.
pub fn is_mount_point(_at: &Directory, _name: &OsStr) -> bool {
    false
}
