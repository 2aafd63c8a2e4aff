//! From a destination to a connection: the one place where the proxy reaches out.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use stockade_policy::Denial;
use stockade_policy::network::{Destination, Host, Stop};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::Shared;
use super::link::{self, MAX_HEAD};
use crate::egress::journal::MAX_USED;
use crate::egress::upstream::{Traffic, Upstream};

const CONNECT_TIME: Duration = Duration::from_secs(30);
/// How long one address has before the next is tried beside it, as RFC 8305 advises.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 8;
/// Behind a proxy there may be no name server to answer.
const LOOKUP_TIME_BEHIND_PROXY: Duration = Duration::from_secs(2);
const LOOKUP_TIME: Duration = Duration::from_secs(20);
const LOOKUP_KEPT: Duration = Duration::from_secs(30);
const MAX_LOOKUPS_KEPT: usize = 256;

pub(super) struct Server<'a> {
    pub stream: TcpStream,
    /// Set when the peer is the caller's proxy, waiting for a request to this destination.
    pub by_proxy: Option<(&'a Upstream, Destination)>,
}

type Lookup = Rc<OnceCell<Vec<IpAddr>>>;

/// Recent answers, so that a burst of connections to one name makes one lookup.
#[derive(Default)]
pub(super) struct Lookups(RefCell<HashMap<String, (Instant, Lookup)>>);

impl Lookups {
    async fn find(&self, host: &Host, patience: Duration) -> Vec<IpAddr> {
        let name = match host {
            Host::Address(address) => return vec![*address],
            Host::Name(name) => name,
        };
        let ask = || async {
            let name = name.clone();
            let asked = tokio::task::spawn_blocking(move || crate::base::names::look_up(&name));
            timeout(patience, asked)
                .await
                .ok()
                .and_then(Result::ok)
                .unwrap_or_default()
        };
        self.entry(name).get_or_init(ask).await.clone()
    }

    fn entry(&self, name: &str) -> Lookup {
        let mut recent = self.0.borrow_mut();
        recent.retain(|_, (asked, _)| asked.elapsed() < LOOKUP_KEPT);
        if recent.len() == MAX_LOOKUPS_KEPT {
            recent.clear();
        }
        let fresh = || (Instant::now(), Lookup::default());
        recent.entry(name.into()).or_insert_with(fresh).1.clone()
    }

    fn forget(&self, host: &Host) {
        self.0.borrow_mut().remove(&host.to_string());
    }
}

impl Shared {
    /// The caller's proxy for this destination. The host's own ports never go through one.
    pub fn upstream(&self, destination: &Destination, traffic: Traffic) -> Option<&Upstream> {
        let upstream = self.gate.upstreams.get()?.choose(destination, traffic);
        upstream.filter(|_| !self.gate.rules().is_host_port(destination))
    }

    /// Connects if the rules allow it. A refusal is recorded, and has the kind `PermissionDenied`.
    pub async fn dial(
        &self,
        destination: &Destination,
        traffic: Traffic,
    ) -> io::Result<Server<'_>> {
        self.admit(destination)?;
        let upstream = self.upstream(destination, traffic);
        let addresses = self.addresses(destination, upstream.is_some()).await?;
        let connecting = async {
            let Some(upstream) = upstream else {
                return Ok((connect(addresses, destination.port).await?, None));
            };
            let found = self.lookups.find(&upstream.server.host, LOOKUP_TIME).await;
            let stream = connect(found, upstream.server.port).await?;
            let is_pinned = self.gate.rules().pinned(&destination.host).next().is_some();
            let target = match addresses.first() {
                Some(&address) if is_pinned => SocketAddr::new(address, destination.port).into(),
                _ => destination.clone(),
            };
            match traffic {
                Traffic::PlainHttp => Ok((stream, Some((upstream, target)))),
                Traffic::Other => tunnel(&stream, upstream, &target)
                    .await
                    .map(|()| (stream, None)),
            }
        };
        let connected = timeout(CONNECT_TIME, connecting).await;
        let (stream, by_proxy) =
            connected
                .unwrap_or_else(|late| Err(late.into()))
                .map_err(|error| {
                    let first_hop = upstream.map_or(destination, |upstream| &upstream.server);
                    self.lookups.forget(&first_hop.host);
                    io::Error::other(format!("{destination} cannot be reached: {error}"))
                })?;
        self.gate.journal().used(destination.clone());
        Ok(Server { stream, by_proxy })
    }

    /// Refuses what is not granted, before anything is looked up.
    pub fn admit(&self, destination: &Destination) -> io::Result<()> {
        (self.gate.rules().check(destination)).map_err(|stop| self.stop(destination, &stop))?;
        if self.gate.journal().has_room_for(destination) {
            return Ok(());
        }
        let denial = Denial::new("connections", format!("over {MAX_USED} destinations"), &[]);
        Err(self.deny(denial.with_recovery("reach the rest in another run")))
    }

    /// The addresses that passed the rules. Only these are connected to, never the name again.
    async fn addresses(
        &self,
        destination: &Destination,
        by_proxy: bool,
    ) -> io::Result<Vec<IpAddr>> {
        let rules = &self.gate.rules();
        let mut found: Vec<IpAddr> = rules.pinned(&destination.host).collect();
        if rules.is_host_port(destination) {
            found = vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        }
        // A client that has been accepted at one of the two will not try the other.
        if found.is_empty() && rules.is_localhost(destination) {
            found = vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
            found.sort_by_key(|&it| Host::Address(it) != destination.host);
        }
        if found.is_empty() {
            let patience = if by_proxy {
                LOOKUP_TIME_BEHIND_PROXY
            } else {
                LOOKUP_TIME
            };
            found = self.lookups.find(&destination.host, patience).await;
        }
        let verdict = |address: &IpAddr| rules.check_address(destination, *address);
        let (passed, stopped): (Vec<_>, Vec<_>) = found.iter().partition(|at| verdict(at).is_ok());
        match stopped.iter().min().map(verdict) {
            Some(Err(stop)) if passed.is_empty() => Err(self.stop(destination, &stop)),
            _ => Ok(passed),
        }
    }

    fn stop(&self, destination: &Destination, stop: &Stop) -> io::Error {
        self.deny(self.gate.rules().denial(destination, stop))
    }

    /// Records it, and gives the error for the client.
    pub fn deny(&self, denial: Denial) -> io::Error {
        let lead = match (denial.recovery_args.first(), self.gate.box_name.get()) {
            (None, _) => String::new(),
            (Some(flag), Some(name)) if flag == "--net" => {
                format!("the user can allow it, outside, with stockade allow {name} ")
            }
            _ => "allow it with ".into(),
        };
        let message = format!("{} is refused; {lead}{}", denial.subject, denial.recovery);
        self.gate.journal().denied(denial);
        io::Error::new(ErrorKind::PermissionDenied, message)
    }
}

/// Connects to whichever address answers first.
async fn connect(addresses: Vec<IpAddr>, port: u16) -> io::Result<TcpStream> {
    let mut waiting = alternated(addresses).into_iter().take(MAX_ADDRESSES);
    let mut attempts = JoinSet::new();
    let mut failure = io::Error::other("the name was not found");
    loop {
        if let Some(address) = waiting.next() {
            attempts.spawn_local(TcpStream::connect((address, port)));
        }
        match timeout(HEAD_START, attempts.join_next()).await {
            Ok(Some(Ok(Ok(stream)))) => return stream.set_nodelay(true).map(|()| stream),
            Ok(Some(Ok(Err(error)))) => failure = error,
            Ok(None) => return Err(failure),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}

/// The same addresses, with the two families taking turns.
fn alternated(addresses: Vec<IpAddr>) -> Vec<IpAddr> {
    let mut seen = [0, 0];
    let turn = |address: IpAddr| {
        let count = &mut seen[usize::from(address.is_ipv4())];
        *count += 1;
        (*count, address)
    };
    let mut turns: Vec<_> = addresses.into_iter().map(turn).collect();
    turns.sort_by_key(|&(turn, _)| turn);
    turns.into_iter().map(|(_, address)| address).collect()
}

/// Asks the caller's proxy for a tunnel. Its answer goes no further, as it may quote the password.
async fn tunnel(stream: &TcpStream, upstream: &Upstream, target: &Destination) -> io::Result<()> {
    let authorization = &upstream.authorization;
    let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{authorization}\r\n");
    link::write(stream, request.as_bytes()).await?;
    let mut head = Vec::new();
    // A byte at a time, because the server's first words may follow in the same packet.
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if head.len() > MAX_HEAD || link::read(stream, &mut head, 1).await? == 0 {
            return Err(io::Error::other("your proxy gave no answer"));
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut response = httparse::Response::new(&mut headers);
    match response.parse(&head).ok().and(response.code) {
        Some(200..300) => Ok(()),
        Some(status) => Err(io::Error::other(format!("your proxy answered {status}"))),
        None => Err(io::Error::other("your proxy does not speak HTTP")),
    }
}
