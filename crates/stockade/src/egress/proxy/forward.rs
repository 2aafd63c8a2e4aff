//! The two kinds of client: those that ask the proxy, and those that think they reached the server.

use std::io::{self, ErrorKind};
use std::time::Duration;

use stockade_policy::network::{Destination, Host};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Inside;
use super::dial::Server;
use super::inspect::{self, Opening, classify};
use super::link::{self, Link};
use super::request::{Request, malformed};
use crate::egress::upstream::Traffic;

/// How long a client of the proxy has for its first request.
const FIRST_REQUEST: Duration = Duration::from_secs(30);
/// How long to wait for a client to speak, before supposing that the server speaks first.
const FIRST_WORD: Duration = Duration::from_millis(250);
/// How long a refused client has to read why.
const LAST_WORD: Duration = Duration::from_secs(1);

const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

/// Serves a client that knows of no proxy.
pub(super) async fn intercept(link: &Link, destination: Destination) -> io::Result<()> {
    let shared = &link.shared;
    let is_own = matches!(destination.host, Host::Address(address) if address.is_loopback());
    if is_own && shared.gate.rules().check(&destination).is_err() {
        shared.gate.journal().nothing_listened(destination);
        return Err(ErrorKind::ConnectionRefused.into());
    }
    link.await_answer(&destination).await;
    shared.admit(&destination)?;
    #[cfg(target_os = "linux")]
    if shared.gate.rules().is_opened(&destination) {
        return super::opened::serve(link, Vec::new(), destination, false).await;
    }
    let mut held = Vec::new();
    // Many proxies refuse a tunnel for plain HTTP, so it has to be told from the rest.
    if shared.upstream(&destination, Traffic::PlainHttp).is_some() {
        if let Ok(read) = timeout(FIRST_WORD, link.read(&mut held)).await {
            read?;
        }
        if destination.port == 80 || classify(&held) == Opening::Http {
            let Some(request) = Request::read(link, &mut held).await? else {
                return Ok(());
            };
            return relay(link, held, request, destination).await.map(drop);
        }
    }
    let server = shared.dial(&destination, Traffic::Other).await?.stream;
    let upload = inspect::upload(link, held, &server, &destination);
    link.exchange(&server, upload).await
}

/// Serves a client that honours `HTTP_PROXY`.
pub(super) async fn serve(link: &Link) -> io::Result<()> {
    let mut held = Vec::new();
    let mut next = match timeout(FIRST_REQUEST, Request::read(link, &mut held)).await? {
        Ok(request) => request.map(|request| (request, held)),
        Err(error) => return explain(link, &error).await,
    };
    if let (Inside::OnePort(expected), Some((request, _))) = (&link.shared.inside, &next)
        && !request.is_authorised_by(expected)
    {
        let challenge = "HTTP/1.1 407 stockade: give the password in http_proxy\r\n\
            Proxy-Authenticate: Basic realm=\"stockade\"\r\nContent-Length: 0\r\n\
            Connection: close\r\n\r\n";
        return link::write(&link.client, challenge.as_bytes()).await;
    }
    while let Some((request, held)) = next {
        let Some(destination) = request.destination() else {
            let error = malformed("a proxy takes CONNECT HOST:PORT, or an http:// URL");
            return explain(link, &error).await;
        };
        link.await_answer(&destination).await;
        #[cfg(target_os = "linux")]
        if link.shared.gate.rules().is_opened(&destination) {
            return open(link, held, &request, destination).await;
        }
        next = match request.is_connect() {
            true => return tunnel(link, held, &request, &destination).await,
            false => relay(link, held, request, destination).await?,
        };
    }
    Ok(())
}

#[cfg(target_os = "linux")]
async fn open(
    link: &Link,
    mut held: Vec<u8>,
    request: &Request,
    to: Destination,
) -> io::Result<()> {
    if let Err(error) = link.shared.admit(&to) {
        return explain(link, &error).await;
    }
    if request.is_connect() {
        held.drain(..request.length);
        link::write(&link.client, ESTABLISHED).await?;
    }
    super::opened::serve(link, held, to, !request.is_connect()).await
}

async fn tunnel(
    link: &Link,
    mut held: Vec<u8>,
    request: &Request,
    destination: &Destination,
) -> io::Result<()> {
    held.drain(..request.length);
    let server = match link.shared.dial(destination, Traffic::Other).await {
        Ok(server) => server.stream,
        Err(error) => return explain(link, &error).await,
    };
    link::write(&link.client, ESTABLISHED).await?;
    let upload = inspect::upload(link, held, &server, destination);
    link.exchange(&server, upload).await
}

/// A request that is for another server than the last, with what is held from its head on.
type Next = Option<(Request, Vec<u8>)>;

/// Carries plain HTTP to one destination, for as long as the client asks for that one.
async fn relay(
    link: &Link,
    mut held: Vec<u8>,
    request: Request,
    destination: Destination,
) -> io::Result<Next> {
    let Server { stream, by_proxy } = match reach(link, &request, &destination).await {
        Ok(server) => server,
        Err(error) => return explain(link, &error).await.map(|()| None),
    };
    if let Some((upstream, target)) = by_proxy {
        held.drain(..request.length);
        // Nothing after this one request reaches the caller's proxy, which would take it anywhere.
        let head = request.for_proxy(&target, &upstream.authorization);
        let upload = async {
            link::write(&stream, &head).await?;
            request.send_body(link, &mut held, &stream).await?;
            while link.read(&mut held).await? {
                held.clear();
            }
            Ok(())
        };
        return link.exchange(&stream, upload).await.map(|()| None);
    }
    let (switch, switched) = tokio::sync::oneshot::channel();
    let upload = async {
        if let Some(next) = send_requests(link, held, request, &stream, &destination).await? {
            let _ = switch.send(next);
            std::future::pending::<()>().await;
        }
        Ok(())
    };
    // A client asks another server only once it has all of the last answer.
    tokio::select! {
        result = link.exchange(&stream, upload) => result.map(|()| None),
        Ok(next) = switched => Ok(Some(next)),
    }
}

async fn reach<'a>(
    link: &'a Link,
    request: &Request,
    destination: &Destination,
) -> io::Result<Server<'a>> {
    link.shared.admit(destination)?;
    inspect::check(link, request, destination)?;
    // A proxy cannot be left to read an upgraded stream, and would answer TRACE with its password.
    let needs_tunnel = request.wants_upgrade()
        || ["TRACE", "CONNECT"]
            .iter()
            .any(|method| request.method.eq_ignore_ascii_case(method));
    let traffic = if needs_tunnel {
        Traffic::Other
    } else {
        Traffic::PlainHttp
    };
    link.shared.dial(destination, traffic).await
}

async fn send_requests(
    link: &Link,
    mut held: Vec<u8>,
    mut request: Request,
    server: &TcpStream,
    destination: &Destination,
) -> io::Result<Next> {
    loop {
        held.drain(..request.length);
        link::write(server, &request.for_server()).await?;
        request.send_body(link, &mut held, server).await?;
        if request.wants_upgrade() {
            return inspect::upload(link, held, server, destination)
                .await
                .map(|()| None);
        }
        let Some(following) = Request::read(link, &mut held).await? else {
            return Ok(None);
        };
        if following.is_connect() || following.destination().as_ref() != Some(destination) {
            return Ok(Some((following, held)));
        }
        inspect::check(link, &following, destination)?;
        request = following;
    }
}

/// Answers with the reason. Clients print the status line, so the reason is there too.
async fn explain(link: &Link, error: &io::Error) -> io::Result<()> {
    let status = match error.kind() {
        ErrorKind::PermissionDenied => 403,
        ErrorKind::InvalidData => 400,
        _ => 502,
    };
    let reason = format!("stockade: {error}").replace(|c| !matches!(c, ' '..='~'), "?");
    let length = reason.len() + 1;
    let response = format!(
        "HTTP/1.1 {status} {reason}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\
         Connection: close\r\n\r\n{reason}\n"
    );
    link::write(&link.client, response.as_bytes()).await?;
    link::end(&link.client);
    // Closing with bytes unread would reset the connection, and the answer with it.
    let drain = async { while let Ok(true) = link.read(&mut Vec::new()).await {} };
    let _ = timeout(LAST_WORD, drain).await;
    Ok(())
}
