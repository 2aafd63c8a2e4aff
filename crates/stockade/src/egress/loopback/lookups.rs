//! The command's UDP sockets, which serve for looking names up and for nothing else.
//!
//! A datagram names its destination in memory, where no filter can judge it. So each of these is
//! really one of a pair of Unix sockets, which keeps messages apart and ignores their addresses.

use std::cell::LazyCell;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use stockade_policy::Denial;
use stockade_sys::held::{Call, Held};
use stockade_sys::passing::socket_pair;

use super::{Id, address};
use crate::egress::{Gate, resolver};

const MOST_SOCKETS: usize = 256;
const NAME_SERVICE: u16 = 53;
/// What `getsockname` gives, where the kernel would have chosen a port.
const SOME_PORT: u16 = 49152;

struct Socket {
    id: Id,
    ours: OwnedFd,
    is_ipv6: bool,
    is_bound: bool,
    peer: Option<SocketAddr>,
}

pub struct Lookups {
    gate: Arc<Gate>,
    sockets: Vec<Socket>,
    settings: LazyCell<Settings>,
}

impl Lookups {
    pub fn new(gate: Arc<Gate>) -> Lookups {
        Lookups {
            gate,
            sockets: Vec::new(),
            settings: LazyCell::new(Settings::read),
        }
    }

    /// Has `give` hand a new socket to the command.
    pub fn add(
        &mut self,
        is_ipv6: bool,
        never_blocks: bool,
        give: impl FnOnce(&OwnedFd) -> io::Result<i32>,
    ) -> io::Result<i32> {
        if self.sockets.len() >= MOST_SOCKETS {
            return Err(Errno::NOBUFS.into());
        }
        let (ours, theirs) = socket_pair()?;
        rustix::io::ioctl_fionbio(&theirs, never_blocks)?;
        let (id, number) = (rustix::fs::fstat(&theirs)?.st_ino, give(&theirs)?);
        self.sockets.push(Socket {
            id,
            ours,
            is_ipv6,
            is_bound: false,
            peer: None,
        });
        Ok(number)
    }

    pub fn has(&self, id: Id) -> bool {
        self.sockets.iter().any(|it| it.id == id)
    }

    pub fn ends(&self) -> impl Iterator<Item = &OwnedFd> {
        self.sockets.iter().map(|it| &it.ours)
    }

    /// `ready` says which of those have a message, or have been closed.
    pub fn answer(&mut self, ready: &[bool]) {
        let (mut ready, mut query) = (ready.iter(), [0; 512]);
        self.sockets.retain(|socket| {
            if ready.next() != Some(&true) {
                return true;
            }
            let length = match recv(&socket.ours, &mut query, RecvFlags::DONTWAIT) {
                Ok((length @ 1.., _)) => length,
                other => return matches!(other, Err(Errno::AGAIN | Errno::INTR)),
            };
            let is_for_us = socket.peer.is_none_or(|it| it.port() == NAME_SERVICE);
            let reply =
                || resolver::reply(&mut query[..length], &self.gate, &self.settings.searched);
            match is_for_us.then(reply).flatten() {
                Some(reply) => {
                    _ = send(
                        &socket.ours,
                        &reply,
                        SendFlags::DONTWAIT | SendFlags::NOSIGNAL,
                    )
                }
                None => refuse(&self.gate),
            }
            true
        });
    }

    pub fn serve(&mut self, held: &Held, id: Id) {
        let Some(socket) = self.sockets.iter_mut().find(|it| it.id == id) else {
            return;
        };
        let is_ipv6 = socket.is_ipv6;
        let named = || address::read(held, is_ipv6);
        held.answer(match held.call {
            Call::Bind if named().is_ok_and(|it| it.port() == 0) => {
                socket.is_bound = true;
                Ok(0)
            }
            Call::Bind => {
                refuse(&self.gate);
                Err(Errno::ACCESS.into())
            }
            Call::Connect => {
                let is_near = |it: &SocketAddr| it.port() == NAME_SERVICE || it.ip().is_loopback();
                socket.peer = named().ok().filter(is_near);
                socket.peer.map(|_| 0).ok_or(Errno::NETUNREACH.into())
            }
            Call::GetSockName => {
                let own = match socket.peer {
                    Some(peer) => (address::localhost(peer.is_ipv6()), SOME_PORT),
                    None => (
                        address::anywhere(is_ipv6),
                        if socket.is_bound { SOME_PORT } else { 0 },
                    ),
                };
                address::write(held, 1, own.into(), is_ipv6)
            }
            Call::GetPeerName => (socket.peer.ok_or(Errno::NOTCONN.into()))
                .and_then(|peer| address::write(held, 1, peer, is_ipv6)),
            Call::SetSockOpt => Ok(0),
            // Some resolvers check who answered. The kernel leaves this in place.
            Call::RecvFrom | Call::RecvMsg => {
                let mut servers = self.settings.servers.iter();
                let asked = servers.find(|it| is_ipv6 || it.is_ipv4());
                let asked = *asked.unwrap_or(&address::localhost(false));
                let sender = socket.peer.unwrap_or((asked, NAME_SERVICE).into());
                let _ = match held.call {
                    Call::RecvFrom => address::write(held, 4, sender, is_ipv6),
                    _ => address::write_in_header(held, sender, is_ipv6),
                };
                return held.let_continue();
            }
            Call::Socket | Call::Listen => Err(Errno::OPNOTSUPP.into()),
        });
    }
}

fn refuse(gate: &Gate) {
    let recovery = "use TCP, or allow user namespaces, as `stockade doctor` explains";
    let denial = Denial::new("unsupported", "UDP, other than for looking names up", &[]);
    gate.journal().denied(denial.with_recovery(recovery));
}

/// The command's resolver reads the host's settings.
struct Settings {
    /// The ends that it tries on a name.
    searched: Vec<String>,
    servers: Vec<IpAddr>,
}

impl Settings {
    fn read() -> Settings {
        let text = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
        let values = |key: &'static str| {
            let lists = text.lines().filter_map(move |it| it.strip_prefix(key));
            lists.flat_map(str::split_whitespace)
        };
        let domains = (values("search").chain(values("domain"))).map(|it| it.trim_matches('.'));
        let ends = domains.filter(|it| !it.is_empty());
        Settings {
            searched: Vec::from_iter(ends.map(|it| format!(".{}", it.to_ascii_lowercase()))),
            servers: Vec::from_iter(values("nameserver").filter_map(|it| it.parse().ok())),
        }
    }
}
