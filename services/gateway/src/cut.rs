//! A response's body that a lockdown breaks off.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use thymus_fleet::tripwire::Tripwire;
use thymus_pipeline::{Body, Refusal};
use thymus_runtime::Problem;
use tower::BoxError;

/// Resolves when a lockdown stops `agent`.
pub(crate) async fn cut(tripwire: Arc<Tripwire>, agent: Option<Arc<str>>) {
    tripwire.until_locked(agent.as_deref()).await;
}

pub(crate) struct Cuttable {
    body: Body,
    tripwire: Arc<Tripwire>,
    agent: Option<Arc<str>>,
    has_begun: bool,
    /// Created only when the body first has to wait, which most never do.
    cut: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

impl Cuttable {
    pub fn new(body: Body, tripwire: Arc<Tripwire>, agent: Option<Arc<str>>) -> Self {
        Self {
            body,
            tripwire,
            agent,
            has_begun: false,
            cut: None,
        }
    }
}

impl http_body::Body for Cuttable {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self {
            body,
            tripwire,
            agent,
            has_begun,
            cut: waiting,
        } = &mut *self;
        // A lockdown that began only after the response was let through must not leave its caller
        // with no response at all, when the whole of it is ready.
        if !std::mem::replace(has_begun, true) || tripwire.lock_on(agent.as_deref()).is_none() {
            let next = Pin::new(body).poll_frame(cx);
            if next.is_ready()
                || waiting
                    .get_or_insert_with(|| Box::pin(cut(tripwire.clone(), agent.clone())))
                    .as_mut()
                    .poll(cx)
                    .is_pending()
            {
                return next;
            }
        }
        *waiting = None;
        let lock = tripwire.lock_on(agent.as_deref());
        let refusal = lock.map_or(Refusal::Broken, |lock| Problem::from(lock).into());
        Poll::Ready(Some(Err(refusal.into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
