//! Keeps a request's body while it streams out, so that keeping it delays nothing.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tower::BoxError;

use crate::Body;

/// The most that is kept of one body.
pub(super) const KEPT_BYTES: usize = 1 << 20;
/// What all of a process's calls may keep.
static ROOM: AtomicUsize = AtomicUsize::new(128 << 20);
/// What a failed call counts as besides its body, so that the memory limit also bounds waiting
/// calls.
const WAITING_BYTES: usize = 16 << 10;
const RPC_MARK: &[u8] = b"\"jsonrpc\"";

/// The kept copy of a request's body.
pub(super) struct Kept {
    /// A request with no body has none.
    shared: Option<Arc<Mutex<Shared>>>,
    waiting: Share,
}

struct Shared {
    /// The original body, until it has ended or been taken back.
    source: Option<Body>,
    is_taken: bool,
    copy: Copy,
}

#[derive(Default)]
struct Copy {
    bytes: Vec<u8>,
    share: Share,
    /// It is too large, has trailers, or broke off.
    is_lost: bool,
}

#[derive(Default)]
struct Share(usize);

impl Share {
    fn grow(&mut self, bytes: usize) -> bool {
        let has_room = ROOM
            .fetch_update(Relaxed, Relaxed, |room| room.checked_sub(bytes))
            .is_ok();
        self.0 += if has_room { bytes } else { 0 };
        has_room
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.0 > 0 {
            ROOM.fetch_add(self.0, Relaxed);
        }
    }
}

impl Copy {
    fn add(&mut self, piece: &Result<Frame<Bytes>, BoxError>) {
        let data = piece.as_ref().ok().and_then(Frame::data_ref);
        match data {
            Some(data)
                if !self.is_lost
                    && self.bytes.len() + data.len() <= KEPT_BYTES
                    && self.share.grow(data.len()) =>
            {
                self.bytes.extend_from_slice(data)
            }
            _ => {
                *self = Self {
                    is_lost: true,
                    ..Self::default()
                }
            }
        }
    }
}

impl Kept {
    /// Also returns the body for the first attempt.
    pub fn new(body: Body) -> (Self, Body) {
        let mut kept = Self {
            shared: None,
            waiting: Share::default(),
        };
        if body.is_end_stream() {
            return (kept, body);
        }
        let shared = Arc::new(Mutex::new(Shared {
            source: Some(body),
            is_taken: false,
            copy: Copy::default(),
        }));
        kept.shared = Some(shared.clone());
        (kept, Tee(shared).boxed_unsync())
    }

    /// Whether what has gone out is a message of MCP's or A2A's.
    pub fn is_rpc(&self) -> bool {
        self.shared.as_ref().is_some_and(|shared| {
            memchr::memmem::find(&shared.lock().copy.bytes, RPC_MARK).is_some()
        })
    }

    /// Whether the caller has sent all of it.
    pub fn is_complete(&self) -> bool {
        self.shared.as_ref().is_none_or(|shared| {
            let source = &shared.lock().source;
            source.as_ref().is_none_or(Body::is_end_stream)
        })
    }

    /// The whole body, unless it is lost or takes longer than `max_wait`. The first attempt gets no
    /// more of it.
    pub async fn take_back(&mut self, max_wait: Duration) -> Option<Bytes> {
        if !self.waiting.grow(WAITING_BYTES) {
            return None;
        }
        let Some(shared) = &self.shared else {
            return Some(Bytes::new());
        };
        let source = {
            let mut shared = shared.lock();
            if shared.copy.is_lost {
                return None;
            }
            shared.is_taken = shared
                .source
                .as_ref()
                .is_some_and(|source| !source.is_end_stream());
            shared.source.take()
        };
        let read = async {
            let mut source = source.unwrap_or_default();
            while let Some(piece) = source.frame().await {
                let copy = &mut shared.lock().copy;
                copy.add(&piece);
                if copy.is_lost {
                    return None;
                }
            }
            Some(Bytes::copy_from_slice(&shared.lock().copy.bytes))
        };
        tokio::time::timeout(max_wait, read).await.ok().flatten()
    }
}

struct Tee(Arc<Mutex<Shared>>);

impl http_body::Body for Tee {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let shared = &mut *self.0.lock();
        let Some(source) = &mut shared.source else {
            // An end here would pass half a request off as a whole one.
            return Poll::Ready(
                shared
                    .is_taken
                    .then(|| Err("the attempt was given up".into())),
            );
        };
        let next = ready!(Pin::new(source).poll_frame(cx));
        match &next {
            Some(piece) => shared.copy.add(piece),
            None => shared.source = None,
        }
        Poll::Ready(next)
    }

    fn is_end_stream(&self) -> bool {
        let shared = self.0.lock();
        shared
            .source
            .as_ref()
            .map_or(!shared.is_taken, Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.0
            .lock()
            .source
            .as_ref()
            .map(Body::size_hint)
            .unwrap_or_default()
    }
}
