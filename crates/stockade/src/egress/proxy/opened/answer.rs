//! What goes back to the client, with no secret in it.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Response, StatusCode};

use crate::egress::opening::{Masker, Needles};

/// How much of a body is gathered before any of the answer is sent, and for how long.
const MOST_GATHERED: usize = 32 << 10;
const LONGEST_GATHERING: Duration = Duration::from_secs(2);

/// Is told that a secret was masked.
pub(super) type Tell = Box<dyn Fn()>;

#[derive(Default)]
pub(super) struct Answer {
    gathered: VecDeque<hyper::Result<Frame<Bytes>>>,
    /// What comes before any more of the body.
    next: Option<Frame<Bytes>>,
    body: Option<Incoming>,
    mask: Option<Mask>,
}

struct Mask {
    masker: Masker,
    needles: Arc<Needles>,
    /// Whether the client has no use for half a line, so that one can wait out a pause.
    is_patient: bool,
    tell: Tell,
}

impl Answer {
    /// Clients print the status line, so the reason is there too.
    pub fn refusal(error: &io::Error) -> Response<Answer> {
        let reason = format!("stockade: {error}").replace(|c| !matches!(c, ' '..='~'), "?");
        let body = Bytes::from(format!("{reason}\n"));
        let length = body.len();
        let mut response = Response::new(Answer {
            next: Some(Frame::data(body)),
            ..Answer::default()
        });
        *response.status_mut() = match error.kind() {
            ErrorKind::PermissionDenied => StatusCode::FORBIDDEN,
            _ => StatusCode::BAD_GATEWAY,
        };
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        response.headers_mut().insert(CONTENT_LENGTH, length.into());
        ReasonPhrase::try_from(reason)
            .into_iter()
            .for_each(|it| _ = response.extensions_mut().insert(it));
        response
    }

    pub fn relayed(
        response: Response<Incoming>,
        search: Option<(Arc<Needles>, Tell)>,
    ) -> Response<Answer> {
        let (mut head, body) = response.into_parts();
        let mask = search.map(|(needles, tell)| {
            let reason = head.extensions.get::<ReasonPhrase>();
            if reason.is_some_and(|it| needles.masked(it.as_bytes()).is_some()) {
                head.extensions.remove::<ReasonPhrase>();
                tell();
            }
            let kind = head
                .headers
                .get(CONTENT_TYPE)
                .map_or(&[][..], HeaderValue::as_bytes);
            let is_patient =
                body.size_hint().exact().is_some() || kind.starts_with(b"text/event-stream");
            let masker = Masker::new(needles.clone());
            let mask = Mask {
                masker,
                needles,
                is_patient,
                tell,
            };
            mask.cover(&mut head.headers);
            mask
        });
        Response::from_parts(
            head,
            Answer {
                body: Some(body),
                mask,
                ..Answer::default()
            },
        )
    }

    /// Waits for the end of a short body, so that all of it leaves with the head.
    pub async fn gather(&mut self) {
        let (mut frames, mut length) = (VecDeque::new(), 0);
        let gathering = async {
            while length < MOST_GATHERED
                && let Some(frame) = poll_fn(|cx| Pin::new(&mut *self).poll_frame(cx)).await
            {
                let data = frame.as_ref().ok().and_then(Frame::data_ref);
                length += data.map_or(MOST_GATHERED, |it| it.len().max(1));
                frames.push_back(frame);
            }
        };
        let _ = tokio::time::timeout(LONGEST_GATHERING, gathering).await;
        self.gathered = frames;
    }
}

impl Mask {
    fn cover(&self, headers: &mut HeaderMap) {
        for value in headers.values_mut() {
            if let Some(masked) = self.needles.masked(value.as_bytes()) {
                *value = HeaderValue::from_bytes(&masked).unwrap_or(HeaderValue::from_static("*"));
                (self.tell)();
            }
        }
    }
}

impl Body for Answer {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Answer {
            gathered,
            next,
            body: slot,
            mask,
        } = self.get_mut();
        if let Some(frame) = gathered.pop_front() {
            return Poll::Ready(Some(frame));
        }
        let data = |bytes| Poll::Ready(Some(Ok(Frame::data(bytes))));
        loop {
            let Some(body) = slot.as_mut().filter(|_| next.is_none()) else {
                return Poll::Ready(next.take().map(Ok));
            };
            let polled = Pin::new(body).poll_frame(cx);
            let Some(mask) = mask else {
                return polled;
            };
            let passed = match polled {
                Poll::Pending if mask.is_patient || !mask.masker.is_holding() => {
                    return Poll::Pending;
                }
                Poll::Pending => mask.masker.flush(),
                Poll::Ready(Some(Err(error))) => return Poll::Ready(Some(Err(error))),
                Poll::Ready(None) => {
                    *slot = None;
                    mask.masker.flush()
                }
                Poll::Ready(Some(Ok(mut frame))) => match frame.data_ref() {
                    Some(piece) => mask.masker.push(piece),
                    None => {
                        frame
                            .trailers_mut()
                            .into_iter()
                            .for_each(|it| mask.cover(it));
                        *next = Some(frame);
                        mask.masker.flush()
                    }
                },
            };
            std::mem::take(&mut mask.masker.has_masked).then(&mask.tell);
            if !passed.is_empty() {
                return data(passed);
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        let is_holding = self.mask.as_ref().is_some_and(|it| it.masker.is_holding());
        self.gathered.is_empty()
            && self.next.is_none()
            && !is_holding
            && self.body.as_ref().is_none_or(Body::is_end_stream)
    }
}
