//! Sockets. Those of Unix must stay among the command's own processes, and the library answers for
//! those of IP.

use core::ffi::CStr;

use super::Guard;
use super::held::{Held, Reply, is_within};
use crate::calls::{self, EACCES, EINVAL, Owned, Result, call, out, raw};
use crate::files::{AT_FDCWD, O_CLOEXEC, path_to};
use crate::numbers::*;
use crate::wire::{Fd, NONE};

const CONNECT: usize = by_arch(42, 203);
const BIND: usize = by_arch(49, 200);
const LISTEN: usize = by_arch(50, 201);
const GETSOCKNAME: usize = by_arch(51, 204);
const GETPEERNAME: usize = by_arch(52, 205);
const SETSOCKOPT: usize = by_arch(54, 208);
const RECVFROM: usize = by_arch(45, 207);

const AF_UNIX: [u8; 2] = 1u16.to_ne_bytes();
const AF_NETLINK: [u8; 2] = 16u16.to_ne_bytes();

/// Room for any `struct sockaddr`, and a NUL after it.
type Address = [u8; 129];

/// Answers the held call, if it is of this kind.
///
/// The command can change an address or a descriptor after it was looked at. That only sends its
/// call to the wrong one of us, and each acts on nothing but its own kind of socket.
pub fn serve(held: &Held, guard: &Guard) -> Option<Result<Reply>> {
    let [socket, address, ..] = held.arguments();
    let is_local = || {
        let mut family = [0; 2];
        held.read(address, &mut family).is_ok() && [AF_UNIX, AF_NETLINK].contains(&family)
    };
    Some(match held.number() {
        SOCKET => make(held, guard.network),
        // Landlock judges the path. A TCP socket that was bound by a race still cannot listen.
        BIND if is_local() => Ok(Reply::Continue),
        CONNECT if is_local() && guard.judges_connections => Ok(Reply::Continue),
        CONNECT if is_local() => connect(held, guard.connectable),
        LISTEN if !held.is_tcp(socket as Fd) => listen(held),
        BIND | CONNECT | LISTEN | GETSOCKNAME | GETPEERNAME | SETSOCKOPT | RECVFROM | RECVMSG => {
            held.pass_on(guard.network, NONE)
        }
        _ => return None,
    })
}

/// A TCP socket is made here, so that its buffers count towards the command's memory.
fn make(held: &Held, library: Fd) -> Result<Reply> {
    const SOCK_STREAM: usize = 1;
    const IPPROTO_TCP: usize = 6;
    let [family, kind, ..] = held.arguments();
    if kind & 0xf != SOCK_STREAM {
        return held.pass_on(library, NONE);
    }
    let socket = Owned::from(call!(SOCKET, family, kind | O_CLOEXEC, IPPROTO_TCP))?;
    held.pass_on(library, socket.0)
}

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
fn listen(held: &Held) -> Result<Reply> {
    let [socket, backlog, ..] = held.arguments();
    let socket = held.get_fd(socket as Fd)?;
    let name = name_of(&socket)?;
    name.starts_with(&AF_UNIX).then_some(()).ok_or(EACCES)?;
    path_in(&name)?;
    call!(LISTEN, socket.0, backlog).map(Reply::Value)
}

fn connect(held: &Held, roots: &[u8]) -> Result<Reply> {
    let [socket, at, length, ..] = held.arguments();
    let (socket, mut length) = (held.get_fd(socket as Fd)?, length as u32 as usize);
    let mut address: Address = [0; _];
    held.read(at, address[..128].get_mut(..length).ok_or(EINVAL)?)?;
    let (name, server) = (name_of(&socket)?, &mut None);
    if !name.starts_with(&AF_NETLINK) {
        name.starts_with(&AF_UNIX).then_some(()).ok_or(EACCES)?;
        address.starts_with(&AF_UNIX).then_some(()).ok_or(EINVAL)?;
        let server = server.insert(held.find(AT_FDCWD, path_in(&address)?, true)?);
        is_within(server, roots).then_some(()).ok_or(EACCES)?;
        let exact = path_to(server);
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
