//! Starting the command.

use core::convert::Infallible;
use core::ffi::CStr;

use crate::calls::{self, EACCES, EINVAL, EMFILE, ENOENT, ENOTDIR, Owned, Result, call, out, raw};
use crate::channel::{self, SOCKET};
use crate::files::{self, AT_FDCWD, O_CLOEXEC, O_NOCTTY, O_RDWR};
use crate::numbers::*;
use crate::wire::{FIRST_MADE, Fd, MAX_SENT, NONE, Wire};

pub const TIOCGPTPEER: u32 = 0x5441;

pub struct Command {
    pub programs: &'static [u8],
    pub arguments: &'static [u8],
    pub environment: &'static [u8],
    pub descriptors: &'static [u8],
    pub terminal: Fd,
    pub stack: u64,
    /// Whether other commands run beside it, in a box.
    pub has_leader: bool,
}

pub fn open_terminal(master_number: Fd, terminal_number: Fd) -> Result<()> {
    const TIOCSPTLCK: u32 = 0x4004_5431;
    let flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    let master = files::open(AT_FDCWD, c"/dev/ptmx", flags)?;
    call!(IOCTL, master.0, TIOCSPTLCK, &[0i32])?;
    let terminal = Owned::from(call!(IOCTL, master.0, TIOCGPTPEER, flags))?;
    take_terminal(terminal.0)?;
    master.place(master_number)?;
    terminal.place(terminal_number)
}

pub fn take_terminal(terminal: Fd) -> Result<()> {
    const TIOCSCTTY: u32 = 0x540e;
    call!(IOCTL, terminal, TIOCSCTTY, 0).map(drop)
}

pub fn limit_processes(count: u64) -> Result<()> {
    const RLIMIT_NPROC: usize = 6;
    let mut limits = [0u64; 2];
    // SAFETY: `limits` is a `struct rlimit64`.
    unsafe { raw(PRLIMIT64, &[0, RLIMIT_NPROC, 0, out(&mut limits)]) }?;
    let lowered = limits.map(|limit| limit.min(count));
    call!(PRLIMIT64, 0, RLIMIT_NPROC, &lowered, 0).map(drop)
}

/// Forks the command, and returns its id. If it cannot start, it reports `step` as failed.
/// The child first runs `prepare`, with its socket to the library.
pub fn start(command: &Command, step: u32, prepare: &dyn Fn(Fd)) -> Result<i32> {
    let (pid, socket) = fork(prepare)?;
    if pid == 0 {
        let Err(errno) = execute(command);
        channel::fail_on(socket.0, step, errno);
    }
    // The child does the same: a signal for its group must not arrive before the group exists.
    let _ = call!(SETPGID, pid, pid);
    Ok(pid)
}

/// Forks a child that has run `prepare` on a copy of the library's socket.
pub fn fork(prepare: &dyn Fn(Fd)) -> Result<(i32, Owned)> {
    let (socket, pid) = (duplicate_high(SOCKET)?, calls::fork(0)?);
    if pid == 0 {
        prepare(socket.0);
    }
    Ok((pid, socket))
}

fn execute(command: &Command) -> Result<Infallible> {
    take_foreground(command.terminal)?;
    calls::block_only(0);
    lower_priority();
    forbid_core_dumps()?;
    forbid_higher_priority()?;
    limit_stack(command.stack)?;
    arrange_descriptors(command.descriptors)?;
    let arguments = pointers(command.arguments)?;
    let environment = pointers(command.environment)?;
    // Init may need to read the program's name. In a box, another command could take the socket.
    if !command.has_leader {
        call!(PRCTL, crate::identity::PR_SET_DUMPABLE, 1)?;
    }
    let mut programs = command.programs;
    let mut failure = ENOENT;
    while let Some(program) = <&CStr>::take(&mut programs) {
        // With a sixth argument of its own, this call is held for a trace too.
        match call!(EXECVE, program, arguments, environment, 0, 0, 0) {
            Ok(_) | Err(ENOENT | ENOTDIR) => {}
            Err(EACCES) => failure = EACCES,
            Err(errno) => return Err(errno),
        }
    }
    Err(failure)
}

fn take_foreground(terminal: Fd) -> Result<()> {
    call!(SETPGID, 0, 0)?;
    set_foreground(terminal)
}

/// Gives the terminal, if there is one, to this process's group.
pub fn set_foreground(terminal: Fd) -> Result<()> {
    const SIGTTOU: i32 = 22;
    const TIOCSPGRP: u32 = 0x5410;
    if terminal != NONE {
        calls::block(calls::signal_set(SIGTTOU));
        call!(IOCTL, terminal, TIOCSPGRP, &[call!(GETPID)? as i32])?;
    }
    Ok(())
}

/// Takes a priority one step below the caller's.
fn lower_priority() {
    // The kernel answers 20 minus the nice value.
    if let Ok(inverted) = call!(GETPRIORITY, 0, 0) {
        let _ = call!(SETPRIORITY, 0, 0, 21 - inverted as i32);
    }
}

/// A real-time process is not held to a cgroup's processor ceiling, and its children inherit that.
pub fn leave_real_time() -> Result<()> {
    const SCHED_OTHER: i32 = 0;
    const SCHED_FIFO: usize = 1;
    const SCHED_RR: usize = 2;
    match call!(SCHED_GETSCHEDULER, 0) {
        Ok(SCHED_FIFO | SCHED_RR) => call!(SCHED_SETSCHEDULER, 0, SCHED_OTHER, &[0i32]).map(drop),
        _ => Ok(()),
    }
}

/// Or the command could become real-time itself.
fn forbid_higher_priority() -> Result<()> {
    const RLIMIT_NICE: usize = 13;
    const RLIMIT_RTPRIO: usize = 14;
    call!(PRLIMIT64, 0, RLIMIT_NICE, &[0u64; 2], 0)?;
    call!(PRLIMIT64, 0, RLIMIT_RTPRIO, &[0u64; 2], 0).map(drop)
}

fn limit_stack(bytes: u64) -> Result<()> {
    const RLIMIT_STACK: usize = 3;
    match bytes {
        0 => Ok(()),
        _ => call!(PRLIMIT64, 0, RLIMIT_STACK, &[bytes; 2], 0).map(drop),
    }
}

/// The host may pipe dumps to a program of its own. A limit of one byte is the value that the
/// kernel honours for pipes as well as files; where the hard limit is zero, zero must do.
fn forbid_core_dumps() -> Result<()> {
    const RLIMIT_CORE: usize = 4;
    let set = |bytes: u64| call!(PRLIMIT64, 0, RLIMIT_CORE, &[bytes; 2], 0);
    set(1).or_else(|_| set(0)).map(drop)
}

/// A copy of `fd`, at a number that none of the command's will take.
fn duplicate_high(fd: Fd) -> Result<Owned> {
    const F_DUPFD_CLOEXEC: i32 = 1030;
    let copy = call!(FCNTL, fd, F_DUPFD_CLOEXEC, FIRST_MADE);
    // That number is past the limit on open files.
    Owned::from(copy.map_err(|errno| if errno == EINVAL { EMFILE } else { errno }))
}

fn arrange_descriptors(mut wanted: &[u8]) -> Result<()> {
    const CLOSE_RANGE_CLOEXEC: i32 = 4;
    let mut copies = [NONE; MAX_SENT];
    let mut count = 0;
    while let Some(fd) = Fd::take(&mut wanted) {
        *copies.get_mut(count).ok_or(EINVAL)? = duplicate_high(fd)?.leak();
        count += 1;
    }
    for (number, &fd) in copies[..count].iter().enumerate() {
        call!(DUP3, fd, number, 0)?;
    }
    call!(CLOSE_RANGE, count, u32::MAX, CLOSE_RANGE_CLOEXEC).map(drop)
}

/// The null-ended array that `execve` takes, for a list of NUL-ended texts.
fn pointers(mut list: &'static [u8]) -> Result<&'static [usize]> {
    let count = list.iter().filter(|&&byte| byte == 0).count();
    let array = calls::map((count + 1) * size_of::<usize>(), NONE)?;
    for pointer in array.iter_mut() {
        *pointer = <&CStr>::take(&mut list).map_or(0, |text| text.as_ptr() as usize);
    }
    Ok(array)
}
