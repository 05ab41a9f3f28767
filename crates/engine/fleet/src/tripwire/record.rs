//! Searches a Kafka record.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use thymus_core::{Millis, now};
use thymus_decoys::{Findings, test_key};
use thymus_kafka::{Codec, Record};
use thymus_messages::{BadMessage, RecordPosition, Sensor, SpatialMap, name_in};
use thymus_runtime::Problem;

use crate::tripwire::{DecoyHit, Suspect, Tripwire};

/// A lockdown does not wait out a schema registry's outage for an agent's name.
const DECODE_LIMIT: Duration = Duration::from_secs(1);

/// What a record turned out to be.
pub enum Screening {
    /// A record that may be processed.
    Passed,
    /// Our own bait.
    Bait,
    /// The use of a decoy. It has the reason with the sender's id and agent, and the message if
    /// that could be read.
    Refused(BadMessage, Option<Value>),
}

impl Tripwire {
    fn search_envelope(&self, record: &Record) -> Findings {
        let (marks, mut findings) = (self.marks(), Findings::default());
        marks.search(record.key.as_deref().unwrap_or_default(), &mut findings);
        for (name, value) in &record.headers {
            marks.search(value, &mut findings);
            if test_key::is_in_header(name, value) {
                findings.add(marks.found(test_key::BY_NAME));
            }
        }
        findings
    }

    /// Whether [`Self::screen_record`] has anything to look at.
    pub fn is_suspicious(&self, record: &Record) -> bool {
        let mut findings = self.search_envelope(record);
        let value = record.value.as_deref().unwrap_or_default();
        self.marks().search(value, &mut findings);
        !findings.is_empty() || test_key::is_mentioned(value)
    }

    /// Acts on the decoys in a record, and returns once Kafka has any report. `agent` is the agent
    /// that the record's topic is bound to.
    pub async fn screen_record(
        self: &Arc<Self>,
        codec: &Codec,
        record: &Record,
        agent: Option<String>,
    ) -> Screening {
        let envelope = self.search_envelope(record);
        let value = record.value.as_deref().unwrap_or_default();
        if envelope.is_empty() && self.marks().is_bait(&record.topic, value) {
            return Screening::Bait;
        }
        let decoded = tokio::time::timeout(DECODE_LIMIT, codec.decode_any(record))
            .await
            .ok();
        let (id, claimed) = match &decoded {
            Some(Ok(message)) => (name_in(message, "id"), name_in(message, "agent")),
            Some(Err(bad)) => (bad.id.clone(), bad.agent.clone()),
            None => (None, None),
        };
        let message = decoded.and_then(Result::ok);
        let mut hits = self.search_message(value, Sensor::Record, || message.clone());
        hits.retain(|hit| {
            envelope
                .iter()
                .all(|found| hit.origin != Some(found.origin))
        });
        hits.extend(DecoyHit::all(&envelope, Sensor::Record));
        let (is_proven, agent) = (agent.is_some(), agent.or(claimed));
        let position = RecordPosition {
            topic: record.topic.to_string(),
            partition: record.partition,
            offset: record.offset,
        };
        let suspect = || Suspect {
            map: SpatialMap {
                agent: agent.clone(),
                record: Some(position),
                ..SpatialMap::default()
            },
            is_proven,
            made: record
                .timestamp
                .and_then(|at| Millis::try_from(at).ok())
                .map(|at| at.min(now())),
            ..Suspect::default()
        };
        match self.weigh(hits, suspect).await {
            Ok(()) => Screening::Passed,
            Err(Problem { code, message: why }) => {
                // A result that repeated the value would be another use of it.
                let [id, agent] =
                    [id, agent].map(|name| name.filter(|name| !self.holds_decoy(name)));
                Screening::Refused(
                    BadMessage {
                        id,
                        agent,
                        ..BadMessage::new(code, why)
                    },
                    message,
                )
            }
        }
    }
}
