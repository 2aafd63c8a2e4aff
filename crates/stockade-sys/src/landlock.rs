//! Landlock's rights, by the ABI version that brought each.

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

const EXECUTE: u64 = 1;
const WRITE_FILE: u64 = 1 << 1;
const READ_DIR: u64 = 1 << 3;
const TRUNCATE: u64 = 1 << 14;
const IOCTL_DEV: u64 = 1 << 15;

/// The running kernel's ABI version, or 0 without Landlock.
pub fn abi() -> u32 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no pointer.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, ASK_VERSION) };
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

/// The scopes that keep abstract sockets and signals inside.
pub fn scopes(abi: u32) -> u64 {
    if abi >= 6 { 0b11 } else { 0 }
}
