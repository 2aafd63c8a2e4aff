//! A connection between two of Stockade's processes: JSON messages, each after its length, and
//! descriptors with them.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stockade_sys::passing::{Peer, peer_of, receive_descriptors, send_descriptors};

use super::files::Directory;
use super::sync::lock;

/// Room for the longest command line that Linux takes.
const LONGEST: usize = 16 << 20;
const MOST_DESCRIPTORS: usize = 8;

#[derive(Debug)]
pub struct Link {
    stream: UnixStream,
    sending: Mutex<()>,
}

/// A socket's address has room for only about a hundred bytes.
fn address(directory: &Directory, name: &str) -> String {
    format!("/proc/self/fd/{}/{name}", directory.as_fd().as_raw_fd())
}

/// Listens at `name` in `directory`, in place of any socket that is there.
pub fn listen(directory: &Path, name: &str) -> io::Result<UnixListener> {
    let directory = Directory::open(directory)?;
    directory.remove_all(name.as_ref())?;
    UnixListener::bind(address(&directory, name))
}

impl Link {
    /// None if nobody listens there.
    pub fn connect(directory: &Path, name: &str) -> io::Result<Option<Link>> {
        let connected =
            Directory::open(directory).and_then(|it| UnixStream::connect(address(&it, name)));
        match connected.as_ref().map_err(io::Error::kind) {
            Err(ErrorKind::NotFound | ErrorKind::ConnectionRefused | ErrorKind::NotADirectory) => {
                Ok(None)
            }
            _ => connected.map(|stream| Some(Link::on(stream))),
        }
    }

    pub fn on(stream: UnixStream) -> Link {
        let sending = Mutex::default();
        Link { stream, sending }
    }

    /// How long one read or write may wait.
    pub fn set_patience(&self, patience: Option<Duration>) -> io::Result<()> {
        self.stream.set_read_timeout(patience)?;
        self.stream.set_write_timeout(patience)
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_with(message, &[])
    }

    pub fn send_with(&self, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut bytes = vec![0; 4];
        serde_json::to_writer(&mut bytes, message)?;
        let length = bounded(bytes.len() - 4)? as u32;
        bytes[..4].copy_from_slice(&length.to_le_bytes());
        let (_alone, mut sent) = (lock(&self.sending), 0);
        while sent < bytes.len() {
            let fds = if sent == 0 { fds } else { &[] };
            sent += send_descriptors(self.as_fd(), &bytes[sent..], fds)?;
        }
        Ok(())
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        self.receive_with().map(|(message, _)| message)
    }

    pub fn receive_with<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let (mut length, mut fds) = ([0; 4], Vec::new());
        self.fill(&mut length, &mut fds)?;
        let mut bytes = vec![0; bounded(u32::from_le_bytes(length) as usize)?];
        self.fill(&mut bytes, &mut fds)?;
        Ok((serde_json::from_slice(&bytes)?, fds))
    }

    /// Whether a message, or the end, comes within `limit`.
    pub fn is_readable(&self, limit: Duration) -> bool {
        super::bell::readable(&[self.as_fd()], Some(limit))[0]
    }

    pub fn peer(&self) -> io::Result<Peer> {
        peer_of(self.as_fd())
    }

    /// Ends every wait for a message, in any thread.
    pub fn stop_reading(&self) {
        let _ = self.stream.shutdown(std::net::Shutdown::Read);
    }

    fn fill(&self, mut rest: &mut [u8], fds: &mut Vec<OwnedFd>) -> io::Result<()> {
        while !rest.is_empty() {
            match receive_descriptors(self.as_fd(), rest, fds)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                _ if fds.len() > MOST_DESCRIPTORS => return Err(ErrorKind::InvalidData.into()),
                count => rest = &mut rest[count..],
            }
        }
        Ok(())
    }
}

fn bounded(length: usize) -> io::Result<usize> {
    let too_long = || io::Error::new(ErrorKind::ArgumentListTooLong, "a message is over 16 MiB");
    (length <= LONGEST).then_some(length).ok_or_else(too_long)
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}
