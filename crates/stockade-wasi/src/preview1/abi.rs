//! The numbers and record layouts of wasip1.

use std::time::Duration;

use rustix::io::{Errno, Result};

use crate::fs::{Kind, NewTime, Stat};
use crate::host::nanoseconds;

pub const RIGHT_TO_READ: u64 = 1 << 1;
pub const RIGHTS_TO_SEEK: u64 = 1 << 2 | 1 << 5;
pub const RIGHT_TO_WRITE: u64 = 1 << 6;
pub const ALL_RIGHTS: u64 = (1 << 30) - 1;

pub const FLAG_APPEND: u32 = 1;
pub const FLAG_NONBLOCK: u32 = 4;

pub fn error_number(error: Errno) -> u32 {
    match error {
        Errno::ACCESS => 2,
        Errno::AGAIN => 6,
        Errno::BADF => 8,
        Errno::BUSY => 10,
        Errno::DQUOT => 19,
        Errno::EXIST => 20,
        Errno::FAULT => 21,
        Errno::FBIG => 22,
        Errno::ILSEQ => 25,
        Errno::INTR => 27,
        Errno::INVAL => 28,
        Errno::ISDIR => 31,
        Errno::LOOP => 32,
        Errno::MFILE => 33,
        Errno::MLINK => 34,
        Errno::NAMETOOLONG => 37,
        Errno::NFILE => 41,
        Errno::NODEV => 43,
        Errno::NOENT => 44,
        Errno::NOMEM => 48,
        Errno::NOSPC => 51,
        Errno::NOSYS => 52,
        Errno::NOTDIR => 54,
        Errno::NOTEMPTY => 55,
        Errno::NOTSOCK => 57,
        Errno::NOTSUP => 58,
        Errno::NXIO => 60,
        Errno::OVERFLOW => 61,
        Errno::PERM => 63,
        Errno::PIPE => 64,
        Errno::ROFS => 69,
        Errno::SPIPE => 70,
        Errno::TXTBSY => 74,
        Errno::XDEV => 75,
        _ => 29, // EIO
    }
}

pub fn file_type(kind: Kind) -> u64 {
    match kind {
        Kind::Other => 0,
        Kind::CharacterDevice => 2,
        Kind::Directory => 3,
        Kind::File => 4,
        Kind::Symlink => 7,
    }
}

/// A record, given as its eight-byte words.
pub fn record(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn file_stat(stat: &Stat) -> Vec<u8> {
    record(&[
        stat.device,
        stat.inode,
        file_type(stat.kind),
        stat.links,
        stat.size,
        nanoseconds(stat.accessed),
        nanoseconds(stat.modified),
        nanoseconds(stat.changed),
    ])
}

/// `flags` has two bits for each time: set it to the value, or to now.
pub fn new_times(accessed: u64, modified: u64, flags: u32) -> Result<(NewTime, NewTime)> {
    let time = |value, bits| match bits & 3 {
        0 => Ok(NewTime::Unchanged),
        1 => Ok(NewTime::At(Duration::from_nanos(value))),
        2 => Ok(NewTime::Now),
        _ => Err(Errno::INVAL),
    };
    Ok((time(accessed, flags)?, time(modified, flags >> 2)?))
}
