//! A run's network namespace, and how the gateway gets its sockets there.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType};
use rustix::thread::UnshareFlags;
use stockade_policy::{GrantSet, SandboxError};
use stockade_sys::wire::{Report, Step};

use super::fallbacks::refusal;
use super::identity::own_maps;
use super::purpose::{Part, Purpose, Steps};
use crate::backends::linux::helper::{Client, Failure, no_helper};
use crate::egress::{Gate, Gateway, Socket};

/// How many sockets one helper makes for connections to published ports.
const SOCKETS_AT_ONCE: usize = 16;

/// A private network for several runs, which reach each other on its loopback and share its grant.
/// Only descriptors keep it alive.
#[derive(Debug)]
pub(crate) struct SharedNetwork {
    pub(super) namespaces: Arc<Handles>,
    pub(super) gateway: Arc<Gateway>,
}

#[derive(Debug)]
pub(super) struct Handles {
    /// The user namespace that owns the network, through which an unprivileged helper gets in.
    pub owner: OwnedFd,
    pub network: OwnedFd,
}

impl SharedNetwork {
    pub fn new(grant: &GrantSet) -> Result<Self, SandboxError> {
        let gate = Arc::new(Gate::new(grant)?);
        let mut part = Part::default();
        let steps = &mut part.steps;
        let [uid_map, gid_map] = &own_maps(false).map(String::into_bytes);
        steps.push(Step::UnshareUser { uid_map, gid_map });
        let namespaces = UnshareFlags::NEWNET.bits().into();
        steps.push(Step::Unshare { namespaces });
        for path in [c"/proc/self/ns/user", c"/proc/self/ns/net"] {
            steps.push(Step::SendNamespace { path });
        }
        furnish(steps, &gate.sockets());
        let mut client = Client::spawn().map_err(no_helper)?;
        client.send(part).map_err(no_helper)?;
        let mut namespace = || {
            client.expect(|_, fd| fd).map_err(|failure| match failure {
                Failure::Step(purpose, errno) => refusal(&purpose, errno),
                Failure::Other(error) => error,
            })
        };
        let namespaces = Arc::new(Handles {
            owner: namespace()?,
            network: namespace()?,
        });
        let sockets = gate
            .sockets()
            .iter()
            .map(|_| next_socket(&mut client))
            .collect();
        let held = namespaces.clone();
        let source = Arc::new(move |kind| held.make_sockets(kind));
        let gateway = Arc::new(Gateway::open(gate, sockets, Some(source))?);
        Ok(SharedNetwork {
            namespaces,
            gateway,
        })
    }
}

impl Handles {
    /// A process with threads cannot enter a user namespace, so a helper does.
    fn make_sockets(&self, kind: Socket) -> io::Result<Vec<OwnedFd>> {
        let mut part = Part::default();
        for namespace in [&self.owner, &self.network] {
            let namespace = part.lend(namespace.as_fd());
            part.steps.push(Step::EnterNamespace { namespace });
        }
        (0..SOCKETS_AT_ONCE).for_each(|_| part.steps.push(send(kind)));
        let mut client = Client::spawn()?;
        client.send(part)?;
        (0..SOCKETS_AT_ONCE)
            .map(|_| next_socket(&mut client))
            .collect()
    }
}

/// The steps that make a new network ready for its gateway.
pub(super) fn furnish(steps: &mut Steps, sockets: &[Socket]) {
    steps.push(Step::RaiseLoopback);
    sockets.iter().for_each(|&socket| steps.push(send(socket)));
}

fn send(socket: Socket) -> Step<'static> {
    const TCP: u32 = 6;
    let (family, kind, protocol) = match socket {
        Socket::Resolver => (AddressFamily::INET, SocketType::DGRAM, 0),
        Socket::Witness => (AddressFamily::INET, SocketType::RAW, TCP),
        Socket::Routing => (AddressFamily::NETLINK, SocketType::RAW, 0),
        Socket::Stream(family) => (family, SocketType::STREAM, 0),
    };
    Step::SendSocket {
        family: family.as_raw().into(),
        kind: kind.as_raw(),
        protocol,
    }
}

/// What a [`Report::Socket`] brought. One that was made and did not arrive found no free number.
pub(super) fn received(errno: i32, socket: Option<OwnedFd>) -> io::Result<OwnedFd> {
    socket.ok_or_else(|| match errno {
        0 => Errno::MFILE.into(),
        _ => io::Error::from_raw_os_error(errno),
    })
}

fn next_socket(client: &mut Client<Purpose>) -> io::Result<OwnedFd> {
    match client.receive() {
        Some((Report::Socket { errno } | Report::Failed { errno, .. }, socket)) => {
            received(errno, socket)
        }
        _ => Err(io::Error::other("the helper was killed")),
    }
}
