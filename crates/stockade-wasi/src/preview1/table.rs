//! A module's descriptors.

use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use rustix::io::{Errno, Result};

use super::directories::Cursor;
use crate::fs::{Descriptor, Follow, Kind, Mounts, standard_stream};

const MAX_DESCRIPTORS: usize = 4096;

#[derive(Default)]
pub struct Table(Vec<Option<Slot>>);

pub struct Slot {
    pub object: Object,
    pub flags: u32,
    /// The name under which a directory was preopened.
    pub preopen: Option<OsString>,
    pub cursor: Option<Cursor>,
}

pub enum Object {
    /// One of the caller's streams. It is only read or written: the file behind it is no mount.
    Standard(BorrowedFd<'static>),
    Opened(Descriptor),
}

impl Slot {
    pub fn new(object: Object) -> Self {
        Slot {
            object,
            flags: 0,
            preopen: None,
            cursor: None,
        }
    }

    pub fn stream(&self) -> Result<BorrowedFd<'_>> {
        match &self.object {
            Object::Standard(stream) => Ok(*stream),
            Object::Opened(descriptor) => Ok(descriptor.file()?.as_fd()),
        }
    }

    pub fn descriptor(&self) -> Result<&Descriptor> {
        match &self.object {
            Object::Standard(_) => Err(Errno::SPIPE),
            Object::Opened(descriptor) => Ok(descriptor),
        }
    }
}

impl Table {
    /// The standard streams, then the preopened directories.
    ///
    /// wasip1 has no current directory. Go and Zig take the first preopen for it, and wasi-libc
    /// the one named `.`, so it is there under both names.
    pub fn new(directory: &Path, mounts: &Mounts) -> Result<Self> {
        let mut table = Table::default();
        for stream in (0..).map_while(standard_stream) {
            table.insert(Slot::new(Object::Standard(stream)))?;
        }
        let name = directory.as_os_str().as_encoded_bytes();
        let directory = &*mounts.resolve(directory, name, Follow::Yes)?.into_path();
        let mut paths = vec![directory];
        for path in mounts.paths() {
            let place = mounts.resolve(path, b".", Follow::No)?;
            // A file is reached through its parent, which shows nothing else.
            let path = match (place.stat()?.kind, path.parent()) {
                (Kind::Directory, _) | (_, None) => path,
                (_, Some(parent)) => parent,
            };
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        let named = paths.into_iter().map(|path| (path, path));
        for (name, path) in named.chain([(Path::new("."), directory)]) {
            table.insert(Slot {
                preopen: Some(name.into()),
                ..Slot::new(Object::Opened(Descriptor::Directory(path.into())))
            })?;
        }
        Ok(table)
    }

    pub fn insert(&mut self, slot: Slot) -> Result<u32> {
        let free = self.0.iter().position(Option::is_none);
        let fd = free.unwrap_or(self.0.len());
        match self.0.get_mut(fd) {
            Some(free) => *free = Some(slot),
            None if fd < MAX_DESCRIPTORS => self.0.push(Some(slot)),
            None => return Err(Errno::MFILE),
        }
        Ok(fd as u32)
    }

    pub fn get(&self, fd: u32) -> Result<&Slot> {
        let slot = self.0.get(fd as usize);
        slot.and_then(Option::as_ref).ok_or(Errno::BADF)
    }

    pub fn get_mut(&mut self, fd: u32) -> Result<&mut Slot> {
        let slot = self.0.get_mut(fd as usize);
        slot.and_then(Option::as_mut).ok_or(Errno::BADF)
    }

    pub fn remove(&mut self, fd: u32) -> Result<Slot> {
        let slot = self.0.get_mut(fd as usize);
        slot.and_then(Option::take).ok_or(Errno::BADF)
    }
}
