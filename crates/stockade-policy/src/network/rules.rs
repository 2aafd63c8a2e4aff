//! A whole network grant, and its verdict on a destination.

use std::net::{IpAddr, SocketAddr};

use super::host::LOOPBACKS;
use super::{Destination, Host, Pattern, RequestRule, Rule, SecretRule, is_public};
use crate::{Denial, GrantSet, SandboxError};

/// Every connection is compared with every rule.
const MAX_RULES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
    pub pins: Vec<(Host, IpAddr)>,
    pub host_ports: Vec<u16>,
    pub publish: Vec<u16>,
    /// The destinations of these two are among those allowed.
    pub secrets: Vec<SecretRule>,
    pub requests: Vec<RequestRule>,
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
        let opened = grant.secrets.len() + grant.requests.len();
        let count = texts + opened + grant.host_ports.len() + grant.publish.len();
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
        let mut rules = Rules {
            allow: allow.collect::<Result<_, _>>()?,
            deny: deny.collect::<Result<_, _>>()?,
            pins: pins.collect::<Result<_, _>>()?,
            host_ports: ports(&grant.host_ports)?,
            publish: ports(&grant.publish)?,
            ..Rules::default()
        };
        for secret in &grant.secrets {
            let secret: SecretRule = secret.rule.parse()?;
            (secret.destinations.iter()).try_for_each(|it| rules.add(it))?;
            match rules.secrets.iter_mut().find(|it| it.name == secret.name) {
                Some(same) => {
                    let more = secret
                        .destinations
                        .iter()
                        .filter(|it| !same.destinations.contains(it));
                    same.destinations.extend(Vec::from_iter(more.cloned()));
                }
                None => rules.secrets.push(secret),
            }
        }
        (grant.requests.iter()).try_for_each(|text| rules.add_request(text))?;
        rules.refuse_loops()?;
        rules.refuse_missed_ports()?;
        Ok(rules)
    }

    /// A rule for a secret's host at another port looks as if it narrowed the secret.
    fn refuse_missed_ports(&self) -> Result<(), SandboxError> {
        let stray = Vec::from_iter(self.stray_rules());
        for secret in &self.secrets {
            let ruled = || self.requests.iter().map(|it| &it.destination);
            let unruled = |to: &&Rule| !ruled().any(|it| it.overlaps(to));
            for to in secret.destinations.iter().filter(unruled) {
                if let Some(near) = stray.iter().find(|it| it.pattern == to.pattern) {
                    return Err(SandboxError::invalid_args(
                        format!("narrow {} by rules", secret.name),
                        format!("it goes to {to}, which has none; the rule is for {near}"),
                        format!(
                            "give the rule the same port, or let it make any request with \
                             --allow-request '* {to}/*'"
                        ),
                    ));
                }
            }
        }
        Ok(())
    }

    /// The destinations of the rules that narrow no secret.
    pub fn stray_rules(&self) -> impl Iterator<Item = &Rule> {
        let with_secrets = || self.secrets.iter().flat_map(|it| &it.destinations);
        let ruled = self.requests.iter().map(|it| &it.destination);
        ruled.filter(move |to| !with_secrets().any(|it| it.overlaps(to)))
    }

    /// Grants one more destination. `localhost` is of no use without its addresses.
    pub fn add(&mut self, rule: &Rule) -> Result<(), SandboxError> {
        let is_name = rule.pattern == Pattern::Exactly(Host::Name("localhost".into()));
        let twins = LOOPBACKS.iter().filter(|_| is_name).map(|&address| Rule {
            pattern: Pattern::Exactly(address.into()),
            port: rule.port,
        });
        for rule in [rule.clone()].into_iter().chain(twins) {
            if !self.allow.contains(&rule) {
                self.allow.push(rule);
            }
        }
        self.refuse_loops()
    }

    pub fn add_request(&mut self, text: &str) -> Result<(), SandboxError> {
        let rule: RequestRule = text.parse()?;
        self.add(&rule.destination)?;
        self.requests
            .extend(Some(rule).filter(|it| !self.requests.contains(it)));
        Ok(())
    }

    /// The rules for this destination. If there are any, a request must match one.
    pub fn requests_to(&self, to: &Destination) -> impl Iterator<Item = &RequestRule> {
        self.requests
            .iter()
            .filter(|it| it.destination.concerns(to))
    }

    /// Whether the proxy must read the requests to this destination.
    pub fn is_opened(&self, to: &Destination) -> bool {
        let mut with_secrets = self.secrets.iter().flat_map(|it| &it.destinations);
        with_secrets.any(|it| it.concerns(to)) || self.requests_to(to).next().is_some()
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
        destination.host.is_the_host() && self.host_ports.contains(&destination.port)
    }

    /// Whether this is an address of a `localhost` that is granted by name.
    pub fn is_localhost(&self, Destination { host, port }: &Destination) -> bool {
        let name = Destination {
            host: Host::Name("localhost".into()),
            port: *port,
        };
        matches!(host, Host::Address(it) if LOOPBACKS.contains(it)) && self.check(&name).is_ok()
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
            Stop::NotGranted if destination.host.is_the_host() && is_alone => {
                Denial::new("network", subject, &["--host-port", &port.to_string()])
            }
            Stop::NotGranted => Denial::new("network", &subject, &["--net", &subject]),
            Stop::DeniedBy(rule) => Denial::new("network", subject, &[])
                .with_recovery(format!("drop the rule --deny-net {rule}")),
            // A grant of the address would be a way round the name's rules.
            Stop::NotPublic(address) if self.is_opened(destination) => Denial::new(
                "network",
                subject,
                &["--resolve", &format!("{}={address}", destination.host)],
            ),
            Stop::NotPublic(address) => {
                let address = SocketAddr::new(*address, port).to_string();
                Denial::new("network", subject, &["--net", &address])
            }
        }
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
