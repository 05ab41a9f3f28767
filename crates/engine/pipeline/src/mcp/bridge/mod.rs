//! Serves streamable HTTP for an MCP server that speaks stdio or the older SSE transport.
//!
//! Each client's session has a `connection` of its own to the server, which on stdio is a process.
//! Clients with no sessions share one for each agent. A connection that has ended is opened again at
//! the next call, and is sent the session's handshake first.

mod connection;
mod session;
mod sse;
mod stdio;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use parking_lot::Mutex;
use thymus_core::{ANONYMOUS, Quota};
use thymus_messages::limits::MESSAGE_BYTES;
use tokio::sync::mpsc;

use self::session::Session;
use super::{INVALID_REQUEST, Object, SessionId, error, event_stream, json_response, read_up_to};
use crate::{Body, Component, ComponentConfig, Refusal};

/// How many messages may wait at each step between a client and its server.
const QUEUED: usize = 64;
const REMEMBERED_ENDS: usize = 256;

/// The two directions of a connection to a server. Dropping `incoming` ends it.
struct Transport {
    outgoing: mpsc::Sender<Bytes>,
    incoming: mpsc::Receiver<Object>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    agent: Option<Arc<str>>,
    session: Option<SessionId>,
    backup: Option<String>,
}

/// One server's sessions on this replica.
pub(crate) struct Bridge {
    sessions: Mutex<HashMap<Key, Arc<Session>>>,
    /// The latest sessions that their clients have ended.
    ended: Mutex<VecDeque<SessionId>>,
    places: Quota,
    sweeping: Once,
}

fn with_status(status: StatusCode, mut response: Response<Body>) -> Response<Body> {
    *response.status_mut() = status;
    response
}

fn invalid(status: StatusCode, why: &str) -> Response<Body> {
    with_status(status, json_response(&error(None, INVALID_REQUEST, why)))
}

impl Bridge {
    pub fn new(config: &ComponentConfig) -> Self {
        Self {
            sessions: Mutex::default(),
            ended: Mutex::default(),
            places: Quota::new(config.max_sessions as usize),
            sweeping: Once::new(),
        }
    }

    pub async fn answer(
        self: &Arc<Self>,
        component: &Arc<Component>,
        agent: Option<Arc<str>>,
        request: Request<Body>,
    ) -> Result<Response<Body>, Refusal> {
        self.sweeping.call_once(|| {
            tokio::spawn(sweep(Arc::downgrade(self), component.config.idle_timeout));
        });
        let (head, body) = request.into_parts();
        let key = Key {
            agent,
            session: SessionId::of(&head.headers),
            backup: component.backup(),
        };
        if key
            .session
            .as_ref()
            .is_some_and(|id| self.is_over(&key, id))
        {
            let why = "there is no such session; send `initialize` with no session id";
            return Ok(invalid(StatusCode::NOT_FOUND, why));
        }
        let login = head.headers.get(header::AUTHORIZATION);
        match (&head.method, &key.session) {
            (&Method::POST, _) => match Object::parse(&read(body).await?) {
                Some(message) => self.post(component, key, login, message).await,
                None => Ok(invalid(
                    StatusCode::BAD_REQUEST,
                    "send one JSON-RPC message in each request",
                )),
            },
            (&Method::GET, Some(_)) => Ok(match self.session(component, &key)?.listen() {
                Some(messages) => event_stream(messages.map(Ok)),
                None => invalid(StatusCode::CONFLICT, "the session has a stream already"),
            }),
            (&Method::DELETE, Some(id)) => {
                self.end(&key, id);
                Ok(Response::default())
            }
            _ => Ok(invalid(
                StatusCode::METHOD_NOT_ALLOWED,
                "this is an MCP endpoint for streamable HTTP; POST `initialize` to it",
            )),
        }
    }

    fn is_over(&self, key: &Key, id: &SessionId) -> bool {
        !self.sessions.lock().contains_key(key)
            && (id.params().is_none() || self.ended.lock().contains(id))
    }

    fn end(&self, key: &Key, id: &SessionId) {
        let removed = self.sessions.lock().remove(key);
        removed.inspect(|session| session.end());
        let mut ended = self.ended.lock();
        ended.push_front(id.clone());
        ended.truncate(REMEMBERED_ENDS);
    }

    async fn post(
        &self,
        component: &Arc<Component>,
        mut key: Key,
        login: Option<&HeaderValue>,
        message: Object,
    ) -> Result<Response<Body>, Refusal> {
        let is_greeting = message.text("method") == "initialize";
        if is_greeting {
            let id = SessionId::new(&message.child("params")).ok_or(Refusal::Full)?;
            self.begin(&mut key, id);
        }
        let session = self.session(component, &key)?;
        let earlier_greeting = key.session.as_ref().filter(|_| !is_greeting);
        let connection = session.connect(component, login, earlier_greeting).await?;
        let Some(mut replies) = connection.send(message).await? else {
            return Ok(with_status(StatusCode::ACCEPTED, Response::default()));
        };
        let first = replies.next().await?;
        let mut response = if first.is_response() {
            json_response(&first)
        } else {
            // The session is kept for as long as its stream is.
            let rest = stream::try_unfold(Some((replies, session)), async |open| {
                let Some((mut replies, session)) = open else {
                    return Ok(None);
                };
                let next = replies.next().await?;
                let open = (!next.is_response()).then_some((replies, session));
                Ok(Some((next, open)))
            });
            event_stream(stream::iter([Ok(first)]).chain(rest))
        };
        if let Some(id) = key.session.filter(|_| is_greeting) {
            id.add_to(response.headers_mut());
        }
        Ok(response)
    }

    /// A client that has probed for a newer version in vain goes on with the same connection.
    fn begin(&self, key: &mut Key, id: SessionId) {
        let mut sessions = self.sessions.lock();
        key.session = None;
        let is_spare = |probed: &Arc<Session>| is_idle(probed) && probed.has_only_refused();
        let spare = sessions.get(key).is_some_and(is_spare);
        let spare = spare.then(|| sessions.remove(key)).flatten();
        key.session = Some(id);
        sessions.extend(spare.map(|spare| (key.clone(), spare)));
    }

    /// Finds the session or makes it. For room, it closes the one that has been idle the longest.
    fn session(&self, component: &Component, key: &Key) -> Result<Arc<Session>, Refusal> {
        let mut sessions = self.sessions.lock();
        if let Some(session) = sessions.get(key) {
            session.touch();
            return Ok(session.clone());
        }
        let take = || {
            self.places
                .try_take(key.agent.as_deref().unwrap_or(ANONYMOUS), 1)
        };
        let place = take().or_else(|| {
            let is_full = sessions.len() >= component.config.max_sessions as usize;
            let (oldest, _) = sessions
                .iter()
                .filter(|(other, session)| {
                    is_idle(session) && (is_full || other.agent == key.agent)
                })
                .min_by_key(|(other, session)| (other.agent != key.agent, session.used_at()))?;
            let oldest = oldest.clone();
            sessions.remove(&oldest);
            take()
        });
        let why = "the server has as many sessions as its `max_sessions` allows this agent; try again shortly";
        let place = place.ok_or_else(|| Refusal::Withheld("overloaded", 503, why.to_owned()))?;
        let session = Arc::new(Session::new(place));
        sessions.insert(key.clone(), session.clone());
        Ok(session)
    }
}

/// Whether no call and no stream holds it.
fn is_idle(session: &Arc<Session>) -> bool {
    Arc::strong_count(session) == 1
}

async fn read(body: Body) -> Result<Bytes, Refusal> {
    let all = read_up_to(body, MESSAGE_BYTES).await;
    all.map_err(|_| Refusal::BadUpload)?
        .ok_or_else(Refusal::mcp_message_too_large)
}

async fn sweep(bridge: Weak<Bridge>, idle_timeout: Duration) {
    loop {
        tokio::time::sleep(idle_timeout / 4).await;
        let Some(bridge) = bridge.upgrade() else {
            return;
        };
        bridge.sessions.lock().retain(|_, session| {
            if !is_idle(session) {
                session.touch();
            }
            session.used_at().elapsed() < idle_timeout
        });
    }
}
