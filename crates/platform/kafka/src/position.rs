//! Reads one record again, by where it was written.

use anyhow::{Context, Result, anyhow};
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use crate::admin::MAX_WAIT;
use crate::{Kafka, Record};

/// A record's place in its topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    /// Its partition.
    pub partition: i32,
    /// Its offset.
    pub offset: i64,
}

impl Kafka {
    /// The record's value, or `None` if it has expired. It fails if Kafka takes over 5 seconds.
    pub async fn read_at(&self, group: &str, topic: &str, at: Position) -> Result<Option<Vec<u8>>> {
        Ok(self
            .record_at(group, topic, at)
            .await?
            .and_then(|record| record.value))
    }

    /// Like `read_at`, but returns the whole record.
    pub async fn record_at(
        &self,
        group: &str,
        topic: &str,
        at: Position,
    ) -> Result<Option<Record>> {
        let settings = [
            ("enable.partition.eof", "true"),
            ("queued.min.messages", "1"),
            ("fetch.wait.max.ms", "10"),
        ];
        let consumer = self.settings.reader(group, &settings)?;
        let mut partition = TopicPartitionList::new();
        partition.add_partition_offset(topic, at.partition, Offset::Offset(at.offset))?;
        let (found, finding) = oneshot::channel();
        // Dropping a consumer blocks, which the caller need not wait for.
        std::thread::spawn(move || {
            let polled = consumer
                .assign(&partition)
                .map(|()| consumer.poll(MAX_WAIT));
            let _ = found.send(match polled {
                Ok(Some(Ok(record))) => Ok((record.offset() == at.offset)
                    .then(|| Record::copy(record.topic().into(), &record))),
                Ok(Some(Err(KafkaError::PartitionEOF(_)))) => Ok(None),
                Ok(Some(Err(error))) | Err(error) => Err(error.into()),
                Ok(None) => Err(anyhow!("Kafka did not answer")),
            });
        });
        finding
            .await?
            .with_context(|| format!("cannot read {topic}"))
    }
}
