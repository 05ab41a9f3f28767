//! Ends reviews by a person's decision, and publishes each review's outcome.

use thymus_core::now;
use thymus_fleet::verification::Destination;
use thymus_kafka::Entry;
use thymus_messages::{ErrorCode, Ruling, TraceKind};
use thymus_runtime::Problem;

use crate::check::{Check, Decision};
use crate::record::VerificationRecord;
use crate::{VerifierState, metrics};

pub(crate) struct ReviewerChoice {
    pub ruling: Ruling,
    /// With an edit, what is released.
    pub answer: Option<String>,
    pub reviewer: String,
    pub reason: Option<String>,
    pub digest: Option<String>,
}

fn too_late(check: &Check) -> Problem {
    let message = match check.decision.as_ref().and_then(|it| it.reviewer.as_ref()) {
        Some(reviewer) => format!(
            "the review has been decided already: {} by {reviewer}",
            check.ruling
        ),
        None => "the review has expired, and its answer is rejected".to_owned(),
    };
    Problem::new(ErrorCode::Conflict, message)
}

impl VerifierState {
    /// Reads a check, including every decision made before this call.
    pub(crate) async fn check(&self, id: &str) -> Result<Option<Check>, Problem> {
        self.checks.sync().await?;
        Ok(self.checks.read(|all| all.get(&id.to_owned()).cloned()))
    }

    pub(crate) async fn review(
        &self,
        id: &str,
    ) -> Result<(Check, Option<VerificationRecord>), Problem> {
        let check = self
            .check(id)
            .await?
            .filter(|check| check.review_id().is_some());
        let check = check.ok_or_else(|| {
            Problem::new(
                ErrorCode::NotFound,
                "there is no such review; see `thymus review list`",
            )
        })?;
        let record = self.fetch(&check).await?;
        Ok((check, record))
    }

    /// Decides a review, and returns once Kafka has the outcome. The first decision in the log
    /// wins.
    pub(crate) async fn decide(&self, id: &str, order: ReviewerChoice) -> Result<Check, Problem> {
        let (seen, mut record) = self.review(id).await?;
        if !seen.is_open() {
            return Err(too_late(&seen));
        }
        if order.digest.is_some_and(|digest| digest != seen.digest) {
            return Err(Problem::new(
                ErrorCode::Conflict,
                "`digest` is not that of this review's answer; look at the review again",
            ));
        }
        let position = match (&mut record, order.answer) {
            (None, _) if order.ruling != Ruling::Rejected => {
                return Err(Problem::new(
                    ErrorCode::Conflict,
                    "the answer is no longer kept, so it can only be rejected",
                ));
            }
            (Some(record), Some(answer)) => {
                record.edited_calls = crate::edit::read(&record.submission, &answer)?;
                record.verdict.edited_answer = Some(answer);
                self.file(record).await?
            }
            _ => seen.verification_record,
        };
        let decide = |check: &mut Check| {
            let decision = Decision {
                reviewer: Some(order.reviewer.clone()),
                reason: order.reason.clone(),
                at: now(),
            };
            if check.digest != seen.digest || !check.decide(order.ruling, decision) {
                return Err(too_late(check));
            }
            check.verification_record = position;
            Ok(check.clone())
        };
        let check = self.checks.update(&seen.id, decide).await?;
        self.conclude(&check, record.as_ref()).await?;
        let current = self.checks.read(|all| all.get(&check.id).cloned());
        Ok(current.unwrap_or(check))
    }

    /// Publishes a review's outcome or a held answer, and records that it did. During a lockdown, a
    /// decision is recorded at once, and its answer is held.
    pub(crate) async fn conclude(
        &self,
        check: &Check,
        record: Option<&VerificationRecord>,
    ) -> Result<(), Problem> {
        let is_locked = self.lock_against(check).await?.is_some();
        if !is_locked {
            // With the content gone, nothing says who waits, so the results topic is told in any case.
            let to = record.map_or(Some(&Destination::Topic(None)), |record| {
                Some(&record.submission.held.as_ref()?.1)
            });
            // A caller that has been told of a pause no longer waits on its connection.
            let waits =
                |to: &&Destination| matches!(to, Destination::Topic(_)) || check.decision.is_none();
            self.tell(check, record, to.filter(waits), None).await;
        }
        if !check.held {
            self.record_decision(check, record).await?;
        }
        let finish = |check: &mut Check| {
            if is_locked {
                check.hold(now());
            } else {
                check.mark_told();
            }
            Ok(())
        };
        self.checks.update(&check.id, finish).await
    }

    async fn record_decision(
        &self,
        check: &Check,
        record: Option<&VerificationRecord>,
    ) -> Result<(), Problem> {
        let (reviewer, reason) = check
            .decision
            .clone()
            .map(|decision| (decision.reviewer, decision.reason))
            .unwrap_or_default();
        let (why, verdict) = if check.has_expired() {
            ("it expired".to_owned(), "expired")
        } else {
            (reason.unwrap_or_default(), check.ruling.as_str())
        };
        let entry = Entry::new(TraceKind::ReviewDecided, &check.subject, why)
            .by(reviewer.as_deref().unwrap_or(self.trace.replica()))
            .with("review_id", Some(&check.id))
            .with("verdict", Some(check.ruling))
            .with("digest", Some(&check.digest));
        self.trace.change(entry);
        metrics::VERDICTS.with_label_values(&[verdict]).inc();
        if let Some(record) = record {
            self.note_review(check, &record.submission).await?;
        }
        Ok(())
    }
}
