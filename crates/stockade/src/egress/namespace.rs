//! A gateway whose sockets are made in a sandbox's network namespace.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use stockade_policy::SandboxError;

use super::desk::Opener;
use super::proxy::{Inside, Socket, SocketSource};
use super::resolver::Resolver;
use super::stand_ins::PROXY;
use super::witness::Witness;
use super::{BACKLOG, Gate, Gateway, cannot, interface, limit_buffers};

impl Gate {
    /// The sockets that the gateway needs, in the order in which it takes them.
    pub fn sockets(&self) -> Vec<Socket> {
        let routing = (!self.foreign_addresses().is_empty()).then_some(Socket::Routing);
        let streams = self.entrances().into_iter().map(Socket::for_entrance);
        let always = [Socket::Resolver, Socket::Witness].into_iter();
        always.chain(routing).chain(streams).collect()
    }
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
        for address in gate.entrances() {
            match next().and_then(|socket| listen(socket, address)) {
                Ok(listener) => entrances.push(listener),
                // A kernel without IPv6 has no client for it either.
                Err(_) if address.is_ipv6() && gate.rules().is_host_port(&address.into()) => {}
                Err(error) => return Err(cannot(&format!("listen on {address} inside"), &error)),
            }
        }
        let mut gateway = Gateway::serving(gate, entrances, Inside::Namespace(source.clone()))?;
        gateway.opener = source.map(opener);
        (gateway.resolver, gateway.witness) = (resolver, witness);
        Ok(gateway)
    }
}

fn opener(source: SocketSource) -> Opener {
    Arc::new(move |entrances, addresses| {
        let socket = |kind| io::Result::Ok(source(kind)?.pop().ok_or(io::ErrorKind::NotFound)?);
        if !addresses.is_empty() {
            interface::add(&socket(Socket::Routing)?, addresses)?;
        }
        let mut listeners = Vec::new();
        for &address in entrances {
            listeners.push(listen(socket(Socket::for_entrance(address))?, address)?);
        }
        Ok((listeners, Inside::Namespace(None)))
    })
}

fn listen(socket: OwnedFd, address: SocketAddr) -> io::Result<TcpListener> {
    // No command can bind so low a port, and a later entrance there may be at every address.
    rustix::net::sockopt::set_socket_reuseport(&socket, address.port() <= PROXY.port())?;
    limit_buffers(&socket)?;
    rustix::net::bind(&socket, &address)?;
    rustix::net::listen(&socket, BACKLOG)?;
    Ok(socket.into())
}
