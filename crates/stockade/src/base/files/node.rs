//! What `stat` says of one entry.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::base::os::fs::{FileType, Stat};

/// Nanoseconds since 1970.
pub type Nanos = i64;

pub const SECOND: i64 = 1_000_000_000;

/// An empty file with this modified time stands for a whiteout, where none can be made.
pub const DELETION_TIME: Nanos = 501_344_236 * SECOND;

pub fn now() -> Nanos {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

fn time(seconds: i64, nanos: i64) -> Nanos {
    seconds.saturating_mul(SECOND).saturating_add(nanos)
}

/// When an entry was made, which not every file system says.
#[cfg(target_os = "linux")]
pub fn birth_time(it: &rustix::fs::Statx) -> Option<Nanos> {
    let is_known = it.stx_mask & rustix::fs::StatxFlags::BTIME.bits() != 0;
    is_known.then(|| time(it.stx_btime.tv_sec, it.stx_btime.tv_nsec.into()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Directory,
    Symlink,
    Fifo,
    /// A socket or a device, which includes an overlay's whiteout.
    Special,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    pub kind: Kind,
    pub mode: u32,
    pub owner: u32,
    pub group: u32,
    pub has_other_names: bool,
    pub inode: u64,
    pub size: u64,
    pub modified: Nanos,
    pub changed: Nanos,
}

impl Node {
    pub fn is_directory(&self) -> bool {
        self.kind == Kind::Directory
    }

    /// The mode with which git records a regular file.
    pub fn git_mode(&self) -> u32 {
        0o100644 | if self.mode & 0o100 == 0 { 0 } else { 0o111 }
    }

    /// The mode bits that may reach the real tree: nothing that lends an identity to a program.
    pub fn safe_mode(&self) -> u32 {
        match self.kind {
            Kind::Directory => self.mode & 0o3777,
            _ => self.mode & 0o777,
        }
    }
}

impl From<Stat> for Node {
    #[allow(
        clippy::unnecessary_cast,
        reason = "the fields' types vary by platform"
    )]
    fn from(stat: Stat) -> Node {
        let modified = time(stat.st_mtime as i64, stat.st_mtime_nsec as i64);
        let kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile if stat.st_size == 0 && modified == DELETION_TIME => {
                Kind::Special
            }
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Directory,
            FileType::Symlink => Kind::Symlink,
            FileType::Fifo => Kind::Fifo,
            _ => Kind::Special,
        };
        Node {
            kind,
            mode: stat.st_mode as u32 & 0o7777,
            owner: stat.st_uid,
            group: stat.st_gid,
            has_other_names: kind != Kind::Directory && stat.st_nlink > 1,
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modified,
            changed: time(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }
}
