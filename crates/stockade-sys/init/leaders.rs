//! Starting the commands of a box.
//!
//! Each command has a leader: a fork of a process that is already confined, which takes the
//! command's own plan from a socket of its own, and supervises that command's tree alone.

use crate::calls::{self, Owned, POLLIN, PollFd, Result, SIGCONT, SIGURG, call};
use crate::channel::{self, SOCKET};
use crate::numbers::*;
use crate::wire::{Fd, Report};
use crate::{descendants, files};

pub enum Forked {
    InLeader,
    InParent,
    /// The library wants no more commands.
    HungUp,
}

/// Takes one socket from `requests`, and forks a leader for it.
pub fn fork(requests: Fd) -> Forked {
    let Some(socket) = channel::receive_descriptor(requests).map(Owned) else {
        return Forked::HungUp;
    };
    // Another exit signal tells a leader from an orphan, whose signal is always `SIGCHLD`.
    match call!(CLONE, SIGURG) {
        Ok(0) => return become_leader(socket.leak()),
        Ok(_) => {}
        Err(errno) => channel::report_on(socket.0, Report::Failed { step: 0, errno }),
    }
    Forked::InParent
}

fn become_leader(socket: Fd) -> Forked {
    let ready = (keep_only(socket))
        .and_then(|()| calls::new_session())
        .and_then(|()| descendants::adopt_orphans());
    if let Err(errno) = ready {
        channel::fail(0, errno);
    }
    Forked::InLeader
}

/// Makes `socket` the process's one descriptor, in place of the library's.
fn keep_only(socket: Fd) -> Result<()> {
    calls::block_only(u64::MAX);
    (0..3).try_for_each(|number| call!(DUP3, socket, number, 0).map(drop))?;
    calls::close_all_but(&[]);
    Ok(())
}

/// A command may stop a leader, which could then not end it.
pub fn continue_if_leader(child: i32) {
    const P_PID: i32 = 1;
    const PEEK_AT_A_CLONE: u32 = 1 | 4 | 0x0100_0000 | 0x8000_0000;
    if call!(WAITID, P_PID, child, 0, PEEK_AT_A_CLONE, 0).is_ok() {
        calls::kill(child, SIGCONT);
    }
}

/// Where init is outside the confinement, a process inside it forks the leaders. This returns in
/// each of them.
pub fn serve(requests: Fd) -> Result<()> {
    keep_only(requests)?;
    let children = descendants::watch_children()?.leak();
    loop {
        let mut fds = [children, SOCKET].map(|fd| PollFd::new(fd, POLLIN));
        calls::poll(&mut fds);
        if fds[0].ready() {
            let _ = files::read(children, &mut [0; 256]);
            crate::supervise::reap(0, &mut None);
        }
        match fds[1].ready().then(|| fork(SOCKET)) {
            Some(Forked::InLeader) => return Ok(()),
            Some(Forked::HungUp) => calls::exit(0),
            Some(Forked::InParent) | None => {}
        }
    }
}
