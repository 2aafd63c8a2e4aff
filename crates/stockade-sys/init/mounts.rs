//! Mounts, made through descriptors so that no path is resolved twice.

use core::ffi::CStr;

use crate::calls::{Owned, Result, call};
use crate::files::{self, AT_EMPTY_PATH, O_CLOEXEC};
use crate::numbers::*;
use crate::wire::{Fd, NONE, Wire};

const AT_RECURSIVE: usize = 0x8000;
const MS_PRIVATE: u64 = 1 << 18;

pub fn isolate() -> Result<()> {
    const MS_REC: u64 = 0x4000;
    call!(MOUNT, 0, c"/", 0, MS_REC | MS_PRIVATE, 0).map(drop)
}

pub fn clone(at: Fd, path: &CStr, attributes: u64, id_map: Fd) -> Result<Owned> {
    const OPEN_TREE_CLONE: usize = 1;
    const MOUNT_ATTR_IDMAP: u64 = 0x10_0000;
    let source = files::locate(at, path)?;
    let whole = AT_EMPTY_PATH | AT_RECURSIVE;
    let flags = OPEN_TREE_CLONE | O_CLOEXEC | whole;
    let mount = Owned::from(call!(OPEN_TREE, source.0, c"", flags))?;
    // The copy of a shared mount is its peer, and what is mounted on it would reach the host.
    let change = match id_map {
        NONE => [attributes, 0, MS_PRIVATE, 0],
        _ => [attributes | MOUNT_ATTR_IDMAP, 0, MS_PRIVATE, id_map as u64],
    };
    let size = size_of_val(&change);
    call!(MOUNT_SETATTR, mount.0, c"", whole, &change, size)?;
    Ok(mount)
}

/// The file system's context, and its mount.
pub fn create(kind: &CStr, mut options: &[u8], attributes: u64) -> Result<(Owned, Owned)> {
    const CLOSE_ON_EXEC: i32 = 1;
    const FSCONFIG_SET_FLAG: i32 = 0;
    const FSCONFIG_SET_STRING: i32 = 1;
    const FSCONFIG_CMD_CREATE: i32 = 6;
    let context = Owned::from(call!(FSOPEN, kind, CLOSE_ON_EXEC))?;
    call!(FSCONFIG, context.0, FSCONFIG_SET_STRING, c"source", kind, 0)?;
    while let (Some(key), Some(value)) = (<&CStr>::take(&mut options), <&CStr>::take(&mut options))
    {
        match value.is_empty() {
            true => call!(FSCONFIG, context.0, FSCONFIG_SET_FLAG, key, 0, 0)?,
            false => call!(FSCONFIG, context.0, FSCONFIG_SET_STRING, key, value, 0)?,
        };
    }
    call!(FSCONFIG, context.0, FSCONFIG_CMD_CREATE, 0, 0, 0)?;
    let mount = Owned::from(call!(FSMOUNT, context.0, CLOSE_ON_EXEC, attributes))?;
    Ok((context, mount))
}

pub fn attach(mount: Fd, at: Fd, path: &CStr) -> Result<()> {
    const BOTH_BY_DESCRIPTOR: i32 = 0x44;
    let target = files::locate(at, path)?;
    call!(MOVE_MOUNT, mount, c"", target.0, c"", BOTH_BY_DESCRIPTOR).map(drop)
}

pub fn pivot(root: Fd) -> Result<()> {
    const MNT_DETACH: i32 = 2;
    call!(FCHDIR, root)?;
    // The old root lands on top of the new one, and needs no directory of its own.
    call!(PIVOT_ROOT, c".", c".")?;
    call!(UMOUNT2, c".", MNT_DETACH)?;
    files::change_directory(c"/")
}
