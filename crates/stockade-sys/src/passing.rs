//! Passing descriptors over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};

use crate::wire::MAX_SENT;

const ROOM: usize = rustix::cmsg_space!(ScmRights(MAX_SENT + 1));

/// Two ends that keep messages apart.
pub fn socket_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
    Ok(net::socketpair(AddressFamily::UNIX, kind, flags, None)?)
}

/// Returns how many bytes went with them. It raises no `SIGPIPE`.
pub fn send_descriptors(
    socket: BorrowedFd<'_>,
    bytes: &[u8],
    all: &[BorrowedFd<'_>],
) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); ROOM];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if all.len() > MAX_SENT + 1 || !control.push(SendAncillaryMessage::ScmRights(all)) {
        return Err(Errno::MFILE.into());
    }
    let message = [IoSlice::new(bytes)];
    let send = || net::sendmsg(socket, &message, &mut control, SendFlags::NOSIGNAL);
    Ok(retry_on_intr(send)?)
}

/// Returns how many bytes came, and adds the descriptors that came with them to `all`.
pub fn receive_descriptors(
    socket: BorrowedFd<'_>,
    bytes: &mut [u8],
    all: &mut Vec<OwnedFd>,
) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); ROOM];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let message = &mut [IoSliceMut::new(bytes)];
    let flags = RecvFlags::CMSG_CLOEXEC;
    let received = retry_on_intr(|| net::recvmsg(socket, message, &mut control, flags))?;
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(descriptors) = message {
            all.extend(descriptors);
        }
    }
    Ok(received.bytes)
}

/// The process at the other end of a socket, as it was when it connected or listened.
#[derive(Clone, Copy)]
pub struct Peer {
    pub uid: u32,
    /// None for one outside this process's PID namespace.
    pub pid: Option<u32>,
}

/// rustix has this call too, but its type has no room for a process id of 0.
pub fn peer_of(socket: BorrowedFd<'_>) -> io::Result<Peer> {
    let mut found = libc::ucred {
        pid: 0,
        uid: 0,
        gid: 0,
    };
    let mut size = size_of_val(&found) as libc::socklen_t;
    let (fd, place) = (socket.as_raw_fd(), (&raw mut found).cast());
    // SAFETY: `place` has `size` writable bytes, and any bytes make a valid `ucred`.
    match unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut size) } {
        0 => Ok(Peer {
            uid: found.uid,
            pid: (found.pid > 0).then_some(found.pid as u32),
        }),
        _ => Err(io::Error::last_os_error()),
    }
}
