//! Where a run's servers really are.
//!
//! A run claims one 127.A.B.0/24, so two can use one port. Its IPv6 servers are at `::1`, each on a
//! port of the kernel's choice.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixDatagram};
use std::sync::Mutex;

use rustix::event::epoll;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with, sockopt};

use super::{Id, address};
use crate::base::sync::lock;
use crate::egress::proxy::Meant;
use crate::egress::{BACKLOG, limit_buffers};

/// The time to live of their packets. One may close just as it is connected to, and a server of the
/// host's at every address would then answer in its place, but with less.
pub const HOPS: u8 = 255;

const ENTRANCE: u8 = 254;
/// More than the proxy's queue holds.
const MOST_CALLERS: usize = 4096;

/// Sockets that are known for as long as anyone has them open, and are not kept open for it.
pub struct Open(OwnedFd);

impl Open {
    pub fn new() -> io::Result<Open> {
        Ok(Open(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    pub fn add(&self, socket: &OwnedFd, id: Id) -> io::Result<()> {
        let data = epoll::EventData::new_u64(id);
        Ok(epoll::add(
            &self.0,
            socket,
            data,
            epoll::EventFlags::ONESHOT,
        )?)
    }

    pub fn list(&self) -> io::Result<HashSet<Id>> {
        let listing = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", self.0.as_raw_fd()))?;
        let id = |line: &str| {
            let data = line.split_once("data:")?.1.split_whitespace().next()?;
            Id::from_str_radix(data, 16).ok()
        };
        Ok(listing.lines().filter_map(id).collect())
    }
}

#[derive(Clone, Copy)]
pub struct Bound {
    /// What the command takes its address to be.
    pub address: SocketAddr,
    pub real: SocketAddr,
    pub is_listening: bool,
}

pub(in crate::egress) struct Servers {
    open: Open,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The middle of the run's addresses, and the abstract name that keeps other runs from them.
    claim: Option<([u8; 2], UnixDatagram)>,
    /// The addresses that have been bound. Each has the real one at its position.
    places: Vec<IpAddr>,
    bound: HashMap<Id, Bound>,
    entrance: Option<SocketAddr>,
    /// Those who have connected to the entrance, until the proxy takes them.
    callers: HashMap<SocketAddr, Meant>,
}

impl Servers {
    pub(super) fn new() -> io::Result<Servers> {
        Ok(Servers {
            open: Open::new()?,
            state: Mutex::default(),
        })
    }

    /// Where the proxy listens. Anyone can connect, but only callers that were sent are served.
    pub(super) fn open_entrance(&self) -> io::Result<TcpListener> {
        let mut state = lock(&self.state);
        let socket = new_socket(false)?;
        limit_buffers(&socket)?;
        rustix::net::bind(&socket, &SocketAddr::new(state.own(ENTRANCE)?, 0))?;
        listen_on(&socket, BACKLOG)?;
        let listener = TcpListener::from(socket);
        state.entrance = Some(listener.local_addr()?);
        Ok(listener)
    }

    /// Has `connect` send a caller to the entrance. It returns the caller's address.
    pub(super) fn send_out(
        &self,
        meant: Meant,
        connect: impl FnOnce(SocketAddr) -> io::Result<SocketAddr>,
    ) -> io::Result<()> {
        // The proxy waits for this lock, so it cannot ask too soon.
        let mut state = lock(&self.state);
        let entrance = state
            .entrance
            .filter(|_| state.callers.len() < MOST_CALLERS);
        let caller = connect(entrance.ok_or(Errno::CONNREFUSED)?)?;
        state.callers.insert(caller, meant);
        Ok(())
    }

    pub fn meant_by(&self, caller: SocketAddr) -> Option<Meant> {
        lock(&self.state).callers.remove(&caller)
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

    /// If the address is in use, the error comes with the sockets that have it and do not listen.
    pub(super) fn bind(
        &self,
        (socket, id, is_ipv6): (&OwnedFd, Id, bool),
        wanted: SocketAddr,
    ) -> io::Result<Result<Bound, Vec<Id>>> {
        let mut state = lock(&self.state);
        self.forget_closed(&mut state)?;
        let takes_both = wanted.ip() == Ipv6Addr::UNSPECIFIED && !sockopt::ipv6_v6only(socket)?;
        let place = match wanted.ip() {
            IpAddr::V6(_) if !takes_both => Ipv6Addr::LOCALHOST.into(),
            address => state.place_of(address)?,
        };
        let is_rival = |it: &Bound| (it.real.ip(), it.address.port()) == (place, wanted.port());
        let rivals = Vec::from_iter(state.bound.iter().filter(|(_, it)| is_rival(it)));
        let bind =
            |port| rustix::net::bind(socket, &address::for_socket((place, port).into(), is_ipv6));
        // Among the run's own sockets the kernel decides, as it would on the host.
        match rivals.first().map(|(_, rival)| bind(rival.real.port())) {
            Some(Err(Errno::ADDRINUSE)) => {
                let idle = rivals.iter().filter(|(_, it)| !it.is_listening);
                return Ok(Err(idle.map(|(id, _)| **id).collect()));
            }
            Some(shared) => shared?,
            None if place.is_ipv6() => bind(0)?,
            // A server of the host's may have this port at every address.
            None => bind(wanted.port()).or_else(|_| bind(0))?,
        }
        let real = SocketAddr::new(place, own_address(socket)?.port());
        let port = if wanted.port() == 0 {
            real.port()
        } else {
            wanted.port()
        };
        let bound = Bound {
            address: (wanted.ip(), port).into(),
            real,
            is_listening: false,
        };
        self.open.add(socket, id)?;
        state.bound.insert(id, bound);
        Ok(Ok(bound))
    }

    pub(super) fn listen(&self, socket: &OwnedFd, id: Id, backlog: i32) -> io::Result<()> {
        let mut state = lock(&self.state);
        let bound = state.bound.get_mut(&id).ok_or(Errno::INVAL)?;
        listen_on(socket, backlog)?;
        bound.is_listening = true;
        Ok(())
    }

    pub(super) fn is_listening(&self, id: Id) -> bool {
        lock(&self.state)
            .bound
            .get(&id)
            .is_some_and(|it| it.is_listening)
    }

    fn forget_closed(&self, state: &mut State) -> io::Result<()> {
        if !state.bound.is_empty() {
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
        let claim = |attempt: u8| {
            let [a, b, ..] = RandomState::new().hash_one(attempt).to_ne_bytes();
            let middle = [128 + a % 127, b];
            let name =
                net::SocketAddr::from_abstract_name(format!("stockade/127.{}.{b}", middle[0]));
            Some((middle, UnixDatagram::bind_addr(&name.ok()?).ok()?))
        };
        if self.claim.is_none() {
            self.claim = (0..64).find_map(claim);
        }
        let ([a, b], _) = self.claim.as_ref().ok_or(Errno::ADDRNOTAVAIL)?;
        Ok([127, *a, *b, last].into())
    }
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
