//! Cuts an event stream into its events and keeps their bytes, so that a proxy can change one event
//! and pass the others on untouched, with their ids and comments.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::{HeaderValue, Response, header};
use http_body::Frame;
use http_body_util::{BodyDataStream, BodyExt, StreamBody};
use tower::BoxError;

use super::{Object, REPLY_BYTES};
use crate::Body;

/// Shorter than clients and load balancers wait for a byte.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// One event, with the blank line that ends it.
pub struct Event(Bytes);

impl Event {
    /// The bytes of an event that carries `message`.
    pub fn of(message: &Object) -> Bytes {
        Self(Bytes::from_static(b"event: message")).with_data(&message.to_bytes())
    }

    /// The event as it came.
    pub fn bytes(&self) -> Bytes {
        self.0.clone()
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let text = self.0.strip_prefix("\u{feff}".as_bytes());
        let lines = text.unwrap_or(&self.0).split(|byte| b"\n\r".contains(byte));
        lines.filter(|line| !line.is_empty())
    }

    fn values(&self, field: &'static [u8]) -> impl Iterator<Item = &[u8]> {
        self.lines()
            .filter_map(move |line| Some(line.strip_prefix(field)?.trim_ascii()))
    }

    /// Whether it is the one by which a server on the older transport says where to send messages.
    pub fn is_endpoint(&self) -> bool {
        self.values(b"event:").last() == Some(b"endpoint")
    }

    /// Its payload, with a space in place of each line break.
    pub fn data(&self) -> Vec<u8> {
        Vec::from_iter(self.values(b"data:")).join(&b' ')
    }

    /// The bytes of the same event with another payload, which must be one line.
    pub fn with_data(&self, data: &[u8]) -> Bytes {
        let others = self.lines().filter(|line| !line.starts_with(b"data:"));
        let mut parts = Vec::from_iter(others.flat_map(|line| [line, b"\n"]));
        parts.extend([b"data: ", data, b"\n\n"]);
        parts.concat().into()
    }
}

/// Reads a body event by event.
pub struct Events {
    body: BodyDataStream<Body>,
    unread: BytesMut,
    /// No blank line begins before this offset of `unread`.
    searched: usize,
}

impl Events {
    /// Begins at the start of `body`.
    pub fn new(body: Body) -> Self {
        Self {
            body: body.into_data_stream(),
            unread: BytesMut::new(),
            searched: 0,
        }
    }

    /// The next event, which at the end of the body may be unfinished. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Event>, BoxError> {
        loop {
            let length = match self.end_of_event() {
                Some(length) => length,
                None if self.unread.len() > REPLY_BYTES => {
                    return Err("an event is too large".into());
                }
                None => match self.body.try_next().await? {
                    Some(data) => {
                        self.unread.extend_from_slice(&data);
                        continue;
                    }
                    None => self.unread.len(),
                },
            };
            self.searched = 0;
            return Ok((length > 0).then(|| Event(self.unread.split_to(length).freeze())));
        }
    }

    fn end_of_event(&mut self) -> Option<usize> {
        let from = self.searched;
        self.searched = self.unread.len().saturating_sub(3);
        memchr::memchr2_iter(b'\n', b'\r', &self.unread[from..]).find_map(|at| {
            let length = match self.unread[from + at..] {
                [_, b'\r', b'\n', ..] => 3,
                // A line feed may be yet to come.
                [b'\n', b'\r'] => return None,
                [b'\n', b'\n', ..] | [_, b'\r', ..] => 2,
                _ => return None,
            };
            Some(from + at + length)
        })
    }

    /// The events that are left. The stream ends with its first error.
    pub fn into_stream(self) -> impl Stream<Item = Result<Event, BoxError>> + Send {
        stream::try_unfold(self, async |mut events| {
            Ok(events.next().await?.map(|event| (event, events)))
        })
    }

    /// The bytes that are left, as they come.
    pub fn into_rest(self) -> impl Stream<Item = Result<Bytes, BoxError>> + Send {
        let unread = Some(self.unread.freeze()).filter(|unread| !unread.is_empty());
        stream::iter(unread.map(Ok)).chain(self.body)
    }
}

/// A body of these pieces.
pub fn streamed(pieces: impl Stream<Item = Result<Bytes, BoxError>> + Send + 'static) -> Body {
    StreamBody::new(pieces.map_ok(Frame::data)).boxed_unsync()
}

/// A 200 that carries each of `messages` as an event, and a comment whenever it falls silent.
pub fn event_stream(
    messages: impl Stream<Item = Result<Object, BoxError>> + Send + 'static,
) -> Response<Body> {
    let pieces = stream::unfold(Box::pin(messages), async |mut messages| {
        let piece = match tokio::time::timeout(KEEP_ALIVE, messages.next()).await {
            Ok(next) => next?.map(|message| Event::of(&message)),
            Err(_) => Ok(Bytes::from_static(b":\n\n")),
        };
        Some((piece, messages))
    });
    let mut response = Response::new(streamed(pieces));
    for (name, value) in [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-cache"),
    ] {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}
