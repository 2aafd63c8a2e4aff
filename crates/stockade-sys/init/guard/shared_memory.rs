//! POSIX semaphores and shared memory, which C libraries keep in `/dev/shm`.
//!
//! That directory is the host's and stays closed. The few calls that they make there are made in
//! one of the command's own instead. Any other such call continues, and Landlock checks it.

use core::ffi::CStr;

use super::held::{Held, Reply};
use crate::calls::{Owned, Result, call};
use crate::files::{self, AT_FDCWD, O_CLOEXEC, O_NOFOLLOW, O_NONBLOCK, O_PATH, O_RDWR, PATH_MAX};
use crate::numbers::*;

const OPEN: usize = super::legacy(2);
const LINK: usize = by_arch(86, 37);
const UNLINK: usize = by_arch(87, 35);
const LINKAT: usize = by_arch(265, 37);

const SHARED: &[u8] = b"/dev/shm/";
/// What replaces that prefix, so that no name is `..` or meets a temporary file's.
const PREFIX: &[u8] = b".shared.";

/// Answers the held call, if it is of this kind.
pub fn redirect(held: &Held, directory: &CStr) -> Option<Result<Reply>> {
    let [a, b, c, d, ..] = held.arguments();
    let (mut first, mut second) = ([0; PATH_MAX], [0; PATH_MAX]);
    let within = || files::open(AT_FDCWD, directory, O_PATH);
    let open = |name, flags: usize, mode: usize| {
        const CREATE_EXCLUSIVE_TRUNCATE: usize = 0o1300;
        let own = flags & CREATE_EXCLUSIVE_TRUNCATE | O_RDWR | O_NOFOLLOW | O_NONBLOCK;
        let file = Owned::from(call!(OPENAT, within()?.0, name, own, mode & 0o666))?;
        held.add_fd(&file, flags & O_CLOEXEC)
    };
    // AArch64 has only the forms that take directories.
    let (path, other) = if cfg!(target_arch = "x86_64") {
        (a, b)
    } else {
        (b, d)
    };
    let made = match held.number() {
        OPEN => own_name(held, a, &mut first).map(|name| open(name, b, c)),
        OPENAT => own_name(held, b, &mut first).map(|name| open(name, c, d)),
        UNLINK => own_name(held, path, &mut first).map(|it| call!(UNLINKAT, within()?.0, it, 0)),
        LINK => (own_name(held, path, &mut first).zip(own_name(held, other, &mut second)))
            .map(|(old, new)| within().and_then(|at| call!(LINKAT, at.0, old, at.0, new, 0))),
        _ => return None,
    };
    Some(made.map_or(Ok(Reply::Continue), |made| made.map(Reply::Value)))
}

/// The name that stands for a path directly in `/dev/shm`.
fn own_name<'a>(held: &Held, address: usize, buffer: &'a mut [u8; PATH_MAX]) -> Option<&'a CStr> {
    // Most paths are told from these by their start.
    held.read(address, &mut buffer[..SHARED.len()]).ok()?;
    buffer.starts_with(SHARED).then_some(())?;
    let name = held
        .text(address, buffer)
        .ok()?
        .to_bytes()
        .strip_prefix(SHARED)?;
    (!name.contains(&b'/')).then_some(())?;
    let renamed = &mut buffer[SHARED.len() - PREFIX.len()..];
    renamed[..PREFIX.len()].copy_from_slice(PREFIX);
    CStr::from_bytes_until_nul(renamed).ok()
}
