//! Socket addresses in the command's memory.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use rustix::io::Errno;
use rustix::net::AddressFamily;
use stockade_sys::held::Held;

/// The address that a `bind` or `connect` names. An IPv4 one within IPv6 comes as itself.
pub fn read(held: &Held, is_ipv6: bool) -> io::Result<SocketAddr> {
    let ([_, at, length, ..], mut bytes) = (held.arguments, [0; 24]);
    let needed = if is_ipv6 { 24 } else { 16 };
    if (length as u32 as usize) < needed {
        return Err(Errno::INVAL.into());
    }
    held.read(at, &mut bytes[..needed])?;
    if bytes[..2] != family(is_ipv6) {
        return Err(Errno::AFNOSUPPORT.into());
    }
    let [_, _, high, low, a, b, c, d, rest @ ..] = bytes;
    let address = if is_ipv6 {
        IpAddr::from(rest)
    } else {
        [a, b, c, d].into()
    };
    Ok((address.to_canonical(), u16::from_be_bytes([high, low])).into())
}

/// Answers a call that takes an address and its length as the arguments from `first` on.
pub fn write(held: &Held, first: usize, address: SocketAddr, is_ipv6: bool) -> io::Result<i64> {
    let places = (held.arguments[first], held.arguments[first + 1]);
    write_at(held, places, address, is_ipv6)
}

/// Names the sender in the `msghdr` of a `recvmsg`, which starts with an address and its length.
pub fn write_in_header(held: &Held, address: SocketAddr, is_ipv6: bool) -> io::Result<i64> {
    let (header, mut name) = (held.arguments[1], [0; 8]);
    held.read(header, &mut name)?;
    let places = (u64::from_ne_bytes(name), header.wrapping_add(8));
    write_at(held, places, address, is_ipv6)
}

fn write_at(
    held: &Held,
    (at, length_at): (u64, u64),
    address: SocketAddr,
    is_ipv6: bool,
) -> io::Result<i64> {
    let mut room = [0; 4];
    let rest = match for_socket(address, is_ipv6).ip() {
        IpAddr::V4(it) => [&it.octets()[..], &[0; 8]].concat(),
        IpAddr::V6(it) => [&[0; 4][..], &it.octets(), &[0; 4]].concat(),
    };
    let bytes = [&family(is_ipv6)[..], &address.port().to_be_bytes(), &rest].concat();
    held.read(length_at, &mut room)?;
    held.write(
        at,
        &bytes[..bytes.len().min(u32::from_ne_bytes(room) as usize)],
    )?;
    held.write(length_at, &(bytes.len() as u32).to_ne_bytes())
        .map(|()| 0)
}

/// The form that a socket of that family takes.
pub fn for_socket(address: SocketAddr, is_ipv6: bool) -> SocketAddr {
    match address {
        SocketAddr::V4(it) if is_ipv6 => (it.ip().to_ipv6_mapped(), it.port()).into(),
        _ => address,
    }
}

pub fn anywhere(is_ipv6: bool) -> IpAddr {
    if is_ipv6 {
        Ipv6Addr::UNSPECIFIED.into()
    } else {
        Ipv4Addr::UNSPECIFIED.into()
    }
}

pub fn localhost(is_ipv6: bool) -> IpAddr {
    if is_ipv6 {
        Ipv6Addr::LOCALHOST.into()
    } else {
        Ipv4Addr::LOCALHOST.into()
    }
}

/// Whether a server could be bound to it on this machine. The command sees the host's interfaces.
pub fn is_local(address: IpAddr) -> bool {
    let is_hosts = || !address.is_multicast() && std::net::UdpSocket::bind((address, 0)).is_ok();
    address.is_loopback() || address.is_unspecified() || is_hosts()
}

fn family(is_ipv6: bool) -> [u8; 2] {
    let family = if is_ipv6 {
        AddressFamily::INET6
    } else {
        AddressFamily::INET
    };
    family.as_raw().to_ne_bytes()
}
