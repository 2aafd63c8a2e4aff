//! Modes, owners, times and lengths, which may change only where the command may write.

use super::held::{Held, Reply, is_within};
use super::legacy;
use crate::calls::{EINVAL, EPERM, Owned, Result, call};
use crate::files::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, PATH_MAX, path_to};
use crate::numbers::*;
use crate::wire::Fd;

const CHMOD: usize = legacy(90);
const FCHMOD: usize = by_arch(91, 52);
const FCHMODAT2: usize = 452;
const CHOWN: usize = legacy(92);
const LCHOWN: usize = legacy(94);
const FCHOWN: usize = by_arch(93, 55);
const FCHOWNAT: usize = by_arch(260, 54);
const UTIME: usize = legacy(132);
const UTIMES: usize = legacy(235);
const FUTIMESAT: usize = legacy(261);
const TRUNCATE: usize = by_arch(76, 45);

#[derive(Clone, Copy)]
enum Target {
    Descriptor(usize),
    /// A base, the address of a path, and the `AT_` flags.
    Path(usize, usize, usize),
}

#[derive(Clone, Copy)]
enum Change {
    Mode(usize),
    Owner(usize, usize),
    /// The address of two times, and how many nanoseconds a unit of their fractions is. Whole
    /// seconds have no fraction, and zero here.
    Times(usize, i64),
    Length(usize),
}

/// Makes the change, if the held call is of this kind.
pub fn change(held: &Held, roots: &[u8]) -> Option<Result<Reply>> {
    use {Change::*, Target::*};
    let [a, b, c, d, e, _] = held.arguments();
    let here = AT_FDCWD as usize;
    let (target, change) = match held.number() {
        CHMOD => (Path(here, a, 0), Mode(b)),
        FCHMOD => (Descriptor(a), Mode(b)),
        FCHMODAT => (Path(a, b, 0), Mode(c)),
        FCHMODAT2 => (Path(a, b, d), Mode(c)),
        CHOWN => (Path(here, a, 0), Owner(b, c)),
        LCHOWN => (Path(here, a, AT_SYMLINK_NOFOLLOW), Owner(b, c)),
        FCHOWN => (Descriptor(a), Owner(b, c)),
        FCHOWNAT => (Path(a, b, e), Owner(c, d)),
        UTIME => (Path(here, a, 0), Times(b, 0)),
        UTIMES => (Path(here, a, 0), Times(b, 1000)),
        FUTIMESAT if b == 0 => (Descriptor(a), Times(c, 1000)),
        FUTIMESAT => (Path(a, b, 0), Times(c, 1000)),
        UTIMENSAT if b == 0 => (Descriptor(a), Times(c, 1)),
        UTIMENSAT => (Path(a, b, d), Times(c, 1)),
        TRUNCATE => (Path(here, a, 0), Length(b)),
        _ => return None,
    };
    let made = find(held, target).and_then(|object| match is_within(&object, roots) {
        true => make(held, &object, change),
        false => Err(EPERM),
    });
    Some(made.map(Reply::Value))
}

fn find(held: &Held, target: Target) -> Result<Owned> {
    let (base, address, flags) = match target {
        Target::Descriptor(fd) => return held.object((fd as Fd).max(-1)),
        Target::Path(base, address, flags) => (base as Fd, address, flags as u32 as usize),
    };
    if flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 {
        return Err(EINVAL);
    }
    let mut buffer = [0; PATH_MAX];
    match held.text(address, &mut buffer)? {
        path if path.is_empty() && flags & AT_EMPTY_PATH != 0 => held.object(base),
        path => held.find(base, path, flags & AT_SYMLINK_NOFOLLOW == 0),
    }
}

fn make(held: &Held, object: &Owned, change: Change) -> Result<usize> {
    let path = path_to(object);
    let path = path.path();
    match change {
        Change::Mode(mode) => call!(FCHMODAT, AT_FDCWD, path, mode),
        Change::Owner(user, group) => call!(FCHOWNAT, AT_FDCWD, path, user, group, 0),
        Change::Times(0, _) => call!(UTIMENSAT, AT_FDCWD, path, 0, 0),
        Change::Times(at, unit) => call!(UTIMENSAT, AT_FDCWD, path, &times(held, at, unit)?, 0),
        Change::Length(length) => call!(TRUNCATE, path, length),
    }
}

/// The caller's two times, as `struct timespec`s.
fn times(held: &Held, address: usize, unit: i64) -> Result<[i64; 4]> {
    let mut bytes = [[0; 8]; 4];
    let count = if unit == 0 { 2 } else { 4 };
    held.read(address, bytes[..count].as_flattened_mut())?;
    let [a, b, c, d] = bytes.map(i64::from_ne_bytes);
    Ok(match unit {
        0 => [a, 0, b, 0],
        _ => [a, b.saturating_mul(unit), c, d.saturating_mul(unit)],
    })
}
