//! Init's work for a command that has Landlock and no namespaces.
//!
//! Init stays outside the command's ruleset and filter. The filter holds the calls that Landlock
//! does not check. The command can rewrite its memory after init has read it, so init makes the call
//! itself, on the object it checked. It lets one continue only where Landlock then judges it.

mod attributes;
mod held;
mod processes;
mod segments;
mod shared_memory;
mod sockets;

use core::ffi::CStr;

use crate::calls::{EINVAL, Owned, Result, call, out, raw};
use crate::channel::{self, SOCKET};
use crate::command::TIOCGPTPEER;
use crate::files::O_CLOEXEC;
use crate::numbers::*;
use crate::wire::{Fd, NONE};
use crate::{landlock, seccomp};
use held::{Held, Reply};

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
    pub network: Fd,
    pub judges_connections: bool,
}

impl Guard {
    /// Has `fork` start a child under Landlock and seccomp, and returns its id and the filter's
    /// listener. `fork` is given what the child must run first.
    pub fn start(&self, fork: impl FnOnce(&dyn Fn(Fd)) -> Result<i32>) -> Result<(i32, Fd)> {
        const SOCKETPAIR: usize = by_arch(53, 199);
        const AF_UNIX: usize = 1;
        const SOCK_SEQPACKET: usize = 5;
        let mut ends = [NONE; 2];
        let arguments = [AF_UNIX, SOCK_SEQPACKET | O_CLOEXEC, 0, out(&mut ends)];
        // SAFETY: `ends` has room for two descriptors.
        unsafe { raw(SOCKETPAIR, &arguments) }?;
        let [ours, theirs] = ends.map(Owned);
        let pid = fork(&|library| {
            if let Err(errno) = self.confine(theirs.0, library) {
                channel::fail_on(library, self.step, errno);
            }
        })?;
        drop(theirs);
        let listener = (self.listens && pid != 0).then(|| channel::receive_descriptor(ours.0));
        if let Some(Some(listener)) = listener {
            channel::send_bytes(self.network, &[0], listener)?;
        }
        Ok((pid, listener.flatten().unwrap_or(NONE)))
    }

    /// Installs Landlock and seccomp in this process, and only then reports that it is ready.
    fn confine(&self, init: Fd, library: Fd) -> Result<()> {
        // The library trusts what comes on this socket.
        drop(Owned(self.network));
        landlock::restrict(self.ruleset)?;
        let listener = match self.listens {
            true => seccomp::install_filter(self.filter, &[])?,
            false => seccomp::install_filter(&[], self.filter)?,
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
            IOCTL => open_terminal_peer(&held),
            _ => attributes::change(&held, self.changeable)
                .or_else(|| sockets::serve(&held, self))
                .or_else(|| segments::serve(&held))
                .or_else(|| shared_memory::redirect(&held, self.shared_memory))
                .unwrap_or_else(|| processes::check_target(&held)),
        };
        held.reply(reply);
    }
}

/// A rule for `/dev/pts` would open the caller's terminals too. Whoever holds a master may have
/// its other end.
fn open_terminal_peer(held: &Held) -> Result<Reply> {
    let [master, request, flags, ..] = held.arguments();
    let is_expected = request as u32 == TIOCGPTPEER;
    is_expected.then_some(()).ok_or(EINVAL)?;
    let master = held.get_fd(master as Fd)?;
    let unattached = flags | crate::files::O_NOCTTY;
    let peer = Owned::from(call!(IOCTL, master.0, TIOCGPTPEER, unattached))?;
    held.add_fd(&peer, flags & O_CLOEXEC).map(Reply::Value)
}
