//! Whether anyone has a file open for writing.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

const F_SETSIG: libc::c_int = 10;

/// It asks for a read lease, which the kernel refuses while there is a writer or a writable mapping.
/// `file` is open for reading. Where no lease can be had at all, the answer is no.
pub fn has_writer(file: BorrowedFd<'_>) -> bool {
    // SAFETY: none of these requests takes a pointer.
    let ask =
        |request, value: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), request, value) };
    // A writer who comes meanwhile would cause `SIGIO`, which kills. This one is ignored.
    if ask(F_SETSIG, libc::SIGURG) != 0 {
        return false;
    }
    if ask(libc::F_SETLEASE, libc::F_RDLCK) != 0 {
        return io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN);
    }
    ask(libc::F_SETLEASE, libc::F_UNLCK);
    false
}
