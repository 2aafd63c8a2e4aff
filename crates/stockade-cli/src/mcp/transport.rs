//! Standard input and output, each on a thread, so that neither can hold up the other or the end.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::sync::{Notify, mpsc};

use super::backlog::{Backlog, Share};
use super::lines::{self, Line};

/// How often a reader that waits for room looks whether the client has gone.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// A line to write. The backlog bounds their queue.
type Outgoing = (Vec<u8>, Share);

pub struct Stdio {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::UnboundedSender<Outgoing>,
    backlog: Arc<Backlog>,
}

/// What the server still needs to know once rmcp has the transport.
pub struct Connection {
    hung_up: Arc<Notify>,
    /// Its sender goes with the thread that writes.
    written: std::sync::mpsc::Receiver<()>,
}

impl Stdio {
    pub fn open() -> io::Result<(Stdio, Connection)> {
        let (received, incoming) = mpsc::channel(1);
        let (outgoing, mut to_send) = mpsc::unbounded_channel::<Outgoing>();
        let (writing, written) = std::sync::mpsc::channel();
        let hung_up = Arc::new(Notify::new());
        let backlog = Arc::new(Backlog::default());

        let (faults, ended, held) = (outgoing.downgrade(), hung_up.clone(), backlog.clone());
        thread::Builder::new().spawn(move || {
            read_all(&received, &faults, &held);
            ended.notify_one();
        })?;
        let broken = hung_up.clone();
        thread::Builder::new().spawn(move || {
            while to_send
                .blocking_recv()
                .is_some_and(|it| write(&it.0).is_ok())
            {}
            broken.notify_one();
            drop(writing);
        })?;
        Ok((
            Stdio {
                incoming,
                outgoing,
                backlog,
            },
            Connection { hung_up, written },
        ))
    }
}

fn read_all(
    received: &mpsc::Sender<ClientJsonRpcMessage>,
    faults: &mpsc::WeakUnboundedSender<Outgoing>,
    backlog: &Arc<Backlog>,
) -> Option<()> {
    let mut input = io::stdin().lock();
    loop {
        match lines::read(&mut input).ok()?? {
            // Only a request waits, so that a cancellation can make room.
            Line::Message(mut message) => {
                if let ClientJsonRpcMessage::Request(it) = &mut *message {
                    await_room(backlog)?;
                    // The handler drops it with the request, answered or not.
                    (it.request.extensions_mut()).insert(Arc::new(backlog.add(0)));
                }
                received.blocking_send(*message).ok()?;
            }
            Line::Faulty(error, id) => {
                await_room(backlog)?;
                let answer = encode(&ServerJsonRpcMessage::error(error, id), backlog).ok()?;
                faults.upgrade()?.send(answer).ok()?;
            }
            Line::Ignored => {}
        }
    }
}

/// `None` if the client has closed its end and reads nothing either.
fn await_room(backlog: &Backlog) -> Option<()> {
    while !backlog.has_room_within(LOOK_EVERY) {
        (!has_hung_up()).then_some(())?;
    }
    Some(())
}

/// Whether the end of the input lies behind what has yet to be read.
#[cfg(unix)]
fn has_hung_up() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    // A client that uses a socket may shut only its sending half.
    #[cfg(target_os = "linux")]
    let ended = PollFlags::HUP | PollFlags::RDHUP;
    #[cfg(not(target_os = "linux"))]
    let ended = PollFlags::HUP;
    let mut input = [PollFd::from_borrowed_fd(rustix::stdio::stdin(), ended)];
    poll(&mut input, Some(&Timespec::default())).is_ok() && input[0].revents().intersects(ended)
}

#[cfg(not(unix))]
fn has_hung_up() -> bool {
    false
}

fn encode(message: &ServerJsonRpcMessage, backlog: &Arc<Backlog>) -> io::Result<Outgoing> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let share = backlog.add(line.len());
    Ok((line, share))
}

fn write(line: &[u8]) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(line).and_then(|()| output.flush())
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let queued = encode(&message, &self.backlog).and_then(|line| {
            // Progress comes unasked, so it would pile up without end.
            let is_progress = matches!(message, ServerJsonRpcMessage::Notification(_));
            match is_progress && !self.backlog.has_room_within(Duration::ZERO) {
                true => Ok(()),
                false => (self.outgoing.send(line)).map_err(|_| ErrorKind::BrokenPipe.into()),
            }
        });
        std::future::ready(queued)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Connection {
    /// Returns when the client has closed either stream.
    pub async fn hung_up(&self) {
        self.hung_up.notified().await;
    }

    /// Once the transport has been dropped, waits until its last messages are out.
    pub fn flush_within(self, limit: Duration) {
        let _ = self.written.recv_timeout(limit);
    }
}
