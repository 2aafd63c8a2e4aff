//! Connections to a destination that has a secret or a rule. Here the proxy is the server.
//!
//! ```text
//! command ── TLS of the run's authority ──▶ vet, swap ── TLS, verified ──▶ the server
//!         ◀─────────────────────────────── mask ◀───────────────────────
//! ```
//!
//! Each client has one connection onwards, in the version of HTTP that both ends agreed on.

mod answer;
mod exchange;
mod far;
mod upload;
mod vet;
mod wire;

use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::sync::Arc;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::server::Acceptor;
use stockade_policy::Denial;
use stockade_policy::network::{Destination, Host};
use tokio_rustls::LazyConfigAcceptor;

use super::link::Link;
use exchange::Exchange;
use far::{Far, HTTP1, HTTP2, Local, MOST_BUFFERED, WINDOW};
use wire::{Stream, Wire};

/// Each has buffers of up to a few megabytes.
const MOST_OPENED: usize = 256;
const MOST_STREAMS: u32 = 100;

const TLS_GREETING: u8 = 0x16;
const HTTP2_PREFACE: &[u8] = b"PRI ";

/// `held` is what the client has sent. A client that `asks_proxy` may mean its next request for
/// another destination, so it gets one answer.
pub(super) async fn serve(
    link: &Link,
    mut held: Vec<u8>,
    to: Destination,
    asks_proxy: bool,
) -> io::Result<()> {
    let shared = &link.shared;
    let seat = shared.opened.clone();
    if Rc::strong_count(&seat) > MOST_OPENED + 1 {
        let denial = Denial::new(
            "connections",
            format!("over {MOST_OPENED} with secrets or rules"),
            &[],
        );
        return Err(shared.deny(denial.with_recovery("open fewer connections at a time")));
    }
    while held.len() < HTTP2_PREFACE.len() {
        if !link.read(&mut held).await? {
            return Ok(());
        }
    }
    let (is_tls, is_second) = (held[0] == TLS_GREETING, held.starts_with(HTTP2_PREFACE));
    let client = Wire::of_client(link, held)?;
    let mut far = Far::new(shared.clone(), to, is_second);
    let client: Box<dyn Stream> = match is_tls {
        true => Box::new(Wire::over(
            greet(client, &mut far).await?,
            far.ragged.clone(),
        )),
        false => Box::new(client),
    };
    let (is_second, exchange) = (far.is_second, Rc::new(Exchange::new(far)));
    let (client, own) = (TokioIo::new(client), exchange.clone());
    let service = service_fn(move |request| own.clone().answer(request));
    let served = match is_second {
        true => {
            let mut server = http2::Builder::new(Local);
            server
                .auto_date_header(false)
                .max_concurrent_streams(MOST_STREAMS);
            server
                .initial_connection_window_size(WINDOW)
                .max_send_buf_size(MOST_BUFFERED / 4);
            server.max_header_list_size(super::link::MAX_HEAD as u32);
            server.serve_connection(client, service).await
        }
        false => {
            let mut server = http1::Builder::new();
            server.auto_date_header(false).preserve_header_case(true);
            server.keep_alive(!asks_proxy).max_buf_size(MOST_BUFFERED);
            server
                .serve_connection(client, service)
                .with_upgrades()
                .await
        }
    };
    match served {
        Ok(()) => exchange.carry_websocket().await,
        Err(error) if error.is_parse() => Err(exchange.refuse_other_protocol()),
        Err(error) => Err(io::Error::other(error)),
    }
}

/// Connects onwards first, so that the client is offered what the server has chosen. If that fails
/// the client is greeted all the same, and its request is answered with the reason.
async fn greet(client: Wire, far: &mut Far) -> io::Result<Box<dyn Stream>> {
    let greeting = LazyConfigAcceptor::new(Acceptor::default(), client).await?;
    let hello = greeting.client_hello();
    let offered = hello
        .alpn()
        .into_iter()
        .flatten()
        .filter(|it| [HTTP1, HTTP2].contains(it));
    let offered = Vec::from_iter(offered.map(Vec::from));
    let is_twin = |name: &Host| name.is_same_as(&far.to.host);
    let name = hello.server_name().and_then(Host::parse).filter(is_twin);
    far.begin_tls(name.unwrap_or(far.to.host.clone()), &offered)
        .await;

    let authority = far
        .shared
        .gate
        .opening
        .as_ref()
        .and_then(|it| it.authority());
    let authority = authority.ok_or(ErrorKind::Unsupported)?;
    let mut settings = authority
        .server_for(&far.to.host)
        .map_err(io::Error::other)?;
    let chosen = if far.is_second { HTTP2 } else { HTTP1 };
    settings
        .alpn_protocols
        .extend(offered.into_iter().find(|it| it == chosen));
    Ok(Box::new(greeting.into_stream(Arc::new(settings)).await?))
}
