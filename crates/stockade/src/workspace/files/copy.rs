//! Copying a file's bytes and times.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;

use rustix::fs::{SeekFrom, Timespec, Timestamps, UTIME_OMIT, futimens, seek};
use rustix::io::Errno;

use super::Nanos;

const SMALL: u64 = 16 << 10;
const STRIDE: u64 = 32 << 20;

/// Copies `size` bytes and keeps holes as holes. `go_on` may stop a long copy with an error.
pub fn copy_bytes(
    mut from: &File,
    mut to: &File,
    size: u64,
    go_on: &mut dyn FnMut() -> io::Result<()>,
) -> io::Result<()> {
    if size <= SMALL {
        let mut buffer = [0; SMALL as usize];
        from.read_exact(&mut buffer[..size as usize])?;
        return to.write_all(&buffer[..size as usize]);
    }
    let mut position = 0;
    while position < size {
        let start = match seek(from, SeekFrom::Data(position)) {
            Err(Errno::NXIO) => break,
            found => found?,
        };
        position = seek(from, SeekFrom::Hole(start))?.min(start + STRIDE);
        seek(from, SeekFrom::Start(start))?;
        seek(to, SeekFrom::Start(start))?;
        io::copy(&mut from.take(position - start), &mut to)?;
        go_on()?;
    }
    to.set_len(size)
}

pub fn set_modified(file: impl AsFd, time: Nanos) -> io::Result<()> {
    Ok(futimens(file, &only_modified(time))?)
}

pub fn only_modified(time: Nanos) -> Timestamps {
    const SECOND: Nanos = 1_000_000_000;
    Timestamps {
        last_access: Timespec {
            tv_sec: 0,
            tv_nsec: UTIME_OMIT,
        },
        last_modification: Timespec {
            tv_sec: time.div_euclid(SECOND),
            tv_nsec: time.rem_euclid(SECOND) as _,
        },
    }
}
