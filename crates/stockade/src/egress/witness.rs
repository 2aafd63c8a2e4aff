//! Sees which connections the sandbox's kernel refused. It stands in the way of none.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{RecvFlags, recv};
use stockade_sys::sockets::{RESET_ACK, keep_connection_answers};

use super::Gate;

/// More than the socket's buffer holds.
const PACKETS_AT_ONCE: usize = 1024;

#[derive(Debug)]
pub(super) struct Witness(OwnedFd);

impl Witness {
    pub fn new(socket: OwnedFd) -> io::Result<Witness> {
        keep_connection_answers(socket.as_fd())?;
        Ok(Witness(socket))
    }

    pub fn note_waiting(&self, gate: &Gate) {
        let mut packet = [0; 80];
        for _ in 0..PACKETS_AT_ONCE {
            let Ok((length, _)) = recv(&self.0, &mut packet, RecvFlags::DONTWAIT) else {
                return;
            };
            match sender_and_flags(&packet[..length]) {
                Some((server, RESET_ACK)) => {
                    let destination = gate.meaning_of(server);
                    gate.journal().nothing_listened(destination);
                }
                Some((server, _)) => gate.journal().something_listened(server.into()),
                None => {}
            }
        }
    }
}

fn sender_and_flags(packet: &[u8]) -> Option<(SocketAddr, u8)> {
    let address: [u8; 4] = *packet.get(12..)?.first_chunk()?;
    let segment = packet.get(usize::from(packet.first()? & 0xf) * 4..)?;
    let port = u16::from_be_bytes(*segment.first_chunk()?);
    Some(((address, port).into(), *segment.get(13)?))
}
