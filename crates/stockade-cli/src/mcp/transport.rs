//! Standard input and output, each on a thread, so that neither can hold up the other or the end.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::sync::{Notify, mpsc};

use super::lines::{self, Line};

pub struct Stdio {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<ServerJsonRpcMessage>,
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
        let (outgoing, mut to_send) = mpsc::channel(16);
        let (writing, written) = std::sync::mpsc::channel();
        let hung_up = Arc::new(Notify::new());

        let (faults, ended) = (outgoing.downgrade(), hung_up.clone());
        thread::Builder::new().spawn(move || {
            read_all(&received, &faults);
            ended.notify_one();
        })?;
        let broken = hung_up.clone();
        thread::Builder::new().spawn(move || {
            while to_send.blocking_recv().is_some_and(|it| write(&it).is_ok()) {}
            broken.notify_one();
            drop(writing);
        })?;
        Ok((
            Stdio { incoming, outgoing },
            Connection { hung_up, written },
        ))
    }
}

fn read_all(
    received: &mpsc::Sender<ClientJsonRpcMessage>,
    faults: &mpsc::WeakSender<ServerJsonRpcMessage>,
) -> Option<()> {
    let mut input = io::stdin().lock();
    loop {
        match lines::read(&mut input).ok()?? {
            Line::Message(message) => received.blocking_send(*message).ok()?,
            Line::Faulty(error, id) => {
                let answer = ServerJsonRpcMessage::error(error, id);
                faults.upgrade()?.blocking_send(answer).ok()?;
            }
            Line::Ignored => {}
        }
    }
}

fn write(message: &ServerJsonRpcMessage) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let mut output = io::stdout().lock();
    output.write_all(&line).and_then(|()| output.flush())
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move { (outgoing.send(message).await).map_err(|_| ErrorKind::BrokenPipe.into()) }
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
