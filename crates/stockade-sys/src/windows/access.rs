//! Editing access lists. Windows carries each change to everything beneath a directory.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ACCESS_MODE, EXPLICIT_ACCESS_W, GRANT_ACCESS, GetSecurityInfo, REVOKE_ACCESS, SE_FILE_OBJECT,
    SetEntriesInAclW, SetSecurityInfo, TRUSTEE_IS_SID, TRUSTEE_W,
};
use windows_sys::Win32::Security::{
    ACL, DACL_SECURITY_INFORMATION, GetSecurityDescriptorControl, INHERIT_ONLY, NO_INHERITANCE,
    PROTECTED_DACL_SECURITY_INFORMATION, SE_DACL_PROTECTED, SUB_CONTAINERS_AND_OBJECTS_INHERIT,
};
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_ALL_ACCESS, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_GENERIC_EXECUTE, FILE_GENERIC_READ, FILE_GENERIC_WRITE, FILE_LIST_DIRECTORY,
    FILE_READ_ATTRIBUTES, READ_CONTROL, WRITE_DAC,
};

use super::{Sid, raw};

const READ: u32 = FILE_GENERIC_READ | FILE_GENERIC_EXECUTE;
const WRITE: u32 = READ | FILE_GENERIC_WRITE;

/// Lets `sid` read and run what is at and beneath `path`, and change it too if `writes`. It never
/// gets the right to change an access list, or to remove `path` itself.
pub fn grant(path: &Path, sid: &Sid, writes: bool) -> io::Result<()> {
    let target = open(path)?;
    let reach = match target.metadata()?.is_dir() {
        true => SUB_CONTAINERS_AND_OBJECTS_INHERIT,
        false => NO_INHERITANCE,
    };
    let rights = if writes { WRITE } else { READ };
    let mut entries = vec![entry(sid, GRANT_ACCESS, rights, reach)];
    if writes && reach != NO_INHERITANCE {
        entries.push(entry(sid, GRANT_ACCESS, DELETE, reach | INHERIT_ONLY));
    }
    edit(&target, &entries)
}

/// Takes back all that `sid` was granted at `path`.
pub fn revoke(path: &Path, sid: &Sid) -> io::Result<()> {
    let nothing = entry(sid, REVOKE_ACCESS, 0, NO_INHERITANCE);
    edit(&open(path)?, &[nothing])
}

/// Leaves a directory open to this process's user alone.
pub fn make_private(directory: &Path) -> io::Result<()> {
    let (user, reach) = (Sid::of_caller()?, SUB_CONTAINERS_AND_OBJECTS_INHERIT);
    let everything = entry(&user, GRANT_ACCESS, FILE_ALL_ACCESS, reach);
    let inherit_nothing = PROTECTED_DACL_SECURITY_INFORMATION;
    // SAFETY: a null list is allowed.
    unsafe { store(&open(directory)?, null(), &[everything], inherit_nothing) }
}

/// A link that was put in the path's place is not followed.
fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .access_mode(READ_CONTROL | WRITE_DAC | FILE_READ_ATTRIBUTES | FILE_LIST_DIRECTORY)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT)
        .open(path)
}

/// The entry points at `sid`, which must outlive it.
fn entry(sid: &Sid, mode: ACCESS_MODE, rights: u32, reach: u32) -> EXPLICIT_ACCESS_W {
    EXPLICIT_ACCESS_W {
        grfAccessPermissions: rights,
        grfAccessMode: mode,
        grfInheritance: reach,
        Trustee: TRUSTEE_W {
            TrusteeForm: TRUSTEE_IS_SID,
            ptstrName: sid.as_ptr().cast(),
            ..TRUSTEE_W::default()
        },
    }
}

fn edit(target: &File, entries: &[EXPLICIT_ACCESS_W]) -> io::Result<()> {
    let (mut list, mut descriptor) = (null_mut(), null_mut());
    // SAFETY: `list` points into `descriptor`, which is freed after its last use.
    unsafe {
        succeeds(GetSecurityInfo(
            raw(target),
            SE_FILE_OBJECT,
            DACL_SECURITY_INFORMATION,
            null_mut(),
            null_mut(),
            &mut list,
            null_mut(),
            &mut descriptor,
        ))?;
        let (mut control, mut revision) = (0, 0);
        GetSecurityDescriptorControl(descriptor, &mut control, &mut revision);
        // A list that inherited nothing must stay so.
        let flags = match control & SE_DACL_PROTECTED {
            0 => 0,
            _ => PROTECTED_DACL_SECURITY_INFORMATION,
        };
        // No list means no restriction, and one made of our entries would shut everyone else out.
        let stored = match list.is_null() {
            true => Err(io::ErrorKind::Unsupported.into()),
            false => store(target, list, entries, flags),
        };
        LocalFree(descriptor);
        stored
    }
}

/// # Safety
///
/// `old` is null or points at an access list.
unsafe fn store(
    target: &File,
    old: *const ACL,
    entries: &[EXPLICIT_ACCESS_W],
    flags: u32,
) -> io::Result<()> {
    let (count, mut new) = (entries.len() as u32, null_mut());
    let what = DACL_SECURITY_INFORMATION | flags;
    // SAFETY: the entries' SIDs are alive, and `new` is freed after its last use.
    unsafe {
        succeeds(SetEntriesInAclW(count, entries.as_ptr(), old, &mut new))?;
        // To store a null list would be to let everyone in.
        if new.is_null() {
            return Err(io::Error::other("its access list would be empty"));
        }
        let (target, none) = (raw(target), null_mut());
        let code = SetSecurityInfo(target, SE_FILE_OBJECT, what, none, none, new, null());
        LocalFree(new.cast());
        succeeds(code)
    }
}

fn succeeds(code: u32) -> io::Result<()> {
    match code {
        0 => Ok(()),
        _ => Err(io::Error::from_raw_os_error(code as i32)),
    }
}
