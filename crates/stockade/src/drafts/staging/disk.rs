//! Notices a disk that is about to fill.

use crate::base::os::fd::AsFd;
use crate::base::os::fs::fstatvfs;

/// A fast disk takes about a tenth of this between two looks.
const MOST_BYTES_RESERVED: u64 = 1 << 30;
const MOST_INODES_RESERVED: u64 = 20_000;

/// The free space and inodes below which a run is stopped.
#[derive(Debug, Default, PartialEq)]
pub struct Reserve {
    bytes: u64,
    inodes: u64,
}

impl Reserve {
    pub fn on(disk: impl AsFd) -> Reserve {
        fstatvfs(disk).map_or(Reserve::default(), |disk| Reserve {
            bytes: floor(
                disk.f_bavail.saturating_mul(disk.f_frsize),
                MOST_BYTES_RESERVED,
            ),
            inodes: floor(disk.f_favail, MOST_INODES_RESERVED),
        })
    }

    pub fn is_breached(&self, disk: impl AsFd) -> bool {
        fstatvfs(disk).is_ok_and(|disk| {
            disk.f_bavail.saturating_mul(disk.f_frsize) < self.bytes || disk.f_favail < self.inodes
        })
    }
}

/// A share of what is free at the start, so that a disk that is already tight can still be used.
fn floor(free: u64, most: u64) -> u64 {
    most.min(free / 4)
}
