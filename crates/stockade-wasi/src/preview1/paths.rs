//! The calls that take a path.

// The interface fixes the parameters.
#![allow(clippy::too_many_arguments)]

use std::path::Path;

use rustix::io::{Errno, Result};

use super::table::{Object, Slot};
use super::{Call, abi};
use crate::fs::{Follow, Opening, Place};

impl<'a> Call<'a> {
    fn base(&self, fd: u32) -> Result<&Path> {
        let descriptor = self.process.table.get(fd)?.descriptor();
        descriptor.map_err(|_| Errno::NOTDIR)?.directory()
    }

    fn lookup(&self, fd: u32, flags: u32, path: u32, length: u32) -> Result<Place<'a>> {
        let path = self.memory.bytes(path, length)?;
        (self.host.mounts).resolve(self.base(fd)?, path, Follow::from_flags(flags, path))
    }

    fn entry(&self, fd: u32, path: u32, length: u32) -> Result<Place<'a>> {
        let path = self.memory.bytes(path, length)?;
        self.host.mounts.resolve(self.base(fd)?, path, Follow::No)
    }

    pub fn path_open(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        open: u32,
        rights: u64,
        _inheriting: u64,
        flags: u32,
        out: u32,
    ) -> Result<()> {
        let path = self.memory.bytes(path, length)?;
        let has = |right| rights & right != 0;
        let how = Opening::from_flags(open, has(abi::RIGHT_TO_READ), has(abi::RIGHT_TO_WRITE));
        let follow = Follow::from_flags(lookup, path);
        let descriptor = (self.host.mounts).open_path(self.base(fd)?, path, follow, how)?;
        let opened = self.process.table.insert(Slot {
            flags: flags & 0xffff,
            ..Slot::new(Object::Opened(descriptor))
        })?;
        self.memory.put_u32(out, opened)
    }

    pub fn path_filestat_get(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        out: u32,
    ) -> Result<()> {
        let stat = self.lookup(fd, lookup, path, length)?.stat()?;
        self.memory.put(out, &abi::file_stat(&stat))
    }

    pub fn path_filestat_set_times(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        accessed: u64,
        modified: u64,
        flags: u32,
    ) -> Result<()> {
        let (accessed, modified) = abi::new_times(accessed, modified, flags)?;
        (self.lookup(fd, lookup, path, length)?).set_times(accessed, modified)
    }

    pub fn path_readlink(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
        buffer: u32,
        capacity: u32,
        out: u32,
    ) -> Result<()> {
        let mut target = self.entry(fd, path, length)?.read_link()?;
        target.truncate(capacity as usize);
        self.memory.put(buffer, &target)?;
        self.memory.put_u32(out, target.len() as u32)
    }

    pub fn path_link(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        new_fd: u32,
        new_path: u32,
        new_length: u32,
    ) -> Result<()> {
        (self.lookup(fd, lookup, path, length)?).link(&self.entry(new_fd, new_path, new_length)?)
    }

    pub fn path_rename(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
        new_fd: u32,
        new_path: u32,
        new_length: u32,
    ) -> Result<()> {
        (self.entry(fd, path, length)?).rename(&self.entry(new_fd, new_path, new_length)?)
    }

    pub fn path_symlink(
        &mut self,
        target: u32,
        target_length: u32,
        fd: u32,
        path: u32,
        length: u32,
    ) -> Result<()> {
        (self.entry(fd, path, length)?).create_symlink(self.memory.bytes(target, target_length)?)
    }

    pub fn path_create_directory(&mut self, fd: u32, path: u32, length: u32) -> Result<()> {
        self.entry(fd, path, length)?.create_directory()
    }

    pub fn path_remove_directory(&mut self, fd: u32, path: u32, length: u32) -> Result<()> {
        self.entry(fd, path, length)?.remove_directory()
    }

    pub fn path_unlink_file(&mut self, fd: u32, path: u32, length: u32) -> Result<()> {
        self.entry(fd, path, length)?.remove_file()
    }
}
