//! Files and paths.

use core::ffi::CStr;

use crate::calls::{EEXIST, EINVAL, ENAMETOOLONG, Owned, Result, call, out, raw};
use crate::numbers::*;
use crate::wire::{Fd, NONE};

pub const AT_FDCWD: Fd = -100;
pub const AT_SYMLINK_NOFOLLOW: usize = 0x100;
pub const AT_EMPTY_PATH: usize = 0x1000;

pub const O_WRONLY: usize = 1;
pub const O_RDWR: usize = 2;
pub const O_NOCTTY: usize = 0o400;
pub const O_NONBLOCK: usize = 0o4000;
pub const O_CLOEXEC: usize = 0o2000000;
pub const O_PATH: usize = 0o10000000;
pub const O_DIRECTORY: usize = by_arch(0o200000, 0o40000);
pub const O_NOFOLLOW: usize = by_arch(0o400000, 0o100000);

pub const PATH_MAX: usize = 4096;

pub fn open(at: Fd, path: &CStr, flags: usize) -> Result<Owned> {
    Owned::from(call!(OPENAT, at, path, flags | O_CLOEXEC))
}

/// Finds `path` without following a link or leaving `at`. Parts of the tree under construction
/// are someone else's, and could otherwise steer a mount.
pub fn locate(at: Fd, path: &CStr) -> Result<Owned> {
    const RESOLVE_NO_SYMLINKS: usize = 4;
    const RESOLVE_BENEATH: usize = 8;
    let (at, resolve) = match at {
        NONE => (AT_FDCWD, RESOLVE_NO_SYMLINKS),
        _ => (at, RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH),
    };
    let how = [O_PATH | O_CLOEXEC, 0, resolve];
    Owned::from(call!(OPENAT2, at, path, &how, size_of_val(&how)))
}

pub fn read(fd: Fd, bytes: &mut [u8]) -> Result<usize> {
    // SAFETY: the kernel writes at most `bytes.len()` bytes.
    unsafe { raw(READ, &[fd as usize, out(bytes), bytes.len()]) }
}

/// Returns the length of the link's target, which is not ended by a NUL.
pub fn read_link(link: &CStr, target: &mut [u8]) -> Result<usize> {
    let (at, link) = (AT_FDCWD as usize, link.as_ptr() as usize);
    // SAFETY: the kernel writes at most `target.len()` bytes.
    unsafe { raw(READLINKAT, &[at, link, out(target), target.len()]) }
}

/// Visits each name in an open directory, until `visit` returns something.
pub fn find_entry<T>(at: Fd, mut visit: impl FnMut(&CStr) -> Option<T>) -> Result<Option<T>> {
    // Offsets in `struct linux_dirent64`.
    const D_RECLEN: usize = 16;
    const D_NAME: usize = 19;
    let mut buffer = [0u8; 2048];
    loop {
        let arguments = [at as usize, out(&mut buffer), buffer.len()];
        // SAFETY: the kernel writes at most `buffer.len()` bytes.
        let mut records = match unsafe { raw(GETDENTS64, &arguments) }? {
            0 => return Ok(None),
            length => &buffer[..length],
        };
        while let Some(&[low, high]) = records.get(D_RECLEN..D_RECLEN + 2) {
            let record = records.split_off(..usize::from(u16::from_ne_bytes([low, high])));
            let name = record.and_then(|it| CStr::from_bytes_until_nul(it.get(D_NAME..)?).ok());
            if let Some(found) = visit(name.ok_or(EINVAL)?) {
                return Ok(Some(found));
            }
        }
    }
}

pub fn write(fd: Fd, mut bytes: &[u8]) -> Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[call!(WRITE, fd, bytes, bytes.len())?..];
    }
    Ok(())
}

pub fn change_directory(path: &CStr) -> Result<()> {
    call!(CHDIR, path).map(drop)
}

/// Has `create` make the last name of `path` in its parent. What is already there is left.
pub fn make(at: Fd, path: &CStr, create: impl FnOnce(Fd, &CStr) -> Result<()>) -> Result<()> {
    let mut buffer = [0; PATH_MAX];
    let path = path.to_bytes_with_nul();
    let copy = buffer.get_mut(..path.len()).ok_or(ENAMETOOLONG)?;
    copy.copy_from_slice(path);
    let (parent, name) = split(copy)?;
    match create(locate(at, parent)?.0, name) {
        Err(EEXIST) => Ok(()),
        result => result,
    }
}

/// Cuts a NUL-ended path, in place, into its parent and its last name.
pub fn split(path: &mut [u8]) -> Result<(&CStr, &CStr)> {
    let mut end = path.iter().position(|&byte| byte == 0).ok_or(EINVAL)?;
    while end > 1 && path[end - 1] == b'/' {
        end -= 1;
        path[end] = 0;
    }
    let slash = path[..end].iter().rposition(|&byte| byte == b'/');
    if let Some(slash) = slash {
        path[slash] = 0;
    }
    let text = |start: usize| CStr::from_bytes_until_nul(&path[start..]).map_err(|_| EINVAL);
    match slash {
        None => Ok((c".", text(0)?)),
        Some(0) => Ok((c"/", text(1)?)),
        Some(slash) => Ok((text(0)?, text(slash + 1)?)),
    }
}

pub fn make_directory(parent: Fd, name: &CStr, mode: u32) -> Result<()> {
    call!(MKDIRAT, parent, name, mode).map(drop)
}

pub fn remove_directory(parent: Fd, name: &CStr) -> Result<()> {
    const AT_REMOVEDIR: usize = 0x200;
    call!(UNLINKAT, parent, name, AT_REMOVEDIR).map(drop)
}

pub fn make_file(parent: Fd, name: &CStr, mode: u32, contents: &[u8]) -> Result<()> {
    const O_CREAT_EXCL: usize = 0o300;
    let flags = O_WRONLY | O_CREAT_EXCL | O_CLOEXEC;
    let file = Owned::from(call!(OPENAT, parent, name, flags, mode))?;
    write(file.0, contents)
}

pub fn make_link(parent: Fd, name: &CStr, target: &CStr) -> Result<()> {
    call!(SYMLINKAT, target, parent, name).map(drop)
}

pub fn make_whiteout(parent: Fd, name: &CStr) -> Result<()> {
    make_device(parent, name, 0, 0)
}

pub fn make_device(parent: Fd, name: &CStr, mode: u32, number: u32) -> Result<()> {
    const S_IFCHR: u32 = 0o20000;
    call!(MKNODAT, parent, name, S_IFCHR | mode, number).map(drop)
}

/// A path by which this process reaches exactly this object.
pub fn path_to(object: &Owned) -> ShortPath {
    ShortPath::new("/proc/self/fd/").number(object.0 as u32)
}

/// A short path made of texts and numbers, such as one in `/proc`.
pub struct ShortPath {
    bytes: [u8; 64],
    length: usize,
}

impl ShortPath {
    pub fn new(start: &str) -> Self {
        let (bytes, length) = ([0; 64], 0);
        ShortPath { bytes, length }.text(start)
    }

    /// The link to one of a process's descriptors, or for `AT_FDCWD` to its working directory.
    pub fn of_descriptor(pid: u32, fd: Fd) -> Self {
        let process = ShortPath::new("/proc/").number(pid);
        match fd {
            AT_FDCWD => process.text("/cwd"),
            _ => process.text("/fd/").number(fd as u32),
        }
    }

    pub fn text(mut self, text: &str) -> Self {
        self.bytes[self.length..][..text.len()].copy_from_slice(text.as_bytes());
        self.length += text.len();
        self
    }

    pub fn number(mut self, number: u32) -> Self {
        if number >= 10 {
            self = self.number(number / 10);
        }
        self.bytes[self.length] = b'0' + (number % 10) as u8;
        self.length += 1;
        self
    }

    pub fn path(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}
