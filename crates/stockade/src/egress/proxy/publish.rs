//! Carries a connection from the host's loopback to the same port inside.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::OwnedFd;

use rustix::net::AddressFamily;
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::Mutex;

use super::link::Link;
use crate::egress::{SocketSource, limit_buffers};

/// Unused sockets of the sandbox's network, of each family.
pub(super) struct Sockets {
    source: Option<SocketSource>,
    spare: [Mutex<Vec<OwnedFd>>; 2],
}

impl Sockets {
    pub fn new(source: Option<SocketSource>) -> Sockets {
        let spare = Default::default();
        Sockets { source, spare }
    }

    async fn take(&self, family: AddressFamily) -> io::Result<OwnedFd> {
        let mut spare = self.spare[usize::from(family == AddressFamily::INET6)]
            .lock()
            .await;
        if let Some(source) = self.source.clone().filter(|_| spare.is_empty()) {
            *spare = tokio::task::spawn_blocking(move || source(family)).await??;
        }
        spare.pop().ok_or(io::ErrorKind::Unsupported.into())
    }

    async fn connect(&self, address: IpAddr, port: u16) -> io::Result<TcpStream> {
        let family = if address.is_ipv4() {
            AddressFamily::INET
        } else {
            AddressFamily::INET6
        };
        let socket = self.take(family).await?;
        limit_buffers(&socket)?;
        rustix::io::ioctl_fionbio(&socket, true)?;
        let socket = TcpSocket::from_std_stream(socket.into());
        socket.set_nodelay(true)?;
        socket.connect((address, port).into()).await
    }
}

pub(super) async fn carry(link: &Link, port: u16) -> io::Result<()> {
    let inside = &link.shared.inside;
    // A server that binds `localhost` may have taken either address.
    let server = match inside.connect(Ipv4Addr::LOCALHOST.into(), port).await {
        Ok(server) => server,
        Err(_) => inside.connect(Ipv6Addr::LOCALHOST.into(), port).await?,
    };
    let upload = async { link.pump(&link.client, &server, u64::MAX).await.map(drop) };
    link.exchange(&server, upload).await
}
