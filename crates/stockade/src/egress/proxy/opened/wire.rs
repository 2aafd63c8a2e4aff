//! A connection as hyper and rustls take it.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::egress::proxy::link::{Clock, Link};

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Whether the server has closed with no word of TLS, as many do. The client is then treated alike,
/// and judges for itself whether its answer was cut.
#[derive(Clone, Default)]
pub(super) struct Ragged(Arc<AtomicBool>);

pub(super) struct Wire {
    /// What was read before.
    held: Bytes,
    stream: Box<dyn Stream>,
    clock: Clock,
    ragged: Ragged,
}

impl Wire {
    pub fn of_client(link: &Link, held: Vec<u8>) -> io::Result<Wire> {
        let own = TcpStream::from_std(link.client.as_fd().try_clone_to_owned()?.into())?;
        Ok(Wire {
            held: held.into(),
            stream: Box::new(own),
            clock: link.clock.clone(),
            ragged: Ragged::default(),
        })
    }

    /// For either end, above any TLS.
    pub fn over(stream: Box<dyn Stream>, ragged: Ragged) -> Wire {
        let (held, clock) = Default::default();
        Wire {
            held,
            stream,
            clock,
            ragged,
        }
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        room: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if !self.held.is_empty() {
            let count = self.held.len().min(room.remaining());
            room.put_slice(&self.held[..count]);
            self.held.advance(count);
            return Poll::Ready(Ok(()));
        }
        let read = ready!(Pin::new(&mut self.stream).poll_read(cx, room));
        self.clock.note_activity();
        if read
            .as_ref()
            .is_err_and(|it| it.kind() == ErrorKind::UnexpectedEof)
        {
            self.ragged.0.store(true, Relaxed);
            return Poll::Ready(Ok(()));
        }
        Poll::Ready(read)
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(cx, slices));
        self.clock.note_activity();
        Poll::Ready(written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self.ragged.0.load(Relaxed) {
            true => self.poll_flush(cx),
            false => Pin::new(&mut self.stream).poll_shutdown(cx),
        }
    }
}
