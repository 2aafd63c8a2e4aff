//! Checks that a client asks the server behind a granted name for that name and no other.
//!
//! Many names share one address, so the address alone would open them all.

use std::io::{self, ErrorKind};

use rustls::server::Acceptor;
use stockade_policy::Denial;
use stockade_policy::network::{Destination, Host};
use tokio::net::TcpStream;

use super::link::{self, Link, MAX_HEAD};
use super::request::{Request, malformed};

/// What a client's first bytes turn out to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Opening {
    Tls,
    Http,
    Other,
    Unclear,
}

/// Whatever a lenient server might take for a greeting or a request counts as one, and must then
/// parse strictly.
pub(super) fn classify(bytes: &[u8]) -> Opening {
    match bytes {
        // These are the kinds of TLS record. A server may skip others before the greeting.
        [0x14..=0x18] => return Opening::Unclear,
        [0x14..=0x18, 3, ..] => return Opening::Tls,
        _ => {}
    }
    let text = bytes.trim_ascii_start();
    let end = text.iter().position(|&byte| byte == b'\n');
    let line = &text[..end.unwrap_or(text.len())];
    let method = line.split(u8::is_ascii_whitespace).next().unwrap_or(line);
    let names_version = |part: &[u8]| part.eq_ignore_ascii_case(b"HTTP/");
    let target = line[method.len()..].trim_ascii_start();
    let scheme = target.iter().take_while(|byte| byte.is_ascii_alphabetic());
    let names_url = target[scheme.count()..].starts_with(b"://");
    match end {
        _ if !method.iter().all(u8::is_ascii_graphic) => Opening::Other,
        Some(_) if line == b"PRI * HTTP/2.0\r" => Opening::Other,
        Some(_) if line.windows(5).any(names_version) || names_url => Opening::Http,
        Some(_) => Opening::Other,
        None if bytes.len() <= MAX_HEAD => Opening::Unclear,
        None if line.is_empty() || line.len() > method.len() => Opening::Http,
        None => Opening::Other,
    }
}

/// Sends on what the client has sent, in `held`, and all that follows.
pub(super) async fn upload(
    link: &Link,
    mut held: Vec<u8>,
    server: &TcpStream,
    destination: &Destination,
) -> io::Result<()> {
    let mut sent = 0;
    loop {
        match classify(&held) {
            _ if matches!(destination.host, Host::Address(_)) => break,
            Opening::Other => break,
            Opening::Tls => {
                let name = server_name(link, &mut held).await?;
                let differs = |name: &String| Host::parse(name).as_ref() != Some(&destination.host);
                match name.filter(differs) {
                    Some(other) => return Err(refuse(link, destination, &other)),
                    None => break,
                }
            }
            // A client may be waiting for an answer to less than a line. No server acts on an
            // unfinished request line, so it can go ahead.
            Opening::Unclear => {
                link::write(server, &held[sent..]).await?;
                sent = held.len();
                if !link.read(&mut held).await? {
                    return Ok(());
                }
            }
            Opening::Http => {
                let Some(request) = Request::read(link, &mut held).await? else {
                    return Ok(());
                };
                check(link, &request, destination)?;
                link::write(server, &held[sent..request.length]).await?;
                held.drain(..request.length);
                sent = 0;
                request.send_body(link, &mut held, server).await?;
            }
        }
    }
    link::write(server, &held[sent..]).await?;
    drop(held);
    link.pump(&link.client, server, u64::MAX).await.map(drop)
}

/// A grant of an address is a grant of every name that is served there.
pub(super) fn check(link: &Link, request: &Request, destination: &Destination) -> io::Result<()> {
    match (&destination.host, request.contradiction(&destination.host)) {
        (Host::Name(_), Some(other)) => Err(refuse(link, destination, &other)),
        _ => Ok(()),
    }
}

fn refuse(link: &Link, destination: &Destination, other: &str) -> io::Error {
    let subject = format!("{other:.255} by way of {destination}");
    let recovery = "connect to the name that the request is for, and grant that name";
    let denial = Denial::new("network", &subject, &[]).with_recovery(recovery);
    link.shared.gate.journal().denied(denial);
    io::Error::new(ErrorKind::PermissionDenied, format!("{subject} is refused"))
}

/// Reads a whole ClientHello into `held`, and returns the name in it.
async fn server_name(link: &Link, held: &mut Vec<u8>) -> io::Result<Option<String>> {
    let mut acceptor = Acceptor::default();
    let mut fed = 0;
    loop {
        if fed == held.len() && (fed > MAX_HEAD || !link.read(held).await?) {
            return Err(malformed("the TLS greeting does not end"));
        }
        fed += acceptor.read_tls(&mut &held[fed..])?;
        match acceptor.accept() {
            Ok(Some(greeting)) => return Ok(greeting.client_hello().server_name().map(Into::into)),
            Ok(None) => {}
            Err((error, _)) => return Err(malformed(&error.to_string())),
        }
    }
}
