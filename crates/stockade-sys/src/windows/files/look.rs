//! What an open entry is, and what a directory holds.

use std::ffi::OsString;
use std::io;
use std::mem::offset_of;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::AsHandle;
use std::path::PathBuf;

use windows_sys::Win32::Foundation::ERROR_NO_MORE_FILES;
use windows_sys::Win32::Storage::FileSystem::*;

use crate::windows::{check, raw};

/// The bit of a reparse tag that says that it stands for another name, as a junction does.
const NAME_SURROGATE: u32 = 0x2000_0000;
const LONGEST_PATH: usize = 32_768;
/// 1970, in tenths of a microsecond since 1601.
pub(super) const UNIX_EPOCH: i64 = 116_444_736_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Directory,
    Link,
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub kind: Kind,
    pub is_read_only: bool,
    /// Whether its contents are served by a filter.
    pub is_filtered: bool,
    pub volume: u32,
    pub id: u64,
    pub names: u32,
    pub size: u64,
    /// Nanoseconds since 1970.
    pub modified: i64,
    pub changed: i64,
}

pub fn status(handle: impl AsHandle) -> io::Result<Status> {
    let mut found = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and the structure is the one that the call fills.
    check(unsafe { GetFileInformationByHandle(raw(&handle), &mut found) })?;
    let times: FILE_BASIC_INFO = query(&handle, FileBasicInfo)?;
    let has = |attribute| found.dwFileAttributes & attribute != 0;
    let tag = match has(FILE_ATTRIBUTE_REPARSE_POINT) {
        true => query::<FILE_ATTRIBUTE_TAG_INFO>(&handle, FileAttributeTagInfo)?.ReparseTag,
        false => 0,
    };
    let join = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let nanoseconds = |ticks: i64| ticks.saturating_sub(UNIX_EPOCH).saturating_mul(100);
    let kind = kind_of(found.dwFileAttributes, tag);
    Ok(Status {
        kind,
        is_read_only: has(FILE_ATTRIBUTE_READONLY),
        is_filtered: tag != 0 && kind != Kind::Link,
        volume: found.dwVolumeSerialNumber,
        id: join(found.nFileIndexHigh, found.nFileIndexLow),
        names: found.nNumberOfLinks,
        size: join(found.nFileSizeHigh, found.nFileSizeLow),
        modified: nanoseconds(times.LastWriteTime),
        changed: nanoseconds(times.ChangeTime),
    })
}

fn kind_of(attributes: u32, tag: u32) -> Kind {
    if attributes & FILE_ATTRIBUTE_REPARSE_POINT != 0 && tag & NAME_SURROGATE != 0 {
        Kind::Link
    } else if attributes & FILE_ATTRIBUTE_DIRECTORY != 0 {
        Kind::Directory
    } else {
        Kind::File
    }
}

/// `T` is made of integers alone.
pub(super) fn query<T: Default>(handle: impl AsHandle, class: i32) -> io::Result<T> {
    let mut value = T::default();
    let (place, size) = ((&raw mut value).cast(), size_of::<T>() as u32);
    // SAFETY: Windows writes no more than `size` bytes, and any bytes are a valid `T`.
    check(unsafe { GetFileInformationByHandleEx(raw(&handle), class, place, size) })?;
    Ok(value)
}

/// Where an open entry is now, as a `\\?\` path.
pub fn path_of(handle: impl AsHandle) -> io::Result<PathBuf> {
    final_path(handle, VOLUME_NAME_DOS)
}

pub(super) fn own_name(handle: impl AsHandle) -> io::Result<OsString> {
    let path = final_path(handle, VOLUME_NAME_NONE)?;
    Ok(path.file_name().unwrap_or_default().into())
}

fn final_path(handle: impl AsHandle, form: u32) -> io::Result<PathBuf> {
    let mut units = vec![0; LONGEST_PATH];
    let (place, room) = (units.as_mut_ptr(), units.len() as u32);
    // SAFETY: the buffer has the room that is declared.
    let length = unsafe { GetFinalPathNameByHandleW(raw(&handle), place, room, form) };
    let path = units.get(..length as usize).filter(|path| !path.is_empty());
    Ok(OsString::from_wide(path.ok_or_else(io::Error::last_os_error)?).into())
}

/// The entries of a directory that was just opened for reading, less `.` and `..`.
pub fn list(directory: impl AsHandle) -> io::Result<Vec<(OsString, Kind)>> {
    let (mut entries, mut batch) = (Vec::new(), vec![0u64; 8 << 10]);
    loop {
        let (place, room) = (batch.as_mut_ptr().cast(), size_of_val(&batch[..]));
        let (handle, class) = (raw(&directory), FileIdBothDirectoryInfo);
        // SAFETY: the buffer has the room that is declared, and the alignment of the records.
        match check(unsafe { GetFileInformationByHandleEx(handle, class, place, room as u32) }) {
            Err(end) if end.raw_os_error() == Some(ERROR_NO_MORE_FILES as i32) => {
                return Ok(entries);
            }
            filled => filled?,
        }
        // SAFETY: these are the bytes of `batch`, which nothing else touches meanwhile.
        let bytes = unsafe { std::slice::from_raw_parts(place.cast::<u8>(), room) };
        read_records(bytes, &mut entries).ok_or(io::ErrorKind::InvalidData)?;
    }
}

fn read_records(mut bytes: &[u8], entries: &mut Vec<(OsString, Kind)>) -> Option<()> {
    type Record = FILE_ID_BOTH_DIR_INFO;
    loop {
        let field = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let length = field(offset_of!(Record, FileNameLength))? as usize;
        let name = bytes.get(offset_of!(Record, FileName)..)?.get(..length)?;
        let units = name.as_chunks().0.iter().copied().map(u16::from_le_bytes);
        let name = OsString::from_wide(&units.collect::<Vec<_>>());
        // For a reparse point, this field holds the tag.
        let tag = field(offset_of!(Record, EaSize))?;
        if name != "." && name != ".." {
            entries.push((
                name,
                kind_of(field(offset_of!(Record, FileAttributes))?, tag),
            ));
        }
        match field(offset_of!(Record, NextEntryOffset))? {
            0 => return Some(()),
            next => bytes = bytes.get(next as usize..)?,
        }
    }
}
