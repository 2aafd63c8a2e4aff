//! Moves a directory entry by entry, all or nothing.

use core::ffi::CStr;

use crate::calls::{EACCES, EINVAL, ENAMETOOLONG, EXDEV, Owned, Result, call, out, raw};
use crate::files::{self, O_DIRECTORY, O_NOFOLLOW};
use crate::numbers::*;
use crate::wire::Fd;

/// Each level holds two descriptors and a buffer on the stack.
const MAX_DEPTH: u32 = 256;
const AT_SYMLINK_NOFOLLOW: usize = 0x100;

/// `struct statx`, as words.
pub struct Metadata([u64; 32]);

impl Metadata {
    pub fn of(parent: Fd, name: &CStr) -> Result<Metadata> {
        const BASICS_AND_MOUNT: usize = 0x17ff;
        let mut words = [0; 32];
        let (parent, name) = (parent as usize, name.as_ptr() as usize);
        let (flags, wanted) = (AT_SYMLINK_NOFOLLOW, BASICS_AND_MOUNT);
        // SAFETY: `words` is as large as `struct statx`.
        unsafe { raw(STATX, &[parent, name, flags, wanted, out(&mut words)]) }?;
        Ok(Metadata(words))
    }

    pub fn links(&self) -> u32 {
        self.0[2] as u32
    }

    fn mode(&self) -> u32 {
        (self.0[3] >> 32) as u32 & 0xffff
    }

    pub fn is_directory(&self) -> bool {
        self.mode() & 0o170000 == 0o40000
    }

    pub fn is_file(&self) -> bool {
        self.mode() & 0o170000 == 0o100000
    }

    pub fn inode(&self) -> u64 {
        self.0[4]
    }

    pub fn mount(&self) -> u64 {
        self.0[18]
    }

    pub fn restore_times(&self, parent: Fd, name: &CStr) -> Result<()> {
        let nanoseconds = |word: u64| word & 0xffff_ffff;
        let [accessed, modified] = [8, 14].map(|at| [self.0[at], nanoseconds(self.0[at + 1])]);
        let times = [accessed, modified];
        call!(UTIMENSAT, parent, name, &times, AT_SYMLINK_NOFOLLOW).map(drop)
    }

    fn restore(&self, parent: Fd, name: &CStr) {
        // The filter may forbid set-id bits.
        let _ = set_mode(parent, name, self.mode() & 0o7777)
            .or_else(|_| set_mode(parent, name, self.mode() & 0o1777));
        let _ = self.restore_times(parent, name);
    }
}

fn set_mode(parent: Fd, name: &CStr, mode: u32) -> Result<()> {
    call!(FCHMODAT, parent, name, mode).map(drop)
}

pub fn rename(from: Fd, name: &CStr, to: Fd, new_name: &CStr) -> Result<()> {
    const NO_REPLACE: u32 = 1;
    call!(RENAMEAT2, from, name, to, new_name, NO_REPLACE).map(drop)
}

pub fn directory(from: Fd, name: &CStr, to: Fd, new_name: &CStr, depth: u32) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(ENAMETOOLONG);
    }
    let original = Metadata::of(from, name)?;
    files::make_directory(to, new_name, 0o700)?;
    let _ = set_mode(from, name, 0o700);
    let open = |parent, name| files::open(parent, name, O_DIRECTORY | O_NOFOLLOW);
    let moved = open(from, name).and_then(|old| {
        let new = open(to, new_name)?;
        let moved = entries(&old, &new, depth).and_then(|()| files::remove_directory(from, name));
        if moved.is_err() {
            let _ = entries(&new, &old, depth);
        }
        moved
    });
    match moved {
        Ok(()) => original.restore(to, new_name),
        Err(_) => {
            let _ = files::remove_directory(to, new_name);
            original.restore(from, name);
        }
    }
    moved
}

fn entries(from: &Owned, to: &Owned, depth: u32) -> Result<()> {
    const NAME_OFFSET: usize = 19;
    let mut buffer = [0u8; 2048];
    call!(LSEEK, from.0, 0, 0)?;
    loop {
        let arguments = [from.0 as usize, out(&mut buffer), buffer.len()];
        // SAFETY: the kernel writes at most `buffer.len()` bytes.
        let length = unsafe { raw(GETDENTS64, &arguments) }?;
        if length == 0 {
            return Ok(());
        }
        let mut records = &buffer[..length];
        while !records.is_empty() {
            let name = CStr::from_bytes_until_nul(&records[NAME_OFFSET..]).map_err(|_| EINVAL)?;
            records = &records[usize::from(u16::from_ne_bytes([records[16], records[17]]))..];
            if !matches!(name.to_bytes(), b"." | b"..") {
                entry(from.0, to.0, name, depth)?;
            }
        }
    }
}

fn entry(from: Fd, to: Fd, name: &CStr, depth: u32) -> Result<()> {
    match rename(from, name, to, name) {
        // A directory changes its parent only if it is writable, which its own move sees to.
        Err(EXDEV | EACCES) if Metadata::of(from, name)?.is_directory() => {
            directory(from, name, to, name, depth + 1)
        }
        result => result,
    }
}
