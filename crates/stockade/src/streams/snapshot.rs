//! Standard input as a read-only file, which a command can measure, seek in and map.
//!
//! It is a copy that has no name, so nothing leads from it to the original.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::fs::{MemfdFlags, Mode, OFlags, SealFlags};
use rustix::fs::{fcntl_add_seals, fcntl_getfl, fstatvfs, memfd_create, openat};
use rustix::stdio::stdin;
use stockade_policy::SandboxError;

use crate::base::files::{Directory, copy_bytes, make_directory};
use crate::base::places::Places;
use crate::base::sync::lock;
use crate::request::{Command, Input};

/// A larger file is copied to the disk.
const MOST_IN_MEMORY: u64 = 32 << 20;
/// A copy leaves at least this much of the disk free.
const ROOM_LEFT: u64 = 256 << 20;

/// The directory of the copies that are on the disk. It has no names in it, and Landlock must let
/// its files be read, or a command could not open `/dev/stdin`.
pub(crate) fn large_inputs(places: &Places) -> Result<Directory, SandboxError> {
    let path = places.state.join("inputs");
    let made = |_| make_directory(&path).and_then(|_| Directory::open(&path));
    (Directory::open(&path).or_else(made)).map_err(|error| places.unusable_state(&error))
}

/// With `None`, the input is relayed through a pipe.
pub(super) fn of(command: &Command) -> io::Result<Option<OwnedFd>> {
    let copy = match &command.stdin {
        Input::Own(file) => file.try_clone()?,
        Input::Bytes(bytes) if !bytes.is_empty() => in_memory(|mut it| it.write_all(bytes))?,
        Input::File(file) => copy(&lock(file), command)?,
        Input::Inherit => return Ok(of_inherited(command).map(Into::into)),
        _ => return Ok(None),
    };
    Ok(Some(copy.into()))
}

/// The kernel's own files have no true size.
fn of_inherited(command: &Command) -> Option<File> {
    let mut own = File::from(stdin().try_clone_to_owned().ok()?);
    (own.metadata().ok()).filter(|it| it.is_file() && it.len() > 0)?;
    let position = SeekFrom::Start(own.stream_position().ok()?);
    // Other processes may share the offset, so the file is read through one of its own.
    let is_readable = fcntl_getfl(&own).is_ok_and(|it| !it.contains(OFlags::WRONLY));
    let copied = copy(&for_reading(&own).ok().filter(|_| is_readable)?, command);
    copied.ok().filter(|mut it| it.seek(position).is_ok())
}

fn copy(mut original: &File, command: &Command) -> io::Result<File> {
    let size = original.metadata()?.len();
    original.rewind()?;
    if size <= MOST_IN_MEMORY {
        return in_memory(|copy| copy_bytes(original, copy, size, &mut || Ok(())));
    }
    let directory = Places::locate().and_then(|places| {
        places.ensure_state()?;
        large_inputs(&places)
    });
    let directory = directory.map_err(io::Error::other)?;
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let copy = File::from(openat(&directory, ".", flags, Mode::RUSR)?);
    let mut go_on = || match fstatvfs(&directory)? {
        _ if command.is_cancelled() => Err(ErrorKind::Interrupted.into()),
        disk if disk.f_bavail.saturating_mul(disk.f_frsize) >= ROOM_LEFT => Ok(()),
        _ => Err(ErrorKind::StorageFull.into()),
    };
    match copy_bytes(original, &copy, size, &mut go_on) {
        // A command that is cancelled by now never starts.
        Err(error) if !command.is_cancelled() => Err(error),
        _ => for_reading(&copy),
    }
}

fn in_memory(fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<File> {
    let file = memfd_create("stdin", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?.into();
    fill(&file)?;
    fcntl_add_seals(
        &file,
        SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK,
    )?;
    for_reading(&file)
}

fn for_reading(file: &File) -> io::Result<File> {
    File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))
}
