//! Holds an enrolled agent's side-effecting call back for approval, or puts it on record before it is made.

use http::{Method, Request};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use thymus_pipeline::recover::is_disguised;
use thymus_pipeline::{Body, Refusal, Target, whole};
use thymus_sandbox::{Capture, is_match};
use thymus_service::in_time;
use thymus_tripwire::Screened;
use thymus_trust::{Action, Fate, Level};
use tokio::sync::Semaphore;

use crate::Gateway;
use crate::caller::Agent;
use crate::sandbox::read_whole;

/// Each holds its body.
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

impl Gateway {
    /// Gives the request back once it may be made.
    pub(crate) async fn supervise(
        &self,
        agent: &Agent,
        level: Level,
        request: Request<Screened<Incoming>>,
        target: &Target,
    ) -> Result<Request<Body>, Refusal> {
        let (restraints, is_disguised) =
            (self.restraints.load_full(), is_disguised(request.headers()));
        if request.method().is_safe() && !is_disguised {
            return Ok(request.map(BodyExt::boxed_unsync));
        }
        let (method, headers) = (request.method().clone(), request.headers().clone());
        let (ahead, is_whole) = request.body().ahead();
        let (ahead, label) = (
            ahead.to_vec(),
            asked(&method, target, if is_whole { ahead } else { b"" }).label(),
        );
        let (head, body) = request.map(BodyExt::boxed_unsync).into_parts();
        if !is_disguised
            && restraints
                .read_only
                .iter()
                .any(|pattern| is_match(pattern, &label))
        {
            return Ok(Request::from_parts(head, body));
        }
        let capture = |body: &[u8]| {
            let is_secret = |text: &str| self.tripwire.holds_secret(text);
            Capture::new(
                asked(&method, target, body),
                &headers,
                &restraints.mocks,
                &is_secret,
            )
            .showing(body, &is_secret)
        };
        if level > Level::Approval {
            self.put_on_record(agent, level, String::new(), &capture(&ahead))
                .await?;
            return Ok(Request::from_parts(head, body));
        }
        let _place = HELD.try_acquire().map_err(|_| {
            Refusal::Withheld(
                "overloaded",
                503,
                "as many calls wait for approval as may; try again shortly".to_owned(),
            )
        })?;
        let body = read_whole(body).await?;
        let digest = digest(&[
            method.as_str().as_bytes(),
            target.component.config.name.as_bytes(),
            target.rest.as_bytes(),
            &[u8::from(is_disguised)],
            &body,
        ]);
        self.until_approved(agent, digest, &capture(&body), restraints.approval_wait)
            .await?;
        Ok(Request::from_parts(head, whole(body)))
    }

    /// The same for a call that does not pass here, of which only its component is known. It is
    /// never held open.
    pub(crate) async fn supervise_unseen(
        &self,
        agent: &Agent,
        level: Level,
        component: &str,
    ) -> Result<(), Refusal> {
        if self
            .restraints
            .load()
            .read_only
            .iter()
            .any(|pattern| is_match(pattern, &format!("CALL {component}")))
        {
            return Ok(());
        }
        let capture = Capture {
            at: Timestamp::now(),
            call: format!("CALL {component}"),
            ..Capture::default()
        };
        match level {
            Level::Approval => {
                self.until_approved(
                    agent,
                    digest(&[component.as_bytes()]),
                    &capture,
                    Default::default(),
                )
                .await
            }
            _ => self
                .put_on_record(agent, level, String::new(), &capture)
                .await
                .map(drop),
        }
    }

    async fn put_on_record(
        &self,
        agent: &Agent,
        level: Level,
        digest: String,
        capture: &Capture,
    ) -> Result<String, Refusal> {
        let (trust, id) = (self.trust()?, format!("act-{:016x}", fastrand::u64(..)));
        let mut action = Action::new(
            id.clone(),
            agent.known_as(),
            level,
            capture.call.clone(),
            capture.at,
        );
        action.digest = digest;
        if level < Level::Monitored {
            trust.check_room(agent.known_as())?;
        }
        in_time(trust.file(action, Some(capture))).await?;
        Ok(id)
    }

    /// A repeat of a call that waits joins it, on any replica. An approval lets one of them through.
    async fn until_approved(
        &self,
        agent: &Agent,
        digest: String,
        capture: &Capture,
        wait: std::time::Duration,
    ) -> Result<(), Refusal> {
        let trust = self.trust()?;
        trust.actions.sync().await?;
        let is_it = |action: &&Action| {
            action.agent == agent.known_as()
                && action.digest == digest
                && capture.at < action.due
                && matches!(
                    action.state,
                    Fate::Waiting | Fate::Approved | Fate::Rejected
                )
        };
        let id = match trust.actions.read(|all| {
            all.entries()
                .filter(is_it)
                .min_by_key(|action| action.state != Fate::Approved)
                .map(|action| action.id.clone())
        }) {
            Some(id) => id,
            None => {
                self.put_on_record(agent, Level::Approval, digest.clone(), capture)
                    .await?
            }
        };
        let (mut news, state) = (trust.news.clone(), || {
            trust.actions.read(|all| all.draft(&id).state)
        });
        let _ = tokio::time::timeout(wait, async {
            while state() == Fate::Waiting && news.changed().await.is_ok() {}
        })
        .await;
        // It may have been sent back to the sandbox, or halted, while it waited.
        let may_go = !self
            .standing(agent.known_as(), agent.version.as_deref())?
            .is_sandboxed
            && self.breakers.halted(agent.known_as()).is_none();
        if may_go
            && in_time(
                trust
                    .actions
                    .update(&id, |action| Ok(action.spend(Timestamp::now()))),
            )
            .await?
        {
            return Ok(());
        }
        Err(match state() {
            Fate::Rejected => Refusal::Withheld(
                "rejected",
                403,
                format!("a person has rejected this call, as the action {id}; do not repeat it"),
            ),
            Fate::Done => Refusal::Withheld(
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

fn digest(parts: &[&[u8]]) -> String {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| {
        hash.chain_update(part.len().to_le_bytes())
            .chain_update(part)
    });
    hash.finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
