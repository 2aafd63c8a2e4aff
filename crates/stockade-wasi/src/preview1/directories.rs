//! The calls on an open directory.

use std::ffi::OsStr;
use std::iter::{Chain, Peekable};
use std::vec;

use rustix::io::{Errno, Result};

use super::{Call, abi};
use crate::fs::{Descriptor, DirEntry, Follow, Listing, Mounts, Stat};

/// How far a module has read a directory. A cookie counts the entries before it.
pub struct Cursor {
    entries: Peekable<Chain<vec::IntoIter<Result<DirEntry>>, Listing>>,
    cookie: u64,
}

impl Cursor {
    fn at(directory: &Descriptor, mounts: &Mounts, cookie: u64) -> Result<Self> {
        let dot = |name: &str| {
            let place = mounts.resolve(directory.directory()?, name.as_bytes(), Follow::No)?;
            let Stat { kind, inode, .. } = place.stat()?;
            let name = name.into();
            Ok(DirEntry { name, kind, inode })
        };
        let listing = directory.place(mounts)?.list()?;
        let dots = vec![dot("."), dot("..")];
        let mut entries = dots.into_iter().chain(listing).peekable();
        entries.by_ref().take(cookie as usize).for_each(drop);
        Ok(Cursor { entries, cookie })
    }

    /// Fills `buffer`. An entry that is cut short stays the next one.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut used = 0;
        while let Some(entry) = self.entries.peek() {
            let entry = entry.as_ref().map_err(|error| *error)?;
            let name = entry.name.as_encoded_bytes();
            let next = self.cookie.saturating_add(1);
            let length_and_type = name.len() as u64 | abi::file_type(entry.kind) << 32;
            let mut record = abi::record(&[next, entry.inode, length_and_type]);
            record.extend(name);
            let fitting = record.len().min(buffer.len() - used);
            buffer[used..][..fitting].copy_from_slice(&record[..fitting]);
            used += fitting;
            if fitting < record.len() {
                break;
            }
            self.entries.next();
            self.cookie = next;
        }
        Ok(used)
    }
}

impl Call<'_> {
    pub fn fd_readdir(
        &mut self,
        fd: u32,
        buffer: u32,
        length: u32,
        cookie: u64,
        out: u32,
    ) -> Result<()> {
        let slot = self.process.table.get_mut(fd)?;
        let mut cursor = match slot.cursor.take() {
            Some(cursor) if cursor.cookie == cookie => cursor,
            _ => Cursor::at(slot.descriptor()?, &self.host.mounts, cookie)?,
        };
        let used = cursor.read(self.memory.bytes_mut(buffer, length)?)?;
        slot.cursor = Some(cursor);
        self.memory.put_u32(out, used as u32)
    }

    pub fn fd_prestat_get(&mut self, fd: u32, out: u32) -> Result<()> {
        let name = preopen(self.process, fd)?;
        self.memory.put_u64(out, (name.len() as u64) << 32)
    }

    pub fn fd_prestat_dir_name(&mut self, fd: u32, buffer: u32, length: u32) -> Result<()> {
        let name = preopen(self.process, fd)?;
        if name.len() > length as usize {
            return Err(Errno::NAMETOOLONG);
        }
        self.memory.put(buffer, name.as_encoded_bytes())
    }
}

fn preopen(process: &super::Process, fd: u32) -> Result<&OsStr> {
    process.table.get(fd)?.preopen.as_deref().ok_or(Errno::BADF)
}
