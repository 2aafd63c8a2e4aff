//! Renaming, linking, removing and locking.
//!
//! The first and third try POSIX semantics, under which an entry that someone has open is no
//! obstacle, and fall back on the older calls for file systems that lack them.

use std::io;
use std::mem::offset_of;
use std::os::windows::io::AsHandle;
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Wdk::Storage::FileSystem::{
    FILE_RENAME_IGNORE_READONLY_ATTRIBUTE, FILE_RENAME_INFORMATION, FILE_RENAME_POSIX_SEMANTICS,
    FILE_RENAME_REPLACE_IF_EXISTS, FileLinkInformation, FileRenameInformation,
    FileRenameInformationEx, NtSetInformationFile,
};
use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::IO::{IO_STATUS_BLOCK, OVERLAPPED};

use super::{Place, Purpose, kernel_name, look, open, succeeds};
use crate::windows::{check, raw};

/// Moves an entry, in place of any file at `to`.
pub fn rename(from: Place<'_>, to: Place<'_>) -> io::Result<()> {
    const REPLACE: u32 = FILE_RENAME_REPLACE_IF_EXISTS;
    const POSIX: u32 = FILE_RENAME_POSIX_SEMANTICS | FILE_RENAME_IGNORE_READONLY_ATTRIBUTE;
    let entry = open(from, Purpose::Move)?;
    give_name(&entry, to, FileRenameInformationEx, REPLACE | POSIX)
        .or_else(|_| give_name(&entry, to, FileRenameInformation, REPLACE))
}

/// Gives a file another name.
pub fn link(from: Place<'_>, to: Place<'_>) -> io::Result<()> {
    let file = open(from, Purpose::SetAttributes)?;
    give_name(file, to, FileLinkInformation, 0)
}

/// All three classes take the same record.
fn give_name(entry: impl AsHandle, to: Place<'_>, class: i32, flags: u32) -> io::Result<()> {
    type Record = FILE_RENAME_INFORMATION;
    let name = kernel_name(to)?;
    let size = size_of::<Record>() + name.len() * 2;
    let mut room = vec![0u64; size.div_ceil(8)];
    let (record, mut result) = (
        room.as_mut_ptr().cast::<Record>(),
        IO_STATUS_BLOCK::default(),
    );
    // SAFETY: `room` is zeroed, aligned, and large enough for the record with the name after it.
    unsafe {
        (*record).Anonymous.Flags = flags;
        (*record).RootDirectory = to.0.as_ref().map_or(null_mut(), raw);
        (*record).FileNameLength = name.len() as u32 * 2;
        let tail = record.byte_add(offset_of!(Record, FileName)).cast::<u16>();
        tail.copy_from_nonoverlapping(name.as_ptr(), name.len());
        let (entry, size) = (raw(&entry), size as u32);
        succeeds(NtSetInformationFile(
            entry,
            &mut result,
            record.cast(),
            size,
            class,
        ))
    }
}

/// Removes a file, a link or an empty directory that was opened with [`Purpose::Move`].
pub fn remove(entry: impl AsHandle) -> io::Result<()> {
    let posix = FILE_DISPOSITION_INFO_EX {
        Flags: FILE_DISPOSITION_FLAG_DELETE
            | FILE_DISPOSITION_FLAG_POSIX_SEMANTICS
            | FILE_DISPOSITION_FLAG_IGNORE_READONLY_ATTRIBUTE,
    };
    set_information(&entry, FileDispositionInfoEx, &posix).or_else(|error| {
        if error.kind() == io::ErrorKind::DirectoryNotEmpty {
            return Err(error);
        }
        set_read_only(&entry, false)?;
        let on_close = FILE_DISPOSITION_INFO { DeleteFile: true };
        set_information(&entry, FileDispositionInfo, &on_close)
    })
}

/// The entry may have been opened for any purpose.
pub fn set_read_only(entry: impl AsHandle, read_only: bool) -> io::Result<()> {
    let old = look::query::<FILE_BASIC_INFO>(&entry, FileBasicInfo)?.FileAttributes;
    if (old & FILE_ATTRIBUTE_READONLY != 0) == read_only {
        return Ok(());
    }
    // Zero would mean no change, as it does for the times.
    let new = FILE_BASIC_INFO {
        FileAttributes: (old ^ FILE_ATTRIBUTE_READONLY) | FILE_ATTRIBUTE_NORMAL,
        ..Default::default()
    };
    set_basics(entry, &new)
}

/// The times are nanoseconds since 1970. The entry may have been opened for any purpose.
pub fn set_times(
    entry: impl AsHandle,
    accessed: Option<i64>,
    modified: Option<i64>,
) -> io::Result<()> {
    let ticks = |time: Option<i64>| time.map_or(0, |time| time.div_euclid(100) + look::UNIX_EPOCH);
    let new = FILE_BASIC_INFO {
        LastAccessTime: ticks(accessed),
        LastWriteTime: ticks(modified),
        ..Default::default()
    };
    set_basics(entry, &new)
}

fn set_basics(entry: impl AsHandle, new: &FILE_BASIC_INFO) -> io::Result<()> {
    set_information(&entry, FileBasicInfo, new).or_else(|_| {
        let itself = (Some(entry.as_handle()), Path::new("."));
        set_information(open(itself, Purpose::SetAttributes)?, FileBasicInfo, new)
    })
}

fn set_information<T>(entry: impl AsHandle, class: i32, value: &T) -> io::Result<()> {
    let (value, size) = (std::ptr::from_ref(value).cast(), size_of::<T>() as u32);
    // SAFETY: Windows reads no more than `size` bytes.
    check(unsafe { SetFileInformationByHandle(raw(&entry), class, value, size) })
}

/// Locks one byte of a file, which need not be that long, and says whether it could.
pub fn lock_byte(file: impl AsHandle, at: u64, exclusive: bool, wait: bool) -> io::Result<bool> {
    let flags = (u32::from(exclusive) * LOCKFILE_EXCLUSIVE_LOCK)
        | (u32::from(!wait) * LOCKFILE_FAIL_IMMEDIATELY);
    let mut position = OVERLAPPED::default();
    position.Anonymous.Anonymous.Offset = at as u32;
    position.Anonymous.Anonymous.OffsetHigh = (at >> 32) as u32;
    // SAFETY: Stockade opens no file for overlapped use, so the call is over when it returns.
    match check(unsafe { LockFileEx(raw(&file), flags, 0, 1, 0, &mut position) }) {
        Err(error) if error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32) => Ok(false),
        locked => locked.map(|()| true),
    }
}

/// Closing the file releases the lock too, but not always at once.
pub fn unlock_byte(file: impl AsHandle, at: u64) {
    // SAFETY: the handle is open.
    unsafe { UnlockFile(raw(&file), at as u32, (at >> 32) as u32, 1, 0) };
}
