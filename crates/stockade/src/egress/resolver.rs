//! Answers the sandbox's DNS queries. It never asks anyone else, so no query gets out.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};
use stockade_policy::network::Host;

use super::Gate;

const ANSWERS_AT_ONCE: usize = 64;
const SECONDS_VALID: u32 = 300;

#[derive(Debug)]
pub(super) struct Resolver(UdpSocket);

impl Resolver {
    pub fn new(socket: OwnedFd) -> io::Result<Resolver> {
        let address = std::net::SocketAddrV4::new(Ipv4Addr::LOCALHOST, 53);
        rustix::net::bind(&socket, &address)?;
        rustix::io::ioctl_fionbio(&socket, true)?;
        Ok(Resolver(socket.into()))
    }

    pub fn answer_waiting(&self, gate: &Gate) {
        let mut query = [0; 512];
        for _ in 0..ANSWERS_AT_ONCE {
            let Ok((length, client)) = self.0.recv_from(&mut query) else {
                return;
            };
            if let Some(reply) = reply(&mut query[..length], gate, &[]) {
                let _ = self.0.send_to(&reply, client);
            }
        }
    }
}

impl AsFd for Resolver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A name that is not granted, and that ends in one of `searched`, is a resolver's guess.
pub(super) fn reply(query: &mut [u8], gate: &Gate, searched: &[String]) -> Option<Vec<u8>> {
    // With the counts set to one question and no record, nothing else is parsed.
    (query.get_mut(4..12)?).copy_from_slice(&[0, 1, 0, 0, 0, 0, 0, 0]);
    let query = Packet::parse(query).ok()?;
    let question = query.questions.first()?;
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    reply.questions.push(question.clone());
    let wants = |kind| question.qtype == QTYPE::TYPE(kind);
    let name = Host::parse(&question.qname.to_string());
    let name = name.filter(|name| matches!(name, Host::Name(_)) && !wants(TYPE::PTR));
    let is_guess = |name: &Host| searched.iter().any(|end| name.to_string().ends_with(end));
    let name = name.filter(|name| !is_guess(name) || gate.rules().names(name));
    match name.as_ref().and_then(|name| address_of(name, gate)) {
        Some(address) if wants(TYPE::A) => {
            let (name, data) = (question.qname.clone(), RData::A(address.into()));
            (reply.answers).push(ResourceRecord::new(name, CLASS::IN, SECONDS_VALID, data));
        }
        Some(_) => {}
        None => {
            *reply.rcode_mut() = RCODE::NameError;
            if let Some(name) = name.filter(|_| wants(TYPE::A) || wants(TYPE::AAAA)) {
                gate.journal().lookup_failed(name);
            }
        }
    }
    reply.build_bytes_vec_compressed().ok()
}

/// With no grant, names fail as they do on a machine that is offline. With one, a name that is
/// not granted gets an address too, so that the connection that follows shows its port.
fn address_of(name: &Host, gate: &Gate) -> Option<Ipv4Addr> {
    let is_granted = gate.rules().names(name);
    if name.is_local_name() || (gate.hostname.as_ref() == Some(name) && !is_granted) {
        return Some(Ipv4Addr::LOCALHOST);
    }
    let is_answered = gate.leads_out() || gate.rules().pinned(name).next().is_some();
    is_answered.then(|| gate.stand_ins().assign(name, is_granted))?
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use stockade_policy::GrantSet;

    const QUERY: &[u8] = b"\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x01A\x04tEst\0\0\x01\0\x01";

    fn pinned() -> Gate {
        Gate::new(&GrantSet::new().resolve("a.test=127.0.0.1")).unwrap()
    }

    #[test]
    fn an_answer_repeats_the_question_as_it_was_spelt() {
        let answer = reply(&mut QUERY.to_vec(), &pinned(), &[]).unwrap();
        assert_eq!(answer[..2], QUERY[..2]);
        assert_eq!(answer[12..QUERY.len()], QUERY[12..]);
        assert!(answer.ends_with(&[127, 77, 0, 2]));
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(53), failure_persistence: None, cases: 2000, ..Config::default()
        })]

        #[test]
        fn a_damaged_query_gets_a_short_answer_or_none(
            damage in prop::collection::vec((0..QUERY.len(), any::<u8>()), 0..4),
            length in 10..=QUERY.len() + 8,
        ) {
            let mut query = QUERY.to_vec();
            damage.into_iter().for_each(|(at, byte)| query[at] = byte);
            query.truncate(length);
            prop_assert!(reply(&mut query, &pinned(), &[]).unwrap_or_default().len() <= 512);
        }
    }
}
