//! Scores an answer, unless its check has been made: only the first answer of a check ever counts.

use std::time::{Duration, Instant};

use thymus_autonomy::Level;
use thymus_core::{ANONYMOUS, Holdings, Revised, millis, now};
use thymus_fleet::verification::{Submission, digest};
use thymus_kafka::Entry;
use thymus_messages::{ErrorCode, LensScore, Ruling, TraceKind, Verdict, VerificationRequest};
use thymus_runtime::{Problem, Trace, TraceParent};

use crate::autonomy::NEEDS_APPROVAL;
use crate::check::Check;
use crate::record::VerificationRecord;
use crate::{VerifierState, metrics};

/// One agent alone can have 10,000 open reviews.
pub(crate) const MOST_OPEN: usize = 12_500;
const MOST_REASONS: usize = 8;

/// Converts a user's own request. A different answer under the same id is a different check.
pub(crate) fn submission(
    mut request: VerificationRequest,
    id: impl FnOnce() -> String,
) -> Submission {
    request.id.get_or_insert_with(id);
    Submission {
        check: digest(&("request", &request)),
        request,
        held: None,
        edit_schemas: None,
    }
}

impl VerifierState {
    /// Returns the winning check, and its content if that is still kept. A `too_large` error is
    /// permanent, and any other is transient.
    pub(crate) async fn examine(
        &self,
        submission: &Submission,
        parent: Option<TraceParent>,
    ) -> Result<(Check, Option<VerificationRecord>), Problem> {
        let current = || self.checks.read(|all| all.get(&submission.check).cloned());
        self.checks.sync().await?;
        if current().is_none() {
            let agent = submission.request.agent.as_deref().unwrap_or(ANONYMOUS);
            // Checks hold the name in this form.
            if !self
                .open_reviews()
                .has_room(&self.redacted(agent.to_owned()), 1)
            {
                return Err(Problem::new(
                    ErrorCode::Overloaded,
                    format!(
                        "this agent has its share of the {MOST_OPEN} reviews that may be open; decide some, or let them expire"
                    ),
                ));
            }
            if matches!(
                self.level_of(submission),
                Some(Level::Notice | Level::Review)
            ) {
                self.trust.check_room(agent)?;
            }
            let (check, record) = self.score(submission, parent).await?;
            self.note_pass(&check, submission).await?;
            if self.checks.propose(check.clone()).await? {
                return Ok((check, Some(record)));
            }
        }
        let check = current().ok_or_else(|| {
            Problem::new(
                ErrorCode::Unavailable,
                "the check could not be stored; try again",
            )
        })?;
        let record = self.fetch(&check).await?;
        Ok((check, record))
    }

    pub(crate) fn open_reviews(&self) -> Holdings {
        self.checks.read(|all| {
            let open = all.entries().filter(|check| check.is_open());
            Holdings::of(MOST_OPEN, open.map(|check| check.agent.as_str()))
        })
    }

    async fn score(
        &self,
        submission: &Submission,
        parent: Option<TraceParent>,
    ) -> Result<(Check, VerificationRecord), Problem> {
        let (request, turn) = (&submission.request, self.turns.acquire().await);
        let trace = Trace::new(
            tracing::info_span!("verifier.check", otel.kind = "consumer"),
            parent,
        );
        let began = Instant::now();
        let scoring = self.scoring.load_full();
        let mut verdict = scoring.lenses.verify(request).await;
        drop(turn);
        let needs_approval = self.level_of(submission) == Some(Level::Approval);
        if needs_approval {
            verdict.verdict = Ruling::Paused;
        }
        let mut record = VerificationRecord {
            submission: submission.clone(),
            verdict,
            edited_calls: None,
        };
        let (at, verdict) = (now(), &record.verdict);
        let mut check = Check::blank(submission.check.clone());
        check.subject = self.redacted(request.id.clone().unwrap_or_default());
        check.agent = self.redacted(request.agent.as_deref().unwrap_or(ANONYMOUS).to_owned());
        check.digest = record.digest();
        (check.at, check.score, check.ruling) = (at, verdict.score, verdict.verdict);
        if verdict.verdict == Ruling::Paused {
            check.expires_at = Some(at + millis(self.config.expire_after));
            check.reasons = verdict
                .findings
                .iter()
                .take(MOST_REASONS)
                .map(|finding| format!("{}: {}", finding.lens, finding.reason()))
                .chain(needs_approval.then(|| NEEDS_APPROVAL.to_owned()))
                .collect();
        }
        trace.set("thymus.verdict", || check.ruling.as_str());
        trace.set("thymus.score", || check.score.get());
        self.report(
            &check,
            &record,
            scoring.config.threshold,
            began.elapsed(),
            trace.onward(),
        );
        check.verification_record = self.file(&mut record).await?;
        Ok((check, record))
    }

    fn report(
        &self,
        check: &Check,
        record: &VerificationRecord,
        threshold: thymus_messages::Score,
        took: Duration,
        parent: Option<TraceParent>,
    ) {
        metrics::VERDICTS
            .with_label_values(&[check.ruling.as_str()])
            .inc();
        metrics::TIME
            .with_label_values(&[] as &[&str])
            .observe(took.as_secs_f64());
        let side = if check.score.get() > threshold.get() {
            "above"
        } else {
            "at most"
        };
        let entry = Entry::new(
            TraceKind::ShadowVerification,
            &check.subject,
            format!("the score {} is {side} {threshold}", check.score),
        )
        .by(&check.agent)
        .traced(parent)
        .with("verdict", Some(check.ruling))
        .with("score", Some(check.score))
        .with("threshold", Some(threshold))
        .with("review_id", check.review_id())
        .with("digest", Some(&check.digest))
        .with("took_ms", Some(took.as_millis()));
        self.trace.change(with_lenses(entry, &record.verdict));
    }
}

/// Adds each lens's score and reasons.
pub(crate) fn with_lenses(entry: Entry, verdict: &Verdict) -> Entry {
    verdict.lenses.iter().fold(
        entry,
        |entry,
         LensScore {
             lens,
             score,
             reasons,
         }| {
            let score = score.map_or("none".to_owned(), |score| score.to_string());
            entry
                .with(&format!("{lens}_score"), Some(score))
                .with(&format!("{lens}_reasons"), Some(reasons.join("; ")))
        },
    )
}
