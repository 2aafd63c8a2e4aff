//! What a network was used for and what it refused, in bounded memory.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use stockade_policy::Denial;
use stockade_policy::network::{Destination, Host, Rules};

/// No more different destinations are connected to, so that the list of them is complete.
pub(super) const MAX_USED: usize = 8192;
/// Only the latest refusals are kept.
const MAX_REFUSALS: usize = 64;

/// A moment in a journal. Runs that share a network each report from their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark(u64);

#[derive(Clone, Debug, PartialEq)]
enum Refusal {
    ByProxy(Denial),
    NothingListened(Destination),
    Lookup(Host),
    Note(String),
}

#[derive(Debug, Default)]
pub(super) struct Journal {
    now: Mark,
    used: BTreeMap<Destination, Mark>,
    refusals: Vec<(Refusal, Mark)>,
}

/// One run's part of a journal.
#[derive(Debug, Default)]
pub(crate) struct Activity {
    pub destinations: Vec<String>,
    pub denials: Vec<Denial>,
    /// Names that could not be looked up, so that their ports were never seen.
    pub unresolved: Vec<Host>,
    /// What the user has allowed so far.
    pub allowed: Vec<String>,
    pub notes: Vec<String>,
    unanswered: Vec<Destination>,
}

impl Journal {
    pub fn mark(&mut self) -> Mark {
        self.now.0 += 1;
        self.now
    }

    pub fn has_room_for(&self, destination: &Destination) -> bool {
        self.used.len() < MAX_USED || self.used.contains_key(destination)
    }

    pub fn used(&mut self, destination: Destination) {
        self.used.insert(destination, self.now);
    }

    pub fn denied(&mut self, denial: Denial) {
        self.refused(Refusal::ByProxy(denial));
    }

    pub fn lookup_failed(&mut self, name: Host) {
        self.refused(Refusal::Lookup(name));
    }

    pub fn note(&mut self, text: String) {
        self.refused(Refusal::Note(text));
    }

    pub fn nothing_listened(&mut self, destination: Destination) {
        self.refused(Refusal::NothingListened(destination));
    }

    /// A client that was waiting for the sandbox's own server to start was denied nothing.
    pub fn something_listened(&mut self, destination: Destination) {
        let lifted = Refusal::NothingListened(destination);
        self.refusals.retain(|(refusal, _)| *refusal != lifted);
    }

    fn refused(&mut self, refusal: Refusal) {
        self.refusals.retain(|(earlier, _)| *earlier != refusal);
        if self.refusals.len() == MAX_REFUSALS {
            self.refusals.remove(0);
        }
        self.refusals.push((refusal, self.now));
    }

    pub fn since(&self, mark: Mark) -> Activity {
        let mut activity = Activity::default();
        let used = self.used.iter().filter(|(_, at)| **at >= mark);
        (activity.destinations).extend(used.map(|(destination, _)| destination.to_string()));
        for (refusal, _) in self.refusals.iter().filter(|(_, at)| *at >= mark) {
            match refusal.clone() {
                Refusal::ByProxy(denial) => activity.denials.push(denial),
                Refusal::NothingListened(destination) => activity.unanswered.push(destination),
                Refusal::Lookup(name) => activity.unresolved.push(name),
                Refusal::Note(text) => activity.notes.push(text),
            }
        }
        activity
    }
}

impl Activity {
    /// Turns each unanswered connection into a denial, unless the host would have refused it too.
    pub(super) fn explained(mut self, rules: &Rules) -> Activity {
        let servers = std::cell::LazyCell::new(host_servers);
        for destination in std::mem::take(&mut self.unanswered) {
            let would_answer = match destination.host {
                Host::Address(_) if rules.publish.contains(&destination.port) => false,
                Host::Address(address) if address.is_loopback() => {
                    (servers.iter()).any(|server| serves(server, address, destination.port))
                }
                _ => true,
            };
            if let (true, Err(stop)) = (would_answer, rules.check(&destination)) {
                self.denials.push(rules.denial(&destination, &stop));
            }
        }
        self
    }
}

fn serves(server: &SocketAddr, address: IpAddr, port: u16) -> bool {
    let own = server.ip().to_canonical();
    // A client of `localhost` tries both, and only its IPv4 attempt is seen.
    let is_twin = own == Ipv6Addr::LOCALHOST && address == Ipv4Addr::LOCALHOST;
    server.port() == port && (own.is_unspecified() || own == address || is_twin)
}

/// The host's listening sockets, from the kernel's table. Nothing is connected to.
fn host_servers() -> Vec<SocketAddr> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    let lines = tables.iter().flatten().flat_map(|table| table.lines());
    lines.filter_map(listener_in).collect()
}

fn listener_in(line: &str) -> Option<SocketAddr> {
    const LISTENING: &str = "0A";
    let mut fields = line.split_whitespace();
    let (address, port) = fields.nth(1)?.split_once(':')?;
    fields.nth(1).filter(|state| *state == LISTENING)?;
    // The kernel prints each 32 bits as a number in its own byte order.
    let mut octets = Vec::new();
    for start in (0..address.len()).step_by(8) {
        let word = u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?;
        octets.extend(word.to_ne_bytes());
    }
    let address = match <[u8; 4]>::try_from(&octets[..]) {
        Ok(octets) => IpAddr::from(octets),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(octets).ok()?),
    };
    Some((address, u16::from_str_radix(port, 16).ok()?).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_sees_its_own_time_and_a_flood_hides_no_use() {
        let to = |text: &str| Destination::parse(text, Some(80)).unwrap();
        let mut journal = Journal::default();
        journal.used(to("before.test"));
        journal.used(to("both.test"));
        let mark = journal.mark();
        journal.used(to("both.test"));
        (0..1000).for_each(|index| journal.lookup_failed(Host::Name(format!("n{index}"))));
        let activity = journal.since(mark);
        assert_eq!(activity.destinations, ["both.test:80"]);
        assert_eq!(activity.unresolved.len(), MAX_REFUSALS);
    }
}
