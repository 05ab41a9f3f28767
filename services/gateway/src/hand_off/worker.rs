//! Makes the calls that were handed off, and stores their responses.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http::{Request, Response, Version};
use jiff::Timestamp;
use thymus_core::{ANONYMOUS, Quota, QuotaPermit, SeededRng, agent_key};
use thymus_kafka::consumer::{Consumer, Handler, RecordPermit, Subscription, Unfinished};
use thymus_kafka::{KeyedQueue, Record, TraceLog};
use thymus_messages::{BadMessage, ErrorCode};
use thymus_pipeline::recover::{RecoveryOptions, never_left, recover};
use thymus_pipeline::{Body, Call, Refusal, Target, stack};
use thymus_playbook::{Playbook, Rule, Rules, Status, When};
use thymus_runtime::{Health, Problem};
use tower::Service;

use super::stored_message::{Queued, Reply, StoredMessage};
use super::ticket::{State, Ticket};
use super::{GRACE, Queue};
use crate::Gateway;

const CALLS_AT_ONCE: usize = 160;
/// More than one agent's limit of tickets, so that other agents' calls behind those are read too.
const CALLS_IN_FLIGHT: u32 = 2500;
const SLOT_EVERY: Duration = Duration::from_millis(10);
const REPLY_BYTES: usize = 2 << 20;
const LOOK_EVERY: Duration = Duration::from_millis(100);
const TIDY_EVERY: Duration = Duration::from_secs(10);

struct Worker {
    gateway: Arc<Gateway>,
    slots: Quota,
    /// Each agent's calls wait for a slot in the order in which they came.
    lines: KeyedQueue,
}

impl Queue {
    /// The gateway's readiness does not wait for this, since its own calls do not.
    pub fn work(&self, gateway: Arc<Gateway>, trace: TraceLog) -> Result<()> {
        let tickets = self.tickets.clone();
        self.kafka.lifecycle().background("tickets", async move {
            loop {
                tokio::time::sleep(TIDY_EVERY).await;
                tickets
                    .tidy(|ticket| ticket.is_over(Timestamp::now()))
                    .await?;
            }
        });
        let subscription = Subscription {
            group: self.group.clone(),
            topics: vec![self.calls.clone()],
            window: CALLS_IN_FLIGHT,
        };
        let worker = Worker {
            gateway,
            slots: Quota::new(CALLS_AT_ONCE),
            lines: KeyedQueue::default(),
        };
        Consumer::new(&self.kafka, &Health::default(), subscription)?.run(worker, trace)
    }

    /// A ticket is written just after its call. If none comes, the caller was told that the
    /// hand-off failed.
    async fn ticket(&self, id: &String, record: &Record) -> Option<Ticket> {
        let written = record
            .timestamp
            .and_then(|at| Timestamp::from_millisecond(at).ok())
            .unwrap_or_else(Timestamp::now);
        loop {
            let is_last_look = Timestamp::now() > written + GRACE;
            let is_current = self.tickets.sync().await.is_ok();
            let ticket = self.tickets.read(|all| all.get(id).cloned());
            if is_current && (ticket.is_some() || is_last_look) {
                return ticket;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn shift(&self, id: &String, from: State, to: State) -> bool {
        self.tickets
            .update(id, |ticket| Ok(ticket.shift(from, to, Timestamp::now())))
            .await
            .unwrap_or(false)
    }

    async fn finish(
        &self,
        id: &String,
        answer: Result<Response<Body>, Refusal>,
    ) -> Result<(), Problem> {
        let mut response = answer.unwrap_or_else(|refusal| refusal.response(false));
        let reply = loop {
            let (head, body) = response.into_parts();
            match axum::body::to_bytes(axum::body::Body::new(body), REPLY_BYTES).await {
                Ok(body) => {
                    break Reply {
                        version: 1,
                        ticket: id.clone(),
                        status: head.status.as_u16(),
                        parcel: StoredMessage::new(&head.headers, &body),
                    };
                }
                Err(_) => {
                    let why = format!(
                        "the component answered {}, but its body broke off or passed \
                         {REPLY_BYTES} bytes",
                        head.status.as_str()
                    );
                    response = Refusal::Withheld("reply_not_kept", 502, why).response(false);
                }
            }
        };
        let at = self.store(&self.replies, id, &reply).await?;
        let finish = |ticket: &mut Ticket| {
            ticket.finish(at, Timestamp::now());
            Ok(())
        };
        self.tickets.update(id, finish).await
    }
}

impl Handler for Worker {
    /// A call that is not idempotent is marked as sending first, and is never resent once marked.
    async fn handle(&self, record: &Record, turn: &mut RecordPermit) -> Result<(), Unfinished> {
        let bad =
            |message: String| Unfinished::Bad(BadMessage::new(ErrorCode::InvalidField, message));
        let queue = self.gateway.queue.get().ok_or(Unfinished::Recalled)?;
        let queued: Queued = queue.unseal(record.value.as_deref()).ok_or_else(|| {
            bad(
                "it is no call, or was sealed under another key; give the queue's gateways one \
                 playbooks.key"
                    .to_owned(),
            )
        })?;
        let agent = queued.agent.as_deref().unwrap_or(ANONYMOUS);
        let slot = turn
            .recall()
            .run_until_cancelled_owned(self.slot_for(agent));
        let _slot = slot.await.ok_or(Unfinished::Recalled)?;
        let id = queued.ticket.clone();
        let ticket = queue.ticket(&queued.ticket, record).await;
        match ticket
            .as_ref()
            .map(|ticket| (ticket.state_at(Timestamp::now()), ticket.due))
        {
            Some((State::Sending, _)) => _ = queue.shift(&id, State::Sending, State::Unknown).await,
            Some((State::Waiting, due)) => {
                let work = async {
                    match self.make(queued).await {
                        Err(Refusal::Withheld(TAKEN, ..)) => Ok(()),
                        answer => queue.finish(&id, answer).await,
                    }
                };
                let left = due
                    .duration_since(Timestamp::now())
                    .try_into()
                    .unwrap_or_default();
                tokio::time::timeout(left, work)
                    .await
                    .unwrap_or(Ok(()))
                    .map_err(|problem| bad(problem.message))?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// Another gateway is sending it.
const TAKEN: &str = "taken";

impl Worker {
    async fn slot_for(&self, agent: &str) -> QuotaPermit {
        let mut place = self.lines.join(agent_key(agent));
        place.reached().await;
        loop {
            match self.slots.try_take(agent, 1) {
                Some(slot) => return slot,
                None => tokio::time::sleep(SLOT_EVERY).await,
            }
        }
    }

    async fn make(&self, queued: Queued) -> Result<Response<Body>, Refusal> {
        let component = self
            .gateway
            .components
            .load()
            .get(&queued.component)
            .and_then(|component| component.on_host(queued.host.as_deref().unwrap_or_default()))
            .map(|component| component.patient(queued.then.longest_call()));
        let target = Target::within(
            Arc::new(component.ok_or(Refusal::NoSuchComponent)?),
            &queued.rest,
        )?;
        let (headers, body) = queued.parcel.open().ok_or(Refusal::BadUpload)?;
        let version = if queued.is_http2 {
            Version::HTTP_2
        } else {
            Version::HTTP_11
        };
        let mut request = Request::builder()
            .method(queued.method.as_str())
            .version(version)
            .body(body)
            .map_err(|_| Refusal::BadUpload)?;
        *request.headers_mut() = headers;
        let (agent, tally) = (queued.agent.as_deref().map(Arc::from), &self.gateway.tally);
        let call = self.gateway.call(request, target, agent, tally.clone());
        let options = RecoveryOptions {
            playbooks: &[Arc::new(retry_rules(&queued))],
            read_only: &[],
            can_hand_off: false,
            rng: SeededRng::new(fastrand::u64(..)),
        };
        let send = |call| attempt(&self.gateway, &queued, call);
        recover(options, call, send).await.0
    }
}

/// The rules for retrying the original failure, or a transient one. Each call has its own retry
/// budget, since the consumer's window bounds the calls.
fn retry_rules(queued: &Queued) -> Rules {
    let status = [408, 429]
        .into_iter()
        .chain(queued.status)
        .map(Status::Exactly)
        .chain([Status::Class(5)])
        .collect();
    let rule = Rule {
        id: "hand-off".to_owned(),
        why: None,
        when: When {
            status,
            ..When::default()
        },
        then: queued.then.as_retries(),
    };
    let playbook = Playbook {
        rules: vec![rule],
        ..Playbook::default()
    };
    Rules::new(playbook, None, None)
}

/// Makes one attempt, after waiting out any lockdown or halt. A sandboxed agent is refused.
async fn attempt(
    gateway: &Gateway,
    queued: &Queued,
    call: Call,
) -> Result<Response<Body>, Refusal> {
    let agent = queued.agent.as_deref();
    let queue = gateway.queue.get().ok_or_else(Problem::not_ready)?;
    let name = agent.unwrap_or(ANONYMOUS);
    let is_single = queued.then.idempotent != Some(true);
    while gateway.tripwire.lock_on(agent).is_some() || gateway.breakers.halted(name).is_some() {
        tokio::time::sleep(LOOK_EVERY).await;
    }
    if gateway
        .restrictions(name, queued.agent_version.as_deref())?
        .is_sandboxed
    {
        return Err(Refusal::Withheld(
            "sandboxed",
            403,
            "the agent was sandboxed before its call was made".to_owned(),
        ));
    }
    if is_single
        && !queue
            .shift(&queued.ticket, State::Waiting, State::Sending)
            .await
    {
        return Err(Refusal::Withheld(TAKEN, 409, String::new()));
    }
    let answer = tokio::select! {
        biased;
        lock = gateway.tripwire.until_locked(agent) => Err(Problem::from(lock).into()),
        answer = stack().call(call) => answer,
    };
    if is_single && answer.as_ref().is_err_and(never_left) {
        queue
            .shift(&queued.ticket, State::Sending, State::Waiting)
            .await;
    }
    answer
}
