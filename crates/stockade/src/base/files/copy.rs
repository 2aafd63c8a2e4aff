//! Copying a file's bytes and times.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use super::{Nanos, SECOND};
use crate::base::os::fd::AsFd;
use crate::base::os::fs::{Timespec, Timestamps, UTIME_OMIT, futimens};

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
        let Some(data) = next_data(from, position, size)? else {
            break;
        };
        position = data.end.min(data.start + STRIDE);
        from.seek(SeekFrom::Start(data.start))?;
        to.seek(SeekFrom::Start(data.start))?;
        io::copy(&mut from.take(position - data.start), &mut to)?;
        go_on()?;
    }
    to.set_len(size)
}

/// The first stretch from `position` on that is not a hole.
#[cfg(unix)]
pub fn next_data(file: &File, position: u64, _size: u64) -> io::Result<Option<Range<u64>>> {
    use rustix::fs::{SeekFrom, seek};

    match seek(file, SeekFrom::Data(position)) {
        Err(rustix::io::Errno::NXIO) => Ok(None),
        start => Ok(Some(start?..seek(file, SeekFrom::Hole(start?))?)),
    }
}

#[cfg(windows)]
pub fn next_data(_: &File, position: u64, size: u64) -> io::Result<Option<Range<u64>>> {
    Ok((position < size).then_some(position..size))
}

pub fn set_modified(file: impl AsFd, time: Nanos) -> io::Result<()> {
    Ok(futimens(file, &only_modified(time))?)
}

pub fn only_modified(time: Nanos) -> Timestamps {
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
