//! A request's body, which is read to its end even if nobody wants it.
//!
//! An answer may come early, and many clients lose it if their upload is then cut off.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::task::spawn_local;
use tokio::time::timeout;

const LONGEST_DRAIN: Duration = Duration::from_secs(5);

/// It has its body until it is dropped.
pub(super) struct Upload(pub Option<Incoming>);

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        (self.0.as_mut()).map_or(Poll::Ready(None), |it| Pin::new(it).poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map(Body::size_hint).unwrap_or_default()
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut body) = self.0.take().filter(|it| !it.is_end_stream()) {
            let drain = async move {
                while let Some(Ok(_)) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {}
            };
            // The timer is made in the task, which never runs if the proxy is ending.
            spawn_local(async { timeout(LONGEST_DRAIN, drain).await });
        }
    }
}
