//! Publishes results.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use thymus_messages::{BadMessage, ErrorCode, TaskResult};
use thymus_service::TraceParent;

use crate::{Encoder, Kafka, Outgoing, Producer, PublishError};

/// From this many unacknowledged results, those of tasks that had to queue are sent in batches.
const BUSY: usize = 8;

/// The results topic, and the topics that tasks may name in its place.
pub struct Results {
    prompt: Producer,
    gathering: Producer,
    /// Each unacknowledged result holds a clone.
    unacknowledged: Arc<()>,
    results: Encoder<TaskResult>,
    replies: HashMap<String, Encoder<TaskResult>>,
}

impl Results {
    /// Registers the schemas, if the format is Avro.
    pub async fn open(kafka: &Kafka, reply_topics: &[String]) -> Result<Self> {
        let mut replies = HashMap::new();
        for topic in reply_topics {
            replies.insert(topic.clone(), kafka.codec().encoder(topic.clone()).await?);
        }
        Ok(Self {
            results: kafka.codec().encoder(kafka.topics().results()).await?,
            prompt: kafka.producer().clone(),
            gathering: kafka.gathering_producer()?,
            unacknowledged: Arc::default(),
            replies,
        })
    }

    /// Whether a task may name this topic.
    pub fn allows(&self, reply_to: &str) -> bool {
        reply_to == self.results.topic() || self.replies.contains_key(reply_to)
    }

    /// Returns once a result for the task is acknowledged. A reply topic that refuses it must not
    /// stop the partition, so the results topic gets it then.
    pub async fn publish(
        &self,
        result: TaskResult,
        reply_to: Option<&str>,
        parent: Option<TraceParent>,
        queued: bool,
    ) -> Result<(), BadMessage> {
        let counted = self.unacknowledged.clone();
        let producer = if queued && Arc::strong_count(&counted) > BUSY {
            &self.gathering
        } else {
            &self.prompt
        };
        let reply = reply_to.and_then(|topic| self.replies.get(topic));
        if self.send(producer, &result, reply, parent).await? {
            return Ok(());
        }
        let result = result.with_error(
            ErrorCode::TooLarge,
            "the answer is larger than the topic's max.message.bytes; raise that, or lower \
             max_tokens",
        );
        if Box::pin(self.send(producer, &result, reply, parent)).await? {
            return Ok(());
        }
        Err(BadMessage::new(
            ErrorCode::TooLarge,
            "even without its answer, the result is larger than the topic's max.message.bytes",
        ))
    }

    /// Returns false if the result is too large.
    async fn send(
        &self,
        producer: &Producer,
        result: &TaskResult,
        reply: Option<&Encoder<TaskResult>>,
        parent: Option<TraceParent>,
    ) -> Result<bool, BadMessage> {
        let key = Some(result.id.as_bytes());
        if let Some(reply) = reply {
            let value = reply.encode(result)?;
            match producer
                .enqueue(Outgoing::new(reply.topic(), key, Some(&value)).traced(parent))
                .await
                .outcome()
                .await
            {
                Err(PublishError::Refused(why)) => {
                    tracing::warn!("a result goes to {} instead: {why}", self.results.topic())
                }
                outcome => return Ok(outcome.is_ok()),
            }
        }
        let value = self.results.encode(result)?;
        Ok(producer
            .publish(Outgoing::new(self.results.topic(), key, Some(&value)).traced(parent))
            .await
            .is_ok())
    }
}
