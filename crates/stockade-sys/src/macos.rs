//! The calls of macOS that rustix lacks.

use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The flags under which an entry cannot be removed.
const LOCKS: u32 = libc::UF_IMMUTABLE | libc::UF_APPEND | libc::SF_IMMUTABLE | libc::SF_APPEND;

/// The user's directory for temporary files, as the system's own tools find it.
pub fn user_temporary_directory() -> Option<PathBuf> {
    let mut path = [0_u8; libc::PATH_MAX as usize];
    let name = libc::_CS_DARWIN_USER_TEMP_DIR;
    // SAFETY: `confstr` writes no more than the length that it is given.
    let needed = unsafe { libc::confstr(name, path.as_mut_ptr().cast(), path.len()) };
    let path = CStr::from_bytes_with_nul(path.get(..needed)?).ok()?;
    Some(OsStr::from_bytes(path.to_bytes()).into())
}

/// Clears the flags that lock an entry, following no link.
pub fn unlock(parent: BorrowedFd<'_>, name: &OsStr) -> io::Result<()> {
    let found = rustix::fs::statat(parent, name, rustix::fs::AtFlags::SYMLINK_NOFOLLOW)?;
    if found.st_flags & LOCKS == 0 {
        return Ok(());
    }
    let (name, mut flags) = (CString::new(name.as_bytes())?, found.st_flags & !LOCKS);
    let mut attributes = libc::attrlist {
        bitmapcount: libc::ATTR_BIT_MAP_COUNT,
        reserved: 0,
        commonattr: libc::ATTR_CMN_FLAGS,
        volattr: 0,
        dirattr: 0,
        fileattr: 0,
        forkattr: 0,
    };
    // SAFETY: `name` ends with a NUL, and `flags` is the one `u32` that `attributes` announces.
    let result = unsafe {
        libc::setattrlistat(
            parent.as_raw_fd(),
            name.as_ptr(),
            (&raw mut attributes).cast(),
            (&raw mut flags).cast(),
            size_of::<u32>(),
            libc::FSOPT_NOFOLLOW,
        )
    };
    match result {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
