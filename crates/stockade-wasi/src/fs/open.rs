//! Open files and directories.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Metadata, OpenOptions, OpenOptionsExt};
use rustix::fs::{OFlags, futimens};
use rustix::io::{Errno, Result};

use super::{Follow, Kind, Mounts, NewTime, Place, Stat, errno};

/// How to open something.
#[derive(Clone, Copy, Default)]
pub struct Opening {
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub directory: bool,
    pub exclusive: bool,
    pub truncate: bool,
}

impl Opening {
    /// Reads the open flags of either version of WASI.
    pub fn from_flags(flags: u32, read: bool, write: bool) -> Self {
        Opening {
            read,
            write,
            create: flags & 1 != 0,
            directory: flags & 2 != 0,
            exclusive: flags & 4 != 0,
            truncate: flags & 8 != 0,
        }
    }
}

#[derive(Clone)]
pub enum Descriptor {
    File(OpenFile),
    /// A path and not a handle, so that whatever is done beneath it is checked against the mounts.
    Directory(PathBuf),
}

/// The kernel enforces `read` and `write`, as the file's access mode.
#[derive(Clone)]
pub struct OpenFile {
    pub file: Arc<File>,
    pub read: bool,
    pub write: bool,
    /// Times can be set through a descriptor of any mode.
    on_writable_mount: bool,
}

impl Mounts {
    pub fn open_path(
        &self,
        base: &Path,
        path: &[u8],
        follow: Follow,
        how: Opening,
    ) -> Result<Descriptor> {
        let must_be_new = how.create && how.exclusive;
        let place = self.resolve(base, path, if must_be_new { Follow::No } else { follow })?;
        let changes = how.write || how.truncate;
        let (directory, path) = match place.stat().map(|stat| stat.kind) {
            Ok(_) if must_be_new => return Err(Errno::EXIST),
            Ok(Kind::Symlink) => return Err(Errno::LOOP),
            Ok(Kind::Directory) if how.create || changes && !how.directory => {
                return Err(Errno::ISDIR);
            }
            Ok(Kind::Directory) => return Ok(Descriptor::Directory(place.path)),
            Ok(_) if how.directory => return Err(Errno::NOTDIR),
            Ok(_) if changes => place.for_contents()?,
            Ok(_) => place.on_host()?,
            Err(Errno::NOENT) if how.create && (place.names_directory || how.directory) => {
                return Err(Errno::ISDIR);
            }
            Err(Errno::NOENT) if how.create => place.for_entry()?,
            Err(error) => return Err(error),
        };

        // As raw flags, because `OpenOptions` refuses to create a file that is only read.
        let mut flags = OFlags::NOFOLLOW | OFlags::NOCTTY;
        flags.set(OFlags::CREATE, how.create && place.is_writable());
        flags.set(OFlags::EXCL, must_be_new);
        flags.set(OFlags::TRUNC, how.truncate);
        let mut options = OpenOptions::new();
        options.read(how.read || !how.write).write(how.write);
        options.custom_flags(flags.bits().cast_signed());
        let file = directory.open_with(path, &options).map_err(errno)?;
        Ok(Descriptor::File(OpenFile {
            file: Arc::new(file.into_std()),
            read: how.read || !how.write,
            write: how.write,
            on_writable_mount: place.is_writable(),
        }))
    }
}

impl Descriptor {
    pub fn file(&self) -> Result<&Arc<File>> {
        match self {
            Descriptor::File(open) => Ok(&open.file),
            Descriptor::Directory(_) => Err(Errno::ISDIR),
        }
    }

    pub fn directory(&self) -> Result<&Path> {
        match self {
            Descriptor::Directory(path) => Ok(path),
            Descriptor::File(_) => Err(Errno::NOTDIR),
        }
    }

    pub fn place<'a>(&self, mounts: &'a Mounts) -> Result<Place<'a>> {
        mounts.resolve(self.directory()?, b".", Follow::No)
    }

    pub fn stat(&self, mounts: &Mounts) -> Result<Stat> {
        match self {
            Descriptor::File(open) => Ok((&Metadata::from_file(&open.file).map_err(errno)?).into()),
            Descriptor::Directory(_) => self.place(mounts)?.stat(),
        }
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        rustix::fs::ftruncate(self.file()?, size)
    }

    pub fn set_times(&self, mounts: &Mounts, accessed: NewTime, modified: NewTime) -> Result<()> {
        match self {
            Descriptor::File(open) if !open.on_writable_mount => Err(Errno::ROFS),
            Descriptor::File(open) => futimens(&open.file, &NewTime::pair(accessed, modified)?),
            Descriptor::Directory(_) => self.place(mounts)?.set_times(accessed, modified),
        }
    }

    pub fn sync(&self, mounts: &Mounts) -> Result<()> {
        match self {
            Descriptor::File(open) => rustix::fs::fsync(&open.file),
            Descriptor::Directory(_) => {
                let place = self.place(mounts)?;
                let (directory, path) = place.on_host()?;
                rustix::fs::fsync(directory.open(path).map_err(errno)?)
            }
        }
    }
}
