//! Publishes rare events that users should get once, though the sender may die and another take over.

use anyhow::Result;
use jiff::Timestamp;
use thymus_messages::Message;

use crate::{Cluster, Encoder, Kafka, Outgoing, Start, Tail, Tailed};

const CLOCK_SKEW_MS: i64 = 60_000;

/// Writes one kind of event to one topic.
pub struct Announcer<M> {
    kafka: Kafka,
    cluster: Cluster,
    group: String,
    encoder: Encoder<M>,
}

impl<M: Message> Announcer<M> {
    /// Opens the topic. The announcer never joins `group`, but ACLs may require one.
    pub async fn open(
        kafka: &Kafka,
        cluster: &Cluster,
        group: &str,
        topic: String,
    ) -> Result<Self> {
        Ok(Self {
            encoder: kafka.codec().encoder(topic).await?,
            kafka: kafka.clone(),
            cluster: cluster.clone(),
            group: group.to_owned(),
        })
    }

    /// Returns once `event` is acknowledged. On a retry, `retry` is the event's time, and it is left
    /// out if the topic has one that `is_same`: an earlier sender may have died between sending it
    /// and saying so. In doubt, it is sent again.
    pub async fn publish(
        &self,
        key: &str,
        event: &M,
        retry: Option<Timestamp>,
        is_same: impl Fn(&M) -> bool,
    ) -> Result<()> {
        if let Some(at) = retry
            && self.has(at, is_same).await
        {
            return Ok(());
        }
        let value = self.encoder.encode(event)?;
        let record = Outgoing::new(self.encoder.topic(), Some(key.as_bytes()), Some(&value));
        Ok(self.kafka.producer().publish(record).await?)
    }

    /// Whether an event of the time `at` that passes `test` is known to be in the topic.
    async fn has(&self, at: Timestamp, test: impl Fn(&M) -> bool) -> bool {
        let (topics, since) = (
            vec![self.encoder.topic().to_owned()],
            at.as_millisecond() - CLOCK_SKEW_MS,
        );
        let Ok(mut tail) = Tail::open(
            &self.kafka,
            &self.cluster,
            &self.group,
            topics,
            Start::Since(since),
        )
        .await
        else {
            return false;
        };
        loop {
            match tail.next().await {
                Ok(Tailed::Record(record)) => {
                    let event = self.kafka.codec().decode(&record).await;
                    if event.is_ok_and(|event| test(&event)) {
                        return true;
                    }
                }
                Ok(Tailed::CaughtUp) | Err(_) => return false,
            }
        }
    }
}
