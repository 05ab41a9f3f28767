//! Carries many calls over one connection to a server. Each request gets a number of ours as its id
//! and its progress token, since clients that share the connection may choose the same ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::json;
use serde_json::value::RawValue;
use thymus_http::ConnectFailure;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{QUEUED, Transport};
use crate::Refusal;
use crate::mcp::{Object, error};

const PROGRESS_ASKED: &[&str] = &["params", "_meta", "progressToken"];
const PROGRESS_TOLD: &[&str] = &["params", "progressToken"];
const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
/// The id of the `initialize` that the gateway sends when it opens a session again.
const GREETING: u64 = 0;
/// The code that the Language Server Protocol has for a cancelled request. MCP has none.
const CANCELLED: i64 = -32800;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Greeting,
    Open,
    Closed,
}

pub(super) struct Connection {
    shared: Arc<Shared>,
    _stop: DropGuard,
}

struct Shared {
    outgoing: mpsc::Sender<Bytes>,
    unasked: mpsc::Sender<Object>,
    phase: watch::Sender<Phase>,
    calls: Mutex<Calls>,
}

#[derive(Default)]
struct Calls {
    last_number: u64,
    open: BTreeMap<u64, OpenCall>,
    has_spoken: bool,
    has_succeeded: bool,
}

struct OpenCall {
    id: Box<RawValue>,
    progress_token: Option<Box<RawValue>>,
    replies: mpsc::Sender<Object>,
}

/// What the server sends about one request, of which the response is the last. Dropping it earlier
/// cancels the request.
pub(super) struct Replies {
    number: u64,
    may_be_cancelled: bool,
    messages: mpsc::Receiver<Object>,
    connection: Arc<Connection>,
}

fn notification(method: &str, params: serde_json::Value) -> Bytes {
    let message = json!({"jsonrpc": "2.0", "method": method, "params": params});
    message.to_string().into()
}

fn number_of(value: &RawValue) -> Option<u64> {
    value.get().parse().ok()
}

impl Connection {
    /// With a `greeting`, it first goes through the handshake that has those parameters.
    pub fn start(
        Transport { outgoing, incoming }: Transport,
        unasked: mpsc::Sender<Object>,
        greeting: Option<Object>,
    ) -> Arc<Self> {
        let phase = greeting.as_ref().map_or(Phase::Open, |params| {
            let request =
                json!({"jsonrpc": "2.0", "id": GREETING, "method": "initialize", "params": params});
            let _ = outgoing.try_send(request.to_string().into());
            Phase::Greeting
        });
        let shared = Arc::new(Shared {
            outgoing,
            unasked,
            phase: watch::Sender::new(phase),
            calls: Mutex::default(),
        });
        let (stop, reader) = (CancellationToken::new(), shared.clone().read(incoming));
        tokio::spawn(stop.clone().run_until_cancelled_owned(reader));
        Arc::new(Self {
            shared,
            _stop: stop.drop_guard(),
        })
    }

    pub fn is_closed(&self) -> bool {
        *self.shared.phase.borrow() == Phase::Closed
    }

    pub fn has_only_refused(&self) -> bool {
        !self.shared.calls.lock().has_succeeded
    }

    pub async fn until_greeted(&self) -> Result<(), Refusal> {
        let mut phase = self.shared.phase.subscribe();
        let _ = phase.wait_for(|phase| *phase != Phase::Greeting).await;
        match self.is_closed() {
            true => Err(self.failure()),
            false => Ok(()),
        }
    }

    fn failure(&self) -> Refusal {
        if self.shared.calls.lock().has_spoken {
            return Refusal::Broken;
        }
        let why = "the MCP server ended before it had said anything; see the gateway's log";
        Refusal::Unreachable(ConnectFailure::Refused, why)
    }

    /// Sends any message of a client's. Only a request has replies.
    pub async fn send(self: Arc<Self>, mut message: Object) -> Result<Option<Replies>, Refusal> {
        let method = message.text("method");
        let mut replies = None;
        if method == "notifications/cancelled" {
            let cancel = |id: &RawValue| self.shared.cancel(id);
            if message.replace(&["params", "requestId"], cancel).is_none() {
                return Ok(None);
            }
        } else if let Some(id) = message.raw("id").filter(|_| !method.is_empty()) {
            let (id, (sender, messages)) = (id.to_owned(), mpsc::channel(QUEUED));
            let mut calls = self.shared.calls.lock();
            calls.last_number += 1;
            let number = calls.last_number;
            message.set("id", number);
            let call = OpenCall {
                id,
                progress_token: message.replace(PROGRESS_ASKED, |_| Some(number)),
                replies: sender,
            };
            calls.open.insert(number, call);
            replies = Some(Replies {
                number,
                may_be_cancelled: method != "initialize",
                messages,
                connection: self.clone(),
            });
        }
        // The reader closes the phase before it fails the open calls, so none is missed.
        if self.is_closed() || self.shared.outgoing.send(message.to_bytes()).await.is_err() {
            return Err(self.failure());
        }
        Ok(replies)
    }
}

impl Shared {
    async fn read(self: Arc<Self>, mut incoming: mpsc::Receiver<Object>) {
        while let Some(mut message) = incoming.recv().await {
            if message.is_response() && message.get("id") == Some(GREETING) {
                let greeted = notification("notifications/initialized", json!({}));
                if message.raw("error").is_some() || self.outgoing.send(greeted).await.is_err() {
                    break;
                }
                self.phase.send_replace(Phase::Open);
            }
            let replies = self.calls.lock().route(&mut message);
            match replies {
                Some(replies) => drop(replies.send(message).await),
                None if message.is_response() => {}
                None => drop(self.unasked.try_send(message)),
            }
        }
        self.phase.send_replace(Phase::Closed);
        self.calls.lock().open.clear();
    }

    /// Ends the wait of the client's request `id`, and returns the number that the server knows.
    fn cancel(&self, id: &RawValue) -> Option<u64> {
        let mut calls = self.calls.lock();
        let mut same = calls
            .open
            .extract_if(.., |_, call| call.id.get() == id.get());
        let (number, call) = same.next()?;
        let answer = error(Some(id), CANCELLED, "the request was cancelled");
        let _ = call.replies.try_send(answer);
        Some(number)
    }
}

impl Calls {
    /// Puts the client's own ids back into `message`, and returns the call that it is for.
    fn route(&mut self, message: &mut Object) -> Option<mpsc::Sender<Object>> {
        self.has_spoken = true;
        if message.is_response() {
            self.has_succeeded |= message.raw("result").is_some();
            let call = self.open.remove(&message.get("id")?)?;
            message.set("id", &call.id);
            return Some(call.replies);
        }
        let call_of = |number: &RawValue| self.open.get(&number_of(number)?);
        let token = |number: &RawValue| call_of(number)?.progress_token.as_ref();
        let id = |number: &RawValue| Some(&call_of(number)?.id);
        let number = message
            .replace(PROGRESS_TOLD, token)
            .or_else(|| message.replace(&["params", "_meta", SUBSCRIPTION], id));
        // stdio does not say which call a log line or a question belongs to, so the newest gets it.
        let call = match number {
            Some(number) => call_of(&number),
            None if is_about_session(&message.text("method")) => None,
            None => self.open.values().next_back(),
        };
        call.map(|call| call.replies.clone())
    }
}

/// Whether a server's message is surely about no open call.
fn is_about_session(method: &str) -> bool {
    method.ends_with("/list_changed")
        || ["notifications/resources/updated", "notifications/progress"].contains(&method)
}

impl Replies {
    pub async fn next(&mut self) -> Result<Object, Refusal> {
        let next = self.messages.recv().await;
        next.ok_or_else(|| self.connection.failure())
    }
}

impl Drop for Replies {
    fn drop(&mut self) {
        let shared = &self.connection.shared;
        if shared.calls.lock().open.remove(&self.number).is_some() && self.may_be_cancelled {
            let params = json!({"requestId": self.number});
            let cancel = notification("notifications/cancelled", params);
            let _ = shared.outgoing.try_send(cancel);
        }
    }
}
