//! Publishes results.

use std::collections::HashMap;

use anyhow::Result;
use thymus_kafka::{Encoder, Kafka, Outgoing, Producer, PublishError};
use thymus_messages::{BadMessage, ErrorCode, TaskResult};
use thymus_service::TraceParent;

use crate::RouterConfig;

pub(crate) struct Outbox {
    producer: Producer,
    results: Encoder<TaskResult>,
    replies: HashMap<String, Encoder<TaskResult>>,
}

impl Outbox {
    pub async fn open(kafka: &Kafka, config: &RouterConfig) -> Result<Self> {
        let mut replies = HashMap::new();
        for topic in &config.reply_topics {
            replies.insert(topic.clone(), kafka.codec().encoder(topic.clone()).await?);
        }
        Ok(Self {
            producer: kafka.producer().clone(),
            results: kafka.codec().encoder(kafka.topics().results()).await?,
            replies,
        })
    }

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
    ) -> Result<(), BadMessage> {
        let reply = reply_to.and_then(|topic| self.replies.get(topic));
        if self.send(&result, reply, parent).await? {
            return Ok(());
        }
        let result = result.with_error(ErrorCode::TooLarge, "the answer is larger than the topic's max.message.bytes; raise that, or lower max_tokens");
        if Box::pin(self.send(&result, reply, parent)).await? {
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
        result: &TaskResult,
        reply: Option<&Encoder<TaskResult>>,
        parent: Option<TraceParent>,
    ) -> Result<bool, BadMessage> {
        let key = Some(result.id.as_bytes());
        if let Some(reply) = reply {
            let value = reply.encode(result)?;
            match self
                .producer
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
        Ok(self
            .producer
            .publish(Outgoing::new(self.results.topic(), key, Some(&value)).traced(parent))
            .await
            .is_ok())
    }
}
