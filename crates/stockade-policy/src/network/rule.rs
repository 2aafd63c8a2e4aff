//! One `HOST[:PORT]` of a grant.

use std::fmt;
use std::str::FromStr;

use super::{Destination, Host, split_port};
use crate::SandboxError;

const WEB_PORTS: [u16; 2] = [80, 443];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pattern {
    Exactly(Host),
    /// Every name beneath this one, at any depth, and not the name itself. Beneath the empty name
    /// is every host, which only a denial may say.
    Beneath(String),
}

impl Pattern {
    pub fn matches(&self, host: &Host) -> bool {
        match (self, host) {
            (Pattern::Exactly(own), _) => own == host,
            (Pattern::Beneath(parent), _) if parent.is_empty() => true,
            (Pattern::Beneath(parent), Host::Name(name)) => {
                let front = name.strip_suffix(parent.as_str());
                front.is_some_and(|front| front.ends_with('.'))
            }
            (Pattern::Beneath(_), Host::Address(_)) => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub pattern: Pattern,
    pub port: Option<u16>,
}

impl Rule {
    /// Reads a rule that forbids, which may also be `*:PORT`.
    pub fn parse_denial(text: &str) -> Result<Rule, SandboxError> {
        match split_port(text.trim()) {
            Some(("*", port @ Some(_))) => Ok(Rule {
                pattern: Pattern::Beneath(String::new()),
                port,
            }),
            _ => text.parse(),
        }
    }

    /// Whether it is about this destination. The names of the host's loopback count as one.
    pub fn concerns(&self, Destination { host, port }: &Destination) -> bool {
        let is_same = matches!(&self.pattern, Pattern::Exactly(own) if own.is_same_as(host));
        self.ports().contains(port) && (is_same || self.pattern.matches(host))
    }

    /// Whether some destination is in both.
    pub fn overlaps(&self, other: &Rule) -> bool {
        let covers = |outer: &Rule, inner: &Rule| match &inner.pattern {
            Pattern::Exactly(host) => outer.pattern.matches(host),
            Pattern::Beneath(parent) => {
                outer.pattern == inner.pattern
                    || (matches!(outer.pattern, Pattern::Beneath(_))
                        && outer.pattern.matches(&Host::Name(parent.clone())))
            }
        };
        self.ports().iter().any(|it| other.ports().contains(it))
            && (covers(self, other) || covers(other, self))
    }

    /// The ports that it opens as a grant.
    pub fn ports(&self) -> &[u16] {
        match self.port {
            Some(_) => self.port.as_slice(),
            None => &WEB_PORTS,
        }
    }
}

impl FromStr for Rule {
    type Err = SandboxError;

    fn from_str(text: &str) -> Result<Rule, SandboxError> {
        parse(text.trim()).ok_or_else(|| {
            let subject = format!("'{text:.300}' is not HOST[:PORT]");
            SandboxError::invalid_args("read a network destination", subject, advice(text.trim()))
        })
    }
}

fn parse(text: &str) -> Option<Rule> {
    let (host, port) = split_port(text)?;
    let pattern = match (host.strip_prefix("*.")).map(Host::parse) {
        Some(Some(Host::Name(parent))) => Pattern::Beneath(parent),
        Some(_) => return None,
        None => match Host::parse(host)? {
            Host::Address(address) if address.is_unspecified() || address.is_multicast() => {
                return None;
            }
            host => Pattern::Exactly(host),
        },
    };
    Some(Rule { pattern, port })
}

fn advice(text: &str) -> String {
    let in_url = text.split_once("://").and_then(|(_, rest)| {
        let authority = rest.split(['/', '?', '#']).next()?;
        parse(authority.rsplit('@').next()?)
    });
    let dotted = text.strip_prefix('.').and(parse(&format!("*{text}")));
    match in_url.or(dotted) {
        Some(rule) => format!("write {rule}"),
        None if text.contains([',', ' ']) => "give each destination by itself".into(),
        None => "write a name, *.NAME or one address, with a port from 1 to 65535 or none, such \
                 as example.com, *.example.com or 127.0.0.1:8080"
            .into(),
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Pattern::Exactly(host) => host.fmt(f)?,
            Pattern::Beneath(parent) if parent.is_empty() => f.write_str("*")?,
            Pattern::Beneath(parent) => write!(f, "*.{parent}")?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}
