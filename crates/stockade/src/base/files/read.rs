//! Reading files whose size someone else may have chosen.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::base::os::fs::{Mode, OFlags, open};

/// No honest file of settings is this long.
pub const SMALL_FILE: u64 = 1 << 20;

pub fn read_at_most(source: impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most.min(4096) as usize);
    source.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Opens a regular file, through links. Whoever made it cannot make this wait.
pub fn open_regular(path: &Path) -> Option<File> {
    open_regular_or_say(path).ok()
}

pub fn open_regular_or_say(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    match path.metadata()?.is_file() {
        true => Ok(open(path, flags, Mode::empty())?.into()),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// At most [`SMALL_FILE`] bytes from the start of a regular file.
pub fn read_small(path: &Path) -> Option<Vec<u8>> {
    read_at_most(open_regular(path)?, SMALL_FILE).ok()
}

/// The same as text, without a byte order mark.
pub fn read_text(path: &Path) -> Option<String> {
    let text = String::from_utf8_lossy(&read_small(path)?).into_owned();
    Some(text.trim_start_matches('\u{feff}').into())
}
