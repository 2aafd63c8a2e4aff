//! The calls that Windows needs.

pub mod access;
mod container;
pub mod files;
mod job;
pub mod machine;
mod process;
mod token;

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::Storage::FileSystem::ReadFile;
use windows_sys::Win32::System::IO::CancelIoEx;

pub use container::AppContainer;
pub use job::{Ceilings, Job, Tally};
pub use process::{Process, ProcessSpec};
pub use token::Sid;

/// Makes the reads and writes that are waiting on `handle`, in any thread, fail.
pub fn interrupt(handle: impl AsHandle) {
    // SAFETY: the handle is open, and a null pointer stands for every request.
    unsafe { CancelIoEx(raw(&handle), std::ptr::null()) };
}

/// Waits for bytes, and gives their number, or none at the end. Zero is not the end, as it is to
/// the standard library: a program may write nothing.
pub fn read_pipe(pipe: impl AsHandle, buffer: &mut [u8]) -> Option<usize> {
    let (room, mut count) = (buffer.len().try_into().unwrap_or(u32::MAX), 0);
    // SAFETY: the buffer has the room that is declared, and the call is over when it returns.
    let read = unsafe {
        ReadFile(
            raw(&pipe),
            buffer.as_mut_ptr(),
            room,
            &mut count,
            null_mut(),
        )
    };
    (read != 0).then_some(count as usize)
}

fn check(succeeded: i32) -> io::Result<()> {
    match succeeded {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn raw(handle: &impl AsHandle) -> HANDLE {
    handle.as_handle().as_raw_handle()
}

/// # Safety
///
/// `handle` is null, or it is open and has no other owner.
unsafe fn adopt(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null()).into())?;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// UTF-16 that ends in NUL. A NUL inside would cut it short, and is refused.
fn wide(text: impl AsRef<OsStr>) -> io::Result<Vec<u16>> {
    let mut units: Vec<u16> = text.as_ref().encode_wide().collect();
    if units.contains(&0) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    units.push(0);
    Ok(units)
}
