//! Ties a process group on the host to this process's life.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

/// The group is killed if this process ends, in any way, while it holds this.
#[derive(Debug)]
pub struct Tether {
    _pipe: system::KillOnClose,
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
        let pipe = system::KillOnClose::new()?;
        let attach = pipe.attacher();
        // These copies lie above the numbers that they will take. Filling those numbers too keeps
        // the standard library from putting its own channel there.
        let first_free = 3 + others.len() as RawFd;
        let copy =
            |lowest| (others.iter()).map(move |fd| rustix::io::fcntl_dupfd_cloexec(fd, lowest));
        let copies: Vec<_> = copy(first_free).chain(copy(3)).collect::<Result<_, _>>()?;
        let high: Vec<RawFd> = copies[..others.len()]
            .iter()
            .map(AsRawFd::as_raw_fd)
            .collect();
        // SAFETY: the closure only makes system calls, and so neither allocates nor locks.
        unsafe { command.pre_exec(move || prepare(&attach, on_terminal, &high)) };
        Ok((command.spawn()?, Tether { _pipe: pipe }))
    }
}

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    }
}

fn prepare(
    attach: impl Fn(libc::pid_t) -> io::Result<()>,
    on_terminal: bool,
    others: &[RawFd],
) -> io::Result<()> {
    // SAFETY: every argument is a number, and the child has its own copy of each descriptor.
    unsafe {
        attach(check(libc::setsid())?)?;
        if on_terminal {
            check(libc::ioctl(0, libc::TIOCSCTTY as _, 0))?;
        }
        libc::nice(1);
        system::close_others_on_exec()?;
        (others.iter().zip(3..))
            .try_for_each(|(&fd, number)| check(libc::dup2(fd, number)).map(drop))?;
    }
    if let Some(limit) = crate::open_files::original() {
        rustix::process::setrlimit(rustix::process::Resource::Nofile, limit)?;
    }
    Ok(())
}
