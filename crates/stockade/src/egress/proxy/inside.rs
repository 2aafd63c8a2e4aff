//! The proxy's other side: what a client in the sandbox was after, and the way to a server there.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::net::AddressFamily;
use stockade_policy::network::Destination;
use tokio::net::{TcpSocket, TcpStream};

use super::Shared;
use super::link::Link;
use crate::egress::limit_buffers;
use crate::egress::stand_ins::PROXY;

/// Makes more sockets in a namespace, for published ports and later entrances. It may block.
pub(crate) type SocketSource = Arc<dyn Fn(Socket) -> io::Result<Vec<OwnedFd>> + Send + Sync>;

pub(in crate::egress) enum Inside {
    Namespace(Option<SocketSource>),
    #[cfg(target_os = "linux")]
    Loopback(Arc<super::Callers<Meant>>, Box<WayIn>),
    /// The host's loopback, on which a client must give this as its `Proxy-Authorization`.
    #[cfg_attr(all(target_os = "linux", not(test)), expect(dead_code))]
    OnePort(String),
}

/// A socket and a real address, by which to reach the command's server at an address.
#[cfg(target_os = "linux")]
type WayIn = dyn Fn(SocketAddr) -> io::Result<(OwnedFd, SocketAddr)> + Send;

/// A socket that must be made inside the sandbox's network.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Socket {
    Resolver,
    Witness,
    Routing,
    Stream(AddressFamily),
}

impl Socket {
    pub(in crate::egress) fn for_entrance(address: SocketAddr) -> Socket {
        Socket::Stream([AddressFamily::INET, AddressFamily::INET6][usize::from(address.is_ipv6())])
    }
}

pub(in crate::egress) enum Meant {
    Proxy,
    Server(Destination),
}

pub(super) async fn meant_by(link: &Link) -> io::Result<Meant> {
    Ok(match (&link.shared.inside, link.client.local_addr()?) {
        (Inside::Namespace(_), PROXY) | (Inside::OnePort(_), _) => Meant::Proxy,
        (Inside::Namespace(_), address) => Meant::Server(link.shared.gate.meaning_of(address)),
        #[cfg(target_os = "linux")]
        (Inside::Loopback(callers, _), _) => {
            let meant = callers.take(link.client.peer_addr()?).await;
            meant.ok_or(io::ErrorKind::PermissionDenied)?
        }
    })
}

/// Carries a connection from the host's loopback to the same port inside.
pub(super) async fn publish(link: &Link) -> io::Result<()> {
    let (shared, port) = (&link.shared, link.client.local_addr()?.port());
    let at = |address: IpAddr| connect(shared, (address, port).into());
    // A server that binds `localhost` may have taken either address.
    let server = match at(Ipv4Addr::LOCALHOST.into()).await {
        Ok(server) => server,
        Err(_) => at(Ipv6Addr::LOCALHOST.into()).await?,
    };
    link.exchange_inward(&server).await
}

async fn connect(shared: &Shared, address: SocketAddr) -> io::Result<TcpStream> {
    let (socket, address) = match &shared.inside {
        Inside::Namespace(Some(source)) => (spare(shared, source, address).await?, address),
        #[cfg(target_os = "linux")]
        Inside::Loopback(_, way_to) => way_to(address)?,
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    limit_buffers(&socket)?;
    rustix::io::ioctl_fionbio(&socket, true)?;
    let socket = TcpSocket::from_std_stream(socket.into());
    socket.set_nodelay(true)?;
    socket.connect(address).await
}

async fn spare(shared: &Shared, source: &SocketSource, to: SocketAddr) -> io::Result<OwnedFd> {
    let kind = usize::from(to.is_ipv6());
    let mut spare = shared.spare[kind].lock().await;
    if spare.is_empty() {
        let source = source.clone();
        *spare = tokio::task::spawn_blocking(move || source(Socket::for_entrance(to))).await??;
    }
    spare.pop().ok_or(io::ErrorKind::Unsupported.into())
}
