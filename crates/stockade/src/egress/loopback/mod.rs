//! A loopback of the run's own, where there is no network namespace.
//!
//! ```text
//! command ──held call──▶ init ──▶ this thread: bind, listen, connect ──▶ a server of the run's
//!    ▲                              │                                └─▶ the proxy, if it is granted
//!    └── a socket that was made ────┘
//!        for it
//! ```
//!
//! The command never binds or connects an IP socket itself. This thread reads the address once,
//! and makes the call on its own reference to the socket, with an address of its own choosing.

mod address;
mod lookups;
mod open;
mod servers;
mod streams;

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use stockade_policy::SandboxError;
use stockade_sys::held::{Call, Held};
use stockade_sys::passing::{receive_descriptors, socket_pair};
use stockade_sys::wire::MAX_PASSED;

use super::desk::Opener;
use super::proxy::Inside;
use super::{Gate, Gateway, cannot};
use lookups::Lookups;
use servers::Servers;
use streams::Streams;

/// A socket's inode.
type Id = u64;

/// Dropping it ends the thread.
#[derive(Debug)]
pub(super) struct Loopback(Arc<UnixStream>);

impl Drop for Loopback {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Gateway {
    /// Also returns the socket on which init is to pass calls on.
    pub fn with_loopback(gate: Arc<Gate>) -> Result<(Gateway, OwnedFd), SandboxError> {
        let failed = |error| cannot("make a loopback", &error);
        let servers = Arc::new(Servers::new().map_err(failed)?);
        let known = servers.clone();
        let opener: Opener = Arc::new(move |entrances, _| {
            let entrance = (!entrances.is_empty())
                .then(|| known.open_entrance())
                .transpose()?;
            let (callers, known) = (known.callers.clone(), known.clone());
            let inside = Inside::Loopback(callers, Box::new(move |to| known.way_to(to)));
            Ok((Vec::from_iter(entrance.flatten()), inside))
        });
        let (entrances, inside) = opener(&gate.entrances(), &Default::default()).map_err(failed)?;
        let (ours, theirs) = socket_pair().map_err(failed)?;
        let mut gateway = Gateway::serving(gate.clone(), entrances, inside)?;
        gateway.opener = Some(opener);
        let calls = Arc::new(UnixStream::from(ours));
        gateway.loopback = Some(Loopback(calls.clone()));
        let thread = std::thread::Builder::new().name("stockade-loopback".into());
        (thread.spawn(move || serve(&calls, gate, servers))).map_err(failed)?;
        Ok((gateway, theirs))
    }
}

fn serve(calls: &UnixStream, gate: Arc<Gate>, servers: Arc<Servers>) -> Option<()> {
    let mut message = [0; MAX_PASSED];
    let receive = |message: &mut [u8]| {
        let mut sent = Vec::new();
        let length = receive_descriptors(calls.as_fd(), message, &mut sent).ok()?;
        (length > 0).then(|| (length, sent.pop()))
    };
    let listener = Arc::new(receive(&mut message)?.1?);
    let (mut streams, mut lookups) = (Streams::new(gate.clone(), servers), Lookups::new(gate));
    loop {
        let mut watches = vec![PollFd::new(calls, PollFlags::IN)];
        watches.extend(
            streams
                .connecting()
                .map(|it| PollFd::new(it, PollFlags::OUT)),
        );
        let first_lookup = watches.len();
        let limit = (first_lookup > 1)
            .then(|| streams::LOOK_EVERY.try_into().ok())
            .flatten();
        watches.extend(lookups.ends().map(|it| PollFd::new(it, PollFlags::IN)));
        rustix::io::retry_on_intr(|| poll(&mut watches, limit.as_ref())).ok()?;
        let ready = Vec::from_iter(watches.iter().map(|it| !it.revents().is_empty()));
        streams.finish_connecting(&ready[1..first_lookup]);
        lookups.answer(&ready[first_lookup..]);
        if !ready[0] {
            continue;
        }
        let (length, made) = receive(&mut message)?;
        let held = Held::of(&message[..length], &listener)?;
        let id = id_of(held.thread, held.arguments[0] as i32);
        match (held.call, id) {
            (Call::Socket, _) => held.answer(make(&held, made, &mut streams, &mut lookups)),
            (_, Ok(id)) if lookups.has(id) => lookups.serve(&held, id),
            (_, Ok(id)) => streams.serve(held, id),
            (Call::Bind | Call::Listen | Call::Connect, Err(error)) => held.answer(Err(error)),
            (_, Err(_)) => held.let_continue(),
        }
    }
}

fn make(
    held: &Held,
    made: Option<OwnedFd>,
    streams: &mut Streams,
    lookups: &mut Lookups,
) -> io::Result<i64> {
    const SOCK_CLOEXEC: u64 = 0o2000000;
    let [family, kind, protocol, ..] = held.arguments.map(|it| it as u32 as u64);
    let is_ipv6 = family == u64::from(rustix::net::AddressFamily::INET6.as_raw());
    let give = |socket: &OwnedFd| held.give(socket.as_fd(), kind & SOCK_CLOEXEC != 0);
    let number = match (kind & 0xf, protocol) {
        (1, 0 | 6) => streams.add(made.ok_or(Errno::MFILE)?, is_ipv6, held.thread, give),
        (2, 0 | 17) => lookups.add(is_ipv6, kind & 0o4000 != 0, give),
        (1 | 2, _) => Err(Errno::PROTONOSUPPORT.into()),
        _ => Err(Errno::PERM.into()),
    };
    number.map(i64::from)
}

/// The socket that a thread has at a number. It may have another by the time that this returns,
/// so it only chooses among the sockets that were made for the command.
fn id_of(thread: u32, number: i32) -> io::Result<Id> {
    let link = std::fs::read_link(format!("/proc/{thread}/fd/{number}"));
    let link = link.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Errno::BADF.into(),
        _ => error,
    })?;
    let id =
        (link.to_str()).and_then(|it| it.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok());
    Ok(id.ok_or(Errno::NOTSOCK)?)
}
