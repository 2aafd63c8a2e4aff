//! The file calls. With a directory, a path is one name, and a link there is never followed.

use std::ffi::{CString, OsString};
use std::fs::File;
use std::os::windows::io::BorrowedHandle;
use std::path::Path;

use stockade_sys::windows::files::{self, Kind, Place, Purpose};
use stockade_sys::windows::machine;

use super::fd::{AsFd, BorrowedFd, OwnedFd};
use super::io::{Errno, Result};
use super::path::Arg;
pub use super::types::*;

pub const CWD: BorrowedFd<'static> = BorrowedFd(None);

fn place<'a>(directory: &'a impl AsFd, name: &'a impl Arg) -> Place<'a> {
    (directory.as_fd().0, name.as_ref())
}

fn handle(fd: &impl AsFd) -> Result<BorrowedHandle<'_>> {
    fd.as_fd().0.ok_or(Errno::INVAL)
}

pub fn open(path: impl Arg, flags: OFlags, mode: Mode) -> Result<OwnedFd> {
    openat(CWD, path, flags, mode)
}

/// It makes a new file for writing, or opens an entry for reading.
pub fn openat(directory: impl AsFd, name: impl Arg, flags: OFlags, _: Mode) -> Result<OwnedFd> {
    let at = place(&directory, &name);
    if flags.contains(OFlags::CREATE) {
        return Ok(files::open(at, Purpose::MakeFile)?);
    }
    let entry = files::open(at, Purpose::Read)?;
    let status = files::status(&entry)?;
    match status.kind {
        Kind::Link if at.0.is_none() && !flags.contains(OFlags::NOFOLLOW) => open(
            at.1.canonicalize()?,
            flags | OFlags::NOFOLLOW,
            Mode::empty(),
        ),
        Kind::Link => Err(Errno::LOOP),
        Kind::File if flags.contains(OFlags::DIRECTORY) => Err(Errno::NOTDIR),
        _ if status.is_filtered => Ok(files::reopen(handle(&entry)?, Purpose::Read)?),
        _ => Ok(entry),
    }
}

pub fn mkdirat(directory: impl AsFd, name: impl Arg, _: Mode) -> Result<()> {
    Ok(files::open(place(&directory, &name), Purpose::MakeDirectory).map(drop)?)
}

pub fn fstat(fd: impl AsFd) -> Result<Stat> {
    Ok(files::status(handle(&fd)?)?.into())
}

pub fn statat(directory: impl AsFd, name: impl Arg, _: AtFlags) -> Result<Stat> {
    fstat(files::open(place(&directory, &name), Purpose::Look)?)
}

pub fn lstat(path: impl Arg) -> Result<Stat> {
    statat(CWD, path, AtFlags::SYMLINK_NOFOLLOW)
}

pub fn stat(path: impl Arg) -> Result<Stat> {
    lstat(path.as_ref().canonicalize()?)
}

pub fn fstatvfs(fd: impl AsFd) -> Result<StatVfs> {
    Ok(StatVfs {
        f_bavail: machine::free_space(&files::path_of(handle(&fd)?)?)?,
        f_frsize: 1,
        f_favail: u64::MAX,
    })
}

pub fn access(path: impl Arg, rights: Access) -> Result<()> {
    accessat(CWD, path, rights, AtFlags::empty())
}

pub fn accessat(directory: impl AsFd, name: impl Arg, rights: Access, _: AtFlags) -> Result<()> {
    let purpose = match rights.contains(Access::WRITE_OK) {
        true => Purpose::Write,
        false => Purpose::Look,
    };
    Ok(files::open(place(&directory, &name), purpose).map(drop)?)
}

/// The entries of a directory, less `.` and `..`.
pub fn list(directory: impl AsFd) -> Result<Vec<(OsString, FileType)>> {
    let entries = files::list(files::open(place(&directory, &"."), Purpose::Read)?)?.into_iter();
    Ok(entries.map(|(name, kind)| (name, kind.into())).collect())
}

pub fn unlinkat(directory: impl AsFd, name: impl Arg, flags: AtFlags) -> Result<()> {
    if name.as_ref().as_os_str() == "." {
        return Err(Errno::INVAL);
    }
    let entry = files::open(place(&directory, &name), Purpose::Move)?;
    let is_directory = files::status(&entry)?.kind == Kind::Directory;
    match (is_directory, flags.contains(AtFlags::REMOVEDIR)) {
        (true, false) => Err(Errno::ISDIR),
        (false, true) => Err(Errno::NOTDIR),
        _ => Ok(files::remove(entry)?),
    }
}

pub fn renameat(from: impl AsFd, old: impl Arg, to: impl AsFd, new: impl Arg) -> Result<()> {
    let rename = || Ok(files::rename(place(&from, &old), place(&to, &new))?);
    // A link to a directory can neither replace a file nor be replaced.
    let is_link = |found: Result<Stat>| {
        found.is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::Symlink)
    };
    let plain = AtFlags::empty();
    match rename() {
        Err(Errno::ACCESS | Errno::EXIST | Errno::NOTDIR)
            if is_link(statat(&from, &old, plain)) || is_link(statat(&to, &new, plain)) =>
        {
            unlinkat(&to, &new, plain).and_then(|()| rename())
        }
        renamed => renamed,
    }
}

pub fn linkat(
    from: impl AsFd,
    old: impl Arg,
    to: impl AsFd,
    new: impl Arg,
    _: AtFlags,
) -> Result<()> {
    Ok(files::link(place(&from, &old), place(&to, &new))?)
}

pub fn readlinkat(directory: impl AsFd, name: impl Arg, _: Vec<u8>) -> Result<CString> {
    let link = files::open(place(&directory, &name), Purpose::Look)?;
    let target = stockade_sys::paths::plain(files::read_link(link)?);
    CString::new(target.into_os_string().into_encoded_bytes()).map_err(|_| Errno::INVAL)
}

pub fn symlinkat(target: impl Arg, directory: impl AsFd, name: impl Arg) -> Result<()> {
    Ok(files::make_link(
        handle(&directory)?,
        name.as_ref(),
        target.as_ref(),
    )?)
}

/// A file that its owner may not write becomes read-only. A directory has no mode.
pub fn fchmod(fd: impl AsFd, mode: Mode) -> Result<()> {
    match files::status(handle(&fd)?)?.kind {
        Kind::File => Ok(files::set_read_only(
            handle(&fd)?,
            !mode.contains(Mode::WUSR),
        )?),
        Kind::Directory => Ok(()),
        Kind::Link => Err(Errno::LOOP),
    }
}

pub fn chmodat(directory: impl AsFd, name: impl Arg, mode: Mode, _: AtFlags) -> Result<()> {
    let entry = files::open(place(&directory, &name), Purpose::SetAttributes)?;
    fchmod(entry, mode)
}

pub fn futimens(fd: impl AsFd, times: &Timestamps) -> Result<()> {
    let (accessed, modified) = (&times.last_access, &times.last_modification);
    Ok(files::set_times(
        handle(&fd)?,
        accessed.nanoseconds(),
        modified.nanoseconds(),
    )?)
}

pub fn utimensat(
    directory: impl AsFd,
    name: impl Arg,
    times: &Timestamps,
    _: AtFlags,
) -> Result<()> {
    let entry = files::open(place(&directory, &name), Purpose::SetAttributes)?;
    futimens(entry, times)
}

/// Windows flushes only what can be opened for writing, and leaves the rest to its own timer.
pub fn fsync(fd: impl AsFd) -> Result<()> {
    let Ok(writable) = files::open(place(&fd, &"."), Purpose::Write) else {
        return Ok(());
    };
    let is_file = files::status(&writable)?.kind == Kind::File;
    let flushed = File::from(writable).sync_all();
    // Not every file system can flush a directory.
    Ok(flushed.or_else(|error| if is_file { Err(error) } else { Ok(()) })?)
}

pub fn fchown(_: impl AsFd, _: Option<Uid>, _: Option<Gid>) -> Result<()> {
    Err(Errno::OPNOTSUPP)
}

pub fn chownat(
    at: impl AsFd,
    _: impl Arg,
    owner: Option<Uid>,
    group: Option<Gid>,
    _: AtFlags,
) -> Result<()> {
    fchown(at, owner, group)
}

pub fn flistxattr(_: impl AsFd, _: &mut [u8]) -> Result<usize> {
    Err(Errno::OPNOTSUPP)
}

pub fn fgetxattr(_: impl AsFd, _: impl AsRef<Path>, _: &mut [u8]) -> Result<usize> {
    Err(Errno::OPNOTSUPP)
}
