//! Lets the command rename a directory that comes from the real tree.
//!
//! An unprivileged overlay answers `EXDEV` to that. The filter holds each rename while init
//! replaces such a directory with an equal one on the upper layer, and then the call continues as
//! it was made. Init has the command's own rights, so changing the path meanwhile gains nothing.

use core::ffi::CStr;

use crate::calls::{EINVAL, Owned, Result, out, raw};
use crate::files::{self, AT_FDCWD, O_PATH, PATH_MAX, ShortPath};
use crate::notification::Notification;
use crate::numbers::*;
use crate::relocate::{Metadata, Move};
use crate::wire::Fd;

/// After any error here but a full disk, the kernel's own answer to the call is the right one.
pub fn copy_up_directories(rename: &Notification) -> Result<()> {
    const X86_RENAME: usize = 82;
    const RENAME_EXCHANGE: usize = 2;
    let [a, b, c, d, flags, _] = rename.arguments;
    let (old, new) = match rename.number as usize {
        X86_RENAME if cfg!(target_arch = "x86_64") => ((AT_FDCWD, a), (AT_FDCWD, b)),
        RENAMEAT | RENAMEAT2 => ((a as Fd, b), (c as Fd, d)),
        _ => return Ok(()),
    };
    let exchange = rename.number as usize == RENAMEAT2 && flags & RENAME_EXCHANGE != 0;

    let mut buffer = [0; PATH_MAX];
    let (old_parent, old_name) = resolve(rename, old, &mut buffer)?;
    let moved = Metadata::of(old_parent.0, old_name)?;
    if !moved.is_directory() && !exchange {
        return Ok(());
    }
    let mut buffer = [0; PATH_MAX];
    let (new_parent, new_name) = resolve(rename, new, &mut buffer)?;
    if Metadata::of(new_parent.0, c".")?.mount() != moved.mount() || !on_overlay(old_parent.0) {
        return Ok(());
    }
    copy_up(old_parent.0, old_name)?;
    match exchange {
        true => copy_up(new_parent.0, new_name),
        false => Ok(()),
    }
}

/// The parent directory and last name of a path in another process's memory.
fn resolve<'a>(
    held: &Notification,
    (at, address): (Fd, usize),
    buffer: &'a mut [u8],
) -> Result<(Owned, &'a CStr)> {
    held.read(address, buffer)?;
    let (parent, name) = files::split(buffer)?;
    if matches!(name.to_bytes(), b"" | b"." | b"..") {
        return Err(EINVAL);
    }
    let base = match parent.to_bytes() {
        [b'/', ..] => ShortPath::new("/"),
        _ => ShortPath::of_descriptor(held.pid, at),
    };
    let base = files::open(AT_FDCWD, base.path(), O_PATH)?;
    Ok((files::open(base.0, parent, O_PATH)?, name))
}

fn on_overlay(directory: Fd) -> bool {
    const OVERLAYFS_SUPER_MAGIC: u64 = 0x794c_7630;
    let mut description = [0u64; 15];
    // SAFETY: `description` is as large as `struct statfs`.
    let asked = unsafe { raw(FSTATFS, &[directory as usize, out(&mut description)]) };
    asked.is_ok() && description[0] == OVERLAYFS_SUPER_MAGIC
}

/// Leaves a directory called `name` that the overlay can rename.
fn copy_up(parent: Fd, name: &CStr) -> Result<()> {
    let before = Metadata::of(parent, name)?;
    if !before.is_directory() {
        return Ok(());
    }
    // Once it has been touched, a directory with a lower part reports one link. So does every
    // directory on some file systems, and there only trying tells.
    before.restore_times(parent, name)?;
    if Metadata::of(parent, name)?.links() > 1 {
        return Ok(());
    }
    Move::of(parent, name).copy_up()
}
