//! Holds an enrolled agent's side-effecting call for approval, or records it before it is made.

use std::time::Duration;

use http::request::Parts;
use http::{HeaderMap, Method, Request, header};
use jiff::Timestamp;
use thymus_autonomy::{Action, ActionState, Fingerprint, History, Level, Precedent};
use thymus_pipeline::{Body, Refusal, Target, whole};
use thymus_runtime::{Problem, in_time};
use thymus_sandbox::{Capture, is_match};
use tokio::sync::Semaphore;

use crate::body::{self, Read};
use crate::caller::Agent;
use crate::inbound::Ahead;
use crate::tool_call::ToolCall;
use crate::{Gateway, fingerprint};

/// Bounds the held calls, since each keeps its body in memory.
static HELD: Semaphore = Semaphore::const_new(128);

fn asked<'a>(
    method: &'a Method,
    target: &'a Target,
    body: &'a [u8],
) -> thymus_sandbox::Request<'a> {
    thymus_sandbox::Request {
        method,
        tool: &target.component.config.name,
        rest: &target.rest,
        body,
    }
}

fn is_form(headers: &HeaderMap) -> bool {
    let kind = headers.get(header::CONTENT_TYPE);
    let kind = kind.and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    kind.to_ascii_lowercase().contains("form")
}

/// An agent that is not enrolled is treated as being at the highest level.
fn level_of(agent: &Agent) -> Level {
    agent.restrictions.level.unwrap_or(Level::Monitored)
}

impl Gateway {
    /// Whether the agent is enrolled, or has an earlier action that bears on its calls. A rejection
    /// outlasts any change of level.
    pub(crate) fn is_supervised(&self, agent: &Agent) -> Result<bool, Problem> {
        Ok(agent.restrictions.level.is_some() || self.trust()?.has_pending(agent.known_as()))
    }

    /// Returns once the call may be sent.
    pub(crate) async fn supervise(&self, call: &mut ToolCall<'_>) -> Result<(), Refusal> {
        let (head, body) = std::mem::take(&mut call.request).into_parts();
        let body = self.supervise_body(call.agent, &head, body, &call.ahead, &call.target);
        let body = body.await?;
        call.request = Request::from_parts(head, body);
        Ok(())
    }

    async fn supervise_body(
        &self,
        agent: &Agent,
        head: &Parts,
        body: Body,
        ahead: &Ahead,
        target: &Target,
    ) -> Result<Body, Refusal> {
        let (policy, is_whole) = (self.policy.load_full(), ahead.is_whole);
        let seen = asked(&head.method, target, ahead.if_whole());
        let is_read_only = || {
            let label = seen.label();
            let mut patterns = policy.read_only.iter();
            patterns.any(|pattern| is_match(pattern, &label))
        };
        // A form that has not been read may name another method, and so may any body of a GET.
        let may_hide_method = !is_whole && (head.method.is_safe() || is_form(&head.headers));
        if (head.method.is_safe() || is_read_only())
            && !may_hide_method
            && !seen.is_disguised(&head.headers)
        {
            return Ok(body);
        }
        let is_secret = |text: &str| self.tripwire.holds_secret(text);
        let capture = |body: &[u8]| {
            let asked = asked(&head.method, target, body);
            Capture::new(asked, &head.headers, &policy.mocks, &is_secret).showing(body, &is_secret)
        };
        let fingerprint = |body: &[u8]| {
            let asked = asked(&head.method, target, body);
            fingerprint::of(asked, target.component.chosen_host(), &head.headers)
        };
        let (ahead, needs_approval) = (&ahead.bytes, level_of(agent) == Level::Approval);
        let place = || Capture::label(asked(&head.method, target, b""), &is_secret);
        if !needs_approval && !self.has_pending_at(agent, &place())? {
            let call = is_whole.then(|| fingerprint(ahead));
            self.note(agent, &call.unwrap_or_default(), &capture(ahead))
                .await?;
            return Ok(body);
        }
        let _place = HELD.try_acquire().map_err(|_| {
            Refusal::Withheld(
                "overloaded",
                503,
                "as many calls wait for approval as may; try again shortly".to_owned(),
            )
        })?;
        let body = match body::read(body).await? {
            Read::Whole(body) => {
                let wait = policy.approval_wait;
                self.admit(agent, &fingerprint(&body), &capture(&body), wait)
                    .await?;
                whole(body)
            }
            Read::TooLong(_) if needs_approval => return Err(body::too_long()),
            // No call this long can be awaiting approval, so this one is not a repeat.
            Read::TooLong(body) => {
                self.note(agent, &Fingerprint::default(), &capture(ahead))
                    .await?;
                body
            }
        };
        Ok(body)
    }

    /// Supervises a call of which the gateway knows only the component. It never waits for
    /// approval.
    pub(crate) async fn supervise_unseen(
        &self,
        agent: &Agent,
        component: &str,
    ) -> Result<(), Refusal> {
        let (call, policy) = (format!("CALL {component}"), self.policy.load_full());
        let mut read_only = policy.read_only.iter();
        if read_only.any(|pattern| is_match(pattern, &call)) {
            return Ok(());
        }
        let capture = Capture {
            at: Timestamp::now(),
            call,
            ..Capture::default()
        };
        if level_of(agent) > Level::Approval && !self.has_pending_at(agent, &capture.call)? {
            // An objection to one such call must not refuse all others to that component.
            return self.note(agent, &Fingerprint::default(), &capture).await;
        }
        let call = fingerprint::of_unseen(component);
        self.admit(agent, &call, &capture, Duration::ZERO).await
    }

    /// Whether an earlier action with this method and path may be the same call.
    fn has_pending_at(&self, agent: &Agent, place: &str) -> Result<bool, Problem> {
        let pending = self.trust()?.pending();
        let mut own = pending.of(agent.known_as());
        Ok(own.any(|action| action.what.starts_with(place)))
    }

    /// Decides on a call by the agent's level, and by what became of the same call before. A repeat
    /// of a call that waits joins it, on any replica.
    async fn admit(
        &self,
        agent: &Agent,
        call: &Fingerprint,
        capture: &Capture,
        wait: Duration,
    ) -> Result<(), Refusal> {
        let trust = self.trust()?;
        trust.actions.sync().await?;
        let History {
            same,
            waiting_alike,
            is_like_rejected,
        } = trust.pending().history(agent.known_as(), call, capture.at);
        let level = level_of(agent);
        let needs_approval = level == Level::Approval || is_like_rejected;
        let id = match (same, waiting_alike) {
            (Some(Precedent::Waiting(id)), _) | (None, Some(id)) if !needs_approval => {
                if in_time(trust.go_ahead(&id, level)).await? {
                    return Ok(());
                }
                id
            }
            (
                Some(Precedent::Approved(id) | Precedent::Rejected(id) | Precedent::Waiting(id)),
                _,
            ) => id,
            (None, _) if needs_approval => {
                self.put_on_record(agent, Level::Approval, call, capture)
                    .await?
            }
            (None, _) => return self.note(agent, call, capture).await,
        };
        self.until_approved(agent, id, wait).await
    }

    /// Puts a call that needs no approval on record, if the agent is enrolled.
    async fn note(
        &self,
        agent: &Agent,
        call: &Fingerprint,
        capture: &Capture,
    ) -> Result<(), Refusal> {
        if let Some(level) = agent.restrictions.level {
            self.put_on_record(agent, level, call, capture).await?;
        }
        Ok(())
    }

    async fn put_on_record(
        &self,
        agent: &Agent,
        level: Level,
        call: &Fingerprint,
        capture: &Capture,
    ) -> Result<String, Refusal> {
        let (trust, id) = (self.trust()?, format!("act-{:016x}", fastrand::u64(..)));
        let action = Action::new(
            id.clone(),
            agent.known_as(),
            level,
            capture.call.clone(),
            capture.at,
        );
        if level < Level::Monitored {
            trust.check_room(agent.known_as())?;
        }
        in_time(trust.file(action.of_call(call), Some(capture))).await?;
        Ok(id)
    }

    /// Waits for approval of the action `id`, which lets one call through.
    async fn until_approved(
        &self,
        agent: &Agent,
        id: String,
        wait: Duration,
    ) -> Result<(), Refusal> {
        let trust = self.trust()?;
        let (mut news, state) = (trust.news.clone(), || {
            trust.actions.read(|all| all.draft(&id).state)
        });
        let _ = tokio::time::timeout(wait, async {
            while state() == ActionState::Waiting && news.changed().await.is_ok() {}
        })
        .await;
        // It may have been sent back to the sandbox, or halted, while it waited.
        let may_go = !self
            .restrictions(agent.known_as(), agent.version())?
            .is_sandboxed
            && self.breakers.halted(agent.known_as()).is_none();
        let spend = |action: &mut Action| Ok(action.spend(Timestamp::now()));
        if may_go && in_time(trust.actions.update(&id, spend)).await? {
            return Ok(());
        }
        Err(match state() {
            ActionState::Rejected => Refusal::Withheld(
                "rejected",
                403,
                format!("a person has rejected this call, as the action {id}; do not repeat it"),
            ),
            ActionState::Done => Refusal::Withheld(
                "already_made",
                409,
                format!(
                    "the action {id} was approved once, and a repeat of this call has used that"
                ),
            ),
            _ => Refusal::Withheld(
                "awaiting_approval",
                409,
                format!(
                    "the call has not been made: it waits for approval as the action {id}. Repeat it unchanged to go on waiting"
                ),
            ),
        })
    }
}
