//! The only way out of a sandbox's network, which has nothing but a loopback.
//!
//! ```text
//!  inside                                        outside, in the caller's process
//!  127.0.0.1:53     name ⇒ stand-in address ──── resolver   served by the run's own loop
//!  stand-in:port    any client ───────────────┬─ proxy      one thread, if anything is granted
//!  127.77.0.1:1023  clients of HTTP_PROXY ────┘
//!  any other port   refused by the kernel ────── witness    notes it, for the denials
//! ```
//!
//! The sockets are made inside and held outside, so no process of the sandbox has a hand in a
//! verdict.

mod gate;
mod hosts;
mod interface;
mod journal;
mod proxy;
mod resolver;
mod stand_ins;
mod upstream;
mod witness;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::net::{AddressFamily, sockopt};
use stockade_policy::SandboxError;

pub(crate) use gate::Gate;
pub(crate) use journal::{Activity, Mark};
use proxy::Proxy;
use resolver::Resolver;
use witness::Witness;

/// A socket that must be made inside the sandbox's network.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Socket {
    Resolver,
    Witness,
    Routing,
    Stream(AddressFamily),
}

/// Makes more stream sockets inside, for connections to published ports. It may block.
pub(crate) type SocketSource = Arc<dyn Fn(AddressFamily) -> io::Result<Vec<OwnedFd>> + Send + Sync>;

/// The kernel's buffers for the proxy's ends are charged to no sandbox, so they do not grow.
const SOCKET_BUFFER: usize = 512 << 10;
const BACKLOG: i32 = 1024;

/// A gate at work. Dropping it closes every connection.
#[derive(Debug)]
pub(crate) struct Gateway {
    pub gate: Arc<Gate>,
    resolver: Option<Resolver>,
    witness: Option<Witness>,
    proxy: Option<Proxy>,
}

impl Gateway {
    /// Puts the sockets that [`Gate::sockets`] asked for to use. Everything listens on return.
    pub fn open(
        gate: Arc<Gate>,
        sockets: Vec<io::Result<OwnedFd>>,
        source: Option<SocketSource>,
    ) -> Result<Gateway, SandboxError> {
        let mut sockets = sockets.into_iter();
        let mut next = || {
            sockets
                .next()
                .unwrap_or(Err(io::ErrorKind::NotFound.into()))
        };
        // With nothing granted these two only explain denials, and a run can do without.
        let resolver = match next().and_then(Resolver::new) {
            Err(error) if gate.leads_out() => return Err(cannot("start the resolver", &error)),
            resolver => resolver.ok(),
        };
        let witness = next().and_then(Witness::new).ok();
        let addresses = gate.foreign_addresses();
        if !addresses.is_empty() {
            let added = next().and_then(|routing| interface::add(&routing, &addresses));
            added.map_err(|error| cannot("make the granted addresses reachable", &error))?;
        }
        let mut entrances = Vec::new();
        for &address in &gate.entrances {
            match next().and_then(|socket| listen(socket, address)) {
                Ok(listener) => entrances.push(listener),
                // A kernel without IPv6 has no client for it either.
                Err(_) if address.is_ipv6() && gate.rules.is_host_port(&address.into()) => {}
                Err(error) => return Err(cannot(&format!("listen on {address} inside"), &error)),
            }
        }
        let published = gate.rules.publish.iter().map(|&port| publish(port));
        let published = published.collect::<Result<Vec<_>, _>>()?;
        let proxy = (!entrances.is_empty() || !published.is_empty())
            .then(|| Proxy::start(gate.clone(), entrances, published, source))
            .transpose()
            .map_err(|error| cannot("start the proxy", &error))?;
        Ok(Gateway {
            gate,
            resolver,
            witness,
            proxy,
        })
    }

    /// Call [`Gateway::attend`] when this can be read, and now and then besides.
    pub fn doorbell(&self) -> Option<BorrowedFd<'_>> {
        self.resolver.as_ref().map(AsFd::as_fd)
    }

    /// Does a bounded amount of waiting work, and never blocks.
    pub fn attend(&self) {
        if let Some(resolver) = &self.resolver {
            resolver.answer_waiting(&self.gate);
        }
        if let Some(witness) = &self.witness {
            witness.note_waiting(&self.gate);
        }
    }

    /// Where a run's part of the journal begins.
    pub fn mark(&self) -> Mark {
        self.attend();
        self.gate.journal().mark()
    }

    /// What happened since `mark`. The last holder first delivers what its command had sent.
    pub fn finish(mut self: Arc<Self>, mark: Mark) -> Activity {
        if let Some(gateway) = Arc::get_mut(&mut self) {
            gateway.proxy = None;
        }
        self.attend();
        let activity = self.gate.journal().since(mark);
        activity.explained(&self.gate.rules)
    }
}

fn listen(socket: OwnedFd, address: SocketAddr) -> io::Result<TcpListener> {
    limit_buffers(&socket)?;
    rustix::net::bind(&socket, &address)?;
    rustix::net::listen(&socket, BACKLOG)?;
    Ok(socket.into())
}

fn limit_buffers(socket: &OwnedFd) -> io::Result<()> {
    sockopt::set_socket_recv_buffer_size(socket, SOCKET_BUFFER)?;
    Ok(sockopt::set_socket_send_buffer_size(socket, SOCKET_BUFFER)?)
}

fn publish(port: u16) -> Result<TcpListener, SandboxError> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let deepened = |listener| Ok(rustix::net::listen(&listener, BACKLOG).map(|()| listener)?);
    listener.and_then(deepened).map_err(|error| {
        let (action, subject) = (format!("publish port {port}"), error.to_string());
        match error.kind() {
            io::ErrorKind::AddrInUse => {
                let recovery = "stop the server or the box that has that port, or use another port";
                SandboxError::conflict(action, subject, recovery)
            }
            _ => SandboxError::setup(action, subject, "use a port above 1023"),
        }
    })
}

fn cannot(action: &str, error: &io::Error) -> SandboxError {
    let recovery = "raise the limits on open files and threads, or grant fewer destinations";
    SandboxError::setup(action, error.to_string(), recovery)
}
