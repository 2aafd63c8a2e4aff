//! Gives the sandbox's loopback the addresses that are granted as themselves.

use std::collections::BTreeSet;
use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, recv, send};

const HEADER: usize = 16;

pub(super) fn add(routing: &OwnedFd, addresses: &BTreeSet<IpAddr>) -> io::Result<()> {
    for &address in addresses {
        send(routing, &request(address), SendFlags::empty())?;
        // The kernel has answered by the time that `send` returns.
        let mut answer = [0; HEADER + 4];
        recv(routing, &mut answer, RecvFlags::DONTWAIT)?;
        let [.., a, b, c, d] = answer;
        if let error @ ..0 = i32::from_ne_bytes([a, b, c, d]) {
            return Err(io::Error::from_raw_os_error(-error));
        }
    }
    Ok(())
}

/// An `nlmsghdr`, an `ifaddrmsg` and one attribute, as in rtnetlink(7).
fn request(address: IpAddr) -> Vec<u8> {
    const NEW_ADDRESS: u16 = 20;
    const REQUEST_ACK_CREATE: u16 = 0x405;
    const USABLE_AT_ONCE: u8 = 2;
    const LOOPBACK_INDEX: u32 = 1;
    const LOCAL_ADDRESS: u16 = 2;
    let (family, octets) = match address {
        IpAddr::V4(address) => (AddressFamily::INET, address.octets().to_vec()),
        IpAddr::V6(address) => (AddressFamily::INET6, address.octets().to_vec()),
    };
    let prefix = 8 * octets.len() as u8;
    let body = [
        &[family.as_raw() as u8, prefix, USABLE_AT_ONCE, 0][..],
        &LOOPBACK_INDEX.to_ne_bytes(),
        &(4 + octets.len() as u16).to_ne_bytes(),
        &LOCAL_ADDRESS.to_ne_bytes(),
        &octets,
    ]
    .concat();
    [
        &((HEADER + body.len()) as u32).to_ne_bytes()[..],
        &NEW_ADDRESS.to_ne_bytes(),
        &REQUEST_ACK_CREATE.to_ne_bytes(),
        &[0; 8],
        &body,
    ]
    .concat()
}
