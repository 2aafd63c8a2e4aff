//! Answering a held call that init has passed on.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use libc::*;
use rustix::io::Errno;

use crate::wire::{Passed, Wire};

/// Which call it is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each has its call's name")]
pub enum Call {
    Socket,
    Bind,
    Listen,
    Connect,
    GetSockName,
    GetPeerName,
    SetSockOpt,
    RecvFrom,
    RecvMsg,
}

/// A thread of the command's waits until this is answered.
#[derive(Debug)]
pub struct Held {
    listener: Arc<OwnedFd>,
    id: u64,
    /// The caller's id.
    pub thread: u32,
    /// What it has called.
    pub call: Call,
    /// Its registers. Whatever they point at, the command can change at any time.
    pub arguments: [u64; 6],
}

impl Held {
    /// None for a message that is no such call.
    pub fn of(mut message: &[u8], listener: &Arc<OwnedFd>) -> Option<Held> {
        #[rustfmt::skip]
        let Passed::Call { id, thread, number, a, b, c, d, e, f } = Passed::take(&mut message)?;
        let calls = [
            (SYS_socket, Call::Socket),
            (SYS_bind, Call::Bind),
            (SYS_listen, Call::Listen),
            (SYS_connect, Call::Connect),
            (SYS_getsockname, Call::GetSockName),
            (SYS_getpeername, Call::GetPeerName),
            (SYS_setsockopt, Call::SetSockOpt),
            (SYS_recvfrom, Call::RecvFrom),
            (SYS_recvmsg, Call::RecvMsg),
        ];
        let (_, call) = calls.into_iter().find(|it| it.0 == c_long::from(number))?;
        let (listener, arguments) = (listener.clone(), [a, b, c, d, e, f]);
        Some(Held {
            listener,
            id,
            thread,
            call,
            arguments,
        })
    }

    /// Ends the call with this result.
    pub fn answer(&self, result: io::Result<i64>) {
        let error = |error: &io::Error| -error.raw_os_error().unwrap_or(EIO);
        self.respond(
            result.as_ref().err().map_or(0, error),
            result.unwrap_or(0),
            0,
        );
    }

    /// Has the kernel make the call. That is safe only for one that may do anything that it can.
    pub fn let_continue(&self) {
        self.respond(0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// Adds a descriptor to the caller's, and returns its number there.
    pub fn give(&self, fd: BorrowedFd<'_>, closes_on_exec: bool) -> io::Result<i32> {
        const NOTIF_ADDFD: u32 = 0x4018_2103;
        let flags = if closes_on_exec { O_CLOEXEC } else { 0 };
        self.ask(
            NOTIF_ADDFD,
            &[self.id, (fd.as_raw_fd() as u64) << 32, (flags as u64) << 32],
        )
    }

    /// Fills `buffer` from the caller's memory.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let read = self.memory()?.read_exact_at(buffer, address);
        read.map_err(|_| Errno::FAULT.into())
    }

    /// Writes to the caller's memory.
    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let written = self.memory()?.write_all_at(bytes, address);
        written.map_err(|_| Errno::FAULT.into())
    }

    /// If the call is still held once this is open, the thread's id named no other process.
    fn memory(&self) -> io::Result<File> {
        const NOTIF_ID_VALID: u32 = 0x4008_2102;
        let path = format!("/proc/{}/mem", self.thread);
        let memory = File::options().read(true).write(true).open(path)?;
        self.ask(NOTIF_ID_VALID, &[self.id, 0, 0]).map(|_| memory)
    }

    /// A caller that has been killed needs no answer.
    fn respond(&self, error: i32, value: i64, flags: u32) {
        const NOTIF_SEND: u32 = 0xc018_2101;
        let last = u64::from(error as u32) | u64::from(flags) << 32;
        let _ = self.ask(NOTIF_SEND, &[self.id, value as u64, last]);
    }

    fn ask(&self, request: u32, words: &[u64; 3]) -> io::Result<i32> {
        let fd = self.listener.as_fd().as_raw_fd();
        // SAFETY: each of these requests reads at most three words, and writes none.
        let ask = || match unsafe { ioctl(fd, request as _, words.as_ptr()) } {
            -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
            answer => Ok(answer),
        };
        Ok(rustix::io::retry_on_intr(ask)?)
    }
}
