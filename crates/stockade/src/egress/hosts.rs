//! The files that send the sandbox's lookups to its own resolver.

use std::net::{IpAddr, SocketAddr};

use stockade_policy::SandboxError;
use stockade_policy::network::{Destination, Host};

use super::Gate;
use crate::view::View;

const HOSTS: &str = "/etc/hosts";

impl Gate {
    /// Puts them in place of the host's, with the trust store if there is one.
    pub fn add_files(&self, view: &mut View) -> Result<(), SandboxError> {
        view.replace_file("/etc/resolv.conf".as_ref(), "nameserver 127.0.0.1\n".into());
        if let Some(Ok(table)) = self.leads_out().then(|| std::fs::read(HOSTS)) {
            let kept = self.without_outside_names(&String::from_utf8_lossy(&table));
            if let Some(kept) = kept {
                view.replace_file(HOSTS.as_ref(), kept.into());
            }
        }
        self.add_secrets(view, true)
    }

    /// The outside names that the host's table has at an address, for a command that read that one.
    pub(super) fn listed_at(&self, address: SocketAddr) -> Vec<Destination> {
        let (table, port) = (std::fs::read(HOSTS).unwrap_or_default(), address.port());
        let table = String::from_utf8_lossy(&table);
        let here = entries(&table).filter(|(at, _)| *at == address.ip());
        let names =
            here.filter_map(|(at, word)| Host::parse(word).filter(|it| self.is_outside(it, at)));
        names.map(|host| Destination { host, port }).collect()
    }

    /// The host table without the names that need a stand-in, if it has any. The proxy still
    /// finds them in the real one.
    fn without_outside_names(&self, table: &str) -> Option<String> {
        let (mut kept, mut changed) = (String::new(), false);
        for (address, word) in entries(table) {
            match Host::parse(word).is_some_and(|name| self.is_outside(&name, address)) {
                true => changed = true,
                false => kept += &format!("{address} {word}\n"),
            }
        }
        changed.then_some(kept)
    }

    fn is_outside(&self, name: &Host, address: IpAddr) -> bool {
        let is_elsewhere = !address.is_loopback() && !address.is_unspecified();
        let is_pinned = self.rules().pinned(name).next().is_some();
        !name.is_local_name() && (is_elsewhere || is_pinned || self.rules().names(name))
    }
}

fn entries(table: &str) -> impl Iterator<Item = (IpAddr, &str)> {
    let lines = table.lines().filter_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        let address = words.next()?.parse().ok()?;
        Some(words.map(move |word| (address, word)))
    });
    lines.flatten()
}
