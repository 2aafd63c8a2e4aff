//! Moves a directory entry by entry, all or nothing.
//!
//! An error is undone here. A kill cannot be, so the move leaves what the library needs to undo it
//! beside the directory:
//!
//! | name | is |
//! |---|---|
//! | `.stockade-rename-N` | what has been moved so far |
//! | `.stockade-rename-N.name` | a link to the directory's name, made first and removed last |
//! | `.stockade-rename-N.DEPTH` | a link to the owner's digit of a mode that had to be widened |

use core::ffi::CStr;

use crate::calls::{EACCES, EEXIST, ENAMETOOLONG, EXDEV, Owned, Result, call, out, raw};
use crate::files::{self, AT_SYMLINK_NOFOLLOW, O_DIRECTORY, O_NOFOLLOW, ShortPath};
use crate::numbers::*;
use crate::wire::Fd;

/// Each level holds two descriptors and a buffer on the stack.
const MAX_DEPTH: u32 = 256;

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
        set_mode(parent, name, self.mode());
        let _ = self.restore_times(parent, name);
    }
}

fn set_mode(parent: Fd, name: &CStr, mode: u32) {
    // The filter may forbid set-id bits.
    let _ = call!(FCHMODAT, parent, name, mode & 0o7777)
        .or_else(|_| call!(FCHMODAT, parent, name, mode & 0o1777));
}

fn rename(from: Fd, name: &CStr, to: Fd, new_name: &CStr) -> Result<()> {
    const RENAME_NOREPLACE: u32 = 1;
    call!(RENAMEAT2, from, name, to, new_name, RENAME_NOREPLACE).map(drop)
}

/// What exists already is from the same move, which a run that shares the overlay left unfinished.
fn or_resume(made: Result<()>) -> Result<()> {
    match made {
        Err(EEXIST) => Ok(()),
        made => made,
    }
}

pub struct Move<'a> {
    parent: Fd,
    name: &'a CStr,
    /// The name's FNV-1a hash.
    number: u32,
}

impl Move<'_> {
    pub fn of(parent: Fd, name: &CStr) -> Move<'_> {
        let add = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
        Move {
            parent,
            name,
            number: name.to_bytes().iter().fold(0x811c_9dc5, add),
        }
    }

    fn temporary_name(&self) -> ShortPath {
        ShortPath::new(".stockade-rename-").number(self.number)
    }

    /// Moves the directory away and back, which leaves an equal one wholly on the upper layer.
    pub fn copy_up(&self) -> Result<()> {
        let (parent, name) = (self.parent, self.name);
        let (temporary, note) = (self.temporary_name(), self.temporary_name().text(".name"));
        or_resume(files::make_link(parent, note.path(), name))?;
        let there = match rename(parent, name, parent, temporary.path()) {
            Err(EXDEV | EEXIST) => self.directory(parent, name, parent, temporary.path(), 0),
            result => result,
        };
        let back = there.and_then(|()| rename(parent, temporary.path(), parent, name));
        if Metadata::of(parent, temporary.path()).is_err() {
            let _ = call!(UNLINKAT, parent, note.path(), 0);
        }
        back
    }

    fn directory(&self, from: Fd, name: &CStr, to: Fd, new_name: &CStr, depth: u32) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(ENAMETOOLONG);
        }
        let original = Metadata::of(from, name)?;
        or_resume(files::make_directory(to, new_name, 0o700))?;
        let lacks_owner_rights = original.mode() & 0o700 != 0o700;
        let mode_note = self.temporary_name().text(".").number(depth);
        let open = |parent, name| files::open(parent, name, O_DIRECTORY | O_NOFOLLOW);
        let attempt = || {
            if lacks_owner_rights {
                let digit = ShortPath::new("").number(original.mode() >> 6 & 7);
                let noted = files::make_link(self.parent, mode_note.path(), digit.path());
                or_resume(noted)?;
                set_mode(from, name, original.mode() | 0o700);
            }
            let (old, new) = (open(from, name)?, open(to, new_name)?);
            let moved = self.entries(&old, &new, depth).and_then(|()| {
                // From when the old one goes, the new one alone has the mode.
                original.restore(to, new_name);
                files::remove_directory(from, name)
            });
            if moved.is_err() {
                set_mode(to, new_name, 0o700);
                let _ = self.entries(&new, &old, depth);
            }
            moved
        };
        let moved = attempt();
        if moved.is_err() {
            original.restore(from, name);
            let _ = files::remove_directory(to, new_name);
        }
        if lacks_owner_rights {
            let _ = call!(UNLINKAT, self.parent, mode_note.path(), 0);
        }
        moved
    }

    fn entries(&self, from: &Owned, to: &Owned, depth: u32) -> Result<()> {
        call!(LSEEK, from.0, 0, 0)?;
        let failure = files::find_entry(from.0, |name| match name.to_bytes() {
            b"." | b".." => None,
            _ => self.entry(from.0, to.0, name, depth).err(),
        });
        failure?.map_or(Ok(()), Err)
    }

    fn entry(&self, from: Fd, to: Fd, name: &CStr, depth: u32) -> Result<()> {
        match rename(from, name, to, name) {
            // A directory changes its parent only if it is writable, which its own move sees to.
            Err(EXDEV | EACCES | EEXIST) if Metadata::of(from, name)?.is_directory() => {
                self.directory(from, name, to, name, depth + 1)
            }
            result => result,
        }
    }
}
