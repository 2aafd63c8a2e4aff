//! The caller's own HTTP proxy, as its environment describes it.

use std::fmt;
use std::net::IpAddr;

use base64::Engine;
use percent_encoding::percent_decode_str;
use stockade_policy::SandboxError;
use stockade_policy::network::{Destination, Host, Pattern, split_port};

/// What curl assumes.
const DEFAULT_PORT: u16 = 1080;

/// What a connection carries, which decides the proxy for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Traffic {
    PlainHttp,
    Other,
}

pub(super) struct Upstream {
    pub server: Destination,
    /// A whole header line, or nothing.
    pub authorization: String,
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Upstream({})", self.server)
    }
}

#[derive(Debug, Default)]
pub(super) struct Upstreams {
    plain: Option<Upstream>,
    other: Option<Upstream>,
    exempt: String,
}

impl Upstreams {
    pub fn from_variables(read: impl Fn(&str) -> Option<String>) -> Result<Self, SandboxError> {
        let first = |names: &[&str]| {
            let spellings = names
                .iter()
                .flat_map(|&name| [name.into(), name.to_uppercase()]);
            let mut set = spellings.filter_map(|name: String| Some((read(&name)?, name)));
            set.find(|(value, _)| !value.trim().is_empty())
        };
        let upstream = |name| {
            let found = first(&[name, "all_proxy"]);
            // The value may hold a password, so only its name is repeated.
            let parsed = found.map(|(url, name)| parse(url.trim()).ok_or_else(|| unusable(&name)));
            parsed.transpose()
        };
        Ok(Upstreams {
            plain: upstream("http_proxy")?,
            other: upstream("https_proxy")?,
            exempt: first(&["no_proxy"]).unwrap_or_default().0,
        })
    }

    pub fn choose(&self, destination: &Destination, traffic: Traffic) -> Option<&Upstream> {
        let upstream = match traffic {
            Traffic::PlainHttp => self.plain.as_ref(),
            Traffic::Other => self.other.as_ref(),
        }?;
        // Another machine's loopback is not the one that was granted.
        let misleads = is_loopback(&destination.host) && !is_loopback(&upstream.server.host);
        let mut entries = self.exempt.split([',', ' ']);
        let is_exempt = entries.any(|entry| exempts(entry, destination) == Some(true));
        (!misleads && !is_exempt).then_some(upstream)
    }
}

fn is_loopback(host: &Host) -> bool {
    host.is_local_name() || matches!(host, Host::Address(address) if address.is_loopback())
}

fn parse(url: &str) -> Option<Upstream> {
    let (rest, port) = match url.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (rest, 80),
        Some(_) => return None,
        None => (url, DEFAULT_PORT),
    };
    let (credentials, server) = rest.rsplit_once('@').unwrap_or(("", rest));
    let mut authorization = String::new();
    if !credentials.is_empty() {
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let plain: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
        let encoded = base64::engine::general_purpose::STANDARD.encode(plain);
        authorization = format!("Proxy-Authorization: Basic {encoded}\r\n");
    }
    Some(Upstream {
        server: Destination::parse(server.split('/').next()?, Some(port))?,
        authorization,
    })
}

fn unusable(variable: &str) -> SandboxError {
    SandboxError::unenforceable(
        "send granted traffic through your proxy",
        format!("{variable} is not of the form http://[USER:PASSWORD@]HOST[:PORT]"),
        format!("name a plain HTTP proxy there, or unset {variable} to connect directly"),
    )
}

/// Whether one entry of `no_proxy` covers the destination, if the entry can be read.
fn exempts(entry: &str, destination: &Destination) -> Option<bool> {
    if entry == "*" {
        return Some(true);
    }
    if let (Some((base, bits)), Host::Address(own)) = (entry.split_once('/'), &destination.host) {
        let (different, width) = match (base.parse().ok()?, own) {
            (IpAddr::V4(base), IpAddr::V4(own)) => ((base.to_bits() ^ own.to_bits()).into(), 32),
            (IpAddr::V6(base), IpAddr::V6(own)) => (base.to_bits() ^ own.to_bits(), 128),
            _ => return None,
        };
        let free = u32::checked_sub(width, bits.parse().ok()?)?;
        return Some(u128::checked_shr(different, free).unwrap_or(0) == 0);
    }
    let (host, port) = split_port(entry.trim_start_matches(['*', '.']))?;
    let covers = match Host::parse(host)? {
        host if host == destination.host => true,
        Host::Name(parent) => Pattern::Beneath(parent).matches(&destination.host),
        Host::Address(_) => false,
    };
    Some(covers && port.is_none_or(|port| port == destination.port))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upstreams(variables: &[(&str, &str)]) -> Result<Upstreams, SandboxError> {
        Upstreams::from_variables(|name| {
            let found = variables.iter().find(|(known, _)| *known == name);
            found.map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn no_proxy_takes_names_ports_and_ranges() {
        let exempt = "a.test, .b.test,c.test:81,10.0.0.0/8,fd00::/8,nonsense/x";
        let upstreams = upstreams(&[("ALL_PROXY", "proxy.test"), ("no_proxy", exempt)]).unwrap();
        let is_direct = |text| {
            let destination = Destination::parse(text, Some(80)).unwrap();
            upstreams.choose(&destination, Traffic::Other).is_none()
        };
        for direct in [
            "a.test",
            "x.a.test",
            "b.test",
            "c.test:81",
            "10.9.9.9",
            "fd12::1",
            "::1",
        ] {
            assert!(is_direct(direct), "{direct}");
        }
        for proxied in ["xa.test", "c.test", "11.0.0.1", "fe00::1"] {
            assert!(!is_direct(proxied), "{proxied}");
        }
    }

    #[test]
    fn a_password_is_decoded_and_never_shown() {
        let found = upstreams(&[("https_proxy", "http://me:p%40ss@proxy.test:3128/")]).unwrap();
        assert!(!format!("{found:?}").contains("bWU6"));
        assert!(
            found
                .other
                .unwrap()
                .authorization
                .contains("Basic bWU6cEBzcw==")
        );

        let error = upstreams(&[("HTTP_PROXY", "socks5://me:SECRET@proxy.test")]).unwrap_err();
        assert!(error.to_string().contains("HTTP_PROXY") && !error.to_string().contains("SECRET"));
    }
}
