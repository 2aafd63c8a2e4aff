//! Windows's error codes under their Unix names.

use std::io::{self, ErrorKind};

pub type Result<T> = std::result::Result<T, Errno>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(i32);

impl Errno {
    pub const NOENT: Errno = Errno(2); // ERROR_FILE_NOT_FOUND
    pub const MFILE: Errno = Errno(4); // ERROR_TOO_MANY_OPEN_FILES
    pub const ACCESS: Errno = Errno(5); // ERROR_ACCESS_DENIED
    pub const NOMEM: Errno = Errno(8); // ERROR_NOT_ENOUGH_MEMORY
    pub const XDEV: Errno = Errno(17); // ERROR_NOT_SAME_DEVICE
    pub const ROFS: Errno = Errno(19); // ERROR_WRITE_PROTECT
    pub const OPNOTSUPP: Errno = Errno(50); // ERROR_NOT_SUPPORTED
    pub const NXIO: Errno = Errno(55); // ERROR_DEV_NOT_EXIST
    pub const INVAL: Errno = Errno(87); // ERROR_INVALID_PARAMETER
    pub const NOSPC: Errno = Errno(112); // ERROR_DISK_FULL
    pub const EXIST: Errno = Errno(183); // ERROR_ALREADY_EXISTS
    pub const NOEXEC: Errno = Errno(193); // ERROR_BAD_EXE_FORMAT
    pub const TOOBIG: Errno = Errno(206); // ERROR_FILENAME_EXCED_RANGE
    pub const NOTDIR: Errno = Errno(267); // ERROR_DIRECTORY
    pub const ISDIR: Errno = Errno(336); // ERROR_DIRECTORY_NOT_SUPPORTED
    pub const IO: Errno = Errno(1117); // ERROR_IO_DEVICE
    pub const MLINK: Errno = Errno(1142); // ERROR_TOO_MANY_LINKS
    pub const DQUOT: Errno = Errno(1295); // ERROR_DISK_QUOTA_EXCEEDED
    pub const PERM: Errno = Errno(1314); // ERROR_PRIVILEGE_NOT_HELD
    pub const NFILE: Errno = Errno(1450); // ERROR_NO_SYSTEM_RESOURCES
    pub const LOOP: Errno = Errno(1921); // ERROR_CANT_RESOLVE_FILENAME
    const BAD_NAME: Errno = Errno(123); // ERROR_INVALID_NAME

    pub fn from_io_error(error: &io::Error) -> Option<Errno> {
        Some(match error.raw_os_error()? {
            1 => Errno::OPNOTSUPP, // ERROR_INVALID_FUNCTION
            3 => Errno::NOENT,     // ERROR_PATH_NOT_FOUND
            80 => Errno::EXIST,    // ERROR_FILE_EXISTS
            4390 => Errno::INVAL,  // ERROR_NOT_A_REPARSE_POINT
            code => Errno(code),
        })
    }
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Errno {
        Errno::from_io_error(&error).unwrap_or(match error.kind() {
            ErrorKind::InvalidFilename => Errno::BAD_NAME,
            _ => Errno::INVAL,
        })
    }
}

impl From<Errno> for io::Error {
    fn from(errno: Errno) -> io::Error {
        io::Error::from_raw_os_error(errno.0)
    }
}
