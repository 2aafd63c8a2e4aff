//! HTTP/1 requests: whom each is for, and where it ends.
//!
//! Responses are never parsed, which is what lets them pass without a copy.

use std::io::{self, ErrorKind};

use httparse::Status;
use stockade_policy::network::{Destination, Host, split_port};
use tokio::net::TcpStream;

use super::link::{self, Link, MAX_HEAD};

const MAX_HEADERS: usize = 256;

pub(super) struct Request {
    pub method: String,
    target: String,
    version: u8,
    headers: Vec<(String, Vec<u8>)>,
    /// How many bytes its head took.
    pub length: usize,
    body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Body {
    Sized(u64),
    Chunked,
}

pub(super) fn malformed(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why)
}

impl Request {
    /// Reads until `held` starts with a whole head. It is `None` if the client has ended.
    pub async fn read(link: &Link, held: &mut Vec<u8>) -> io::Result<Option<Request>> {
        let mut examined = 0;
        loop {
            if held[examined..].contains(&b'\n')
                && let Some(request) = Request::parse(held)?
            {
                return Ok(Some(request));
            }
            examined = held.len();
            if examined > MAX_HEAD {
                return Err(malformed("the request's head is over 64 KiB"));
            }
            if !link.read(held).await? {
                return Ok(None);
            }
        }
    }

    pub fn parse(bytes: &[u8]) -> io::Result<Option<Request>> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let parsed = head.parse(bytes);
        let Status::Complete(length) = parsed.map_err(|error| malformed(&error.to_string()))?
        else {
            return Ok(None);
        };
        let own = |header: &httparse::Header<'_>| (header.name.into(), header.value.into());
        let mut request = Request {
            method: head.method.unwrap_or_default().into(),
            target: head.path.unwrap_or_default().into(),
            version: head.version.unwrap_or_default(),
            headers: head.headers.iter().map(own).collect(),
            length,
            body: Body::Sized(0),
        };
        request.body = (request.framing()).ok_or_else(|| malformed("its length is ambiguous"))?;
        Ok(Some(request))
    }

    /// A server that ended the body elsewhere would find a request in it that was never checked.
    fn framing(&self) -> Option<Body> {
        let lengths: Vec<_> = self.values("content-length").collect();
        let codings: Vec<_> = self.values("transfer-encoding").collect();
        match (&lengths[..], &codings[..]) {
            ([], []) => Some(Body::Sized(0)),
            ([length], []) if !length.starts_with('+') => length.parse().ok().map(Body::Sized),
            ([], [coding]) if coding.eq_ignore_ascii_case("chunked") && self.version == 1 => {
                Some(Body::Chunked)
            }
            _ => None,
        }
    }

    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = std::borrow::Cow<'a, str>> {
        let named = (self.headers.iter()).filter(move |(own, _)| own.eq_ignore_ascii_case(name));
        named.map(|(_, value)| String::from_utf8_lossy(value.trim_ascii()))
    }

    /// Digests are compared, so that the time which it takes says nothing of `expected`.
    pub fn is_authorised_by(&self, expected: &str) -> bool {
        use sha2::{Digest, Sha256};
        let mut given = self.values("proxy-authorization");
        given.any(|it| Sha256::digest(it.as_bytes()) == Sha256::digest(expected))
    }

    pub fn is_connect(&self) -> bool {
        self.method == "CONNECT"
    }

    pub fn wants_upgrade(&self) -> bool {
        self.values("upgrade").next().is_some()
    }

    /// The authority in the target, if it has one, and the rest of the target.
    fn split_target(&self) -> (Option<&str>, &str) {
        match self.target.split_once("://") {
            _ if self.target.starts_with('/') || self.target == "*" => (None, &self.target),
            Some((_, rest)) => {
                let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
                (Some(authority), path)
            }
            None => (Some(&self.target), ""),
        }
    }

    /// Where a client of the proxy wants this to go.
    pub fn destination(&self) -> Option<Destination> {
        let scheme = self.target.split_once("://").map(|(scheme, _)| scheme);
        let default_port = match scheme {
            None if self.is_connect() => None,
            Some(scheme) if scheme.eq_ignore_ascii_case("http") && !self.is_connect() => Some(80),
            _ => return None,
        };
        Destination::parse(self.split_target().0?, default_port)
    }

    /// A host that the request names and that is not `granted`.
    pub fn contradiction(&self, granted: &Host) -> Option<String> {
        let in_target = self.split_target().0.map(Into::into);
        let mut claims = self.values("host").chain(in_target);
        let agrees = |claim: &str| {
            let host = split_port(claim).and_then(|(host, _)| Host::parse(host));
            host.as_ref() == Some(granted)
        };
        claims.find(|claim| !agrees(claim)).map(Into::into)
    }

    /// The head as the server itself must get it.
    pub fn for_server(&self) -> Vec<u8> {
        self.rewritten("", &[], "")
    }

    /// The head as the caller's proxy must get it, for one exchange.
    pub fn for_proxy(&self, destination: &Destination, authorization: &str) -> Vec<u8> {
        let added = format!("{authorization}Connection: close\r\n");
        self.rewritten(&format!("http://{destination}"), &["connection"], &added)
    }

    fn rewritten(&self, origin: &str, dropped: &[&str], added: &str) -> Vec<u8> {
        let (method, path, version) = (&self.method, self.split_target().1, self.version);
        let slash = if path.starts_with('/') { "" } else { "/" };
        let mut head = format!("{method} {origin}{slash}{path} HTTP/1.{version}\r\n").into_bytes();
        for (name, value) in &self.headers {
            let mut unwanted = ["proxy-authorization", "proxy-connection"]
                .iter()
                .chain(dropped);
            if !unwanted.any(|unwanted| name.eq_ignore_ascii_case(unwanted)) {
                head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
            }
        }
        head.extend([added, "\r\n"].concat().bytes());
        head
    }

    /// Passes the body on, from `held` and then from the client, and leaves in `held` what follows.
    pub async fn send_body(
        &self,
        link: &Link,
        held: &mut Vec<u8>,
        to: &TcpStream,
    ) -> io::Result<()> {
        if let Body::Sized(length) = self.body {
            return send_exactly(link, held, to, length).await;
        }
        loop {
            let line = read_line(link, held).await?;
            let size = match httparse::parse_chunk_size(&line) {
                Ok(Status::Complete((_, size))) if line[0].is_ascii_hexdigit() => size,
                _ => return Err(malformed("a chunk has no size")),
            };
            link::write(to, &line).await?;
            if size == 0 {
                break;
            }
            send_exactly(link, held, to, size).await?;
            if read_line(link, held).await? != b"\r\n" {
                return Err(malformed("a chunk is longer than its size"));
            }
            link::write(to, b"\r\n").await?;
        }
        loop {
            let trailer = read_line(link, held).await?;
            link::write(to, &trailer).await?;
            if trailer == b"\r\n" {
                return Ok(());
            }
        }
    }
}

async fn send_exactly(
    link: &Link,
    held: &mut Vec<u8>,
    to: &TcpStream,
    length: u64,
) -> io::Result<()> {
    let at_hand = length.min(held.len() as u64);
    link::write(to, &held[..at_hand as usize]).await?;
    held.drain(..at_hand as usize);
    match link.pump(&link.client, to, length - at_hand).await? {
        true => Ok(()),
        false => Err(ErrorKind::UnexpectedEof.into()),
    }
}

/// Takes a line with its CRLF. Servers disagree about any other line ending.
async fn read_line(link: &Link, held: &mut Vec<u8>) -> io::Result<Vec<u8>> {
    let mut examined = 0;
    loop {
        if let Some(end) = held[examined..].iter().position(|&byte| byte == b'\n') {
            let line: Vec<u8> = held.drain(..=examined + end).collect();
            let text = line.strip_suffix(b"\r\n");
            return match text.is_some_and(|text| !text.contains(&b'\r')) {
                true => Ok(line),
                false => Err(malformed("a line does not end in CRLF")),
            };
        }
        examined = held.len();
        if examined > MAX_HEAD || !link.read(held).await? {
            return Err(malformed("a line does not end"));
        }
    }
}
