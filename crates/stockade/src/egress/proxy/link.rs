//! One accepted connection, and the plain reading and writing that is done for it.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::net::{Shutdown, sockopt};
use stockade_policy::network::Destination;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until};

use super::{Shared, Undelivered};
use crate::base::sync::lock;

/// A connection on which no byte moves for this long is cut.
pub(super) const MAX_IDLE: Duration = Duration::from_secs(15 * 60);
/// The most that is held of a request's head or a TLS greeting.
pub(super) const MAX_HEAD: usize = 64 << 10;
const READ_AT_ONCE: usize = 8 << 10;

pub(super) struct Link {
    pub shared: Rc<Shared>,
    pub client: TcpStream,
    pub clock: Clock,
    undelivered: Cell<Option<Undelivered>>,
}

/// When a byte last moved.
#[derive(Clone)]
pub(super) struct Clock(Arc<Mutex<Instant>>);

impl Default for Clock {
    fn default() -> Clock {
        Clock(Arc::new(Instant::now().into()))
    }
}

impl Clock {
    pub fn note_activity(&self) {
        *lock(&self.0) = Instant::now();
    }

    fn last_active(&self) -> Instant {
        *lock(&self.0)
    }
}

impl Link {
    pub fn new(
        shared: Rc<Shared>,
        client: TcpStream,
        undelivered: Option<Undelivered>,
    ) -> io::Result<Link> {
        client.set_nodelay(true)?;
        shared.open.set(shared.open.get() + 1);
        Ok(Link {
            shared,
            client,
            clock: Clock::default(),
            undelivered: Cell::new(undelivered),
        })
    }

    pub fn note_activity(&self) {
        self.clock.note_activity();
    }

    pub async fn gone_idle(&self) {
        while self.clock.last_active().elapsed() < MAX_IDLE {
            sleep_until(self.clock.last_active() + MAX_IDLE).await;
        }
    }

    /// Waits for the user's word on a destination, if that is to be asked.
    pub async fn await_answer(&self, destination: &Destination) {
        let gate = &self.shared.gate;
        if gate.asks_about(destination) {
            // The run's end does not wait for that.
            let undelivered = self.undelivered.take().map(|it| it.downgrade());
            gate.board
                .ask(destination, || gate.rules().check(destination).is_ok())
                .await;
            self.undelivered
                .set(undelivered.and_then(|it| it.upgrade()));
        }
    }

    /// Appends what the client sends next, and returns false at its end.
    pub async fn read(&self, held: &mut Vec<u8>) -> io::Result<bool> {
        let count = read(&self.client, held, READ_AT_ONCE).await?;
        self.note_activity();
        Ok(count > 0)
    }

    /// Runs both directions to their ends. An end is passed on as an end, and a break as a break,
    /// so that a cut download never looks whole.
    pub async fn exchange(
        &self,
        server: &TcpStream,
        upload: impl Future<Output = io::Result<()>>,
    ) -> io::Result<()> {
        self.join(server, upload, self.download(server)).await
    }

    /// The same where the command is the server, so that the run's end waits for the download.
    pub async fn exchange_inward(&self, server: &TcpStream) -> io::Result<()> {
        let undelivered = self.undelivered.take();
        let upload = async { self.pump(&self.client, server, u64::MAX).await.map(drop) };
        let download = async { self.download(server).await.map(|()| drop(undelivered)) };
        self.join(server, upload, download).await
    }

    async fn join(
        &self,
        server: &TcpStream,
        upload: impl Future<Output = io::Result<()>>,
        download: impl Future<Output = io::Result<()>>,
    ) -> io::Result<()> {
        let upload = async {
            let result = upload.await;
            self.undelivered.take();
            match result {
                // A server may answer and close before it has read everything.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
                result => result.map(|()| end(server)),
            }
        };
        let result = tokio::try_join!(upload, download);
        result.map(drop).inspect_err(|_| abort(server))
    }

    pub async fn download(&self, server: &TcpStream) -> io::Result<()> {
        self.pump(server, &self.client, u64::MAX).await?;
        end(&self.client);
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.shared.open.set(self.shared.open.get() - 1);
    }
}

/// Appends up to `limit` bytes, and returns how many.
pub(super) async fn read(from: &TcpStream, held: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
    let before = held.len();
    let read_now = || {
        held.resize(before + limit, 0);
        let count = rustix::io::read(from, &mut held[before..]);
        held.truncate(before + count.unwrap_or(0));
        Ok(count?)
    };
    from.async_io(tokio::io::Interest::READABLE, read_now).await
}

pub(super) async fn write(to: &TcpStream, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        to.writable().await?;
        match to.try_write(bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Tells the peer that no more is coming.
pub(super) fn end(stream: &TcpStream) {
    let _ = rustix::net::shutdown(stream, Shutdown::Write);
}

/// Has the stream reset its peer when it is closed.
pub(super) fn abort(stream: &TcpStream) {
    let _ = sockopt::set_socket_linger(stream, Some(Duration::ZERO));
}
