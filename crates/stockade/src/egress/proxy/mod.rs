//! The thread that carries granted connections.
//!
//! It runs outside the sandbox's ceilings, so all that a command can make it spend is bounded
//! here: one thread, and a fixed number of connections with fixed buffers.

#[cfg(target_os = "linux")]
mod callers;
mod dial;
mod forward;
mod inside;
mod inspect;
mod link;
#[cfg(target_os = "linux")]
mod opened;
#[cfg_attr(not(target_os = "linux"), path = "pump_copying.rs")]
mod pump;
mod request;
#[cfg(test)]
mod tests;

use std::cell::{Cell, OnceCell};
use std::io;
use std::net::TcpListener;
use std::rc::Rc;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use stockade_policy::Denial;
use tokio::sync::{mpsc, watch};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{sleep, timeout};

use super::Gate;
#[cfg(target_os = "linux")]
pub(crate) use inside::Socket;
pub(super) use inside::{Inside, Meant};
use link::Link;
#[cfg(target_os = "linux")]
pub(super) use {callers::Callers, inside::SocketSource};

const MAX_CONNECTIONS: u64 = 1024;
/// Up to this many connections fit under any usual limit on open files.
const FEW_CONNECTIONS: u64 = 64;
/// Descriptors that are left to the rest of the caller's process.
const SPARE_FILES: u64 = 512;
/// Threads that may wait on the system's resolver.
const MAX_LOOKUPS: usize = 8;
/// How long bytes that a command sent just before it ended have to get out.
const LAST_DELIVERY: Duration = Duration::from_secs(2);

/// Dropping it ends the thread.
#[derive(Debug)]
pub(super) struct Proxy {
    stop: watch::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

/// What the connections of one proxy have in common.
struct Shared {
    gate: Arc<Gate>,
    pipes: pump::Pipes,
    lookups: dial::Lookups,
    inside: Inside,
    /// Unused sockets of the sandbox's network, of each family.
    spare: [tokio::sync::Mutex<Vec<std::os::fd::OwnedFd>>; 2],
    open: Cell<u64>,
    /// Each connection whose requests are read holds a clone.
    opened: Rc<()>,
    capacity: OnceCell<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Out,
    In,
}

impl Proxy {
    pub fn start(
        gate: Arc<Gate>,
        entrances: Vec<TcpListener>,
        published: Vec<TcpListener>,
        inside: Inside,
    ) -> io::Result<Proxy> {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_io().enable_time();
        let runtime = builder.max_blocking_threads(MAX_LOOKUPS).build()?;
        let runtime = Runtime(Some(runtime));
        let outward = entrances.into_iter().map(|at| (at, Direction::Out));
        let inward = published.into_iter().map(|at| (at, Direction::In));
        let listeners = runtime.register(outward.chain(inward))?;
        let (stop, stopped) = watch::channel(());
        let thread = std::thread::Builder::new().name("stockade-proxy".into());
        let thread = thread.spawn(move || {
            stockade_sys::block_broken_pipe();
            runtime.run(serve(Shared::new(gate, inside), listeners, stopped));
        })?;
        let thread = Some(thread);
        Ok(Proxy { stop, thread })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

type Listener = (tokio::net::TcpListener, Direction);

/// A runtime that waits for nothing when it is dropped: a lookup may be stuck, and the thread that
/// drops it may be in the caller's own runtime.
struct Runtime(Option<tokio::runtime::Runtime>);

impl Runtime {
    fn register(
        &self,
        listeners: impl Iterator<Item = (TcpListener, Direction)>,
    ) -> io::Result<Vec<Listener>> {
        let _entered = self.0.as_ref().map(|runtime| runtime.enter());
        let register = |(listener, direction): (TcpListener, _)| {
            listener.set_nonblocking(true)?;
            Ok((tokio::net::TcpListener::from_std(listener)?, direction))
        };
        listeners.map(register).collect()
    }

    fn run(self, work: impl Future<Output = ()>) {
        if let Some(runtime) = &self.0 {
            LocalSet::new().block_on(runtime, work);
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// Held for as long as bytes of the command's may be on their way out.
type Undelivered = mpsc::Sender<()>;

async fn serve(shared: Rc<Shared>, listeners: Vec<Listener>, mut stopped: watch::Receiver<()>) {
    let (undelivered, mut delivered) = mpsc::channel(1);
    for listener in listeners {
        let (shared, undelivered) = (shared.clone(), undelivered.clone());
        spawn_local(accept(shared, listener, undelivered, stopped.clone()));
    }
    drop(undelivered);
    let _ = stopped.changed().await;
    let _ = timeout(LAST_DELIVERY, delivered.recv()).await;
}

async fn accept(
    shared: Rc<Shared>,
    (listener, direction): Listener,
    undelivered: Undelivered,
    mut stopped: watch::Receiver<()>,
) {
    let take = |client| match Link::new(shared.clone(), client, Some(undelivered.clone())) {
        Ok(link) if shared.has_room() => drop(spawn_local(carry(link, direction))),
        Ok(link) => shared.turn_away(&link),
        Err(_) => {}
    };
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = stopped.changed() => break,
        };
        match accepted {
            Ok((client, _)) => take(client),
            // Descriptors have run out, and the client keeps its place in the queue.
            Err(_) => sleep(Duration::from_millis(20)).await,
        }
    }
    // A client may have connected, sent its all and ended before the runtime heard of it.
    let listener = listener
        .into_std()
        .ok()
        .filter(|_| direction == Direction::Out);
    while let Some(Ok((client, _))) = listener.as_ref().map(TcpListener::accept) {
        let made = client.set_nonblocking(true);
        let _ = made
            .and_then(|()| tokio::net::TcpStream::from_std(client))
            .map(take);
    }
}

async fn carry(link: Link, direction: Direction) {
    let work = async {
        if direction == Direction::In {
            return inside::publish(&link).await;
        }
        match inside::meant_by(&link).await? {
            Meant::Proxy => forward::serve(&link).await,
            Meant::Server(destination) => forward::intercept(&link, destination).await,
        }
    };
    let ended_well = tokio::select! {
        result = work => result.is_ok(),
        () = link.gone_idle() => false,
    };
    if !ended_well {
        link::abort(&link.client);
    }
}

impl Shared {
    fn new(gate: Arc<Gate>, inside: Inside) -> Rc<Shared> {
        Rc::new(Shared {
            gate,
            pipes: pump::Pipes::default(),
            lookups: dial::Lookups::default(),
            inside,
            spare: Default::default(),
            open: Cell::new(0),
            opened: Rc::default(),
            capacity: OnceCell::new(),
        })
    }

    fn has_room(&self) -> bool {
        let open = self.open.get();
        open <= FEW_CONNECTIONS || open <= *self.capacity.get_or_init(make_room)
    }

    fn turn_away(&self, link: &Link) {
        link::abort(&link.client);
        let subject = format!("over {} at once", self.open.get() - 1);
        let denial = Denial::new("connections", subject, &[]);
        (self.gate.journal()).denied(denial.with_recovery("open fewer connections at a time"));
    }
}

/// Raises the soft limit on open files as far as is needed and allowed, and returns how many
/// connections fit. Each takes two.
fn make_room() -> u64 {
    let files = stockade_sys::open_files::raise(2 * MAX_CONNECTIONS + SPARE_FILES);
    (files.saturating_sub(SPARE_FILES) / 2).clamp(FEW_CONNECTIONS, MAX_CONNECTIONS)
}
