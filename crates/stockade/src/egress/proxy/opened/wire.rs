//! A connection as hyper and rustls take it.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::egress::proxy::link::{Clock, Link};

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(super) struct Wire {
    /// What was read before.
    held: Bytes,
    stream: Box<dyn Stream>,
    clock: Clock,
}

impl Wire {
    pub fn of_client(link: &Link, held: Vec<u8>) -> io::Result<Wire> {
        let own = TcpStream::from_std(link.client.as_fd().try_clone_to_owned()?.into())?;
        Ok(Wire {
            held: held.into(),
            stream: Box::new(own),
            clock: link.clock.clone(),
        })
    }

    pub fn of_server(stream: Box<dyn Stream>) -> Wire {
        let (held, clock) = Default::default();
        Wire {
            held,
            stream,
            clock,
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
        // Many servers close with no word of TLS. HTTP's own lengths show whether an answer was cut.
        Poll::Ready(read.or_else(|it| {
            if it.kind() == ErrorKind::UnexpectedEof {
                Ok(())
            } else {
                Err(it)
            }
        }))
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
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
