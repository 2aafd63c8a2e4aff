//! Moves bytes between sockets, where there is no `splice`.

use std::io;

use tokio::net::TcpStream;

use super::link::{self, Link};

const COPY_SIZE: u64 = 32 << 10;

#[derive(Default)]
pub(super) struct Pipes {}

impl Link {
    /// Moves `limit` bytes, or all up to the end of `from`. Returns whether it moved `limit`.
    pub async fn pump(&self, from: &TcpStream, to: &TcpStream, mut limit: u64) -> io::Result<bool> {
        while limit > 0 {
            let mut bytes = Vec::new();
            if link::read(from, &mut bytes, limit.min(COPY_SIZE) as usize).await? == 0 {
                return Ok(false);
            }
            link::write(to, &bytes).await?;
            self.note_activity();
            limit -= bytes.len() as u64;
        }
        Ok(true)
    }
}
