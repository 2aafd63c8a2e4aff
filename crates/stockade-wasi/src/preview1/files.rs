//! The calls on an open file or stream.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::fs::{SeekFrom, seek};
use rustix::io::{Errno, Result, pread, pwrite};
use rustix::termios::isatty;

use super::table::Object;
use super::{Call, abi};
use crate::fs::{Descriptor, Kind, Stat, read_stream, write_stream};
use crate::host::Event;
use crate::memory::number;

/// POSIX's `IOV_MAX` on Linux and macOS.
const MAX_VECTORS: u32 = 1024;

impl Call<'_> {
    fn descriptor(&self, fd: u32) -> Result<&Descriptor> {
        self.process.table.get(fd)?.descriptor()
    }

    fn stat(&self, fd: u32) -> Result<Stat> {
        match &self.process.table.get(fd)?.object {
            Object::Opened(descriptor) => descriptor.stat(&self.host.mounts),
            // wasi-libc takes a character device that cannot seek for a terminal.
            Object::Standard(stream) if isatty(stream) => Ok(Stat {
                kind: Kind::CharacterDevice,
                ..Stat::default()
            }),
            Object::Standard(_) => Ok(Stat::default()),
        }
    }

    /// Gives each buffer to `transfer`, with the count so far, until one is not used up.
    fn each_buffer(
        &mut self,
        fd: u32,
        (vectors, count): (u32, u32),
        mut transfer: impl FnMut(BorrowedFd, &mut [u8], u64) -> Result<usize>,
    ) -> Result<u32> {
        if count > MAX_VECTORS {
            return Err(Errno::INVAL);
        }
        let stream = self.process.table.get(fd)?.stream()?;
        let mut total = 0;
        for vector in self.memory.records::<8>(vectors, count)?.to_vec() {
            let length = (number(&vector[4..]) as u32).min(u32::MAX - total);
            let buffer = (self.memory).bytes_mut(number(&vector[..4]) as u32, length)?;
            let done = match transfer(stream, buffer, total.into()) {
                Err(_) if total > 0 => break,
                done => done? as u32,
            };
            total += done;
            if done < length {
                break;
            }
        }
        Ok(total)
    }

    pub fn fd_read(&mut self, fd: u32, vectors: u32, count: u32, out: u32) -> Result<()> {
        let slot = self.process.table.get(fd)?;
        let standard = match slot.object {
            Object::Standard(stream) => Some(stream),
            Object::Opened(_) => None,
        };
        if let (Some(stream), true) = (standard, slot.flags & abi::FLAG_NONBLOCK != 0) {
            let events = [Event::Readable(stream), Event::Time(Duration::ZERO)];
            if !self.host.wait(&events)?[0] {
                return Err(Errno::AGAIN);
            }
        }
        let total = self.each_buffer(fd, (vectors, count), |stream, buffer, so_far| {
            // A second read from a pipe or terminal could block with data in hand.
            if standard.is_some() && so_far > 0 {
                return Ok(0);
            }
            read_stream(stream, buffer)
        })?;
        self.memory.put_u32(out, total)
    }

    pub fn fd_write(&mut self, fd: u32, vectors: u32, count: u32, out: u32) -> Result<()> {
        let slot = self.process.table.get(fd)?;
        if let (Object::Opened(_), true) = (&slot.object, slot.flags & abi::FLAG_APPEND != 0) {
            // A pipe has no end to go to.
            let _ = seek(slot.stream()?, SeekFrom::End(0));
        }
        let total = self.each_buffer(fd, (vectors, count), |stream, buffer, _| {
            write_stream(stream, buffer).map(|()| buffer.len())
        });
        self.process.broken_pipe = total == Err(Errno::PIPE);
        self.memory.put_u32(out, total?)
    }

    pub fn fd_pread(&mut self, fd: u32, vectors: u32, count: u32, at: u64, out: u32) -> Result<()> {
        self.descriptor(fd)?;
        let total = self.each_buffer(fd, (vectors, count), |file, buffer, so_far| {
            pread(file, buffer, at.saturating_add(so_far))
        })?;
        self.memory.put_u32(out, total)
    }

    pub fn fd_pwrite(
        &mut self,
        fd: u32,
        vectors: u32,
        count: u32,
        at: u64,
        out: u32,
    ) -> Result<()> {
        self.descriptor(fd)?;
        let total = self.each_buffer(fd, (vectors, count), |file, buffer, so_far| {
            pwrite(file, buffer, at.saturating_add(so_far))
        })?;
        self.memory.put_u32(out, total)
    }

    pub fn fd_seek(&mut self, fd: u32, offset: i64, whence: u32, out: u32) -> Result<()> {
        let to = match whence {
            0 => SeekFrom::Start(offset.try_into().map_err(|_| Errno::INVAL)?),
            1 => SeekFrom::Current(offset),
            2 => SeekFrom::End(offset),
            _ => return Err(Errno::INVAL),
        };
        let position = seek(self.descriptor(fd)?.file()?, to)?;
        self.memory.put_u64(out, position)
    }

    pub fn fd_tell(&mut self, fd: u32, out: u32) -> Result<()> {
        self.fd_seek(fd, 0, 1, out)
    }

    pub fn fd_advise(&mut self, fd: u32, _offset: u64, _length: u64, _advice: u32) -> Result<()> {
        self.descriptor(fd).map(drop)
    }

    pub fn fd_allocate(&mut self, fd: u32, offset: u64, length: u64) -> Result<()> {
        let size = offset.checked_add(length).ok_or(Errno::FBIG)?;
        if size > self.stat(fd)?.size {
            self.descriptor(fd)?.set_size(size)?;
        }
        Ok(())
    }

    pub fn fd_sync(&mut self, fd: u32) -> Result<()> {
        match &self.process.table.get(fd)?.object {
            Object::Opened(descriptor) => descriptor.sync(&self.host.mounts),
            Object::Standard(_) => Err(Errno::INVAL),
        }
    }

    pub fn fd_datasync(&mut self, fd: u32) -> Result<()> {
        self.fd_sync(fd)
    }

    pub fn fd_close(&mut self, fd: u32) -> Result<()> {
        self.process.table.remove(fd).map(drop)
    }

    pub fn fd_renumber(&mut self, from: u32, to: u32) -> Result<()> {
        let table = &mut self.process.table;
        table.get(to)?;
        if from != to {
            *table.get_mut(to)? = table.remove(from)?;
        }
        Ok(())
    }

    pub fn fd_fdstat_get(&mut self, fd: u32, out: u32) -> Result<()> {
        let slot = self.process.table.get(fd)?;
        let lacking = match &slot.object {
            Object::Standard(_) => abi::RIGHTS_TO_SEEK,
            Object::Opened(Descriptor::File(open)) if !open.read => abi::RIGHT_TO_READ,
            Object::Opened(Descriptor::File(open)) if !open.write => abi::RIGHT_TO_WRITE,
            Object::Opened(Descriptor::File(_)) => 0,
            Object::Opened(Descriptor::Directory(_)) => abi::RIGHT_TO_WRITE | abi::RIGHTS_TO_SEEK,
        };
        let type_and_flags = abi::file_type(self.stat(fd)?.kind) | u64::from(slot.flags) << 16;
        // wasi-libc quietly drops a right that is not inherited, so a write to a read-only mount
        // would fail late and obscurely. All are offered, and the mount refuses the opening.
        let words = [type_and_flags, abi::ALL_RIGHTS & !lacking, abi::ALL_RIGHTS];
        self.memory.put(out, &abi::record(&words))
    }

    pub fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Result<()> {
        self.process.table.get_mut(fd)?.flags = flags & 0xffff;
        Ok(())
    }

    pub fn fd_fdstat_set_rights(&mut self, fd: u32, _base: u64, _inheriting: u64) -> Result<()> {
        self.process.table.get(fd)?;
        Err(Errno::NOTSUP)
    }

    pub fn fd_filestat_get(&mut self, fd: u32, out: u32) -> Result<()> {
        self.memory.put(out, &abi::file_stat(&self.stat(fd)?))
    }

    pub fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Result<()> {
        self.descriptor(fd)?.set_size(size)
    }

    pub fn fd_filestat_set_times(
        &mut self,
        fd: u32,
        accessed: u64,
        modified: u64,
        flags: u32,
    ) -> Result<()> {
        let (accessed, modified) = abi::new_times(accessed, modified, flags)?;
        (self.descriptor(fd)?).set_times(&self.host.mounts, accessed, modified)
    }
}
