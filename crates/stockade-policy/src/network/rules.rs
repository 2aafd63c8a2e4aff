//! A whole network grant, and its verdict on a destination.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::{Destination, Host, Pattern, Rule, is_public};
use crate::{Denial, GrantSet, SandboxError};

/// Every connection is compared with every rule.
const MAX_RULES: usize = 4096;

const LOOPBACKS: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
    pub pins: Vec<(Host, IpAddr)>,
    pub host_ports: Vec<u16>,
    pub publish: Vec<u16>,
}

/// Why a destination is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    NotGranted,
    DeniedBy(Rule),
    /// The name is granted, and leads to this address, which is not.
    NotPublic(IpAddr),
}

impl Rules {
    pub fn new(grant: &GrantSet) -> Result<Rules, SandboxError> {
        let texts = grant.network.len() + grant.deny_network.len() + grant.resolve.len();
        let count = texts + grant.host_ports.len() + grant.publish.len();
        if count > MAX_RULES {
            return Err(SandboxError::invalid_args(
                format!("apply {count} network rules"),
                format!("the limit is {MAX_RULES}"),
                "cover several names with one *.NAME",
            ));
        }
        let allow = grant.network.iter().map(|text| text.parse());
        let deny = grant.deny_network.iter().map(|it| Rule::parse_denial(it));
        let pins = grant.resolve.iter().map(|text| Rules::parse_pin(text));
        let rules = Rules {
            allow: allow.collect::<Result<_, _>>()?,
            deny: deny.collect::<Result<_, _>>()?,
            pins: pins.collect::<Result<_, _>>()?,
            host_ports: ports(&grant.host_ports)?,
            publish: ports(&grant.publish)?,
        };
        rules.refuse_loops()?;
        Ok(rules)
    }

    /// Reads `NAME=ADDRESS`.
    pub fn parse_pin(text: &str) -> Result<(Host, IpAddr), SandboxError> {
        let (name, address) = text.split_once('=').unwrap_or_default();
        match (Host::parse(name.trim()), Host::parse(address.trim())) {
            (Some(name @ Host::Name(_)), Some(Host::Address(address))) => Ok((name, address)),
            _ => Err(SandboxError::invalid_args(
                "pin a name",
                format!("'{text:.300}' is not NAME=ADDRESS"),
                "write one name and one address with no port, such as db.test=127.0.0.1",
            )),
        }
    }

    fn refuse_loops(&self) -> Result<(), SandboxError> {
        let leads_out = |&&port: &&u16| {
            let mut ends = LOOPBACKS.iter().map(|&ip| SocketAddr::new(ip, port).into());
            ends.any(|end| self.check(&end).is_ok())
        };
        match self.publish.iter().find(leads_out) {
            None => Ok(()),
            Some(port) => Err(SandboxError::invalid_args(
                format!("publish port {port}"),
                "the same port of the host's loopback is granted, so each would lead to the other",
                "move one of the two servers to another port",
            )),
        }
    }

    /// Whether a connection to this destination may be attempted.
    pub fn check(&self, destination: &Destination) -> Result<(), Stop> {
        self.check_denied(destination)?;
        let Destination { host, port } = destination;
        let opens = |rule: &Rule| rule.pattern.matches(host) && rule.ports().contains(port);
        match self.allow.iter().any(opens) || self.is_host_port(destination) {
            true => Ok(()),
            false => Err(Stop::NotGranted),
        }
    }

    /// Whether a granted name may be reached at an address that it resolved to.
    pub fn check_address(&self, name: &Destination, address: IpAddr) -> Result<(), Stop> {
        let address = address.to_canonical();
        let is_pinned = self.pinned(&name.host).any(|pinned| pinned == address);
        match self.check(&SocketAddr::new(address, name.port).into()) {
            Err(Stop::NotGranted) if is_pinned || is_public(address) => Ok(()),
            Err(Stop::NotGranted) => Err(Stop::NotPublic(address)),
            verdict => verdict,
        }
    }

    /// A denial with no port covers them all: no one who forbids a host means only its web ports.
    fn check_denied(&self, Destination { host, port }: &Destination) -> Result<(), Stop> {
        let forbids =
            |rule: &&Rule| rule.pattern.matches(host) && rule.port.is_none_or(|own| own == *port);
        let found = self.deny.iter().find(forbids);
        found.map_or(Ok(()), |rule| Err(Stop::DeniedBy(rule.clone())))
    }

    pub fn is_host_port(&self, destination: &Destination) -> bool {
        is_the_host(&destination.host) && self.host_ports.contains(&destination.port)
    }

    /// Whether `host` is granted at any port.
    pub fn names(&self, host: &Host) -> bool {
        self.allow.iter().any(|rule| rule.pattern.matches(host))
    }

    pub fn pinned<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = IpAddr> + 'a {
        let pins = self.pins.iter().filter(move |(name, _)| name == host);
        pins.map(|&(_, address)| address)
    }

    /// The hosts that are granted one by one, each with its rule.
    pub fn exact(&self) -> impl Iterator<Item = (&Host, &Rule)> {
        self.allow.iter().filter_map(|rule| match &rule.pattern {
            Pattern::Exactly(host) => Some((host, rule)),
            Pattern::Beneath(_) => None,
        })
    }

    /// What to report of a refusal, with the narrowest flag that would lift it.
    pub fn denial(&self, destination: &Destination, stop: &Stop) -> Denial {
        let (subject, port) = (destination.to_string(), destination.port);
        // Beside other destinations an address reads best as one more.
        let is_alone = self.allow.is_empty() || destination.host.is_local_name();
        match stop {
            Stop::NotGranted if is_the_host(&destination.host) && is_alone => {
                Denial::new("network", subject, &["--host-port", &port.to_string()])
            }
            Stop::NotGranted => Denial::new("network", &subject, &["--net", &subject]),
            Stop::DeniedBy(rule) => Denial::new("network", subject, &[])
                .with_recovery(format!("drop the rule --deny-net {rule}")),
            Stop::NotPublic(address) => {
                let address = SocketAddr::new(*address, port).to_string();
                Denial::new("network", subject, &["--net", &address])
            }
        }
    }
}

fn is_the_host(host: &Host) -> bool {
    match host {
        Host::Address(address) => LOOPBACKS.contains(address),
        Host::Name(name) => name == "localhost",
    }
}

fn ports(given: &[u16]) -> Result<Vec<u16>, SandboxError> {
    if given.contains(&0) {
        let recovery = "name a port from 1 to 65535";
        let subject = "no server listens there";
        return Err(SandboxError::invalid_args(
            "grant port 0",
            subject,
            recovery,
        ));
    }
    let mut ports = given.to_vec();
    ports.sort_unstable();
    ports.dedup();
    Ok(ports)
}
