//! File operations beneath an open directory, which Win32's paths cannot express.

mod change;
mod links;
mod look;

use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{BorrowedHandle, OwnedHandle};
use std::path::{Component, Path, Prefix};
use std::ptr::{null, null_mut};

use windows_sys::Wdk::Foundation::OBJECT_ATTRIBUTES;
use windows_sys::Wdk::Storage::FileSystem::{
    FILE_CREATE, FILE_DIRECTORY_FILE, FILE_NON_DIRECTORY_FILE, FILE_OPEN, FILE_OPEN_REPARSE_POINT,
    FILE_SYNCHRONOUS_IO_NONALERT, NtCreateFile,
};
use windows_sys::Win32::Foundation::{
    NTSTATUS, OBJ_CASE_INSENSITIVE, RtlNtStatusToDosError, UNICODE_STRING,
};
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_ATTRIBUTE_NORMAL, FILE_GENERIC_READ, FILE_GENERIC_WRITE, FILE_READ_ATTRIBUTES,
    FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, FILE_WRITE_ATTRIBUTES, SYNCHRONIZE,
};
use windows_sys::Win32::System::IO::IO_STATUS_BLOCK;

use super::{adopt, raw};
pub use change::{link, lock_byte, remove, rename, set_read_only, set_times, unlock_byte};
pub use links::{make_link, read_link};
pub use look::{Kind, Status, list, path_of, status};

/// What an entry is opened for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Look,
    Read,
    Write,
    SetAttributes,
    /// To rename or remove it.
    Move,
    MakeFile,
    MakeDirectory,
}

/// A name in a directory, or with no directory a whole path. The name `.` is the handle itself.
pub type Place<'a> = (Option<BorrowedHandle<'a>>, &'a Path);

/// Opens what is at `place` and, if that is a link, the link itself. Others may still read, write,
/// rename and remove it.
pub fn open(place: Place<'_>, purpose: Purpose) -> io::Result<OwnedHandle> {
    let handle = open_with(place, purpose, FILE_OPEN_REPARSE_POINT)?;
    // `GIT~1` may be the short name of `.git`. An entry must be checked under its own name.
    if place.0.is_some() && place.1.as_os_str().as_encoded_bytes().contains(&b'~') {
        let own = look::own_name(&handle)?.to_string_lossy().to_lowercase();
        if own != place.1.to_string_lossy().to_lowercase() {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
    }
    Ok(handle)
}

/// Opens the same entry again, through the filter that serves its contents: a cloud file's, say.
/// It must not be a link.
pub fn reopen(handle: BorrowedHandle<'_>, purpose: Purpose) -> io::Result<OwnedHandle> {
    open_with((Some(handle), Path::new(".")), purpose, 0)
}

fn open_with(place: Place<'_>, purpose: Purpose, options: u32) -> io::Result<OwnedHandle> {
    let (rights, disposition, kind) = match purpose {
        Purpose::Look => (0, FILE_OPEN, 0),
        Purpose::Read => (FILE_GENERIC_READ, FILE_OPEN, 0),
        Purpose::Write => (FILE_GENERIC_WRITE, FILE_OPEN, 0),
        Purpose::SetAttributes => (FILE_WRITE_ATTRIBUTES, FILE_OPEN, 0),
        Purpose::Move => (DELETE, FILE_OPEN, 0),
        Purpose::MakeFile => (FILE_GENERIC_WRITE, FILE_CREATE, FILE_NON_DIRECTORY_FILE),
        Purpose::MakeDirectory => (FILE_GENERIC_WRITE, FILE_CREATE, FILE_DIRECTORY_FILE),
    };
    let mut units = kernel_name(place)?;
    let length = u16::try_from(units.len() * 2).map_err(|_| io::ErrorKind::InvalidFilename)?;
    let name = UNICODE_STRING {
        Length: length,
        MaximumLength: length,
        Buffer: units.as_mut_ptr(),
    };
    let attributes = OBJECT_ATTRIBUTES {
        Length: size_of::<OBJECT_ATTRIBUTES>() as u32,
        RootDirectory: place.0.as_ref().map_or(null_mut(), raw),
        ObjectName: &name,
        Attributes: OBJ_CASE_INSENSITIVE,
        ..Default::default()
    };
    let (mut handle, mut result) = (null_mut(), IO_STATUS_BLOCK::default());
    // SAFETY: each pointer is to a local that outlives the call. On success the handle is new.
    unsafe {
        succeeds(NtCreateFile(
            &mut handle,
            rights | FILE_READ_ATTRIBUTES | SYNCHRONIZE,
            &attributes,
            &mut result,
            null(),
            FILE_ATTRIBUTE_NORMAL,
            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
            disposition,
            options | kind | FILE_SYNCHRONOUS_IO_NONALERT,
            null(),
            0,
        ))?;
        adopt(handle)
    }
}

/// Within a directory a name is taken literally, so `nul` and `a.` are files like any other.
fn kernel_name((directory, name): Place<'_>) -> io::Result<Vec<u16>> {
    if directory.is_some() {
        // A colon would name a stream of another file.
        let bytes = name.as_os_str().as_encoded_bytes();
        return match bytes {
            b"." => Ok(Vec::new()),
            b".." => Err(io::ErrorKind::InvalidFilename.into()),
            _ if bytes.iter().any(|byte| br":/\".contains(byte)) => {
                Err(io::ErrorKind::InvalidFilename.into())
            }
            _ => Ok(name.as_os_str().encode_wide().collect()),
        };
    }
    let path = std::path::absolute(name)?;
    let (start, skipped) = match path.components().next() {
        Some(Component::Prefix(prefix)) => match prefix.kind() {
            Prefix::Disk(_) => (r"\??\", 0),
            Prefix::UNC(..) => (r"\??\UNC\", 2),
            _ => (r"\??\", 4),
        },
        _ => return Err(io::ErrorKind::InvalidFilename.into()),
    };
    let (start, rest) = (OsString::from(start), path.as_os_str().encode_wide());
    Ok(start.encode_wide().chain(rest.skip(skipped)).collect())
}

fn succeeds(status: NTSTATUS) -> io::Result<()> {
    if status >= 0 {
        return Ok(());
    }
    // SAFETY: the argument is a number.
    let code = unsafe { RtlNtStatusToDosError(status) };
    Err(io::Error::from_raw_os_error(code as i32))
}
