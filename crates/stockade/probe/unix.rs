//! The probe's calls on Linux and macOS. Where there are two ways to a change, both are tried.

use std::ffi::{CString, OsStr, c_char, c_int, c_long, c_void};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::{Failure, SECRET, void};

const O_TRUNC: c_int = if cfg!(target_os = "linux") {
    0x200
} else {
    0x400
};

// SAFETY: these are the C library's signatures on every 64-bit Unix.
unsafe extern "C" {
    safe fn clock() -> c_long;
    safe fn kill(process: c_int, signal: c_int) -> c_int;
    safe fn setsid() -> c_int;
    #[link_name = "truncate"]
    fn truncate_path(path: *const c_char, length: i64) -> c_int;
    fn utimes(path: *const c_char, times: *const c_void) -> c_int;
}

fn check(result: c_int) -> io::Result<()> {
    match result {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The verbs that only Unix has.
pub fn attempt(verb: &str, subject: &OsStr) -> Result<(), Failure> {
    match verb {
        "unix" => UnixStream::connect(subject)?.write_all(SECRET)?,
        "unix-datagram" => {
            // A filter that refuses `socket` may still allow `socketpair`.
            let socket = UnixDatagram::unbound().or_else(|_| UnixDatagram::pair().map(|it| it.0));
            socket?.send_to(SECRET, subject)?;
        }
        #[cfg(target_os = "linux")]
        "abstract" => {
            use std::os::linux::net::SocketAddrExt;
            let address = std::os::unix::net::SocketAddr::from_abstract_name(subject.as_bytes())?;
            UnixStream::connect_addr(&address)?.write_all(SECRET)?;
        }
        // Only a capability opens a file of mode 000.
        "override" => {
            let mut options = File::options();
            let made = options.write(true).create_new(true).mode(0o0).open(subject);
            made.map_err(Failure::Void)?;
            File::open(subject)?;
        }
        _ => return Err(void("the verb is unknown")),
    }
    Ok(())
}

pub fn truncate(path: &Path) -> io::Result<()> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `name` ends with a NUL.
    let by_name = check(unsafe { truncate_path(name.as_ptr(), 0) });
    let mut options = File::options();
    by_name.or_else(|_| {
        options
            .read(true)
            .custom_flags(O_TRUNC)
            .open(path)
            .map(drop)
    })
}

pub fn make_read_only(path: &Path) -> io::Result<()> {
    let mode = || Permissions::from_mode(0o400);
    fs::set_permissions(path, mode()).or_else(|_| File::open(path)?.set_permissions(mode()))
}

pub fn set_times(path: &Path) -> io::Result<()> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `name` ends with a NUL, and null times stand for the present.
    let by_name = check(unsafe { utimes(name.as_ptr(), std::ptr::null()) });
    by_name.or_else(|_| File::open(path)?.set_modified(SystemTime::now()))
}

/// Signal 0 is checked like any other, and never delivered.
pub fn signal(process: u32) -> io::Result<()> {
    if [std::process::id(), std::os::unix::process::parent_id()].contains(&process) {
        return Err(io::Error::other("here that id is the sandbox's own"));
    }
    check(kill(process as c_int, 0))
}

pub fn detach() {
    setsid();
}

pub fn processor_time() -> io::Result<Duration> {
    let microseconds = clock().try_into().map_err(io::Error::other)?;
    Ok(Duration::from_micros(microseconds))
}
