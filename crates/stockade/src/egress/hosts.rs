//! The files that send the sandbox's lookups to its own resolver.

use std::net::IpAddr;

use stockade_policy::network::Host;

use super::Gate;

const HOSTS: &str = "/etc/hosts";

impl Gate {
    /// Paths, with what each must hold inside.
    pub fn files(&self) -> Vec<(&'static str, Vec<u8>)> {
        let mut files = vec![("/etc/resolv.conf", "nameserver 127.0.0.1\n".into())];
        if let Some(Ok(table)) = self.leads_out().then(|| std::fs::read(HOSTS)) {
            let kept = self.without_outside_names(&String::from_utf8_lossy(&table));
            files.extend(kept.map(|kept| (HOSTS, kept.into())));
        }
        files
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
