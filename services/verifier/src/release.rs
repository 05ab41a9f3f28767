//! Publishes a check's outcome. This is the only place that releases a withheld answer.

use thymus_fleet::verification::{self, Destination, Reply};
use thymus_kafka::Outgoing;
use thymus_messages::{ErrorCode, Finding, Ruling, Status, TaskResult, Verdict, Verification};
use thymus_runtime::TraceParent;

use crate::VerifierState;
use crate::check::Check;
use crate::record::VerificationRecord;

const NOT_SHOWN: &str = "the doubts about a critical answer are shown only in its review";

pub(crate) fn verdict(check: &Check, record: Option<&VerificationRecord>) -> Verdict {
    let scored = record.map(|record| record.verdict.clone());
    let decision = check.decision.as_ref();
    let (id, agent) = scored.as_ref().map_or(
        (check.subject.clone(), Some(check.agent.clone())),
        |scored| (scored.id.clone(), scored.agent.clone()),
    );
    let (findings, lenses, edited_answer) = scored
        .map(|scored| (scored.findings, scored.lenses, scored.edited_answer))
        .unwrap_or_default();
    Verdict {
        id,
        score: check.score,
        verdict: check.ruling,
        findings,
        lenses,
        agent,
        review_id: check.review_id(),
        reviewer: decision.and_then(|decision| decision.reviewer.clone()),
        edited_answer,
        at: Some(thymus_core::time(
            decision.map_or(check.at, |decision| decision.at),
        )),
    }
}

/// The verdict as every agent may read it. That of a critical task has no content, whatever the
/// ruling: its answer is for its sender alone. In any other, `mask` hides the secrets.
fn shared_verdict(
    check: &Check,
    record: Option<&VerificationRecord>,
    mask: impl Fn(String) -> String,
) -> Verdict {
    let is_task = record.is_some_and(|record| record.submission.held.is_some());
    let shown = |text: Option<String>| text.filter(|_| !is_task).map(&mask);
    let verdict = verdict(check, record);
    let findings = verdict.findings.into_iter().map(|finding| Finding {
        message: shown(Some(finding.message)).unwrap_or_else(|| NOT_SHOWN.to_owned()),
        quote: shown(finding.quote),
        evidence: shown(finding.evidence),
        ..finding
    });
    Verdict {
        findings: findings.collect(),
        edited_answer: shown(verdict.edited_answer),
        ..verdict
    }
}

/// The outcome of a task whose answer its sender may not have yet.
pub(crate) fn withheld(result: TaskResult) -> TaskResult {
    TaskResult {
        status: Status::Paused,
        ..result.without_answer()
    }
}

/// What the task's sender may have now, unless it is locked down.
pub(crate) fn outcome(check: &Check, record: Option<&VerificationRecord>) -> TaskResult {
    let held = record.and_then(|record| Some(record.submission.held.as_ref()?.0.clone()));
    let result =
        held.unwrap_or_else(|| TaskResult::new(check.subject.clone(), check.agent.clone()));
    let verification = Some(Verification {
        score: check.score.get(),
        verdict: check.ruling.to_string(),
    });
    let result = TaskResult {
        verification,
        review_id: check.review_id(),
        ..result
    };
    let edited = record.and_then(|record| record.verdict.edited_answer.clone());
    match (check.ruling, edited) {
        (Ruling::Paused, _) => withheld(result),
        (Ruling::Rejected, _) if check.has_expired() => result.with_error(
            ErrorCode::ReviewExpired,
            "nobody decided the review in time, so the answer is rejected",
        ),
        (Ruling::Rejected, _) => {
            let reason = check.decision.as_ref().and_then(|it| it.reason.as_ref());
            let why = reason.map_or_else(String::new, |why| format!(": {why}"));
            let message = format!("a reviewer rejected the answer{why}");
            result.with_error(ErrorCode::ReviewRejected, message)
        }
        (Ruling::Edited, Some(answer)) => {
            let (text, tool_calls, why) = match record.and_then(|it| it.edited_calls.clone()) {
                Some(edit) => (edit.text, Some(edit.tool_calls.into()), "tool_calls"),
                None => (answer, None, "stop"),
            };
            TaskResult {
                output: Some(text),
                tool_calls,
                finish_reason: Some(why.to_owned()),
                ..result
            }
        }
        (Ruling::Passed | Ruling::Approved, _) if result.output.is_some() => result,
        _ => result.with_error(
            ErrorCode::NotFound,
            "the verified answer is no longer kept; send the task under a new id",
        ),
    }
}

impl VerifierState {
    /// Returns once Kafka has the verdict, and what goes `to` the task's sender. The caller has
    /// made sure that no lockdown holds the answer.
    pub(crate) async fn tell(
        &self,
        check: &Check,
        record: Option<&VerificationRecord>,
        to: Option<&Destination>,
        parent: Option<TraceParent>,
    ) {
        let verdict = shared_verdict(check, record, |text| self.masked(text));
        let published = async {
            let value = self.verdicts.encode(&verdict)?;
            let key = Some(verdict.id.as_bytes());
            let message = Outgoing::new(self.verdicts.topic(), key, Some(&value));
            anyhow::Ok(
                self.kafka
                    .producer()
                    .publish(message.traced(parent))
                    .await?,
            )
        };
        if let Err(error) = published.await {
            tracing::error!(check = check.id, "cannot publish a verdict: {error}");
        }
        match to {
            Some(Destination::Topic(reply_to)) => {
                let result = outcome(check, record);
                if let Err(bad) = self.publish_result(result, reply_to, parent).await {
                    let code = bad.code.as_str();
                    tracing::error!(check = check.id, code, "cannot publish a result");
                }
            }
            Some(Destination::Caller(ticket)) => {
                self.reply(ticket.as_bytes(), Some(outcome(check, record)))
                    .await
            }
            None => {}
        }
    }

    /// Publishes a task's result to `reply_to`, or else to the shared results topic.
    pub(crate) async fn publish_result(
        &self,
        result: TaskResult,
        reply_to: &Option<String>,
        parent: Option<TraceParent>,
    ) -> Result<(), thymus_messages::BadMessage> {
        let (topic, scanner) = (reply_to.as_deref(), &self.scoring.load_full().scanner);
        self.results
            .publish(result, topic, scanner, parent, false)
            .await
    }

    pub(crate) async fn reply(&self, ticket: &[u8], outcome: Option<TaskResult>) {
        let topic = verification::replies_topic(self.kafka.topics());
        let value = serde_json::to_vec(&Reply { outcome }).unwrap_or_default();
        let reply = Outgoing::new(&topic, Some(ticket), Some(&value));
        if let Err(error) = self.kafka.producer().publish(reply).await {
            tracing::error!("cannot reply to a router: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use thymus_core::Revised;

    use super::*;

    #[test]
    fn the_shared_verdict_of_a_task_has_no_content_and_that_of_a_request_is_masked() {
        let task = json!([{"id": "t", "agent": "a", "status": "completed"}, {"topic": null}]);
        for (held, masked) in [(task, 0), (json!(null), 4)] {
            let record: VerificationRecord = serde_json::from_value(json!({
                "submission": {"check": "c", "request": {"answer": "Lyon"}, "held": held},
                "verdict": {
                    "id": "t", "score": 0.9, "verdict": "paused", "edited_answer": "Lyon",
                    "findings": [{
                        "lens": "logical", "code": "judge_disagrees", "hard": false,
                        "message": "Lyon", "start": 0, "end": 4, "quote": "Lyon", "evidence": "Lyon",
                    }],
                },
            }))
            .unwrap();
            let mask = |text: String| text.replace("Lyon", "[masked]");
            let shared = shared_verdict(&Check::blank("c".into()), Some(&record), mask);
            let text = json!(shared).to_string();
            assert_eq!(
                (text.contains("Lyon"), text.matches("[masked]").count()),
                (false, masked)
            );
            assert_eq!(shared.findings[0].reason(), "judge_disagrees at bytes 0..4");
        }
    }

    #[test]
    fn only_a_pass_or_an_approval_lets_the_models_answer_out() {
        let stored = json!({
            "submission": {
                "check": "c", "request": {"answer": "theirs"}, "later": 1,
                "held": [{
                    "id": "t", "agent": "a", "status": "completed", "output": "theirs",
                    "tool_calls": ["theirs"],
                }, {"topic": null}],
            },
            "verdict": {"id": "t", "score": 0.9, "verdict": "paused", "findings": []},
        });
        let record: VerificationRecord = serde_json::from_value(stored).unwrap();
        let mut edited = record.clone();
        edited.verdict.edited_answer = Some("ours".into());
        let (kept, edited) = (Some(&record), Some(&edited));
        for (ruling, record, status, output) in [
            (Ruling::Passed, kept, Status::Completed, Some("theirs")),
            (Ruling::Approved, kept, Status::Completed, Some("theirs")),
            (Ruling::Paused, kept, Status::Paused, None),
            (Ruling::Rejected, kept, Status::Rejected, None),
            (Ruling::Edited, edited, Status::Completed, Some("ours")),
            (Ruling::Edited, kept, Status::Rejected, None),
            (Ruling::Approved, None, Status::Rejected, None),
        ] {
            let mut check = Check::blank("c".into());
            check.ruling = ruling;
            let outcome = outcome(&check, record);
            assert_eq!(
                (outcome.status, outcome.output.as_deref()),
                (status, output),
                "{ruling}"
            );
            assert_eq!(
                json!(outcome).to_string().contains("theirs"),
                output == Some("theirs"),
                "{ruling}"
            );
        }
    }
}
