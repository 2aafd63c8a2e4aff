//! Symbolic links and junctions.

use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::{symlink_dir, symlink_file};
use std::os::windows::io::{AsHandle, BorrowedHandle};
use std::path::{Component, Path, PathBuf, Prefix};
use std::ptr::null_mut;

use windows_sys::Win32::System::IO::DeviceIoControl;
use windows_sys::Win32::System::Ioctl::FSCTL_SET_REPARSE_POINT;
use windows_sys::Win32::System::SystemServices::IO_REPARSE_TAG_MOUNT_POINT;

use super::{Purpose, kernel_name, open, path_of, remove};
use crate::windows::{check, raw};

pub fn read_link(link: impl AsHandle) -> io::Result<PathBuf> {
    path_of(link)?.read_link()
}

/// Makes a junction to a directory on a drive, which takes no privilege, and otherwise a symbolic
/// link. Windows must be told whether that leads to a directory, so one with no target yet is
/// taken to if its target has no extension.
pub fn make_link(directory: BorrowedHandle<'_>, name: &Path, target: &Path) -> io::Result<()> {
    let parent = crate::paths::plain(path_of(directory)?);
    let leads_to = parent.join(target);
    // To look at a share would be to log in to it.
    let is_on_drive = matches!(
        leads_to.components().next(),
        Some(Component::Prefix(prefix)) if matches!(prefix.kind(), Prefix::Disk(_))
    );
    let found = is_on_drive
        .then(|| leads_to.symlink_metadata().ok())
        .flatten();
    let is_directory = found.filter(|found| !found.is_symlink());
    let is_directory = is_directory.map_or(target.extension().is_none(), |found| found.is_dir());
    if is_directory && is_on_drive && target.is_absolute() {
        return make_junction(directory, name, target);
    }
    kernel_name((Some(directory), name))?;
    let (link, target) = (
        path_of(directory)?.join(name),
        PathBuf::from_iter(target.components()),
    );
    match is_directory {
        true => symlink_dir(target, link),
        false => symlink_file(target, link),
    }
}

fn make_junction(directory: BorrowedHandle<'_>, name: &Path, target: &Path) -> io::Result<()> {
    let substitute = kernel_name((None, target))?;
    let shown: Vec<u16> = target.as_os_str().encode_wide().collect();
    let bytes = |units: usize| u16::try_from(units * 2).map_err(|_| io::ErrorKind::InvalidFilename);
    // REPARSE_DATA_BUFFER: the tag, the length of the rest, then where each name is, and the names.
    let tag = IO_REPARSE_TAG_MOUNT_POINT;
    let rest = bytes(4 + substitute.len() + 1 + shown.len() + 1)?;
    let header = [tag as u16, (tag >> 16) as u16, rest, 0];
    let (first, second) = (bytes(substitute.len())?, bytes(shown.len())?);
    let names = [0, first, first + 2, second];
    let record = [&header[..], &names, &substitute, &[0], &shown, &[0]].concat();

    let place = (Some(directory), name);
    let junction = open(place, Purpose::MakeDirectory)?;
    let (input, size) = (record.as_ptr().cast(), size_of_val(&record[..]) as u32);
    let (handle, code, mut length) = (raw(&junction), FSCTL_SET_REPARSE_POINT, 0);
    // SAFETY: Windows reads no more than `size` bytes, and there is no output.
    let made = check(unsafe {
        DeviceIoControl(
            handle,
            code,
            input,
            size,
            null_mut(),
            0,
            &mut length,
            null_mut(),
        )
    });
    drop(junction);
    made.inspect_err(|_| _ = open(place, Purpose::Move).and_then(remove))
}
