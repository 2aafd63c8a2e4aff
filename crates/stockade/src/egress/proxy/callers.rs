//! What each client meant to reach, where all come to one entrance.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::time::Instant;

use tokio::sync::Mutex;

/// More than the proxy's queue holds.
const MOST: usize = 4096;

pub(in crate::egress) struct Callers<M>(Mutex<HashMap<SocketAddr, (Instant, M)>>);

impl<M> Callers<M> {
    pub fn new() -> Self {
        Callers(Mutex::default())
    }

    /// `connect` returns the caller's address. The proxy waits meanwhile, so it cannot ask too soon.
    pub fn add(
        &self,
        meant: M,
        connect: impl FnOnce() -> io::Result<SocketAddr>,
    ) -> io::Result<()> {
        let mut callers = self.0.blocking_lock();
        if callers.len() >= MOST {
            // The oldest was turned away, or gave up before the proxy came to it.
            let oldest = callers.values().map(|(since, _)| *since).min();
            callers.retain(|_, (since, _)| Some(*since) > oldest);
        }
        callers.insert(connect()?, (Instant::now(), meant));
        Ok(())
    }

    pub(super) async fn take(&self, caller: SocketAddr) -> Option<M> {
        Some(self.0.lock().await.remove(&caller)?.1)
    }
}
