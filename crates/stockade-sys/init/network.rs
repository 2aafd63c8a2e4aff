//! A network namespace's loopback, and the sockets through which the library serves it.

use core::ffi::CStr;

use crate::calls::{Owned, Result, call};
use crate::channel;
use crate::files::{self, AT_FDCWD, O_CLOEXEC};
use crate::numbers::*;
use crate::wire::Report;

pub fn send_namespace(path: &CStr) -> Result<()> {
    channel::send_descriptor(files::open(AT_FDCWD, path, 0)?.0)
}

/// A socket stays in the namespace where it was made, whoever holds it.
pub fn send_socket(family: u32, kind: u32, protocol: u32) -> Result<()> {
    match Owned::from(call!(SOCKET, family, kind as usize | O_CLOEXEC, protocol)) {
        Ok(socket) => channel::send_with(Report::Socket { errno: 0 }, socket.0),
        Err(errno) => {
            channel::report(Report::Socket { errno });
            Ok(())
        }
    }
}

pub fn raise_loopback() -> Result<()> {
    const AF_INET: i32 = 2;
    const SOCK_DGRAM: usize = 2;
    const SIOCSIFFLAGS: u32 = 0x8914;
    const IFF_UP: u8 = 1;
    let socket = Owned::from(call!(SOCKET, AF_INET, SOCK_DGRAM | O_CLOEXEC, 0))?;
    let mut request = [0u8; 40];
    request[..2].copy_from_slice(b"lo");
    request[16] = IFF_UP;
    call!(IOCTL, socket.0, SIOCSIFFLAGS, &request).map(drop)
}
