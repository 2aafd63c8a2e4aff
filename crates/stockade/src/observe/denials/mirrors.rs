//! Recoveries for the registries that the user's package managers are set to use.
//!
//! These often have a port of their own, and a private address, which takes a second grant.

use std::net::IpAddr;
use std::sync::mpsc;
use std::time::Duration;

use stockade_policy::Denial;
use stockade_policy::network::{Destination, Host, Rules, Stop};

use super::addresses::speaks_of_no_route;
use crate::view::View;

const LOOKUP_TIME: Duration = Duration::from_secs(2);

pub(super) struct Mirrors<'a> {
    destinations: Vec<Destination>,
    rules: &'a Rules,
}

impl<'a> Mirrors<'a> {
    pub fn new(view: &View, rules: &'a Rules) -> Self {
        let mirrors = view.mirrors().into_iter();
        let destinations = mirrors.filter_map(|mirror| Destination::parse(&mirror, None));
        let destinations = destinations.collect();
        Mirrors {
            destinations,
            rules,
        }
    }

    /// The denials for the mirrors of this name.
    pub fn named(&self, name: &Host) -> Vec<Denial> {
        self.denials(|mirror| mirror.host == *name)
    }

    /// An installer names its index in one line, and the lack of a route to it in another.
    pub fn unroutable(&self, output: &str) -> Vec<Denial> {
        self.denials(|mirror| match mirror.host {
            Host::Address(address) if !address.is_loopback() => {
                output.contains(&address.to_string()) && speaks_of_no_route(output)
            }
            _ => false,
        })
    }

    fn denials(&self, is_meant: impl Fn(&Destination) -> bool) -> Vec<Denial> {
        let meant = self.destinations.iter().filter(|mirror| is_meant(mirror));
        let stopped = meant.filter_map(|it| Some((it, self.rules.check(it).err()?)));
        (stopped.map(|(mirror, stop)| self.rules.denial(mirror, &stop))).collect()
    }

    /// Adds the grant of a mirror's private address. No name that the command chose is looked up,
    /// since a lookup would carry it out of the sandbox.
    pub fn complete(&self, denial: &mut Denial) -> Option<()> {
        let is_advised = |it: &&Destination| denial.recovery_args == ["--net", &it.to_string()];
        let mirror = self.destinations.iter().find(is_advised)?;
        let Host::Name(name) = &mirror.host else {
            return None;
        };
        let is_pinned = self.rules.pinned(&mirror.host).next().is_some();
        let addresses = (!is_pinned).then(|| look_up(name))??;
        let stops = addresses
            .iter()
            .map(|at| self.rules.check_address(mirror, *at).err());
        let stops: Vec<Stop> = stops.collect::<Option<_>>()?;
        let stop = stops.iter().find(|it| matches!(it, Stop::NotPublic(_)))?;
        let more = self.rules.denial(mirror, stop).recovery_args;
        let flags = Vec::from_iter(denial.recovery_args.iter().chain(&more).map(String::as_str));
        *denial = Denial::new(&denial.kind, &denial.subject, &flags);
        Some(())
    }
}

/// IPv4 addresses come first.
fn look_up(name: &str) -> Option<Vec<IpAddr>> {
    let (name, (sender, answer)) = (name.to_owned(), mpsc::channel());
    let ask = move || sender.send(crate::base::names::look_up(&name));
    std::thread::Builder::new().spawn(ask).ok()?;
    let mut addresses = answer.recv_timeout(LOOKUP_TIME).ok()?;
    addresses.sort();
    Some(addresses)
}
