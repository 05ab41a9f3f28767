//! A request body that yields no chunk before it has been searched for decoys.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use thymus_decoys::{Findings, Stream};
use thymus_messages::Sensor;
use thymus_runtime::Problem;
use tower::BoxError;

use crate::tripwire::{DecoyHit, Suspect, Triggered, Tripwire};

pub(crate) const AHEAD_BYTES: usize = 64 << 10;
/// A body that is slower than this is searched as it comes.
const AHEAD_TIME: Duration = Duration::from_millis(250);

type Piece = Result<Frame<Bytes>, BoxError>;

/// The result of scanning a body as it is read: whether a decoy broke it off.
#[derive(Clone, Default)]
pub struct ScanResult(Option<Arc<Mutex<Option<Triggered>>>>);

impl ScanResult {
    /// Fails if a decoy broke the body off.
    pub async fn verdict(self) -> Result<(), Problem> {
        match self.0.and_then(|slot| slot.lock().take()) {
            Some(triggered) => triggered.verdict().await,
            None => Ok(()),
        }
    }
}

/// What was read ahead of a body, and then the rest of it.
pub struct Screened<B> {
    ahead: Bytes,
    /// The trailers or the error that ended the reading ahead.
    last: Option<Box<Piece>>,
    /// None once it has ended.
    rest: Option<B>,
    watch: Option<Box<BodyScanner>>,
}

struct BodyScanner {
    tripwire: Arc<Tripwire>,
    stream: Stream,
    suspect: Suspect,
    /// The decoys seen so far. Those that only alert are let through, and count once.
    seen: Findings,
    caught: Arc<Mutex<Option<Triggered>>>,
}

impl<B> Screened<B> {
    /// What has been read ahead, and whether that is all.
    pub fn ahead(&self) -> (&Bytes, bool) {
        (&self.ahead, self.rest.is_none() && self.last.is_none())
    }

    pub(crate) fn watch(
        &mut self,
        tripwire: Arc<Tripwire>,
        stream: Stream,
        suspect: Suspect,
    ) -> ScanResult {
        let caught = Arc::<Mutex<_>>::default();
        self.watch = Some(Box::new(BodyScanner {
            tripwire,
            stream,
            suspect,
            seen: Findings::default(),
            caught: caught.clone(),
        }));
        ScanResult(Some(caught))
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin> Screened<B> {
    /// Wraps a body of which nothing has been read yet.
    pub fn new(body: B) -> Self {
        Self {
            ahead: Bytes::new(),
            last: None,
            rest: Some(body).filter(|body| !body.is_end_stream()),
            watch: None,
        }
    }

    /// Reads up to 64 KiB, for up to a quarter of a second.
    pub async fn read_ahead(&mut self) {
        let read = async {
            while let Some(rest) = self
                .rest
                .as_mut()
                .filter(|_| self.ahead.len() < AHEAD_BYTES)
            {
                let (next, is_over) = (rest.frame().await, rest.is_end_stream());
                match next.map(|piece| piece.map(Frame::into_data)) {
                    Some(Ok(Ok(data))) if self.ahead.is_empty() => self.ahead = data,
                    Some(Ok(Ok(data))) => {
                        let mut all = BytesMut::from(std::mem::take(&mut self.ahead));
                        all.extend_from_slice(&data);
                        self.ahead = all.freeze();
                    }
                    Some(Ok(Err(trailers))) => {
                        (self.last, self.rest) = (Some(Box::new(Ok(trailers))), None)
                    }
                    Some(Err(error)) => {
                        (self.last, self.rest) = (Some(Box::new(Err(error.into()))), None)
                    }
                    None => self.rest = None,
                }
                self.rest.take_if(|_| is_over);
            }
        };
        let _ = tokio::time::timeout(AHEAD_TIME, read).await;
    }
}

impl BodyScanner {
    /// Whether the piece may be passed on.
    fn clears(&mut self, frame: &Frame<Bytes>, is_last: bool) -> bool {
        let mut findings = Findings::default();
        let mut search = |bytes: &[u8]| self.tripwire.marks().search_body(bytes, &mut findings);
        match frame.data_ref() {
            Some(data) => self.stream.feed(data, is_last, search),
            None => frame
                .trailers_ref()
                .into_iter()
                .flatten()
                .for_each(|(_, value)| search(value.as_bytes())),
        }
        let new: Vec<_> = findings
            .iter()
            .copied()
            .filter(|found| !self.seen.contains(found))
            .collect();
        if new.is_empty() {
            return true;
        }
        new.iter().for_each(|found| self.seen.add(*found));
        let triggered = self
            .tripwire
            .trigger(DecoyHit::all(&new, Sensor::Body), &self.suspect);
        let refuses = triggered.refuses;
        *self.caught.lock() = Some(triggered);
        !refuses
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin> Body for Screened<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Piece>> {
        let this = &mut *self;
        if !this.ahead.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut this.ahead)))));
        }
        let next = match &mut this.rest {
            Some(rest) => {
                ready!(Pin::new(rest).poll_frame(cx)).map(|piece| piece.map_err(Into::into))
            }
            None => this.last.take().map(|last| *last),
        };
        let is_last = this.is_end_stream();
        if let (Some(Ok(frame)), Some(watch)) = (&next, &mut this.watch)
            && !watch.clears(frame, is_last)
        {
            // A reader that keeps polling must not mistake the body for complete.
            (this.rest, this.last) = (None, Some(Box::new(Err("the body was broken off".into()))));
            return Poll::Ready(Some(Err("the body holds a decoy".into())));
        }
        Poll::Ready(next)
    }

    fn is_end_stream(&self) -> bool {
        self.ahead.is_empty()
            && self.last.is_none()
            && self.rest.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let rest = match (&self.rest, &self.last) {
            (Some(rest), _) => rest.size_hint(),
            (None, Some(_)) => SizeHint::new(),
            (None, None) => SizeHint::with_exact(0),
        };
        let (mut all, ahead) = (SizeHint::new(), self.ahead.len() as u64);
        all.set_lower(rest.lower().saturating_add(ahead));
        if let Some(upper) = rest.upper() {
            all.set_upper(upper.saturating_add(ahead));
        }
        all
    }
}
