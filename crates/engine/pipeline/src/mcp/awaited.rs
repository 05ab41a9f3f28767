//! On the older SSE transport, a request is a POST and its reply comes on the session's stream. This
//! makes the reply the POST's own response, so that it is judged, timed and retried like any other.

use std::collections::HashMap;
use std::sync::Arc;

use http::Response;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Object, json_response};
use crate::{Body, Refusal};

/// The requests of one session that wait for their replies, by their ids.
pub struct Replies(Mutex<Option<HashMap<String, oneshot::Sender<Object>>>>);

impl Default for Replies {
    fn default() -> Self {
        Self(Mutex::new(Some(HashMap::new())))
    }
}

impl Replies {
    /// Hands `message` to the request that it answers. Returns false if none waits for it.
    pub fn take(&self, message: Object) -> bool {
        let id = message.get::<Value>("id").filter(|_| message.is_response());
        let waiting = id.and_then(|id| self.0.lock().as_mut()?.remove(&id.to_string()));
        waiting.is_some_and(|waiting| waiting.send(message).is_ok())
    }

    /// Fails the requests that wait, and all later ones, since the stream has ended.
    pub fn close(&self) {
        *self.0.lock() = None;
    }
}

/// The extension of a request whose reply comes on a stream.
#[derive(Clone)]
pub struct AwaitedReply {
    /// Where the stream's reader hands replies in.
    pub replies: Arc<Replies>,
    /// The request's id.
    pub id: Value,
}

impl AwaitedReply {
    /// Call it before the request is sent, since the reply may overtake the POST's response.
    pub(crate) fn expect(&self) -> impl Future<Output = Result<Response<Body>, Refusal>> + use<> {
        let (sender, reply) = oneshot::channel();
        if let Some(waiting) = &mut *self.replies.0.lock() {
            waiting.retain(|_, other| !other.is_closed());
            waiting.insert(self.id.to_string(), sender);
        }
        async { Ok(json_response(&reply.await.map_err(|_| Refusal::Broken)?)) }
    }
}
