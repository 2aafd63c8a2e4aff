//! Landlock's rights, by the ABI version that brought each, and rulesets.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use rustix::fs::{FileType, fstat};

/// Reading and executing files, and listing directories.
pub const READ: u64 = EXECUTE | READ_FILE | READ_DIR;
/// Everything that can be done to one file that exists.
pub const USE_FILE: u64 = EXECUTE | READ_FILE | WRITE_FILE | TRUNCATE | IOCTL_DEV;
/// Everything but connecting to a socket that was made outside the sandbox.
pub const WRITE: u64 = CONNECT - 1;
/// Connecting to a socket that was made outside the sandbox.
pub const CONNECT: u64 = 1 << 16;
/// Reading one file.
pub const READ_FILE: u64 = 1 << 2;
/// Listing directories.
pub const READ_DIR: u64 = 1 << 3;

const EXECUTE: u64 = 1;
const WRITE_FILE: u64 = 1 << 1;
pub(crate) const TRUNCATE: u64 = 1 << 14;
pub(crate) const IOCTL_DEV: u64 = 1 << 15;

/// The running kernel's ABI version, or 0 without Landlock.
pub fn abi() -> u32 {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no pointer.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, VERSION) };
    u32::try_from(version).unwrap_or(0)
}

/// The rights that can be denied. The first version is left unused: it cannot allow a rename
/// between directories.
pub fn rights(abi: u32) -> u64 {
    match abi {
        0..=1 => 0,
        2 => TRUNCATE - 1,
        3..=4 => IOCTL_DEV - 1,
        5..=8 => WRITE,
        9.. => WRITE | CONNECT,
    }
}

/// Binding and connecting a TCP socket.
pub fn tcp_rights(abi: u32) -> u64 {
    if abi >= 4 { 0b11 } else { 0 }
}

/// The scopes that keep abstract sockets and signals inside.
pub fn scopes(abi: u32) -> u64 {
    if abi >= 6 { 0b11 } else { 0 }
}

/// A ruleset that is being written, for the helper to enforce.
#[derive(Debug)]
pub struct Ruleset {
    fd: OwnedFd,
    handled: u64,
}

impl Ruleset {
    /// One that denies all that this ABI version can, but for TCP if the command `has_network`.
    pub fn new(abi: u32, has_network: bool) -> io::Result<Ruleset> {
        let handled = rights(abi);
        let attributes = [
            handled,
            if has_network { 0 } else { tcp_rights(abi) },
            scopes(abi),
        ];
        let (at, size) = (attributes.as_ptr(), size_of_val(&attributes));
        // SAFETY: the kernel reads `size` bytes at `at`.
        let fd = checked(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, at, size, 0) })?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        let fd = unsafe { OwnedFd::from_raw_fd(fd) };
        Ok(Ruleset { fd, handled })
    }

    /// Allows rights to a file, or beneath a directory. Those that do not apply are left out.
    pub fn allow(&self, place: BorrowedFd<'_>, rights: u64) -> io::Result<()> {
        const PATH_BENEATH: u32 = 1;
        let is_directory = FileType::from_raw_mode(fstat(place)?.st_mode).is_dir();
        let fitting = if is_directory { !0 } else { USE_FILE | CONNECT };
        let rule = [rights & fitting & self.handled, place.as_raw_fd() as u64];
        if rule[0] == 0 {
            return Ok(());
        }
        let (ruleset, rule) = (self.fd.as_raw_fd(), rule.as_ptr());
        // SAFETY: the kernel reads twelve bytes at `rule`.
        checked(unsafe {
            libc::syscall(libc::SYS_landlock_add_rule, ruleset, PATH_BENEATH, rule, 0)
        })
        .map(drop)
    }
}

impl AsFd for Ruleset {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

fn checked(result: libc::c_long) -> io::Result<RawFd> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(result as RawFd),
    }
}
