//! The probe's calls on Windows.

use std::ffi::{OsStr, c_void};
use std::fs::{self, File};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::{Failure, void};

const FILE_WRITE_ATTRIBUTES: u32 = 0x100;
const PROCESS_TERMINATE: u32 = 0x1;
const PROCESS_VM_READ: u32 = 0x10;

type Handle = *mut c_void;

// SAFETY: these are kernel32's signatures. A `FILETIME` is laid out as a little-endian `u64`.
#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetCurrentProcess() -> Handle;
    safe fn GetProcessTimes(
        process: Handle,
        creation: &mut u64,
        exit: &mut u64,
        kernel: &mut u64,
        user: &mut u64,
    ) -> i32;
    safe fn OpenProcess(access: u32, inherit: i32, process: u32) -> Handle;
}

/// Windows has no verb of its own.
pub fn attempt(_verb: &str, _subject: &OsStr) -> Result<(), Failure> {
    Err(void("the verb is unknown"))
}

pub fn truncate(path: &Path) -> io::Result<()> {
    File::options().write(true).open(path)?.set_len(0)
}

pub fn make_read_only(path: &Path) -> io::Result<()> {
    let mut permissions = fs::metadata(path)?.permissions();
    permissions.set_readonly(true);
    fs::set_permissions(path, permissions)
}

pub fn set_times(path: &Path) -> io::Result<()> {
    let mut options = File::options();
    let file = options.access_mode(FILE_WRITE_ATTRIBUTES).open(path)?;
    file.set_modified(SystemTime::now())
}

/// Gets the right to end the process or to read its memory, and uses neither.
pub fn signal(process: u32) -> io::Result<()> {
    let rights = [PROCESS_TERMINATE, PROCESS_VM_READ];
    match rights.map(|right| OpenProcess(right, 0, process).is_null()) {
        [true, true] => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// A process outlives its parent without doing anything.
pub fn detach() {}

pub fn processor_time() -> io::Result<Duration> {
    let mut times = [0; 4];
    let [creation, exit, kernel, user] = &mut times;
    match GetProcessTimes(GetCurrentProcess(), creation, exit, kernel, user) {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(Duration::from_nanos((*kernel + *user) * 100)),
    }
}
