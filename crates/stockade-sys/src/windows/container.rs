//! AppContainer profiles.
//!
//! The calls are looked up at run time, so that on a system without them Stockade can still start,
//! and refuse.

use std::ffi::CStr;
use std::io;
use std::mem::transmute;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Security::{FreeSid, PSID, SID_AND_ATTRIBUTES};
use windows_sys::Win32::System::LibraryLoader::{
    GetProcAddress, LOAD_LIBRARY_SEARCH_SYSTEM32, LoadLibraryExW,
};
use windows_sys::core::{HRESULT, PCWSTR, w};

use super::{Sid, check, wide};

type Unknown = unsafe extern "system" fn() -> isize;
type Create = unsafe extern "system" fn(
    PCWSTR,
    PCWSTR,
    PCWSTR,
    *const SID_AND_ATTRIBUTES,
    u32,
    *mut PSID,
) -> HRESULT;
type Derive = unsafe extern "system" fn(PCWSTR, *mut PSID) -> HRESULT;
type Delete = unsafe extern "system" fn(PCWSTR) -> HRESULT;

/// An AppContainer, by name. Its profile is a directory and a registry key of its own.
#[derive(Debug)]
pub struct AppContainer<'a>(pub &'a str);

impl AppContainer<'_> {
    /// Makes the profile, with no capabilities. It fails if the name is taken.
    pub fn create(&self) -> io::Result<()> {
        let (name, mut sid) = (wide(self.0)?, null_mut());
        let (name, title) = (name.as_ptr(), w!("A command that Stockade confines"));
        // SAFETY: that is the function's signature. The strings outlive the call.
        unsafe {
            let create = transmute::<Unknown, Create>(find(c"CreateAppContainerProfile")?);
            succeeds(create(name, name, title, null(), 0, &mut sid))?;
            FreeSid(sid);
        }
        Ok(())
    }

    /// The identity that the name stands for, whether or not it has a profile.
    pub fn sid(&self) -> io::Result<Sid> {
        let (name, mut sid) = (wide(self.0)?, null_mut());
        let derive = find(c"DeriveAppContainerSidFromAppContainerName")?;
        // SAFETY: that is the function's signature. On success it gives a SID for us to free.
        unsafe {
            succeeds(transmute::<Unknown, Derive>(derive)(
                name.as_ptr(),
                &mut sid,
            ))?;
            let copy = Sid::copy_of(sid);
            FreeSid(sid);
            copy
        }
    }

    /// Removes the profile and all that was written in it. It succeeds if there is none.
    pub fn delete(&self) -> io::Result<()> {
        let (name, delete) = (wide(self.0)?, find(c"DeleteAppContainerProfile")?);
        // SAFETY: that is the function's signature. The name outlives the call.
        succeeds(unsafe { transmute::<Unknown, Delete>(delete)(name.as_ptr()) })
    }
}

fn find(function: &CStr) -> io::Result<Unknown> {
    // SAFETY: both names end in NUL. The library is the system's own, and is never unloaded.
    let found = unsafe {
        let library = LoadLibraryExW(w!("userenv.dll"), null_mut(), LOAD_LIBRARY_SEARCH_SYSTEM32);
        check((!library.is_null()).into())?;
        GetProcAddress(library, function.as_ptr().cast())
    };
    found.ok_or_else(|| io::Error::new(io::ErrorKind::Unsupported, "this system has none"))
}

fn succeeds(result: HRESULT) -> io::Result<()> {
    const WRAPS_AN_ERROR_CODE: u32 = 0x8007;
    match result {
        0 => Ok(()),
        _ if result as u32 >> 16 == WRAPS_AN_ERROR_CODE => {
            Err(io::Error::from_raw_os_error(result & 0xffff))
        }
        _ => Err(io::Error::other(format!("Windows answered {result:#010x}"))),
    }
}
