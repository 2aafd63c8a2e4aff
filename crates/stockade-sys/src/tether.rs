//! Ties a process group on the host to this process's life, with no process to watch over it.
//!
//! When one end of a pipe closes, the kernel signals the owner of the other. Here the signal is
//! `SIGKILL`, the owner of both ends is the group, and only this process holds them.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

/// The same on every architecture that Stockade runs on, and missing from the `libc` crate.
const F_SETSIG: libc::c_int = 10;

/// The group is killed when this is dropped, or when this process ends in any way.
#[derive(Debug)]
pub struct Tether {
    _pipe: (PipeReader, PipeWriter),
}

impl Tether {
    /// Starts `command` in a session of its own, one step lower in priority, with no descriptor but
    /// its streams. With `on_terminal`, its standard input becomes its controlling terminal.
    pub fn spawn(command: Command, on_terminal: bool) -> io::Result<(Child, Tether)> {
        Tether::spawn_with(command, on_terminal, &[])
    }

    /// The same, with `others` as its descriptors 3, 4 and so on.
    pub fn spawn_with(
        mut command: Command,
        on_terminal: bool,
        others: &[BorrowedFd<'_>],
    ) -> io::Result<(Child, Tether)> {
        let pipe = io::pipe()?;
        let ends = [pipe.0.as_raw_fd(), pipe.1.as_raw_fd()];
        // These copies lie above the numbers that they will take. Filling those numbers too keeps
        // the standard library from putting its own channel there.
        let first_free = 3 + others.len() as RawFd;
        let copy =
            |lowest| (others.iter()).map(move |fd| rustix::io::fcntl_dupfd_cloexec(fd, lowest));
        let copies: Vec<_> = copy(first_free).chain(copy(3)).collect::<Result<_, _>>()?;
        let lifted: Vec<RawFd> = copies[..others.len()]
            .iter()
            .map(AsRawFd::as_raw_fd)
            .collect();
        // SAFETY: the closure only makes system calls, and so neither allocates nor locks.
        unsafe { command.pre_exec(move || prepare(ends, on_terminal, &lifted)) };
        Ok((command.spawn()?, Tether { _pipe: pipe }))
    }
}

fn prepare(ends: [RawFd; 2], on_terminal: bool, others: &[RawFd]) -> io::Result<()> {
    let check = |result: libc::c_int| match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    };
    // SAFETY: every argument is a number, and the child has its own copy of each descriptor.
    unsafe {
        let group = check(libc::setsid())?;
        for end in ends {
            check(libc::fcntl(end, libc::F_SETOWN, -group))?;
            check(libc::fcntl(end, F_SETSIG, libc::SIGKILL))?;
            check(libc::fcntl(end, libc::F_SETFL, libc::O_ASYNC))?;
        }
        if on_terminal {
            check(libc::ioctl(0, libc::TIOCSCTTY, 0))?;
        }
        libc::nice(1);
        let mark = libc::CLOSE_RANGE_CLOEXEC;
        check(libc::syscall(libc::SYS_close_range, 3, u32::MAX, mark) as libc::c_int)?;
        (others.iter().zip(3..))
            .try_for_each(|(&fd, number)| check(libc::dup2(fd, number)).map(drop))
    }
}
