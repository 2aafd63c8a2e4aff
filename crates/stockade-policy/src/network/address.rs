//! Which addresses a granted name may lead to with no further grant.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Whether `address` is on the public internet, rather than this machine or a network that it is in.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let special = matches!(
        address.octets(),
        // "This network", which Linux takes for loopback.
        [0, ..]
            // Carrier-grade NAT, and the VPNs that use its range.
            | [100, 64..=127, ..]
            // Azure's host agent.
            | [168, 63, 129, 16]
            // Protocol assignments, and benchmarking.
            | [192, 0, 0, _]
            | [198, 18..=19, ..]
            // Multicast, reserved and broadcast.
            | [224..=255, ..]
    );
    let local = address.is_loopback() || address.is_private() || address.is_link_local();
    !(special || local || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(embedded(high, low))
        }
        // Protocol assignments such as Teredo, and documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}
