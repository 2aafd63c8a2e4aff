//! `wasi:filesystem`.

use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use rustix::io::{Errno, Result, pread, pwrite};
use wasmtime::Caller;

use super::handles::{FileStream, ROOT, Resource};
use super::lower::Lower;
use super::streams::MAX_TRANSFER;
use super::{Call, Imports, Libc, functions};
use crate::fs::{Descriptor, Follow, Kind, NewTime, Opening, Place, Stat};
use crate::guest::Guest;

const FLAG_READ: u32 = 1;
const FLAG_WRITE: u32 = 2;
const FLAG_MUTATE_DIRECTORY: u32 = 32;

pub fn define(linker: &mut Imports) -> wasmtime::Result<()> {
    functions! { linker, "wasi:filesystem/preopens@0.2.0", stores,
        "get-directories" => |_call| vec![(ROOT, b"/".to_vec())];
    }
    functions! { linker, "wasi:filesystem/types@0.2.0", returns,
        "[resource-drop]descriptor" => |call, fd| call.handles.remove(fd);
        "[resource-drop]directory-entry-stream" => |call, listing| call.handles.remove(listing);
    }
    define_descriptor_methods(linker)?;
    define_path_methods(linker)
}

fn define_descriptor_methods(linker: &mut Imports) -> wasmtime::Result<()> {
    functions! { linker, "wasi:filesystem/types@0.2.0", stores,
        "[method]descriptor.read-via-stream" => |call, fd, at: u64| call.stream(fd, Some(at));
        "[method]descriptor.write-via-stream" => |call, fd, at: u64| call.stream(fd, Some(at));
        "[method]descriptor.append-via-stream" => |call, fd| call.stream(fd, None);
        "[method]descriptor.advise" => |call, fd, _at: u64, _length: u64, _advice| {
            call.handles.descriptor(fd).map(drop)
        };
        "[method]descriptor.sync" => |call, fd| call.handles.descriptor(fd)?.sync(call.mounts);
        "[method]descriptor.sync-data" => |call, fd| call.handles.descriptor(fd)?.sync(call.mounts);
        "[method]descriptor.get-flags" => |call, fd| call.handles.descriptor(fd).map(flags);
        "[method]descriptor.set-size" => |call, fd, size: u64| {
            call.handles.descriptor(fd)?.set_size(size)
        };
        "[method]descriptor.set-times" => |call, fd, a, a_s: u64, a_ns, m, m_s: u64, m_ns| {
            let (accessed, modified) = (new_time(a, a_s, a_ns), new_time(m, m_s, m_ns));
            call.handles.descriptor(fd)?.set_times(call.mounts, accessed, modified)
        };
        "[method]descriptor.read" => |call, fd, length: u64, at: u64| call.read_at(fd, length, at);
        "[method]descriptor.write" => |call, fd, bytes, length, at: u64| {
            let file = call.handles.descriptor(fd)?.file()?;
            pwrite(file, call.memory.bytes(bytes, length)?, at).map(|written| written as u64)
        };
        "[method]descriptor.stat" => |call, fd| {
            call.handles.descriptor(fd)?.stat(call.mounts).map(|stat| call.stat_record(stat))
        };
        "[method]descriptor.metadata-hash" => |call, fd| {
            call.handles.descriptor(fd)?.stat(call.mounts).map(identity)
        };
        "[method]descriptor.read-directory" => |call, fd| {
            let listing = call.handles.descriptor(fd)?.place(call.mounts)?.list()?;
            call.handles.insert(Resource::Listing(listing))
        };
        "[method]directory-entry-stream.read-directory-entry" => |call, listing| {
            let entry = call.handles.listing(listing)?.next().transpose();
            entry.map(|entry| entry.map(|entry| (file_type(entry.kind), entry.name.into_vec())))
        };
    }
    Ok(())
}

fn define_path_methods(linker: &mut Imports) -> wasmtime::Result<()> {
    functions! { linker, "wasi:filesystem/types@0.2.0", stores,
        "[method]descriptor.open-at" => |call, fd, lookup, path, length, open, flags| {
            let how = Opening::from_flags(open, flags & FLAG_READ != 0, flags & FLAG_WRITE != 0);
            let base = call.handles.descriptor(fd)?.directory()?;
            let path = call.memory.bytes(path, length)?;
            let opened = call.mounts.open_path(base, path, Follow::from_flags(lookup, path), how)?;
            call.handles.insert(Resource::Descriptor(opened))
        };
        "[method]descriptor.stat-at" => |call, fd, lookup, path, length| {
            call.lookup(fd, lookup, path, length)?.stat().map(|stat| call.stat_record(stat))
        };
        "[method]descriptor.metadata-hash-at" => |call, fd, lookup, path, length| {
            call.lookup(fd, lookup, path, length)?.stat().map(identity)
        };
        "[method]descriptor.set-times-at" => |
            call, fd, lookup, path, length, a, a_s: u64, a_ns, m, m_s: u64, m_ns
        | {
            let (accessed, modified) = (new_time(a, a_s, a_ns), new_time(m, m_s, m_ns));
            call.lookup(fd, lookup, path, length)?.set_times(accessed, modified)
        };
        "[method]descriptor.readlink-at" => |call, fd, path, length| {
            call.entry(fd, path, length)?.read_link()
        };
        "[method]descriptor.create-directory-at" => |call, fd, path, length| {
            call.entry(fd, path, length)?.create_directory()
        };
        "[method]descriptor.remove-directory-at" => |call, fd, path, length| {
            call.entry(fd, path, length)?.remove_directory()
        };
        "[method]descriptor.unlink-file-at" => |call, fd, path, length| {
            call.entry(fd, path, length)?.remove_file()
        };
        "[method]descriptor.symlink-at" => |call, fd, target, target_length, path, length| {
            call.entry(fd, path, length)?.create_symlink(call.memory.bytes(target, target_length)?)
        };
        "[method]descriptor.rename-at" => |call, fd, path, length, to_fd, to, to_length| {
            call.entry(fd, path, length)?.rename(&call.entry(to_fd, to, to_length)?)
        };
        "[method]descriptor.link-at" => |call, fd, lookup, path, length, to_fd, to, to_length| {
            call.lookup(fd, lookup, path, length)?.link(&call.entry(to_fd, to, to_length)?)
        };
    }
    Ok(())
}

impl<'a> Call<'a> {
    fn lookup(&self, fd: u32, flags: u32, path: u32, length: u32) -> Result<Place<'a>> {
        let base = self.handles.descriptor(fd)?.directory()?;
        let path = self.memory.bytes(path, length)?;
        (self.mounts).resolve(base, path, Follow::from_flags(flags, path))
    }

    fn entry(&self, fd: u32, path: u32, length: u32) -> Result<Place<'a>> {
        let base = self.handles.descriptor(fd)?.directory()?;
        (self.mounts).resolve(base, self.memory.bytes(path, length)?, Follow::No)
    }

    fn stream(&mut self, fd: u32, position: Option<u64>) -> Result<u32> {
        let file = self.handles.descriptor(fd)?.file()?.clone();
        (self.handles).insert(Resource::Stream(FileStream { file, position }))
    }

    fn stat_record(&mut self, stat: Stat) -> impl Lower + use<> {
        *self.last_permissions = stat.permissions;
        let [accessed, modified, changed] = [stat.accessed, stat.modified, stat.changed].map(Some);
        let kind = file_type(stat.kind);
        (kind, stat.links, stat.size, accessed, modified, changed)
    }

    /// The bytes, and whether the file has ended.
    fn read_at(&self, fd: u32, length: u64, at: u64) -> Result<(Vec<u8>, u8)> {
        let mut bytes = vec![0; length.min(MAX_TRANSFER) as usize];
        let read = pread(self.handles.descriptor(fd)?.file()?, &mut bytes, at)?;
        bytes.truncate(read);
        Ok((bytes, (read == 0).into()))
    }
}

fn flags(descriptor: &Descriptor) -> u8 {
    match descriptor {
        Descriptor::File(open) => u8::from(open.read) | u8::from(open.write) << 1,
        // For `access`. The mount decides when a change is tried.
        Descriptor::Directory(_) => (FLAG_READ | FLAG_WRITE | FLAG_MUTATE_DIRECTORY) as u8,
    }
}

fn new_time(case: u32, seconds: u64, nanoseconds: u32) -> NewTime {
    let fraction = Duration::from_nanos(nanoseconds.into());
    match case {
        0 => NewTime::Unchanged,
        1 => NewTime::Now,
        _ => NewTime::At(Duration::from_secs(seconds).saturating_add(fraction)),
    }
}

fn file_type(kind: Kind) -> u8 {
    match kind {
        Kind::Other => 0,
        Kind::CharacterDevice => 2,
        Kind::Directory => 3,
        Kind::Symlink => 5,
        Kind::File => 6,
    }
}

/// The C library makes `st_ino` of the lower half and has no `st_dev`, so the device is mixed in.
fn identity(stat: Stat) -> (u64, u64) {
    (stat.inode ^ stat.device.rotate_left(40), stat.device)
}

/// An `error-code`.
impl Lower for Errno {
    const ALIGN: u32 = 1;
    const SIZE: u32 = 1;

    fn lower(self, guest: &mut Caller<Guest<Libc>>, address: u32) -> wasmtime::Result<()> {
        let code: u8 = match self {
            Errno::ACCESS => 0,
            Errno::AGAIN => 1,
            Errno::BADF => 3,
            Errno::BUSY => 4,
            Errno::DQUOT => 6,
            Errno::EXIST => 7,
            Errno::FBIG => 8,
            Errno::ILSEQ => 9,
            Errno::INTR => 11,
            Errno::INVAL => 12,
            Errno::ISDIR => 14,
            Errno::LOOP => 15,
            Errno::MLINK => 16,
            Errno::NAMETOOLONG => 18,
            Errno::NODEV => 19,
            Errno::NOENT => 20,
            // There is no code for too many open files.
            Errno::NOMEM | Errno::MFILE | Errno::NFILE => 22,
            Errno::NOSPC => 23,
            Errno::NOTDIR => 24,
            Errno::NOTEMPTY => 25,
            Errno::NOTSUP => 27,
            Errno::NXIO => 29,
            Errno::OVERFLOW => 30,
            Errno::PERM => 31,
            Errno::PIPE => 32,
            Errno::ROFS => 33,
            Errno::SPIPE => 34,
            Errno::TXTBSY => 35,
            Errno::XDEV => 36,
            _ => 13, // io
        };
        code.lower(guest, address)
    }
}
