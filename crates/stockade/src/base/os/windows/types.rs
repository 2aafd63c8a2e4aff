//! The arguments and answers of the file calls.

use stockade_sys::windows::files::{Kind, Status};

pub(super) const OWNER: u32 = 0;
const SECOND: i64 = 1_000_000_000;

macro_rules! flags {
    ($($name:ident { $($flag:ident = $bits:expr),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name(pub(super) u32);

        #[allow(dead_code, reason = "each type needs only some of the methods")]
        impl $name {
            $(pub const $flag: $name = $name($bits);)*

            pub const fn empty() -> $name {
                $name(0)
            }

            pub const fn union(self, other: $name) -> $name {
                $name(self.0 | other.0)
            }

            pub const fn contains(self, other: $name) -> bool {
                self.0 & other.0 == other.0
            }
        }

        impl std::ops::BitOr for $name {
            type Output = $name;

            fn bitor(self, other: $name) -> $name {
                self.union(other)
            }
        }
    )*};
}

// A flag that is zero asks for what is always so.
flags! {
    OFlags {
        RDONLY = 0, WRONLY = 0, EXCL = 0, CLOEXEC = 0, NONBLOCK = 0, NOCTTY = 0,
        CREATE = 1, DIRECTORY = 2, NOFOLLOW = 4
    }
    AtFlags { SYMLINK_NOFOLLOW = 0, REMOVEDIR = 1 }
    Mode { RUSR = 0o400, WUSR = 0o200, RWXU = 0o700 }
    Access { EXEC_OK = 0, READ_OK = 0, WRITE_OK = 1 }
}

impl Mode {
    pub fn from_raw_mode(mode: u32) -> Mode {
        Mode(mode)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Uid(u32);

pub type Gid = Uid;

impl Uid {
    pub fn from_raw(id: u32) -> Uid {
        Uid(id)
    }

    pub fn as_raw(self) -> u32 {
        self.0
    }

    pub fn is_root(self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    #[allow(dead_code, reason = "portable code asks for it")]
    Fifo = 0o01_0000,
    Directory = 0o04_0000,
    RegularFile = 0o10_0000,
    Symlink = 0o12_0000,
    Unknown = 0,
}

impl FileType {
    pub fn from_raw_mode(mode: u32) -> FileType {
        use FileType::{Directory, RegularFile, Symlink, Unknown};
        let mut known = [Directory, RegularFile, Symlink].into_iter();
        (known.find(|&kind| mode & 0o17_0000 == kind as u32)).unwrap_or(Unknown)
    }
}

impl From<Kind> for FileType {
    fn from(kind: Kind) -> FileType {
        match kind {
            Kind::File => FileType::RegularFile,
            Kind::Directory => FileType::Directory,
            Kind::Link => FileType::Symlink,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub st_mode: u32,
    pub st_uid: u32,
    pub st_gid: u32,
    pub st_nlink: u32,
    pub st_ino: u64,
    pub st_size: u64,
    pub st_mtime: i64,
    pub st_mtime_nsec: i64,
    pub st_ctime: i64,
    pub st_ctime_nsec: i64,
}

impl From<Status> for Stat {
    fn from(status: Status) -> Stat {
        let rights = match status.kind {
            Kind::File if status.is_read_only => 0o444,
            Kind::File => 0o644,
            Kind::Directory => 0o755,
            Kind::Link => 0o777,
        };
        Stat {
            st_mode: FileType::from(status.kind) as u32 | rights,
            st_uid: OWNER,
            st_gid: OWNER,
            st_nlink: status.names,
            st_ino: status.id,
            st_size: status.size,
            st_mtime: status.modified.div_euclid(SECOND),
            st_mtime_nsec: status.modified.rem_euclid(SECOND),
            st_ctime: status.changed.div_euclid(SECOND),
            st_ctime_nsec: status.changed.rem_euclid(SECOND),
        }
    }
}

pub const UTIME_OMIT: i64 = -1;

pub struct Timespec {
    pub tv_sec: i64,
    pub tv_nsec: i64,
}

impl Timespec {
    /// Nanoseconds since 1970, unless it is to be left as it is.
    pub(super) fn nanoseconds(&self) -> Option<i64> {
        let whole = self.tv_sec.saturating_mul(SECOND);
        (self.tv_nsec != UTIME_OMIT).then(|| whole.saturating_add(self.tv_nsec))
    }
}

pub struct Timestamps {
    pub last_access: Timespec,
    pub last_modification: Timespec,
}

pub struct StatVfs {
    pub f_bavail: u64,
    pub f_frsize: u64,
    pub f_favail: u64,
}
