//! Hosts in the one spelling that rules are matched in.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

const MAX_NAME: usize = 253;
const MAX_LABEL: usize = 63;

pub(super) const LOOPBACKS: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

/// A name in lower-case ASCII with no trailing dot, or an address that is not IPv4-mapped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Host {
    Name(String),
    Address(IpAddr),
}

impl Host {
    /// Reads any spelling of a name or an address. An IPv6 address may be in brackets.
    pub fn parse(text: &str) -> Option<Host> {
        // No character shrinks by more than this on its way to ASCII.
        if text.len() > 4 * MAX_NAME {
            return None;
        }
        if let Some(inner) = text.strip_prefix('[') {
            let address: Ipv6Addr = inner.strip_suffix(']')?.parse().ok()?;
            return Some(IpAddr::from(address).into());
        }
        if let Ok(address) = text.parse::<IpAddr>() {
            return Some(address.into());
        }
        let ascii = idna::domain_to_ascii_cow(text.as_bytes(), idna::AsciiDenyList::URL).ok()?;
        let name = ascii.strip_suffix('.').unwrap_or(&ascii);
        let is_label = |label: &str| {
            let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
            (1..=MAX_LABEL).contains(&label.len()) && label.bytes().all(plain)
        };
        let valid = name.len() <= MAX_NAME && name.split('.').all(is_label);
        (valid && !ends_in_number(name)).then(|| Host::Name(name.into()))
    }

    /// The names of the host's loopback count as one.
    pub fn is_same_as(&self, other: &Host) -> bool {
        self == other || (self.is_the_host() && other.is_the_host())
    }

    /// Whether it is one of the three usual names of the host's loopback.
    pub fn is_the_host(&self) -> bool {
        match self {
            Host::Address(address) => LOOPBACKS.contains(address),
            Host::Name(name) => name == "localhost",
        }
    }

    /// Whether clients take it for their own loopback without looking it up.
    pub fn is_local_name(&self) -> bool {
        matches!(self, Host::Name(name) if name == "localhost" || name.ends_with(".localhost"))
    }
}

/// A resolver reads `127.1` and `0x7f000001` as addresses, so they must not pass for names.
fn ends_in_number(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or(name);
    match last.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => last.bytes().all(|byte| byte.is_ascii_digit()),
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        Host::Address(address.to_canonical())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Host::Name(name) => f.write_str(name),
            Host::Address(IpAddr::V4(address)) => address.fmt(f),
            Host::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

/// Cuts `HOST[:PORT]` in two. It is `None` if what stands for the port is not one.
pub fn split_port(text: &str) -> Option<(&str, Option<u16>)> {
    let is_bracketed = |host: &str| host.ends_with(']');
    match text.rsplit_once(':') {
        Some((host, port)) if is_bracketed(host) || !host.contains(':') => {
            let digits = port.bytes().all(|byte| byte.is_ascii_digit());
            let port = port.parse().ok().filter(|&port| digits && port != 0)?;
            Some((host, Some(port)))
        }
        _ => Some((text, None)),
    }
}

/// A TCP port of a host. It displays as the rule that grants it alone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Destination {
    pub host: Host,
    pub port: u16,
}

impl Destination {
    /// Reads `HOST[:PORT]`.
    pub fn parse(text: &str, default_port: Option<u16>) -> Option<Destination> {
        let (host, port) = split_port(text)?;
        Some(Destination {
            host: Host::parse(host)?,
            port: port.or(default_port)?,
        })
    }
}

impl From<SocketAddr> for Destination {
    fn from(address: SocketAddr) -> Self {
        Destination {
            host: address.ip().into(),
            port: address.port(),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
