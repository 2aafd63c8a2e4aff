//! Passing descriptors over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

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
