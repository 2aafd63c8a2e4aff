//! Network namespaces, and the sockets through which the library serves one from outside.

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
