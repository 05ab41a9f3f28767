//! Queues a handed-off call in Kafka, and gives its caller a `ticket` to poll. Any gateway's
//! `worker` then makes the call.
//!
//! A call is written before its ticket, and is made only if the ticket exists. So a call is never
//! made if its caller was told that the hand-off failed.

#[cfg(test)]
mod stored;
mod stored_message;
mod ticket;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, Version, header};
use jiff::Timestamp;
use serde_json::{Value, json};
use thymus_core::{Holdings, Quota, is_same_agent};
use thymus_decoys::Seal;
use thymus_fleet::Store;
use thymus_fleet::playbooks::PlaybooksConfig;
use thymus_kafka::{Access, Cluster, Kafka, Outgoing, Position, TopicKind, TopicSpec, Topics};
use thymus_messages::ErrorCode;
use thymus_pipeline::{Body, Target, whole};
use thymus_playbook::{Failed, Then};
use thymus_runtime::{Problem, Secret, in_time};

use self::stored_message::{Queued, Reply, StoredMessage};
use self::ticket::{State, Ticket};
use crate::caller::Agent;

/// Every gateway keeps all tickets in memory.
const MOST_TICKETS: usize = 25_000;
const MOST_TICKETS_FOR_AGENT: usize = 2000;
const READS_AT_ONCE: usize = 20;
/// Added to a call's own time limits, to allow for its way through Kafka.
const GRACE: Duration = Duration::from_secs(60);
const TICKET_HEADER: &str = "x-thymus-ticket";
const STATE_HEADER: &str = "x-thymus-ticket-state";

/// The topics for the calls, their responses and their tickets.
pub(crate) fn topics(topics: &Topics, queue: &str) -> [TopicSpec; 3] {
    [
        ("calls", TopicKind::Work),
        ("replies", TopicKind::Content),
        ("tickets", TopicKind::State),
    ]
    .map(|(name, holds)| {
        TopicSpec::new(
            topics.named(&format!("internal.hand-offs.{queue}.{name}")),
            holds,
            Access::ReadWrite,
        )
    })
}

pub(crate) struct Settings {
    pub queue: String,
    seal: Arc<Seal>,
}

impl Settings {
    pub fn new(config: &PlaybooksConfig) -> Result<Self> {
        Ok(Self {
            queue: config.queue.clone(),
            seal: Arc::new(Seal::new(config.key()?.as_ref().map(Secret::expose))?),
        })
    }
}

pub(crate) struct Queue {
    kafka: Kafka,
    group: String,
    calls: String,
    replies: String,
    tickets: Arc<Store<Ticket>>,
    seal: Arc<Seal>,
    reading: Quota,
}

impl Queue {
    /// Returns once it has caught up on the tickets.
    pub async fn follow(kafka: &Kafka, cluster: &Cluster, settings: &Settings) -> Result<Self> {
        let [calls, replies, tickets] =
            topics(kafka.topics(), &settings.queue).map(|spec| spec.name);
        let group = format!("{}.{}", crate::group(kafka.topics()), settings.queue);
        let tickets = Arc::new(Store::follow(kafka, cluster, &group, tickets, |_, _| ()).await?);
        Ok(Self {
            kafka: kafka.clone(),
            group,
            calls,
            replies,
            tickets,
            seal: settings.seal.clone(),
            reading: Quota::new(READS_AT_ONCE),
        })
    }

    /// Queues a call, and returns what its caller gets. If this fails, the call is never made.
    pub async fn submit(
        &self,
        caller: &Agent,
        failed: &Failed,
        target: &Target,
        (then, request): &(Then, Request<Bytes>),
    ) -> Result<Response<Body>, Problem> {
        let agent = caller.known_as().to_owned();
        let id = format!("{:032x}", fastrand::u128(..));
        let holdings = self.tickets.read(|all| {
            Holdings::of(
                MOST_TICKETS,
                all.entries().map(|ticket| ticket.agent.as_str()),
            )
        });
        if holdings.held_by(&agent) >= MOST_TICKETS_FOR_AGENT || !holdings.has_room(&agent, 1) {
            return Err(Problem::new(
                ErrorCode::Overloaded,
                "this agent has as many tickets in the queue as it may",
            ));
        }
        let queued = Queued {
            version: 1,
            ticket: id.clone(),
            agent: caller.name.as_deref().map(str::to_owned),
            agent_version: caller.version().map(str::to_owned),
            component: failed.component.clone(),
            method: request.method().to_string(),
            host: target.component.chosen_host().map(str::to_owned),
            rest: target.rest.clone(),
            is_http2: request.version() == Version::HTTP_2,
            status: failed.status,
            then: then.clone(),
            parcel: StoredMessage::new(request.headers(), request.body()),
        };
        in_time(self.store(&self.calls, &id, &queued)).await?;
        let tickets = self.tickets.clone();
        let name = id.clone();
        let due = Timestamp::now() + (then.longest_wait() + then.longest_call() + GRACE);
        let issue = tokio::spawn(async move {
            let fill = |ticket: &mut Ticket| {
                (ticket.agent, ticket.due) = (agent.clone(), due);
                Ok(())
            };
            tickets.update(&name, fill).await
        });
        // The ticket may still be stored after this timeout, so from here on the caller must get
        // it.
        let _ = tokio::time::timeout(Duration::from_secs(5), issue).await;
        Ok(receipt(&id, request.body()))
    }

    async fn store(
        &self,
        topic: &str,
        id: &str,
        value: &impl serde::Serialize,
    ) -> Result<Position, Problem> {
        let failed = |why: String| {
            Problem::new(
                ErrorCode::TooLarge,
                format!("cannot store it in {topic}: {why}"),
            )
        };
        let sealed = self
            .seal
            .seal(value)
            .map_err(|error| failed(error.to_string()))?;
        let record = Outgoing::new(topic, Some(id.as_bytes()), Some(sealed.as_bytes()));
        self.kafka
            .producer()
            .publish_at(record)
            .await
            .map_err(|error| failed(error.to_string()))
    }

    fn unseal<T: serde::de::DeserializeOwned>(&self, value: Option<&[u8]>) -> Option<T> {
        self.seal.open(str::from_utf8(value?).ok()?).ok()
    }

    /// Returns the component's response once there is one. Another agent's ticket counts as
    /// unknown.
    pub async fn poll(&self, caller: &Agent, id: String) -> Result<Response<Body>, Problem> {
        let look = || {
            self.tickets.read(|all| {
                all.get(&id)
                    .filter(|ticket| is_same_agent(&ticket.agent, caller.known_as()))
                    .cloned()
            })
        };
        if look().is_none() {
            self.tickets.sync().await?;
        }
        let ticket = look().ok_or_else(|| {
            Problem::new(
                ErrorCode::NotFound,
                "this agent has no such ticket; one is kept for an hour after its call has ended",
            )
        })?;
        let state = ticket.state_at(Timestamp::now());
        let failure = |status, message: &str| {
            let error = json!({"error": {"code": state, "message": message}});
            answer(status, &error)
        };
        let mut response = match (ticket.reply, state) {
            (Some(at), _) => self.fetch(&ticket, at).await?,
            (None, State::Waiting | State::Sending) => waiting(&id),
            (None, State::Expired) => failure(
                StatusCode::GATEWAY_TIMEOUT,
                "no gateway finished the call in time",
            ),
            (None, _) => failure(
                StatusCode::BAD_GATEWAY,
                "a gateway stopped while it sent the call, which is not idempotent; ask the component whether it had its effect",
            ),
        };
        response
            .headers_mut()
            .insert(STATE_HEADER, HeaderValue::from_static(state.as_str()));
        Ok(response)
    }

    async fn fetch(&self, ticket: &Ticket, at: Position) -> Result<Response<Body>, Problem> {
        let _turn = self.reading.try_take(&ticket.agent, 1).ok_or_else(|| {
            Problem::new(
                ErrorCode::Overloaded,
                "too many results are being read at once; try again",
            )
        })?;
        let value = self.kafka.read_at(&self.group, &self.replies, at).await;
        let value =
            value.map_err(|error| Problem::new(ErrorCode::Unavailable, format!("{error:#}")))?;
        let response = self
            .unseal::<Reply>(value.as_deref())
            .filter(|reply| reply.ticket == ticket.id)
            .and_then(|reply| {
                let (headers, body) = reply.parcel.open()?;
                let mut response = Response::new(body);
                (*response.status_mut(), *response.headers_mut()) =
                    (StatusCode::from_u16(reply.status).ok()?, headers);
                Some(response)
            });
        response.ok_or_else(|| {
            Problem::new(
                ErrorCode::NotFound,
                "the response has expired, or was stored under another playbooks.key",
            )
        })
    }
}

fn answer(status: StatusCode, body: &Value) -> Response<Body> {
    let mut response = Response::new(whole(body.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
    response
}

fn facts(id: &str) -> Value {
    json!({"ticket": id, "poll": format!("/_thymus/v1/tickets/{id}"), "retry_after_seconds": 1})
}

fn waiting(id: &str) -> Response<Body> {
    let mut response = answer(StatusCode::ACCEPTED, &facts(id));
    response
        .headers_mut()
        .insert(header::RETRY_AFTER, HeaderValue::from(1));
    response
}

/// The reply to a hand-off. An MCP or A2A client must not mistake it for the call's result.
fn receipt(id: &str, request: &[u8]) -> Response<Body> {
    let asked = thymus_messages::json::parse(request).unwrap_or_default();
    let place = format!("/_thymus/v1/tickets/{id}");
    let words = format!(
        "The call has not finished. It was handed off, so do not repeat it: its result will be at {place} on the gateway."
    );
    let mut response = if !asked["jsonrpc"].is_string() || asked["id"].is_null() {
        waiting(id)
    } else if asked["method"] == "tools/call" {
        let result = json!({
            "resultType": "complete", "isError": true, "content": [{"type": "text", "text": words}],
            "_meta": {"thymus": facts(id)},
        });
        let reply = json!({"jsonrpc": "2.0", "id": asked["id"], "result": result});
        answer(StatusCode::OK, &reply)
    } else {
        let error = json!({"code": -32050, "message": words, "data": facts(id)});
        let reply = json!({"jsonrpc": "2.0", "id": asked["id"], "error": error});
        answer(StatusCode::OK, &reply)
    };
    for (name, value) in [(TICKET_HEADER, id), (header::LOCATION.as_str(), &place)] {
        response.headers_mut().extend(
            http::HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::try_from(value).ok()),
        );
    }
    response
}
