//! Facts about this machine.

use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;
use windows_sys::Win32::System::SystemInformation::{
    GetSystemWindowsDirectoryW, GlobalMemoryStatusEx, MEMORYSTATUSEX,
};
use windows_sys::Win32::System::Threading::{ALL_PROCESSOR_GROUPS, GetActiveProcessorCount};

use super::{check, wide};

/// Bytes of physical memory.
pub fn memory() -> io::Result<u64> {
    let mut status = MEMORYSTATUSEX {
        dwLength: size_of::<MEMORYSTATUSEX>() as u32,
        ..Default::default()
    };
    // SAFETY: the structure says how long it is.
    check(unsafe { GlobalMemoryStatusEx(&mut status) })?;
    Ok(status.ullTotalPhys)
}

/// Every processor, whether or not this process may use it.
pub fn processors() -> u32 {
    // SAFETY: the argument is a number.
    unsafe { GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) }.max(1)
}

/// Where Windows is installed, whatever `SystemRoot` says.
pub fn windows_directory() -> io::Result<PathBuf> {
    let mut units = [0; 260];
    // SAFETY: the buffer has the room that is declared.
    let length = unsafe { GetSystemWindowsDirectoryW(units.as_mut_ptr(), units.len() as u32) };
    let path = units.get(..length as usize).filter(|path| !path.is_empty());
    Ok(OsString::from_wide(path.ok_or_else(io::Error::last_os_error)?).into())
}

/// How many more bytes this user may put on the disk that holds `directory`.
pub fn free_space(directory: &Path) -> io::Result<u64> {
    let (directory, mut free) = (wide(directory)?, 0);
    // SAFETY: the path ends in NUL, and the other answers may be left out.
    check(unsafe { GetDiskFreeSpaceExW(directory.as_ptr(), &mut free, null_mut(), null_mut()) })?;
    Ok(free)
}
