//! One `METHOD HOST[:PORT]/PATH*` of a grant.
//!
//! Servers disagree on what a path means. So none is tidied up: one that some server could take to
//! climb out of a rule does not match it.

use std::fmt::{self, Write};
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use super::Rule;
use crate::SandboxError;

/// Each server behind another may decode a path once more.
const MOST_DECODINGS: usize = 4;
/// With what Unicode's compatibility forms turn into them.
const DOTS: [char; 6] = ['.', '．', '․', '‥', '…', '﹒'];
const SLASHES: [char; 5] = ['/', '\\', '／', '＼', '﹨'];

#[derive(Clone, Debug, PartialEq)]
pub struct RequestRule {
    /// With none, any method matches, and so does a WebSocket.
    method: Option<String>,
    pub destination: Rule,
    /// In the spelling of `canonical`. It has a query if that is to be compared.
    path: String,
    is_prefix: bool,
}

impl RequestRule {
    /// `target` is a path with any query. With no `method`, it is for a WebSocket.
    pub fn matches(&self, method: Option<&str>, target: &str) -> bool {
        let is_method = match self.method.as_deref() {
            None => true,
            Some("GET") => matches!(method, Some("GET" | "HEAD")),
            own => own == method,
        };
        is_method && ((self.is_prefix && self.path == "/") || self.covers(target))
    }

    fn covers(&self, target: &str) -> bool {
        let path = target.split('?').next().unwrap_or_default();
        let compared = if self.path.contains('?') {
            target
        } else {
            path
        };
        let agrees = |it: String| it == self.path || (self.is_prefix && it.starts_with(&self.path));
        canonical(compared).is_some_and(agrees) && is_plain(path)
    }

    /// The narrowest rule that lets such a request pass.
    pub fn text_for(method: Option<&str>, destination: &impl fmt::Display, target: &str) -> String {
        let path = target.split('?').next().unwrap_or_default();
        let is_usable = |it: &String| is_plain(path) && !it.contains('*') && it.len() <= 200;
        let path = canonical(path).filter(|it| it.starts_with('/') && is_usable(it));
        let (method, path) = (method.unwrap_or("*"), path.as_deref().unwrap_or("/*"));
        format!("{method:.32} {destination}{path}")
    }
}

/// One spelling for those that RFC 3986 calls the same. None if an escape is malformed.
fn canonical(text: &str) -> Option<String> {
    let (mut bytes, mut spelt) = (text.bytes(), String::new());
    while let Some(first) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        let (byte, is_itself) = match first {
            b'%' => {
                let byte = (digit()? * 16 + digit()?) as u8;
                (
                    byte,
                    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte),
                )
            }
            _ => (first, first.is_ascii_graphic()),
        };
        match is_itself {
            true => spelt.push(byte.into()),
            false => write!(spelt, "%{byte:02X}").ok()?,
        }
    }
    Some(spelt)
}

/// Whether it is text with no dot segment, however often it is decoded.
fn is_plain(path: &str) -> bool {
    let is_dots = |segment: &str| {
        let name = segment.split([';', '?', '#']).next().unwrap_or_default();
        name.contains(DOTS) && (name.chars()).all(|it| DOTS.contains(&it) || it.is_whitespace())
    };
    let mut reading = path.to_owned();
    for _ in 0..MOST_DECODINGS {
        let is_odd = reading.contains(char::is_control) || reading.contains("%u");
        if is_odd || reading.split(SLASHES).any(is_dots) {
            return false;
        }
        match percent_decode_str(&reading).decode_utf8() {
            Ok(decoded) if decoded == reading => return true,
            Ok(decoded) => reading = decoded.into_owned(),
            Err(_) => return false,
        }
    }
    false
}

impl FromStr for RequestRule {
    type Err = SandboxError;

    fn from_str(text: &str) -> Result<RequestRule, SandboxError> {
        parse(text.trim()).ok_or_else(|| {
            SandboxError::invalid_args(
                "read a request rule",
                format!("'{text:.300}' is not METHOD HOST[:PORT]/PATH"),
                "write one method or *, a host with no scheme, and a path with no dot segment and \
                 a * only at its end, such as 'GET example.com/docs/*'",
            )
        })
    }
}

fn parse(text: &str) -> Option<RequestRule> {
    let (method, rest) = text.split_once(char::is_whitespace)?;
    let (host, path) = rest.split_at(rest.find('/')?);
    let stem = path.strip_suffix('*').unwrap_or(path);
    let is_method = method == "*" || method.bytes().all(|it| it.is_ascii_alphabetic());
    let is_path = !stem.contains(['*', '#', ' ']) && is_plain(stem.split('?').next()?);
    (is_method && is_path).then_some(RequestRule {
        method: (method != "*").then(|| method.to_ascii_uppercase()),
        destination: host.parse().ok()?,
        path: canonical(stem)?,
        is_prefix: stem != path,
    })
}

impl fmt::Display for RequestRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (method, star) = (
            self.method.as_deref(),
            if self.is_prefix { "*" } else { "" },
        );
        let (destination, path) = (&self.destination, &self.path);
        write!(f, "{} {destination}{path}{star}", method.unwrap_or("*"))
    }
}
