//! The files that send the sandbox's lookups to its own resolver.

use std::net::IpAddr;

use stockade_policy::network::Host;

use super::Gate;
use crate::view::View;

const HOSTS: &str = "/etc/hosts";

impl Gate {
    /// Puts them in place of the host's.
    pub fn add_files(&self, view: &mut View) {
        view.replace_file("/etc/resolv.conf".as_ref(), "nameserver 127.0.0.1\n".into());
        if let Some(Ok(table)) = self.leads_out().then(|| std::fs::read(HOSTS)) {
            let kept = self.without_outside_names(&String::from_utf8_lossy(&table));
            if let Some(kept) = kept {
                view.replace_file(HOSTS.as_ref(), kept.into());
            }
        }
    }

    /// The host table without the names that need a stand-in, if it has any. The proxy still
    /// finds them in the real one.
    fn without_outside_names(&self, table: &str) -> Option<String> {
        let (mut kept, mut changed) = (String::new(), false);
        for line in table.lines() {
            let mut words = line.split('#').next()?.split_whitespace();
            let Some(Ok(address)) = words.next().map(str::parse::<IpAddr>) else {
                continue;
            };
            for word in words {
                match Host::parse(word).is_some_and(|name| self.is_outside(&name, address)) {
                    true => changed = true,
                    false => kept += &format!("{address} {word}\n"),
                }
            }
        }
        changed.then_some(kept)
    }

    fn is_outside(&self, name: &Host, address: IpAddr) -> bool {
        let is_elsewhere = !address.is_loopback() && !address.is_unspecified();
        let is_pinned = self.rules.pinned(name).next().is_some();
        !name.is_local_name() && (is_elsewhere || is_pinned || self.rules.names(name))
    }
}
