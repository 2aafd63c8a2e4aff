//! The command's TCP sockets. Each is kept until it listens or connects, and no longer, so that
//! the command's `close` is the last.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::{OFlags, fcntl_getfl, fstat};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::sockopt;
use stockade_policy::network::Destination;
use stockade_sys::held::{Call, Held};
use stockade_sys::sockets::{expect_hops, tie_to_loopback};

use super::open::Open;
use super::servers::{HOPS, Servers, own_address};
use super::{Id, address, id_of};
use crate::egress::Gate;
use crate::egress::proxy::Meant;
use crate::egress::stand_ins::PROXY;

/// The command may have closed any socket that is kept. Past the first of these, that is looked into.
const FEW_KEPT: usize = 64;
const MOST_KEPT: usize = 1024;
const MOST_CONNECTING: usize = 1024;
/// How often the server of a socket that is still connecting is looked for.
pub const LOOK_EVERY: Duration = Duration::from_millis(50);
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

struct Kept {
    socket: OwnedFd,
    is_ipv6: bool,
    /// The thread that used it last, and the number that it had there.
    holder: (u32, i32),
}

/// What the command takes a socket's addresses to be, where they are not the real ones.
#[derive(Default)]
struct Names {
    is_ipv6: bool,
    own: Option<SocketAddr>,
    peer: Option<SocketAddr>,
}

pub struct Streams {
    gate: Arc<Gate>,
    servers: Arc<Servers>,
    /// The lowest id is about the oldest.
    kept: BTreeMap<Id, Kept>,
    next_look: usize,
    names: HashMap<Id, Names>,
    named: Option<Open>,
    next_sweep: usize,
    last_look: Instant,
    connecting: Vec<Connecting>,
}

/// A socket that waits for room in a server's queue.
struct Connecting {
    id: Id,
    socket: OwnedFd,
    is_ipv6: bool,
    /// Where the command means it to go, if that is a server of its own.
    server: Option<SocketAddr>,
    /// The call, if it blocks.
    held: Option<Held>,
}

impl Connecting {
    /// Returns whether it is connected.
    fn finish(self) -> bool {
        let Connecting { socket, held, .. } = self;
        let result = held
            .as_ref()
            .map(|_| sockopt::socket_error(&socket).and_then(|it| it));
        let is_through = rustix::net::getpeername(&socket).is_ok();
        if is_through {
            // A reset from a socket that has gone has the usual time to live, and must be heard.
            let _ = expect_hops(socket.as_fd(), 0, self.is_ipv6);
        }
        // The command must not be told before its `close` would be the last.
        drop(socket);
        if let Some((held, result)) = held.zip(result) {
            held.answer(result.map(|()| 0).map_err(Into::into));
        }
        is_through
    }
}

impl Streams {
    pub fn new(gate: Arc<Gate>, servers: Arc<Servers>) -> Streams {
        let (kept, names, named, connecting) = Default::default();
        let (next_look, next_sweep) = (FEW_KEPT, MOST_KEPT);
        Streams {
            gate,
            servers,
            kept,
            next_look,
            names,
            named,
            next_sweep,
            last_look: Instant::now(),
            connecting,
        }
    }

    /// Has `give` hand a new socket to the command, once that is safe.
    pub fn add(
        &mut self,
        socket: OwnedFd,
        is_ipv6: bool,
        thread: u32,
        give: impl FnOnce(&OwnedFd) -> io::Result<i32>,
    ) -> io::Result<i32> {
        tie_to_loopback(socket.as_fd())?;
        if self.kept.len() >= self.next_look {
            stockade_sys::open_files::raise(4 * MOST_KEPT as u64);
            self.kept
                .retain(|id, it| it.is_still_held(*id) || self.names.contains_key(id));
            if self.kept.len() >= MOST_KEPT {
                (0..FEW_KEPT).for_each(|_| drop(self.kept.pop_first()));
            }
            self.next_look = (self.kept.len() + FEW_KEPT).min(MOST_KEPT);
        }
        let (id, number) = (fstat(&socket)?.st_ino, give(&socket)?);
        self.kept.insert(
            id,
            Kept {
                socket,
                is_ipv6,
                holder: (thread, number),
            },
        );
        Ok(number)
    }

    pub fn serve(&mut self, held: Held, id: Id) {
        if let Some(kept) = self.kept.get_mut(&id) {
            kept.holder = (held.thread, held.arguments[0] as i32);
        }
        let names = self.names.get(&id);
        let name = |pick: fn(&Names) -> Option<SocketAddr>| Some((pick(names?)?, names?.is_ipv6));
        let name = match held.call {
            Call::Bind => {
                let wanted = self
                    .kept(id)
                    .and_then(|it| address::read(&held, it.is_ipv6));
                return held.answer(wanted.and_then(|it| self.bind(id, it)).map(|()| 0));
            }
            Call::Listen => {
                return held.answer(self.listen(id, held.arguments[1] as i32).map(|()| 0));
            }
            Call::Connect => return self.connect(held, id),
            Call::GetSockName => name(|it| it.own),
            Call::GetPeerName => name(|it| it.peer),
            Call::Socket | Call::SetSockOpt | Call::RecvFrom | Call::RecvMsg => None,
        };
        match name {
            Some((name, is_ipv6)) => held.answer(address::write(&held, 1, name, is_ipv6)),
            None => held.let_continue(),
        }
    }

    pub fn connecting(&self) -> impl Iterator<Item = &OwnedFd> {
        self.connecting.iter().map(|it| &it.socket)
    }

    /// `ready` says which of those have an answer. The others are given up if their server has gone.
    pub fn finish_connecting(&mut self, ready: &[bool]) {
        let (mut ready, looks) = (ready.iter(), self.last_look.elapsed() >= LOOK_EVERY);
        for waiting in std::mem::take(&mut self.connecting) {
            let has_gone = |to| matches!(self.servers.find(to), Ok(None));
            if looks && waiting.server.is_some_and(has_gone) {
                let _ = rustix::net::shutdown(&waiting.socket, rustix::net::Shutdown::Both);
            }
            // Only a socket that is past its handshake can be written, or has hung up.
            match ready.next() {
                Some(true) => {
                    let names = self.names.get_mut(&waiting.id);
                    if let (false, Some(names)) = (waiting.finish(), names) {
                        names.peer = None;
                    }
                }
                _ => self.connecting.push(waiting),
            }
        }
        if looks {
            self.last_look = Instant::now();
        }
    }

    fn is_inside(&self, address: IpAddr) -> bool {
        address::is_local(address) || self.gate.foreign_addresses().contains(&address)
    }

    fn kept(&self, id: Id) -> io::Result<&Kept> {
        Ok(self.kept.get(&id).ok_or(Errno::INVAL)?)
    }

    fn bind(&mut self, id: Id, wanted: SocketAddr) -> io::Result<()> {
        let meets = |it: &SocketAddr| {
            let is_wild = it.ip().is_unspecified() || wanted.ip().is_unspecified();
            it.port() == wanted.port() && (is_wild || it.ip() == wanted.ip())
        };
        match wanted.port() {
            1..FIRST_UNPRIVILEGED_PORT => return Err(Errno::ACCESS.into()),
            _ if self.gate.entrances().iter().any(meets) => return Err(Errno::ADDRINUSE.into()),
            _ if !self.is_inside(wanted.ip()) => return Err(Errno::ADDRNOTAVAIL.into()),
            _ => {}
        }
        loop {
            let kept = self.kept(id)?;
            let rivals = match self
                .servers
                .bind((&kept.socket, id, kept.is_ipv6), wanted)?
            {
                Ok(own) => return self.name(id).map(|names| names.own = Some(own)),
                Err(rivals) => rivals,
            };
            // Programs find a free port by binding to it and closing the socket.
            let before = self.kept.len();
            self.kept
                .retain(|id, it| !rivals.contains(id) || it.is_still_held(*id));
            if self.kept.len() == before {
                return Err(Errno::ADDRINUSE.into());
            }
        }
    }

    fn listen(&mut self, id: Id, backlog: i32) -> io::Result<()> {
        if self.servers.is_listening(id)? {
            return Ok(());
        }
        if !self.names.contains_key(&id) {
            self.bind(id, (address::anywhere(self.kept(id)?.is_ipv6), 0).into())?;
        }
        self.servers.listen(&self.kept(id)?.socket, id, backlog)?;
        self.kept.remove(&id);
        Ok(())
    }

    fn connect(&mut self, held: Held, id: Id) {
        if self.names.get(&id).is_some_and(|it| it.peer.is_some()) {
            let waits = self.connecting.iter().any(|it| it.id == id);
            return held.answer(Err(
                if waits { Errno::ALREADY } else { Errno::ISCONN }.into()
            ));
        }
        let (blocks, server) = match self.begin_connecting(&held, id) {
            Ok(begun) => begun,
            Err(error) => return held.answer(Err(error)),
        };
        let Some(Kept {
            socket, is_ipv6, ..
        }) = self.kept.remove(&id)
        else {
            return;
        };
        let (is_through, mut held) = (rustix::net::getpeername(&socket).is_ok(), Some(held));
        let connecting = Connecting {
            id,
            socket,
            is_ipv6,
            server,
            held: held.take_if(|_| blocks),
        };
        match is_through {
            true => _ = connecting.finish(),
            false => self.connecting.push(connecting),
        }
        held.iter()
            .for_each(|it| it.answer(Err(Errno::INPROGRESS.into())));
    }

    /// Returns whether the socket blocks, and the address if it is that of the command's own server.
    fn begin_connecting(&mut self, held: &Held, id: Id) -> io::Result<(bool, Option<SocketAddr>)> {
        let Kept {
            socket, is_ipv6, ..
        } = self.kept(id)?;
        let mut to = address::read(held, *is_ipv6)?;
        if to.ip().is_unspecified() {
            to.set_ip(address::localhost(to.is_ipv6()));
        }
        let blocks = !fcntl_getfl(socket)?.contains(OFlags::NONBLOCK);
        if self.connecting.len() >= MOST_CONNECTING {
            return Err(Errno::AGAIN.into());
        }
        let dial = |real: SocketAddr| {
            (*is_ipv6 && real.is_ipv4()).then(|| sockopt::set_ipv6_v6only(socket, false));
            expect_hops(socket.as_fd(), HOPS, *is_ipv6)?;
            // A command that clears this again holds up only its own calls.
            ioctl_fionbio(socket, true)?;
            let begun = rustix::net::connect(socket, &address::for_socket(real, *is_ipv6));
            ioctl_fionbio(socket, !blocks)?;
            match begun {
                Ok(()) | Err(Errno::INPROGRESS) => own_address(socket),
                Err(errno) => Err(errno.into()),
            }
        };
        let server = self.servers.find(to)?;
        match server {
            Some(real) => {
                dial(real)?;
                self.note_answer(to);
            }
            None => self.servers.send_out(self.meaning_of(to)?, dial)?,
        }
        self.name(id)?.peer = Some(to);
        Ok((blocks, server.map(|_| to)))
    }

    /// A client of `localhost` tries both of its addresses.
    fn note_answer(&self, to: SocketAddr) {
        let twins = [false, true].map(address::localhost);
        let all = if twins.contains(&to.ip()) {
            &twins[..]
        } else {
            &[to.ip()]
        };
        for address in all {
            let destination = Destination::from(SocketAddr::new(*address, to.port()));
            self.gate.journal().something_listened(destination);
        }
    }

    /// Refuses what is not granted, as a network with nothing but a loopback would.
    fn meaning_of(&self, to: SocketAddr) -> io::Result<Meant> {
        if to == PROXY && self.gate.leads_out() {
            return Ok(Meant::Proxy);
        }
        let is_granted = |it: &Destination| self.gate.rules().check(it).is_ok();
        let mut meant = self.gate.meaning_of(to);
        if !is_granted(&meant) {
            let mut listed = self.gate.listed_at(to);
            listed.sort_by_key(|it| !is_granted(it));
            meant = listed.into_iter().next().unwrap_or(meant);
        }
        if is_granted(&meant) || self.gate.asks_about(&meant) {
            return Ok(Meant::Server(meant));
        }
        if to.ip() == address::localhost(true) {
            meant = SocketAddr::from((Ipv4Addr::LOCALHOST, to.port())).into();
        }
        self.gate.journal().nothing_listened(meant);
        Err(match address::is_local(to.ip()) {
            true => Errno::CONNREFUSED.into(),
            false => Errno::NETUNREACH.into(),
        })
    }

    /// The names of a socket that is kept, which last as long as it is open.
    fn name(&mut self, id: Id) -> io::Result<&mut Names> {
        let named = match &mut self.named {
            Some(named) => named,
            empty => empty.insert(Open::new()?),
        };
        if self.names.len() >= self.next_sweep {
            let open = named.list()?;
            self.names.retain(|id, _| open.contains(id));
            self.next_sweep = 2 * self.names.len() + MOST_KEPT;
        }
        let Kept {
            socket, is_ipv6, ..
        } = self.kept.get(&id).ok_or(Errno::INVAL)?;
        if !self.names.contains_key(&id) {
            named.add(socket, id)?;
        }
        Ok(self.names.entry(id).or_insert(Names {
            is_ipv6: *is_ipv6,
            ..Names::default()
        }))
    }
}

impl Kept {
    fn is_still_held(&self, id: Id) -> bool {
        id_of(self.holder.0, self.holder.1).is_ok_and(|found| found == id)
    }
}
