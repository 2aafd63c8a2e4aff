//! When one end of a pipe closes, the kernel signals the owner of the other. Here the signal is
//! `SIGKILL`, the owner of both ends is the group, and only this process holds them.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsRawFd;

use super::check;

/// The same on every architecture that Stockade runs on, and missing from the `libc` crate.
const F_SETSIG: libc::c_int = 10;

#[derive(Debug)]
pub struct KillOnClose(PipeReader, PipeWriter);

impl KillOnClose {
    pub fn new() -> io::Result<KillOnClose> {
        io::pipe().map(|(reader, writer)| KillOnClose(reader, writer))
    }

    /// What the child calls with its group's id. It only makes system calls.
    pub fn attacher(&self) -> impl Fn(libc::pid_t) -> io::Result<()> + use<> {
        let ends = [self.0.as_raw_fd(), self.1.as_raw_fd()];
        move |group| {
            // SAFETY: every argument is a number, and the child has its own copy of each end.
            ends.into_iter().try_for_each(|end| unsafe {
                check(libc::fcntl(end, libc::F_SETOWN, -group))?;
                check(libc::fcntl(end, F_SETSIG, libc::SIGKILL))?;
                check(libc::fcntl(end, libc::F_SETFL, libc::O_ASYNC)).map(drop)
            })
        }
    }
}

pub fn close_others_on_exec() -> io::Result<()> {
    let mark = libc::CLOSE_RANGE_CLOEXEC;
    // SAFETY: every argument is a number, and nothing is closed yet.
    check(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, mark) } as libc::c_int)
        .map(drop)
}
