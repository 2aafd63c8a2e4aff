//! Moves bytes between sockets without copying them, through a few pipes that all connections share.

use std::cell::RefCell;
use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use rustix::io::Errno;
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use tokio::io::Interest;
use tokio::net::TcpStream;

use super::link::{self, Link};

const MAX_PIPES: usize = 8;
const PIPE_SIZE: usize = 1 << 20;
/// What is copied at a time while slow readers hold every pipe.
const COPY_SIZE: usize = 32 << 10;

struct Pipe {
    reader: OwnedFd,
    writer: OwnedFd,
    _counted: Rc<()>,
}

#[derive(Default)]
pub(super) struct Pipes {
    empty: RefCell<Vec<Pipe>>,
    count: Rc<()>,
}

impl Pipes {
    fn take(&self) -> Option<Pipe> {
        let make = || {
            let has_room = Rc::strong_count(&self.count) <= MAX_PIPES;
            let (reader, writer) = has_room.then(|| pipe_with(PipeFlags::CLOEXEC).ok())??;
            let _ = fcntl_setpipe_size(&writer, PIPE_SIZE);
            Some(Pipe {
                reader,
                writer,
                _counted: self.count.clone(),
            })
        };
        self.empty.borrow_mut().pop().or_else(make)
    }
}

/// Bytes that have left one socket and not yet reached the other.
enum Load {
    Piped(Pipe, usize),
    Copied(Vec<u8>),
}

impl Link {
    /// Moves `limit` bytes, or all up to the end of `from`. Returns whether it moved `limit`.
    pub async fn pump(&self, from: &TcpStream, to: &TcpStream, mut limit: u64) -> io::Result<bool> {
        let pipes = &self.shared.pipes;
        while limit > 0 {
            let most = limit.min(PIPE_SIZE as u64) as usize;
            let loaded = from.async_io(Interest::READABLE, || load(pipes, from, most));
            let moved = match loaded.await? {
                Load::Copied(bytes) => link::write(to, &bytes).await.map(|()| bytes.len())?,
                Load::Piped(pipe, count) => {
                    self.unload(&pipe, to, count).await?;
                    pipes.empty.borrow_mut().push(pipe);
                    count
                }
            };
            if moved == 0 {
                return Ok(false);
            }
            self.note_activity();
            limit -= moved as u64;
        }
        Ok(true)
    }

    async fn unload(&self, pipe: &Pipe, to: &TcpStream, mut count: usize) -> io::Result<()> {
        while count > 0 {
            let flags = SpliceFlags::NONBLOCK;
            let send = || Ok(splice(&pipe.reader, None, to, None, count, flags)?);
            count -= to.async_io(Interest::WRITABLE, send).await?;
            self.note_activity();
        }
        Ok(())
    }
}

fn load(pipes: &Pipes, from: &TcpStream, most: usize) -> io::Result<Load> {
    if let Some(pipe) = pipes.take() {
        match splice(from, None, &pipe.writer, None, most, SpliceFlags::NONBLOCK) {
            Ok(count @ 1..) => return Ok(Load::Piped(pipe, count)),
            // `splice` also stops at urgent data, which only a read gets past.
            Ok(0) | Err(Errno::AGAIN | Errno::INVAL | Errno::NOSYS) => {
                pipes.empty.borrow_mut().push(pipe);
            }
            Err(errno) => return Err(errno.into()),
        }
    }
    let mut bytes = Vec::with_capacity(most.min(COPY_SIZE));
    rustix::io::read(from, rustix::buffer::spare_capacity(&mut bytes))?;
    Ok(Load::Copied(bytes))
}
