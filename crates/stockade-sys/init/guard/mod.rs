//! Init's work for a command that has Landlock and no namespaces.
//!
//! Init stays outside the command's ruleset and filter. The filter holds the calls that Landlock
//! does not judge. The command can rewrite its memory after init has read it, so a call that takes
//! a pointer never goes on by init's leave: init makes it instead, on the very object that it checked.

mod attributes;
mod held;
mod processes;
mod shared_memory;
mod sockets;

use core::ffi::CStr;

use crate::calls::{self, EINVAL, Owned, Result, call, out, raw};
use crate::channel::{self, SOCKET};
use crate::command::{self, Command};
use crate::files::O_CLOEXEC;
use crate::numbers::*;
use crate::walls;
use crate::wire::{Fd, NONE};
use held::{Held, Reply};

const EPERM: calls::Errno = 1;

/// A call that AArch64 never had gets a number that it will not see.
const fn legacy(x86_64: usize) -> usize {
    by_arch(x86_64, 0x1000 + x86_64)
}

#[derive(Clone, Copy)]
pub struct Guard {
    /// The index of the step that described it.
    pub step: u32,
    pub ruleset: Fd,
    pub filter: &'static [u8],
    pub listens: bool,
    pub changeable: &'static [u8],
    pub connectable: &'static [u8],
    pub shared_memory: &'static CStr,
}

/// Gives up every capability. Only root can empty the bounding set, and with no new privileges
/// nobody needs to.
pub fn renounce() -> Result<()> {
    const DROP_FROM_BOUNDING_SET: i32 = 24;
    let _ = (0..64).try_for_each(|it| call!(PRCTL, DROP_FROM_BOUNDING_SET, it).map(drop));
    crate::identity::drop_capabilities()
}

impl Guard {
    /// Starts the command behind its walls, and returns its id and the filter's listener.
    pub fn start(&self, command: &Command, step: u32) -> Result<(i32, Fd)> {
        const SOCKETPAIR: usize = by_arch(53, 199);
        const UNIX: usize = 1;
        const SEQPACKET: usize = 5;
        let mut ends = [NONE; 2];
        // SAFETY: `ends` has room for two descriptors.
        unsafe {
            raw(
                SOCKETPAIR,
                &[UNIX, SEQPACKET | O_CLOEXEC, 0, out(&mut ends)],
            )
        }?;
        let [ours, theirs] = ends.map(Owned);
        let pid = command::start(command, step, |library| {
            if let Err(errno) = self.enter(theirs.0, library) {
                channel::fail_on(library, self.step, errno);
            }
        })?;
        drop(theirs);
        Ok((
            pid,
            self.listens
                .then(|| receive(ours.0))
                .flatten()
                .unwrap_or(NONE),
        ))
    }

    /// Puts the walls up around this process, and only then tells the library that they stand.
    fn enter(&self, init: Fd, library: Fd) -> Result<()> {
        walls::restrict(self.ruleset)?;
        let listener = match self.listens {
            true => walls::filter(self.filter, &[])?,
            false => walls::filter(&[], self.filter)?,
        };
        if self.listens {
            call!(DUP3, init, SOCKET, 0)?;
            let listener = Owned(listener);
            channel::send_descriptor(listener.0)?;
            call!(DUP3, library, SOCKET, 0)?;
        }
        channel::announce()
    }

    /// Answers one held call.
    pub fn serve(&self, listener: Fd) {
        let Some(held) = Held::receive(listener) else {
            return;
        };
        let reply = match held.number() {
            sockets::CONNECT => sockets::connect(&held, self.connectable),
            sockets::LISTEN => sockets::listen(&held),
            crate::numbers::SOCKET => sockets::refuse_network(),
            IOCTL => open_terminal_peer(&held),
            _ => attributes::change(&held, self.changeable)
                .or_else(|| shared_memory::redirect(&held, self.shared_memory))
                .unwrap_or_else(|| processes::judge(&held)),
        };
        held.reply(reply);
    }
}

/// A rule for `/dev/pts` would open the caller's terminals too. Whoever holds a master may have
/// its other end.
fn open_terminal_peer(held: &Held) -> Result<Reply> {
    const OPEN_PEER: u32 = 0x5441;
    let [master, request, flags, ..] = held.arguments();
    (request as u32 == OPEN_PEER).then_some(()).ok_or(EINVAL)?;
    let master = held.borrow(master as Fd)?;
    let unattached = flags | crate::files::O_NOCTTY;
    let peer = Owned::from(call!(IOCTL, master.0, OPEN_PEER, unattached))?;
    held.give(&peer, flags & O_CLOEXEC).map(Reply::Value)
}

fn receive(socket: Fd) -> Option<Fd> {
    const MSG_CMSG_CLOEXEC: usize = 0x4000_0000;
    let (mut byte, mut control) = (0u8, [NONE; 6]);
    let vector = [out(&mut byte), 1];
    let mut header = [0, 0, vector.as_ptr() as usize, 1, out(&mut control), 24, 0];
    let arguments = [socket as usize, out(&mut header), MSG_CMSG_CLOEXEC];
    // SAFETY: the header points at `byte` and `control`, with their true sizes.
    unsafe { raw(RECVMSG, &arguments) }.ok().map(|_| control[4])
}
