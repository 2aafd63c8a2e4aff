//! Unix sockets, which must stay among the command's own processes.

use core::ffi::CStr;

use super::held::{Held, Reply, is_within};
use crate::calls::{self, EACCES, EINVAL, Owned, Result, call, out, raw};
use crate::files::{AT_FDCWD, path_to};
use crate::numbers::*;
use crate::wire::{Fd, Report};

pub const CONNECT: usize = by_arch(42, 203);
pub const LISTEN: usize = by_arch(50, 201);
const GETSOCKNAME: usize = by_arch(51, 204);

const AF_UNIX: [u8; 2] = 1u16.to_ne_bytes();

/// Room for any `struct sockaddr`, and a NUL after it.
type Address = [u8; 129];

/// The path in a Unix socket's address. An abstract name has none, and the host shares all of those.
fn path_in(address: &Address) -> Result<&CStr> {
    let path = CStr::from_bytes_until_nul(&address[2..]).map_err(|_| EINVAL)?;
    Some(path).filter(|path| !path.is_empty()).ok_or(EACCES)
}

fn name_of(socket: &Owned) -> Result<Address> {
    let (mut address, mut length) = ([0; 129], 128u32);
    let arguments = [socket.0 as usize, out(&mut address), out(&mut length)];
    // SAFETY: the kernel writes at most `length` bytes.
    unsafe { raw(GETSOCKNAME, &arguments) }.map(|_| address)
}

/// Under an abstract name, the host's programs would take the command for a server of theirs.
pub fn listen(held: &Held) -> Result<Reply> {
    let [socket, backlog, ..] = held.arguments();
    let socket = held.get_fd(socket as Fd)?;
    let name = name_of(&socket)?;
    if name.starts_with(&AF_UNIX) {
        path_in(&name)?;
    }
    call!(LISTEN, socket.0, backlog).map(Reply::Value)
}

/// The command has a socket of another family only if it was given the network.
pub fn connect(held: &Held, roots: &[u8]) -> Result<Reply> {
    let [socket, at, length, ..] = held.arguments();
    let (socket, mut length) = (held.get_fd(socket as Fd)?, length as u32 as usize);
    let mut address: Address = [0; _];
    held.read(at, address[..128].get_mut(..length).ok_or(EINVAL)?)?;
    let server;
    if name_of(&socket)?.starts_with(&AF_UNIX) {
        address.starts_with(&AF_UNIX).then_some(()).ok_or(EINVAL)?;
        server = held.find(AT_FDCWD, path_in(&address)?, true)?;
        is_within(&server, roots).then_some(()).ok_or(EACCES)?;
        let exact = path_to(&server);
        let exact = exact.path().to_bytes_with_nul();
        length = 2 + exact.len();
        address[2..length].copy_from_slice(exact);
    }
    // It may wait for a server that is itself waiting for init.
    if calls::fork(0)? == 0 {
        held.reply(call!(CONNECT, socket.0, &address, length).map(Reply::Value));
        calls::exit(0);
    }
    Ok(Reply::Later)
}

pub fn refuse_network() -> Result<Reply> {
    crate::channel::report(Report::WantedNetwork);
    Err(EACCES)
}
