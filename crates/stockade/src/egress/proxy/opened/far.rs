//! The connection to the real server.

use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use stockade_policy::Denial;
use stockade_policy::network::{Destination, Host};
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::task::spawn_local;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::upload::Upload;
use super::wire::{Ragged, Stream, Wire};
use crate::egress::proxy::Shared;
use crate::egress::upstream::Traffic;

pub(super) const MOST_BUFFERED: usize = 256 << 10;
/// How much of HTTP/2 may be on its way.
pub(super) const WINDOW: u32 = 2 << 20;
const GREETING_TIME: Duration = Duration::from_secs(30);

pub(super) const HTTP1: &[u8] = b"http/1.1";
pub(super) const HTTP2: &[u8] = b"h2";

/// Runs hyper's tasks on the proxy's thread.
#[derive(Clone, Copy)]
pub(super) struct Local;

impl<F: Future + 'static> hyper::rt::Executor<F> for Local {
    fn execute(&self, work: F) {
        spawn_local(work);
    }
}

pub(super) struct Far {
    pub shared: Rc<Shared>,
    pub to: Destination,
    /// Whether it speaks HTTP/2.
    pub is_second: bool,
    /// With TLS, the name that the server must prove.
    pub name: Option<Host>,
    pub ragged: Ragged,
    /// The last attempt to connect, until a request has been told that it failed.
    connection: Mutex<Option<io::Result<Connection>>>,
}

struct Connection {
    sender: Sender,
    /// Whether nobody else can read it.
    is_private: bool,
}

enum Sender {
    First(http1::SendRequest<Upload>),
    Second(http2::SendRequest<Upload>),
}

pub(super) enum Failure {
    /// Nothing was sent, and the client can be told why.
    Unsent(io::Error),
    /// The client must meet the same break.
    Broken(hyper::Error),
}

impl Far {
    pub fn new(shared: Rc<Shared>, to: Destination, is_second: bool) -> Far {
        let (name, ragged, connection) = Default::default();
        Far {
            shared,
            to,
            is_second,
            name,
            ragged,
            connection,
        }
    }

    /// Lets the server choose among the versions that the client has `offered`.
    pub async fn begin_tls(&mut self, name: Host, offered: &[Vec<u8>]) {
        self.name = Some(name);
        let made = self.connect(offered.into()).await;
        self.is_second = match &made {
            Ok(it) => matches!(it.sender, Sender::Second(_)),
            Err(_) => offered == [HTTP2],
        };
        self.connection = Some(made).into();
    }

    /// A request that `has_secret` goes only where nobody else can read it.
    pub async fn send(
        &self,
        request: Request<Upload>,
        has_secret: bool,
    ) -> Result<Response<Incoming>, Failure> {
        let mut slot = self.connection.lock().await;
        let mut last = slot.take().transpose().map_err(Failure::Unsent)?;
        let is_ready = match last.as_mut().map(|it| &mut it.sender) {
            Some(Sender::First(it)) => it.ready().await.is_ok(),
            Some(Sender::Second(it)) => it.ready().await.is_ok(),
            None => false,
        };
        let version = if self.is_second { HTTP2 } else { HTTP1 };
        let mut connection = match last.filter(|_| is_ready) {
            Some(it) => it,
            None => self
                .connect(vec![version.into()])
                .await
                .map_err(Failure::Unsent)?,
        };
        if has_secret && !connection.is_private {
            let denial = Denial::new("secret", format!("plain HTTP to {}", self.to), &[]);
            let recovery = "use https; without it a secret goes only to a loopback address";
            return Err(Failure::Unsent(
                self.shared.deny(denial.with_recovery(recovery)),
            ));
        }
        let answer: std::pin::Pin<Box<dyn Future<Output = _>>> = match &mut connection.sender {
            Sender::First(it) => Box::pin(it.send_request(request)),
            Sender::Second(it) => Box::pin(it.send_request(request)),
        };
        *slot = Some(Ok(connection));
        drop(slot);
        answer.await.map_err(Failure::Broken)
    }

    async fn connect(&self, versions: Vec<Vec<u8>>) -> io::Result<Connection> {
        let stream = self.shared.dial(&self.to, Traffic::Other).await?.stream;
        let is_direct = self.shared.upstream(&self.to, Traffic::Other).is_none();
        let is_local = is_direct && stream.peer_addr()?.ip().to_canonical().is_loopback();
        let (stream, is_second): (Box<dyn Stream>, _) = match &self.name {
            Some(name) => timeout(GREETING_TIME, self.greet(stream, name, versions)).await??,
            None => (Box::new(stream), self.is_second),
        };
        let stream = TokioIo::new(Wire::over(stream, self.ragged.clone()));
        let sender = if is_second {
            let mut client = http2::Builder::new(Local);
            client
                .initial_stream_window_size(WINDOW / 2)
                .initial_connection_window_size(WINDOW);
            client
                .max_send_buf_size(MOST_BUFFERED / 4)
                .max_header_list_size(MOST_BUFFERED as u32);
            let (sender, work) = client.handshake(stream).await.map_err(io::Error::other)?;
            spawn_local(work);
            Sender::Second(sender)
        } else {
            let mut client = http1::Builder::new();
            client
                .preserve_header_case(true)
                .title_case_headers(true)
                .max_buf_size(MOST_BUFFERED);
            let (sender, work) = client.handshake(stream).await.map_err(io::Error::other)?;
            spawn_local(work.with_upgrades());
            Sender::First(sender)
        };
        Ok(Connection {
            sender,
            is_private: is_local || self.name.is_some(),
        })
    }

    /// Also returns whether the server has chosen HTTP/2.
    async fn greet(
        &self,
        stream: TcpStream,
        name: &Host,
        versions: Vec<Vec<u8>>,
    ) -> io::Result<(Box<dyn Stream>, bool)> {
        let trust = self.shared.gate.opening.as_ref().and_then(|it| it.client());
        let mut settings = trust.ok_or(ErrorKind::Unsupported)?.clone();
        settings.alpn_protocols = versions;
        let name = match name {
            Host::Name(name) => ServerName::try_from(name.clone()).map_err(io::Error::other)?,
            Host::Address(address) => (*address).into(),
        };
        // rustls itself reads only 4 KiB at a time.
        let stream = BufReader::with_capacity(MOST_BUFFERED / 4, stream);
        let greeted = TlsConnector::from(Arc::new(settings))
            .connect(name, stream)
            .await;
        let stream = greeted.map_err(|error| self.explain(&error))?;
        let is_second = stream.get_ref().1.alpn_protocol() == Some(HTTP2);
        Ok((Box::new(stream), is_second))
    }

    fn explain(&self, error: &io::Error) -> io::Error {
        let Some(rustls::Error::InvalidCertificate(why)) =
            error.get_ref().and_then(|it| it.downcast_ref())
        else {
            return io::Error::other(format!("TLS with {} failed: {error}", self.to));
        };
        let subject = format!(
            "{}, whose certificate fails verification ({:.200})",
            self.to,
            why.to_string()
        );
        let recovery = "if you trust it, set SSL_CERT_FILE to its authority's certificate where you \
            start Stockade. A server's certificate must have its name, and not be the authority's own";
        self.shared
            .deny(Denial::new("certificate", subject, &[]).with_recovery(recovery))
    }
}
