//! A check's content. It is in a topic that expires, and is read again only when someone needs it.

use serde::{Deserialize, Serialize};
use thymus_fleet::verification::{Submission, digest};
use thymus_kafka::{Outgoing, Position, Topics};
use thymus_messages::{ErrorCode, Verdict};
use thymus_runtime::Problem;

use crate::VerifierState;
use crate::check::Check;
use crate::edit::EditedCalls;

pub(crate) fn topic(topics: &Topics) -> String {
    topics.named("internal.verifier.dossiers")
}

/// A check's content. It is stored, so fields are only ever added.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct VerificationRecord {
    pub submission: Submission,
    /// The lenses' verdict, with any edit by a reviewer.
    pub verdict: Verdict,
    /// Set if the edit has tool calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_calls: Option<EditedCalls>,
}

impl VerificationRecord {
    /// Covers the question and the evidence too, so that a short answer cannot be guessed from it.
    pub fn digest(&self) -> String {
        let Submission { request, held, .. } = &self.submission;
        let released = held
            .as_ref()
            .map(|(held, _)| (&held.output, &held.tool_calls));
        digest(&(
            &request.answer,
            &request.question,
            &request.evidence,
            released,
        ))
    }
}

impl VerifierState {
    /// Stores the record in Kafka, without its quotes if they would not fit.
    pub(crate) async fn file(&self, record: &mut VerificationRecord) -> Result<Position, Problem> {
        let topic = topic(self.kafka.topics());
        for _ in 0..2 {
            let value = serde_json::to_vec(record).unwrap_or_default();
            let key = record.submission.check.as_bytes();
            let outgoing = Outgoing::new(&topic, Some(key), Some(&value));
            if let Ok(position) = self.kafka.producer().publish_at(outgoing).await {
                return Ok(position);
            }
            for finding in &mut record.verdict.findings {
                (finding.quote, finding.evidence) = (None, None);
            }
        }
        Err(Problem::new(
            ErrorCode::TooLarge,
            format!(
                "the answer and its evidence do not fit {topic}; raise its max.message.bytes, or send less"
            ),
        ))
    }

    /// None once it has expired. A record that is not the one that was decided on counts as gone.
    pub(crate) async fn fetch(&self, check: &Check) -> Result<Option<VerificationRecord>, Problem> {
        let (topics, _turn) = (self.kafka.topics(), self.fetches.acquire().await);
        let (group, at) = (crate::group(topics), check.verification_record);
        let value = self.kafka.read_at(&group, &topic(topics), at).await;
        let value = value.map_err(|error| {
            Problem::new(ErrorCode::Unavailable, format!("{error:#}; try again"))
        })?;
        let record =
            value.and_then(|value| serde_json::from_slice::<VerificationRecord>(&value).ok());
        Ok(record.filter(|record| {
            record.submission.check == check.id && record.digest() == check.digest
        }))
    }
}
