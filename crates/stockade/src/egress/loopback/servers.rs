//! Where a run's servers really are.
//!
//! A run claims one 127.A.B.0/24, so two can use one port. Its IPv6 servers are at `::1`, each on a
//! port that it has claimed.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::num::NonZero;
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixDatagram};
use std::sync::{Arc, Mutex};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with, sockopt};

use super::open::Open;
use super::{Id, address};
use crate::base::sync::lock;
use crate::egress::proxy::{Callers, Meant};
use crate::egress::{BACKLOG, limit_buffers};

/// The time to live of their packets. One may close just as it is connected to, and a server of the
/// host's at every address would then answer in its place, but with less.
pub const HOPS: u8 = 255;

const ENTRANCE: u8 = 254;
const ATTEMPTS: u8 = 64;

struct Bound {
    /// What the command takes its address to be.
    address: SocketAddr,
    real: SocketAddr,
    is_listening: bool,
    /// Keeps other runs from its port of `::1`, which they could share or take once it is closed.
    claim: Option<Arc<UnixDatagram>>,
}

pub(super) struct Servers {
    open: Open,
    state: Mutex<State>,
    pub callers: Arc<Callers<Meant>>,
}

#[derive(Default)]
struct State {
    /// The middle of the run's addresses, and the abstract name that keeps other runs from them.
    claim: Option<([u8; 2], UnixDatagram)>,
    /// The addresses that have been bound. Each has the real one at its position.
    places: Vec<IpAddr>,
    bound: HashMap<Id, Bound>,
    entrance: Option<SocketAddr>,
}

impl Servers {
    pub(super) fn new() -> io::Result<Servers> {
        Ok(Servers {
            open: Open::new()?,
            state: Mutex::default(),
            callers: Arc::new(Callers::new()),
        })
    }

    /// Where the proxy listens. Anyone can connect, but only callers that were sent are served.
    /// None if it is open already.
    pub(super) fn open_entrance(&self) -> io::Result<Option<TcpListener>> {
        let mut state = lock(&self.state);
        if state.entrance.is_some() {
            return Ok(None);
        }
        let socket = new_socket(false)?;
        limit_buffers(&socket)?;
        rustix::net::bind(&socket, &SocketAddr::new(state.own(ENTRANCE)?, 0))?;
        listen_on(&socket, BACKLOG)?;
        let listener = TcpListener::from(socket);
        state.entrance = Some(listener.local_addr()?);
        Ok(Some(listener))
    }

    /// Has `connect` send a caller to the entrance. It returns the caller's address.
    pub(super) fn send_out(
        &self,
        meant: Meant,
        connect: impl FnOnce(SocketAddr) -> io::Result<SocketAddr>,
    ) -> io::Result<()> {
        let entrance = lock(&self.state).entrance.ok_or(Errno::CONNREFUSED)?;
        self.callers.add(meant, || connect(entrance))
    }

    /// A socket and a real address, by which the proxy reaches the server at `address`.
    pub fn way_to(&self, address: SocketAddr) -> io::Result<(OwnedFd, SocketAddr)> {
        let real = self.find(address)?.ok_or(Errno::CONNREFUSED)?;
        Ok((new_socket(real.is_ipv6())?, real))
    }

    /// The real address of the server that a connection to `to` would reach.
    pub(super) fn find(&self, to: SocketAddr) -> io::Result<Option<SocketAddr>> {
        let mut state = lock(&self.state);
        self.forget_closed(&mut state)?;
        let serves = |it: &&Bound| match it.address.ip() {
            _ if !it.is_listening || it.address.port() != to.port() => false,
            own if !own.is_unspecified() => own == to.ip(),
            // One that takes both families is really at an IPv4 address.
            own if to.is_ipv6() => own.is_ipv6() && address::is_local(to.ip()),
            _ => it.real.is_ipv4() && address::is_local(to.ip()),
        };
        let found = state.bound.values().filter(serves);
        Ok(found
            .min_by_key(|it| it.address.ip().is_unspecified())
            .map(|it| it.real))
    }

    /// Returns the address that the command is to see. If that is in use, the error comes with the
    /// sockets that have it and do not listen.
    pub(super) fn bind(
        &self,
        (socket, id, is_ipv6): (&OwnedFd, Id, bool),
        wanted: SocketAddr,
    ) -> io::Result<Result<SocketAddr, Vec<Id>>> {
        let mut state = lock(&self.state);
        self.forget_closed(&mut state)?;
        let takes_both = wanted.ip() == Ipv6Addr::UNSPECIFIED && !sockopt::ipv6_v6only(socket)?;
        let place = match wanted.ip() {
            IpAddr::V6(_) if !takes_both => Ipv6Addr::LOCALHOST.into(),
            address => state.place_of(address)?,
        };
        let is_rival = |it: &Bound| (it.real.ip(), it.address.port()) == (place, wanted.port());
        let rivals = Vec::from_iter(state.bound.iter().filter(|(_, it)| is_rival(it)));
        // Always by number: a port that the kernel chose can be lost to `shutdown`, or left unchosen.
        let bind = |port| {
            let real = address::for_socket((place, port).into(), is_ipv6);
            rustix::net::bind(socket, &real).map(|()| port)
        };
        let (port, claim) = match rivals.first() {
            // Among the run's own sockets the kernel decides, as it would on the host.
            Some((_, rival)) => match bind(rival.real.port()) {
                Err(Errno::ADDRINUSE) => {
                    let idle = rivals.iter().filter(|(_, it)| !it.is_listening);
                    return Ok(Err(idle.map(|(id, _)| **id).collect()));
                }
                shared => (shared?, rival.claim.clone()),
            },
            None if place.is_ipv4() && wanted.port() != 0 && bind(wanted.port()).is_ok() => {
                (wanted.port(), None)
            }
            // A server of the host's may have that port at every address.
            None => bind_free_port(place, bind)?,
        };
        let seen = NonZero::new(wanted.port()).map_or(port, u16::from);
        let address = (wanted.ip(), seen).into();
        let bound = Bound {
            address,
            real: (place, port).into(),
            is_listening: false,
            claim,
        };
        self.open.add(socket, id)?;
        state.bound.insert(id, bound);
        Ok(Ok(address))
    }

    pub(super) fn listen(&self, socket: &OwnedFd, id: Id, backlog: i32) -> io::Result<()> {
        let mut state = lock(&self.state);
        let bound = state.bound.get_mut(&id).ok_or(Errno::INVAL)?;
        listen_on(socket, backlog)?;
        bound.is_listening = true;
        self.open.add(socket, id)
    }

    pub(super) fn is_listening(&self, id: Id) -> io::Result<bool> {
        let mut state = lock(&self.state);
        self.forget_closed(&mut state)?;
        Ok(state.bound.get(&id).is_some_and(|it| it.is_listening))
    }

    fn forget_closed(&self, state: &mut State) -> io::Result<()> {
        if !state.bound.is_empty() {
            // After `shutdown`, a server is open and hears nothing.
            for id in self.open.idle(state.bound.len())? {
                state
                    .bound
                    .entry(id)
                    .and_modify(|it| it.is_listening = false);
            }
            let open = self.open.list()?;
            state.bound.retain(|id, _| open.contains(id));
        }
        Ok(())
    }
}

impl State {
    /// The real address for one of the command's. A wildcard shares that of 127.0.0.1.
    fn place_of(&mut self, address: IpAddr) -> io::Result<IpAddr> {
        let address = if address.is_unspecified() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            address
        };
        let known = self.places.iter().position(|it| *it == address);
        let last = u8::try_from(known.unwrap_or(self.places.len()) + 1).ok();
        let last = last
            .filter(|it| *it < ENTRANCE)
            .ok_or(Errno::ADDRNOTAVAIL)?;
        self.places.extend(known.is_none().then_some(address));
        self.own(last)
    }

    fn own(&mut self, last: u8) -> io::Result<IpAddr> {
        let claim_some = |attempt: u8| {
            let [a, b, ..] = RandomState::new().hash_one(attempt).to_ne_bytes();
            let middle = [128 + a % 127, b];
            Some((middle, claim(&format!("127.{}.{b}", middle[0])).ok()?))
        };
        if self.claim.is_none() {
            self.claim = (0..ATTEMPTS).find_map(claim_some);
        }
        let ([a, b], _) = self.claim.as_ref().ok_or(Errno::ADDRNOTAVAIL)?;
        Ok([127, *a, *b, last].into())
    }
}

/// An abstract name, which no other run can take while this is open.
fn claim(name: &str) -> io::Result<UnixDatagram> {
    UnixDatagram::bind_addr(&net::SocketAddr::from_abstract_name(format!(
        "stockade/{name}"
    ))?)
}

fn bind_free_port(
    place: IpAddr,
    bind: impl Fn(u16) -> Result<u16, Errno>,
) -> io::Result<(u16, Option<Arc<UnixDatagram>>)> {
    let attempt = || {
        let finder = new_socket(place.is_ipv6())?;
        rustix::net::bind(&finder, &SocketAddr::new(place, 0))?;
        let found = own_address(&finder)?;
        let claimed = place.is_ipv6().then(|| claim(&found.to_string()));
        let claimed = claimed.transpose()?.map(Arc::new);
        drop(finder);
        Ok((bind(found.port())?, claimed))
    };
    let is_taken = |it: &io::Error| it.kind() == io::ErrorKind::AddrInUse;
    let mut results = (0..ATTEMPTS).map(|_| attempt());
    (results.find(|it| !it.as_ref().is_err_and(is_taken))).unwrap_or(Err(Errno::ADDRINUSE.into()))
}

/// With an IPv4 address within IPv6 as itself.
pub fn own_address(socket: &OwnedFd) -> io::Result<SocketAddr> {
    let address = SocketAddr::try_from(rustix::net::getsockname(socket)?)?;
    Ok((address.ip().to_canonical(), address.port()).into())
}

fn new_socket(is_ipv6: bool) -> io::Result<OwnedFd> {
    let family = if is_ipv6 {
        AddressFamily::INET6
    } else {
        AddressFamily::INET
    };
    Ok(socket_with(
        family,
        SocketType::STREAM,
        SocketFlags::CLOEXEC,
        None,
    )?)
}

fn listen_on(socket: &OwnedFd, backlog: i32) -> io::Result<()> {
    sockopt::set_ip_ttl(socket, HOPS.into())?;
    // An IPv4 socket has no such option.
    let _ = sockopt::set_ipv6_unicast_hops(socket, Some(HOPS));
    Ok(rustix::net::listen(socket, backlog)?)
}
