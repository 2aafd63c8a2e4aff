//! Who a process is.

use std::io;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::Security::{
    CopySid, GetTokenInformation, PSID, SECURITY_MAX_SID_SIZE, TOKEN_INFORMATION_CLASS,
    TOKEN_QUERY, TokenAppContainerSid, TokenCapabilities, TokenIsAppContainer, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{adopt, check, raw};

/// A security identifier, padded with zeros.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sid([u32; SECURITY_MAX_SID_SIZE as usize / 4]);

impl Sid {
    /// The user that this process runs as.
    pub fn of_caller() -> io::Result<Sid> {
        // SAFETY: the call has no arguments, and cannot fail.
        sid_in(unsafe { GetCurrentProcess() }, TokenUser)
    }

    /// # Safety
    ///
    /// `sid` is null or points at a SID.
    pub(super) unsafe fn copy_of(sid: PSID) -> io::Result<Sid> {
        if sid.is_null() {
            return Err(io::Error::other("Windows gave no identity"));
        }
        let mut copy = Sid(Default::default());
        // SAFETY: the copy has room for the largest SID.
        check(unsafe { CopySid(SECURITY_MAX_SID_SIZE, copy.0.as_mut_ptr().cast(), sid) })?;
        Ok(copy)
    }

    /// Windows asks for a mutable pointer even where it only reads.
    pub(super) fn as_ptr(&self) -> PSID {
        self.0.as_ptr().cast_mut().cast()
    }
}

/// Whether `process` is in the AppContainer `sid` and has no capability.
pub(super) fn is_contained(process: HANDLE, sid: &Sid) -> io::Result<bool> {
    // Both answers begin with a 32-bit number.
    let number = |class| query(process, class, |answer| Ok(answer[0] as u32));
    Ok(number(TokenIsAppContainer)? != 0
        && sid_in(process, TokenAppContainerSid)? == *sid
        && number(TokenCapabilities)? == 0)
}

fn sid_in(process: HANDLE, class: TOKEN_INFORMATION_CLASS) -> io::Result<Sid> {
    // SAFETY: both classes begin with a pointer, null or to a SID further on in the answer.
    query(process, class, |answer| unsafe {
        Sid::copy_of(answer[0] as PSID)
    })
}

fn query<T>(
    process: HANDLE,
    class: TOKEN_INFORMATION_CLASS,
    read: impl FnOnce(&[usize]) -> io::Result<T>,
) -> io::Result<T> {
    let (mut token, mut answer, mut length) = (null_mut(), [0usize; 128], 0);
    let room = match class == TokenIsAppContainer {
        true => size_of::<u32>(),
        false => size_of_val(&answer),
    };
    // SAFETY: the token is new, and `answer` has the room that is declared.
    unsafe {
        check(OpenProcessToken(process, TOKEN_QUERY, &mut token))?;
        let (token, place) = (adopt(token)?, answer.as_mut_ptr().cast());
        let room = room as u32;
        check(GetTokenInformation(
            raw(&token),
            class,
            place,
            room,
            &mut length,
        ))?;
    }
    read(&answer)
}

#[cfg(test)]
mod tests;
