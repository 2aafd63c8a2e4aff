//! A network grant, worked out into what must exist inside the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Mutex, MutexGuard};

use stockade_policy::network::{Destination, Host, Pattern, Rules};
use stockade_policy::{Assurance, GrantSet, SandboxError};

use super::journal::Journal;
use super::stand_ins::{PROXY, StandIns};
use super::upstream::Upstreams;
use crate::base::sync::lock;

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const EVERY_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::UNSPECIFIED);

/// Past this many addresses at one port, one socket listens for them all.
const MAX_APART: usize = 16;
const MAX_ENTRANCES: usize = 256;

#[derive(Debug)]
pub(crate) struct Gate {
    pub rules: Rules,
    /// The addresses inside at which the proxy listens.
    pub(super) entrances: Vec<SocketAddr>,
    pub(super) upstreams: Upstreams,
    /// The machine's own name, which programs look up to find themselves.
    pub(super) hostname: Option<Host>,
    stand_ins: Mutex<StandIns>,
    journal: Mutex<Journal>,
}

impl Gate {
    pub fn new(grant: &GrantSet) -> Result<Gate, SandboxError> {
        let rules = Rules::new(grant)?;
        let mut stand_ins = StandIns::new(&rules);
        let entrances = entrances(&rules, &mut stand_ins);
        if entrances.len() + rules.publish.len() > MAX_ENTRANCES {
            return Err(SandboxError::invalid_args(
                "apply the network grant",
                format!("it needs over {MAX_ENTRANCES} listening sockets"),
                "grant fewer different ports",
            ));
        }
        let upstreams = match rules.allow.is_empty() {
            true => Upstreams::default(),
            false => Upstreams::from_variables(|name| std::env::var(name).ok())?,
        };
        let machine = rustix::system::uname();
        Ok(Gate {
            rules,
            entrances,
            upstreams,
            hostname: machine.nodename().to_str().ok().and_then(Host::parse),
            stand_ins: Mutex::new(stand_ins),
            journal: Mutex::default(),
        })
    }

    /// The variables that tell clients of the proxy.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        self.variables_for(&format!("http://{PROXY}"))
    }

    pub(super) fn variables_for(&self, url: &str) -> Vec<(&'static str, String)> {
        if !self.leads_out() {
            return Vec::new();
        }
        let mut own = String::from("localhost,127.0.0.1,::1,0.0.0.0,127.0.0.0/8");
        let hostname = self.hostname.iter().filter(|name| !self.rules.names(name));
        own.extend(hostname.map(|name| format!(",{name}")));
        let proxies = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
        let proxies = proxies.map(|name| (name, url.to_owned()));
        let exempt = ["no_proxy", "NO_PROXY"].map(|name| (name, own.clone()));
        proxies.into_iter().chain(exempt).collect()
    }

    /// Adds the grants that hand authority to something on the host.
    pub fn qualify(&self, held: Assurance) -> Assurance {
        let why = "the host's server on this port acts with its own authority";
        let ports = self.rules.host_ports.iter();
        ports.fold(held, |held, port| {
            held.except(format!("{LOOPBACK}:{port}"), why)
        })
    }

    /// Whether any destination is granted by `--net`.
    pub(super) fn leads_out(&self) -> bool {
        !self.rules.allow.is_empty()
    }

    /// The granted addresses that a loopback does not have by itself.
    pub(super) fn foreign_addresses(&self) -> BTreeSet<IpAddr> {
        let addresses = self.rules.exact().filter_map(|(host, _)| match host {
            Host::Address(address) if !address.is_loopback() => Some(*address),
            _ => None,
        });
        addresses.collect()
    }

    /// What a client that connected to this address inside was after.
    pub(super) fn meaning_of(&self, address: SocketAddr) -> Destination {
        let (literal, port) = (Destination::from(address), address.port());
        let local_name = || {
            let mut granted = self.rules.exact();
            let found =
                granted.find(|(host, rule)| host.is_local_name() && rule.ports().contains(&port));
            let applies = address.ip() == LOOPBACK && self.rules.check(&literal).is_err();
            found.filter(|_| applies).map(|(host, _)| host.clone())
        };
        let name = self.stand_ins().name_at(address.ip()).or_else(local_name);
        name.map_or(literal.clone(), |host| Destination { host, port })
    }

    pub(super) fn stand_ins(&self) -> MutexGuard<'_, StandIns> {
        lock(&self.stand_ins)
    }

    pub(super) fn journal(&self) -> MutexGuard<'_, Journal> {
        lock(&self.journal)
    }
}

/// Listens as narrowly as it can, so that the rest of each port stays free for the command.
fn entrances(rules: &Rules, stand_ins: &mut StandIns) -> Vec<SocketAddr> {
    let mut ports: BTreeMap<u16, BTreeSet<IpAddr>> = BTreeMap::new();
    let mut add = |address, port| ports.entry(port).or_default().insert(address);
    for rule in &rules.allow {
        let address = match &rule.pattern {
            Pattern::Exactly(Host::Address(address)) => *address,
            Pattern::Exactly(name) if name.is_local_name() => LOOPBACK,
            Pattern::Exactly(name) => stand_ins
                .assign(name, true)
                .map_or(EVERY_ADDRESS, IpAddr::V4),
            Pattern::Beneath(_) => EVERY_ADDRESS,
        };
        for &port in rule.ports() {
            add(address, port);
        }
        add(PROXY.ip(), PROXY.port());
    }
    for &port in &rules.host_ports {
        add(LOOPBACK, port);
        add(Ipv6Addr::LOCALHOST.into(), port);
    }
    let mut entrances = Vec::new();
    for (port, mut addresses) in ports {
        if addresses.contains(&EVERY_ADDRESS) || addresses.len() > MAX_APART {
            addresses.retain(IpAddr::is_ipv6);
            addresses.insert(EVERY_ADDRESS);
        }
        entrances.extend(addresses.iter().map(|&ip| SocketAddr::new(ip, port)));
    }
    entrances
}
