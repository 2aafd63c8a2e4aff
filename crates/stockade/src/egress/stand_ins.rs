//! Loopback addresses that stand for names, so that a connection says which name it is for.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use stockade_policy::network::{Host, Rules};

const FIRST: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);

/// Where clients that honour `HTTP_PROXY` connect. No command may listen on so low a port.
pub(super) const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(FIRST), 1023);

/// How many granted names get one, and how many others.
const MAX_NAMES: usize = 8192;

#[derive(Debug)]
pub(super) struct StandIns {
    addresses: HashMap<Host, Ipv4Addr>,
    names: HashMap<IpAddr, Host>,
    /// Addresses that are granted as themselves.
    reserved: HashSet<Host>,
    last: u32,
    /// Counted apart, so that a flood of others leaves room for granted names.
    counts: [usize; 2],
}

impl StandIns {
    pub fn new(rules: &Rules) -> StandIns {
        StandIns {
            addresses: HashMap::new(),
            names: HashMap::new(),
            reserved: rules.exact().map(|(host, _)| host.clone()).collect(),
            last: FIRST.into(),
            counts: [0; 2],
        }
    }

    /// The address of `name`, which never changes. There is none once too many are given out.
    pub fn assign(&mut self, name: &Host, is_granted: bool) -> Option<Ipv4Addr> {
        if let Some(&address) = self.addresses.get(name) {
            return Some(address);
        }
        let count = &mut self.counts[usize::from(is_granted)];
        if *count == MAX_NAMES {
            return None;
        }
        *count += 1;
        let is_free = |address: &Ipv4Addr| !self.reserved.contains(&IpAddr::V4(*address).into());
        let address = (self.last + 1..).map(Ipv4Addr::from).find(is_free)?;
        self.last = address.into();
        self.addresses.insert(name.clone(), address);
        self.names.insert(address.into(), name.clone());
        Some(address)
    }

    pub fn name_at(&self, address: IpAddr) -> Option<Host> {
        self.names.get(&address).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stockade_policy::GrantSet;

    #[test]
    fn a_flood_of_other_names_leaves_room_for_granted_ones() {
        let rules = Rules::new(&GrantSet::new().network("127.77.0.2")).unwrap();
        let mut stand_ins = StandIns::new(&rules);
        let name = |index: usize| Host::Name(format!("n{index}.test"));
        let given = (0..2 * MAX_NAMES).filter_map(|index| stand_ins.assign(&name(index), false));
        let given: HashSet<Ipv4Addr> = given.collect();
        assert_eq!(given.len(), MAX_NAMES);
        assert!(!given.contains(&Ipv4Addr::new(127, 77, 0, 2)));

        let granted = Host::Name("granted.test".into());
        let address = stand_ins.assign(&granted, true).unwrap();
        assert_eq!(stand_ins.name_at(address.into()), Some(granted));
    }
}
