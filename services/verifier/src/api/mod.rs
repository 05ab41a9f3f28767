//! What can be asked of a verifier. The REST and gRPC handlers both call it.

pub mod grpc;
pub mod rest;

use std::sync::Arc;

use http::HeaderMap;
use thymus_api::reviews::{DecideReview, Review, ReviewDetail, ReviewVerb};
use thymus_core::{ANONYMOUS, QuotaPermit, time};
use thymus_messages::{ErrorCode, Ruling, Verdict, VerificationRequest};
use thymus_runtime::auth::{Caller, Right};
use thymus_runtime::{Problem, TraceParent, run_to_completion};
use thymus_scoring::MOST_ANSWER_BYTES;
use tokio::sync::OwnedSemaphorePermit;

use crate::autonomy::NEEDS_APPROVAL;
use crate::check::Check;
use crate::reviews::ReviewerChoice;
use crate::{VerifierState, examine, release};

const REASON_BYTES: usize = 500;
/// As many as may be open.
const MOST_LISTED: usize = examine::MOST_OPEN;
const DECISION_TIME: std::time::Duration = std::time::Duration::from_secs(20);

pub(crate) type ApiState = thymus_runtime::ApiState<VerifierState>;

/// Room for one answer to be scored.
struct ScoringPermit {
    _room: OwnedSemaphorePermit,
    /// None until the body names the agent, if no token does.
    share: Option<QuotaPermit>,
}

fn full() -> Problem {
    Problem::new(
        ErrorCode::Overloaded,
        "the verifier has as many calls in hand as verifier.max_calls allows this agent; try again, or publish to the requests topic",
    )
}

impl VerifierState {
    fn place(&self, caller: &Caller) -> Result<ScoringPermit, Problem> {
        let share = caller.proven.then(|| self.share(Some(&caller.name)));
        Ok(ScoringPermit {
            share: share.transpose()?,
            _room: self.room.clone().try_acquire_owned().map_err(|_| full())?,
        })
    }

    fn share(&self, agent: Option<&str>) -> Result<QuotaPermit, Problem> {
        let agent = agent.unwrap_or(ANONYMOUS);
        self.shares.try_take(agent, 1).ok_or_else(full)
    }
}

impl From<Check> for Review {
    fn from(check: Check) -> Self {
        let expired = check.has_expired();
        let decided_at = check.decision.as_ref().map(|decision| time(decision.at));
        let (reviewer, reason) = check
            .decision
            .map(|decision| (decision.reviewer, decision.reason))
            .unwrap_or_default();
        Self {
            id: check.id,
            subject: check.subject,
            agent: check.agent,
            verdict: check.ruling,
            score: check.score,
            needs_approval: check.reasons.iter().any(|it| it == NEEDS_APPROVAL),
            reasons: check.reasons,
            digest: check.digest,
            opened_at: time(check.at),
            expires_at: check.expires_at.map(time),
            decided_at,
            reviewer,
            reason,
            expired,
            held: check.held,
        }
    }
}

impl VerifierState {
    async fn verify(
        self: &Arc<Self>,
        caller: &Caller,
        mut request: VerificationRequest,
        headers: &HeaderMap,
        mut place: ScoringPermit,
    ) -> Result<Verdict, Problem> {
        request.agent = caller.agent(request.agent);
        if place.share.is_none() {
            place.share = Some(self.share(request.agent.as_deref())?);
        }
        if let Some(lock) = self.tripwire.lock_on(request.agent.as_deref()) {
            return Err(lock.into());
        }
        let submission = examine::submission(request, || {
            format!("call-{:024x}", fastrand::u128(..1 << 96))
        });
        let (this, parent) = (self.clone(), TraceParent::of(headers));
        run_to_completion(async move {
            let (_place, (check, record)) = (place, this.examine(&submission, parent).await?);
            if let Some(lock) = this.hold_if_locked(&check).await? {
                return Err(lock.into());
            }
            this.tell(&check, record.as_ref(), None, parent).await;
            Ok(release::verdict(&check, record.as_ref()))
        })
        .await
    }

    /// The latest 12,500, oldest first. An agent is shown only its own.
    async fn reviews(&self, caller: &Caller, all: bool) -> Vec<Review> {
        // While Kafka is away, the list is what this replica knows.
        let _ = self.checks.sync().await;
        let may_see = |check: &Check| caller.may(Right::Oversee) || check.agent == *caller.name;
        let is_listed = |check: &&Check| {
            check.expires_at.is_some() && (all || check.is_open()) && may_see(check)
        };
        let mut checks: Vec<_> = self
            .checks
            .read(|every| every.entries().filter(is_listed).cloned().collect());
        checks.sort_by_key(|check| check.at);
        checks
            .drain(checks.len().saturating_sub(MOST_LISTED)..)
            .map(Into::into)
            .collect()
    }

    async fn detail(&self, id: &str) -> Result<ReviewDetail, Problem> {
        let (check, record) = self.review(id).await?;
        let Verdict {
            findings,
            edited_answer,
            ..
        } = release::verdict(&check, record.as_ref());
        let (request, held) = record
            .map(|record| (record.submission.request, record.submission.held))
            .unzip();
        let tool_calls = held.flatten().and_then(|(held, _)| held.tool_calls);
        Ok(ReviewDetail {
            review: check.into(),
            request,
            tool_calls,
            findings,
            edited_answer,
        })
    }

    async fn order(
        self: &Arc<Self>,
        caller: &Caller,
        DecideReview { id, decision, body }: DecideReview,
    ) -> Result<Review, Problem> {
        let answer = body.answer;
        let reason = body.reason.filter(|reason| !reason.trim().is_empty());
        let ruling = match (decision, &answer) {
            (ReviewVerb::Approve, None) => Ruling::Approved,
            (ReviewVerb::Reject, None) => Ruling::Rejected,
            (ReviewVerb::Edit, Some(answer))
                if !answer.trim().is_empty() && answer.len() <= MOST_ANSWER_BYTES =>
            {
                Ruling::Edited
            }
            _ => return Err(ReviewVerb::misuse()),
        };
        if reason
            .as_ref()
            .is_some_and(|reason| reason.len() > REASON_BYTES)
        {
            return Err(Problem::invalid(format!(
                "`reason` may have at most {REASON_BYTES} bytes"
            )));
        }
        let reviewer = self.redacted(
            caller
                .agent(body.reviewer)
                .unwrap_or_else(|| caller.name.to_string()),
        );
        let this = self.clone();
        let order = ReviewerChoice {
            ruling,
            answer,
            reviewer,
            reason: reason.map(|reason| self.redacted(reason)),
            digest: body.digest,
        };
        let decided = tokio::time::timeout(
            DECISION_TIME,
            run_to_completion(async move { this.decide(&id, order).await }),
        )
        .await;
        let away = |_| {
            Problem::new(
                ErrorCode::Unavailable,
                "Kafka did not confirm it in time; it may still take effect, so look at the review again",
            )
        };
        decided.map_err(away)?.map(Into::into)
    }
}
