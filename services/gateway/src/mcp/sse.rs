//! Follows a client's session on MCP's older transport, where every reply comes on one stream. The
//! gateway takes each reply off that stream, lets it pass the layers as its request's response, and
//! puts it back, or a refusal in its place.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use http::{Request, Response, StatusCode, header};
use parking_lot::Mutex;
use thymus_pipeline::mcp::{self, AwaitedReply, Event, Events, Object, Replies};
use thymus_pipeline::{Body, Refusal, Target};
use tokio::sync::mpsc;
use tower::BoxError;

use super::Message;
use crate::Gateway;
use crate::caller::Agent;
use crate::links::Links;

/// The most requests of one session at once.
const IN_FLIGHT: usize = 128;

/// A session's agent, its component, and the address within it that takes its messages.
type Key = (Option<Arc<str>>, String, String);

/// The sessions whose streams pass this replica. Each holds a place in its component's concurrency.
#[derive(Default)]
pub(crate) struct SseSessions(Mutex<HashMap<Key, Session>>);

#[derive(Clone)]
pub(crate) struct Session {
    replies: Arc<Replies>,
    to_client: mpsc::Sender<Bytes>,
}

/// Marks a request that belongs to a session.
#[derive(Clone)]
struct Attached;

pub(super) fn is_attached<B>(request: &Request<B>) -> bool {
    request.extensions().get::<Attached>().is_some()
}

impl SseSessions {
    pub fn find(&self, agent: &Agent, target: &Target) -> Option<Session> {
        let sessions = Some(self.0.lock()).filter(|all| !all.is_empty())?;
        let component = target.component.config.name.clone();
        sessions
            .get(&(agent.name.clone(), component, target.rest.clone()))
            .cloned()
    }
}

impl Session {
    /// Marks `request` as the session's. Returns true if it has a reply to wait for.
    pub fn attach(&self, message: &Message, request: &mut Request<Body>) -> bool {
        request.extensions_mut().insert(Attached);
        let Some(id) = message.id.clone() else {
            return false;
        };
        let replies = self.replies.clone();
        request
            .extensions_mut()
            .insert(AwaitedReply { replies, id });
        true
    }

    /// Accepts the request at once, since clients send their next message only then.
    pub fn answer_later(
        self,
        message: Arc<Message>,
        answer: BoxFuture<'static, Response<Body>>,
    ) -> Response<Body> {
        let Ok(place) = self.to_client.clone().try_reserve_owned() else {
            return Refusal::Full.response(false);
        };
        tokio::spawn(async move {
            let reply = async { message.reply_in(answer.await).await };
            tokio::select! {
                reply = reply => drop(place.send(Event::of(&reply))),
                () = self.to_client.closed() => {}
            }
        });
        let mut accepted = Response::default();
        *accepted.status_mut() = StatusCode::ACCEPTED;
        accepted
    }
}

/// A session's stream, which ends the session when it is dropped.
struct Stream {
    gateway: Arc<Gateway>,
    key: Key,
    events: Events,
    replies: Arc<Replies>,
    answers: mpsc::Receiver<Bytes>,
}

impl Stream {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>, BoxError> {
        loop {
            let event = tokio::select! {
                biased;
                Some(answer) = self.answers.recv() => return Ok(Some((answer, self))),
                event = self.events.next() => event?,
            };
            let Some(event) = event else { return Ok(None) };
            if !Object::parse(&event.data()).is_some_and(|it| self.replies.take(it)) {
                return Ok(Some((event.bytes(), self)));
            }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.replies.close();
        let mut sessions = self.gateway.sse_sessions.0.lock();
        if sessions
            .get(&self.key)
            .is_some_and(|it| Arc::ptr_eq(&it.replies, &self.replies))
        {
            sessions.remove(&self.key);
        }
    }
}

enum Phase {
    /// No event with data has come yet.
    Opening(Arc<Gateway>, Box<Links>, Events),
    Session(Box<Stream>),
    /// It is some other event stream.
    Other(stream::BoxStream<'static, Result<Bytes, BoxError>>),
}

impl Phase {
    async fn next(self) -> Result<Option<(Bytes, Self)>, BoxError> {
        match self {
            Self::Session(stream) => {
                let next = stream.next().await?;
                Ok(next.map(|(bytes, stream)| (bytes, Self::Session(stream.into()))))
            }
            Self::Other(mut rest) => {
                let next = rest.next().await.transpose()?;
                Ok(next.map(|bytes| (bytes, Self::Other(rest))))
            }
            Self::Opening(gateway, links, mut events) => {
                let next = events.next().await?;
                Ok(next.map(|event| Self::after(&event, gateway, links, events)))
            }
        }
    }

    fn after(
        event: &Event,
        gateway: Arc<Gateway>,
        links: Box<Links>,
        events: Events,
    ) -> (Bytes, Self) {
        let address = String::from_utf8_lossy(&event.data()).into_owned();
        if address.is_empty() {
            return (event.bytes(), Self::Opening(gateway, links, events));
        }
        let rest = event
            .is_endpoint()
            .then(|| links.component.rest_of(&address, &links.asked));
        let Some(rest) = rest.flatten() else {
            return (event.bytes(), Self::Other(events.into_rest().boxed()));
        };
        let rewritten = links.on_gateway(&links.component, &rest);
        let bytes = rewritten.map_or(event.bytes(), |it| event.with_data(it.as_bytes()));
        let (to_client, answers) = mpsc::channel(IN_FLIGHT);
        let (key, replies) = (
            (links.agent, links.component.config.name.clone(), rest),
            Arc::<Replies>::default(),
        );
        let session = Session {
            replies: replies.clone(),
            to_client,
        };
        gateway.sse_sessions.0.lock().insert(key.clone(), session);
        let stream = Stream {
            gateway,
            key,
            events,
            replies,
            answers,
        };
        (bytes, Self::Session(stream.into()))
    }
}

/// Follows the event stream in `response`, if its first event shows it to be a session's.
pub(crate) fn follow_session(
    gateway: &Arc<Gateway>,
    links: Links,
    mut response: Response<Body>,
) -> Response<Body> {
    response.headers_mut().remove(header::CONTENT_LENGTH);
    response.map(|body| {
        let opening = Phase::Opening(gateway.clone(), links.into(), Events::new(body));
        mcp::streamed(stream::try_unfold(opening, Phase::next))
    })
}
