//! A network grant, worked out into what must exist inside the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use stockade_policy::network::{Destination, Host, Pattern, Rule, Rules, Stop, is_public};
use stockade_policy::{Assurance, GrantSet, SandboxError};

use super::board::Board;
use super::journal::Journal;
#[cfg(target_os = "linux")]
use super::opening::Opening;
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
    /// They only ever widen, and only by the user's word.
    rules: Mutex<Arc<Rules>>,
    /// The addresses inside at which the proxy listens.
    entrances: Mutex<Vec<SocketAddr>>,
    /// Read once something leads out.
    pub(super) upstreams: OnceLock<Upstreams>,
    /// The machine's own name, which programs look up to find themselves.
    pub(super) hostname: Option<Host>,
    pub(super) board: Board,
    pub(super) box_name: OnceLock<String>,
    #[cfg(target_os = "linux")]
    pub(super) opening: Option<Opening>,
    stand_ins: Mutex<StandIns>,
    journal: Mutex<Journal>,
}

impl Gate {
    pub fn new(grant: &GrantSet) -> Result<Gate, SandboxError> {
        #[cfg_attr(not(target_os = "linux"), expect(unused_mut))]
        let mut rules = Rules::new(grant)?;
        #[cfg(target_os = "linux")]
        let opening = Opening::new(grant, &mut rules)?;
        let mut stand_ins = StandIns::new(&rules);
        let entrances = entrances(&rules, grant.ask.is_some(), &mut stand_ins)?;
        let machine = rustix::system::uname();
        let gate = Gate {
            rules: Mutex::new(rules.into()),
            entrances: entrances.into(),
            upstreams: OnceLock::new(),
            hostname: machine.nodename().to_str().ok().and_then(Host::parse),
            board: Board::new(grant.ask),
            box_name: OnceLock::new(),
            #[cfg(target_os = "linux")]
            opening,
            stand_ins: Mutex::new(stand_ins),
            journal: Mutex::default(),
        };
        gate.leads_out()
            .then(|| gate.read_upstreams())
            .transpose()?;
        Ok(gate)
    }

    pub fn rules(&self) -> Arc<Rules> {
        lock(&self.rules).clone()
    }

    pub(super) fn entrances(&self) -> Vec<SocketAddr> {
        lock(&self.entrances).clone()
    }

    fn read_upstreams(&self) -> Result<(), SandboxError> {
        let _ = self
            .upstreams
            .set(Upstreams::from_variables(|name| std::env::var(name).ok())?);
        Ok(())
    }

    /// Grants one more destination, once `open` has made the entrances and addresses that it needs.
    pub(super) fn widen(
        &self,
        rule: &Rule,
        open: impl FnOnce(&[SocketAddr], &BTreeSet<IpAddr>) -> Result<(), SandboxError>,
    ) -> Result<(), SandboxError> {
        let mut rules = Rules::clone(&self.rules());
        rules.add(rule)?;
        if let (Pattern::Exactly(host), &[port, ..]) = (&rule.pattern, rule.ports())
            && let Err(Stop::DeniedBy(denial)) = rules.check(&Destination {
                host: host.clone(),
                port,
            })
        {
            self.board.note_overruled(rule.to_string());
            let subject = format!("--deny-net {denial} forbids it");
            return Err(SandboxError::conflict(
                format!("allow {rule}"),
                subject,
                "start again without that rule",
            ));
        }
        self.read_upstreams()?;
        let (had, mut wanted) = (
            self.entrances(),
            entrances(&rules, false, &mut self.stand_ins())?,
        );
        let is_open = |it: &SocketAddr| {
            had.contains(it) || (it.is_ipv4() && had.contains(&(EVERY_ADDRESS, it.port()).into()))
        };
        wanted.retain(|it| !is_open(it));
        open(
            &wanted,
            &(&foreign_addresses(&rules) - &self.foreign_addresses()),
        )?;
        lock(&self.entrances).extend(wanted);
        let rules = Arc::new(rules);
        *lock(&self.rules) = rules.clone();
        self.board
            .note_allowed(rule.to_string(), |it| rules.check(it).is_ok());
        Ok(())
    }

    /// Nobody is asked about the machine itself or a private address, where a slip costs most.
    pub(super) fn asks_about(&self, destination: &Destination) -> bool {
        let is_outside = match destination.host {
            Host::Address(address) => is_public(address),
            Host::Name(_) => !destination.host.is_local_name(),
        };
        self.board.patience.is_some()
            && is_outside
            && self.rules().check(destination) == Err(Stop::NotGranted)
    }

    /// Gives a command its placeholders and trust stores. With mounts, the system's store is one.
    #[cfg(target_os = "linux")]
    pub fn add_secrets(
        &self,
        view: &mut crate::view::View,
        has_mounts: bool,
    ) -> Result<(), SandboxError> {
        let trust = self
            .opening
            .as_ref()
            .map(|it| it.add_to(view, &self.rules()));
        let trust = trust.transpose()?.filter(|_| has_mounts);
        trust.inspect(|it| it.replace_system_bundle(view));
        Ok(())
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
        let hostname = self
            .hostname
            .iter()
            .filter(|name| !self.rules().names(name));
        own.extend(hostname.map(|name| format!(",{name}")));
        let proxies = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
        let proxies = proxies.map(|name| (name, url.to_owned()));
        let exempt = ["no_proxy", "NO_PROXY"].map(|name| (name, own.clone()));
        proxies.into_iter().chain(exempt).collect()
    }

    /// Adds the grants that hand authority to something on the host.
    pub fn qualify(&self, held: Assurance) -> Assurance {
        let why = "the host's server on this port acts with its own authority";
        self.rules().host_ports.iter().fold(held, |held, port| {
            held.except(format!("{LOOPBACK}:{port}"), why)
        })
    }

    /// Whether any destination is granted by `--net`, or may come to be.
    pub(super) fn leads_out(&self) -> bool {
        !self.rules().allow.is_empty() || self.board.patience.is_some()
    }

    /// The granted addresses that a loopback does not have by itself.
    pub(super) fn foreign_addresses(&self) -> BTreeSet<IpAddr> {
        foreign_addresses(&self.rules())
    }

    /// What a client that connected to this address inside was after.
    pub(super) fn meaning_of(&self, address: SocketAddr) -> Destination {
        let (literal, port) = (Destination::from(address), address.port());
        let local_name = || {
            let rules = self.rules();
            let mut granted = rules.exact();
            let found =
                granted.find(|(host, rule)| host.is_local_name() && rule.ports().contains(&port));
            let applies = address.ip() == LOOPBACK && self.rules().check(&literal).is_err();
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

fn foreign_addresses(rules: &Rules) -> BTreeSet<IpAddr> {
    let addresses = rules.exact().filter_map(|(host, _)| match host {
        Host::Address(address) if !address.is_loopback() => Some(*address),
        _ => None,
    });
    addresses.collect()
}

/// Listens as narrowly as it can, so that the rest of each port stays free for the command.
fn entrances(
    rules: &Rules,
    asks: bool,
    stand_ins: &mut StandIns,
) -> Result<Vec<SocketAddr>, SandboxError> {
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
    if asks {
        for (address, port) in [
            (EVERY_ADDRESS, 80),
            (EVERY_ADDRESS, 443),
            (PROXY.ip(), PROXY.port()),
        ] {
            add(address, port);
        }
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
    if entrances.len() + rules.publish.len() > MAX_ENTRANCES {
        return Err(SandboxError::invalid_args(
            "apply the network grant",
            format!("it needs over {MAX_ENTRANCES} listening sockets"),
            "grant fewer different ports",
        ));
    }
    Ok(entrances)
}
