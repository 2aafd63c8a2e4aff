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
//! With a namespace, the sockets are made inside and held outside, so no process of the sandbox has
//! a hand in a verdict. With none, `loopback` plays that network's part.

// macOS has only the proxy.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod asker;
mod board;
#[cfg(target_os = "linux")]
mod desk;
mod gate;
#[cfg(target_os = "linux")]
mod hosts;
#[cfg(target_os = "linux")]
mod interface;
mod journal;
#[cfg(target_os = "linux")]
mod loopback;
#[cfg(target_os = "linux")]
mod namespace;
#[cfg(any(test, not(target_os = "linux")))]
mod one_port;
#[cfg(target_os = "linux")]
mod opening;
mod proxy;
#[cfg(target_os = "linux")]
mod resolver;
mod stand_ins;
mod upstream;
#[cfg(target_os = "linux")]
mod witness;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::sync::Arc;

use rustix::net::sockopt;
use stockade_policy::SandboxError;

pub(crate) use asker::Asker;
pub(crate) use gate::Gate;
pub(crate) use journal::{Activity, Mark};
#[cfg(target_os = "linux")]
pub(crate) use proxy::Socket;
use proxy::{Inside, Proxy};

/// The kernel's buffers for the proxy's ends are charged to no sandbox, so they do not grow.
const SOCKET_BUFFER: usize = 512 << 10;
const BACKLOG: i32 = 1024;

/// A gate at work. Dropping it closes every connection.
pub(crate) struct Gateway {
    pub gate: Arc<Gate>,
    #[cfg(target_os = "linux")]
    desk: std::sync::Mutex<Option<desk::Desk>>,
    #[cfg(target_os = "linux")]
    opener: Option<desk::Opener>,
    #[cfg(target_os = "linux")]
    resolver: Option<resolver::Resolver>,
    #[cfg(target_os = "linux")]
    witness: Option<witness::Witness>,
    #[cfg(target_os = "linux")]
    loopback: Option<loopback::Loopback>,
    /// The port and the password of a proxy on the host's loopback.
    #[cfg(any(test, not(target_os = "linux")))]
    door: (u16, String),
    proxy: Option<Proxy>,
}

impl Gateway {
    /// Publishes the granted ports, and starts the proxy if it has anything to listen to.
    fn serving(
        gate: Arc<Gate>,
        entrances: Vec<TcpListener>,
        inside: Inside,
    ) -> Result<Gateway, SandboxError> {
        let rules = gate.rules();
        let published = rules.publish.iter().map(|&port| publish(port));
        let published = published.collect::<Result<Vec<_>, _>>()?;
        let proxy = (!entrances.is_empty() || !published.is_empty())
            .then(|| Proxy::start(gate.clone(), entrances, published, inside))
            .transpose()
            .map_err(|error| cannot("start the proxy", &error))?;
        Ok(Gateway {
            gate,
            #[cfg(target_os = "linux")]
            desk: Default::default(),
            #[cfg(target_os = "linux")]
            opener: None,
            #[cfg(target_os = "linux")]
            resolver: None,
            #[cfg(target_os = "linux")]
            witness: None,
            #[cfg(target_os = "linux")]
            loopback: None,
            #[cfg(any(test, not(target_os = "linux")))]
            door: Default::default(),
            proxy,
        })
    }

    /// Lets the user answer its questions and widen it, unless they can already.
    #[cfg(target_os = "linux")]
    pub fn open_desk(
        &self,
        asker: Asker,
        places: &crate::base::places::Places,
    ) -> Result<(), SandboxError> {
        let mut desk = crate::base::sync::lock(&self.desk);
        if desk.is_none() {
            asker
                .is_box
                .then(|| self.gate.box_name.set(asker.name.clone()));
            let opened = desk::Desk::open(self.gate.clone(), self.opener.clone(), asker, places);
            *desk = Some(opened.map_err(|error| places.unusable_state(&error))?);
        }
        Ok(())
    }

    /// The destinations that the user has added since it was opened.
    pub fn added(&self) -> Vec<String> {
        self.gate.board.added()
    }

    /// Call [`Gateway::attend`] when this can be read, and now and then besides.
    #[cfg(target_os = "linux")]
    pub fn doorbell(&self) -> Option<std::os::fd::BorrowedFd<'_>> {
        self.resolver.as_ref().map(AsFd::as_fd)
    }

    /// Does a bounded amount of waiting work, and never blocks.
    pub fn attend(&self) {
        #[cfg(target_os = "linux")]
        {
            self.resolver
                .iter()
                .for_each(|it| it.answer_waiting(&self.gate));
            self.witness
                .iter()
                .for_each(|it| it.note_waiting(&self.gate));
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
        let mut activity = self.gate.journal().since(mark);
        activity.allowed = self.gate.board.allowed();
        activity.explained(&self.gate.rules())
    }
}

impl std::fmt::Debug for Gateway {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.gate.fmt(f)
    }
}

fn limit_buffers(socket: &impl AsFd) -> io::Result<()> {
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
