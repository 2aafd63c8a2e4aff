//! What a guest learns about a file.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::Duration;

use cap_std::fs::{FileType, FileTypeExt, Metadata, MetadataExt};
use rustix::fs::{Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::{Errno, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Other,
    CharacterDevice,
    Directory,
    File,
    Symlink,
}

impl From<FileType> for Kind {
    fn from(kind: FileType) -> Self {
        match kind {
            _ if kind.is_file() => Kind::File,
            _ if kind.is_dir() => Kind::Directory,
            _ if kind.is_symlink() => Kind::Symlink,
            _ if kind.is_char_device() => Kind::CharacterDevice,
            _ => Kind::Other,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Stat {
    pub device: u64,
    pub inode: u64,
    pub kind: Kind,
    pub permissions: u32,
    pub links: u64,
    pub size: u64,
    pub accessed: Duration,
    pub modified: Duration,
    pub changed: Duration,
}

impl Stat {
    /// A directory or link that is there only because it leads to a mount.
    pub(super) fn of_passage(path: &Path, kind: Kind) -> Self {
        let mut inode = DefaultHasher::new();
        path.hash(&mut inode);
        Stat {
            inode: inode.finish(),
            kind,
            permissions: 0o555,
            links: 1,
            ..Stat::default()
        }
    }
}

impl From<&Metadata> for Stat {
    fn from(metadata: &Metadata) -> Self {
        // WASI has no times before 1970.
        let time = |seconds: i64, nanoseconds: i64| {
            Duration::from_secs(seconds.try_into().unwrap_or(0))
                + Duration::from_nanos(nanoseconds.unsigned_abs())
        };
        Stat {
            device: metadata.dev(),
            inode: metadata.ino(),
            kind: metadata.file_type().into(),
            permissions: metadata.mode() & 0o7777,
            links: metadata.nlink(),
            size: metadata.len(),
            accessed: time(metadata.atime(), metadata.atime_nsec()),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            changed: time(metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

#[derive(Clone, Copy)]
pub enum NewTime {
    Unchanged,
    Now,
    At(Duration),
}

impl NewTime {
    pub(super) fn pair(accessed: NewTime, modified: NewTime) -> Result<Timestamps> {
        Ok(Timestamps {
            last_access: accessed.timespec()?,
            last_modification: modified.timespec()?,
        })
    }

    fn timespec(self) -> Result<Timespec> {
        let special = |tv_nsec| Ok(Timespec { tv_sec: 0, tv_nsec });
        match self {
            NewTime::Unchanged => special(UTIME_OMIT),
            NewTime::Now => special(UTIME_NOW),
            NewTime::At(time) => time.try_into().map_err(|_| Errno::OVERFLOW),
        }
    }
}
