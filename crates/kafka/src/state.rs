//! The one way to keep a local copy of a state topic.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use crate::client::{Reporter, creation_error};
use crate::{Cluster, ImportMark, Kafka, Outgoing, Producer, PublishError};

/// A state topic has one partition, so every replica folds the same order.
const PARTITION: i32 = 0;
const PATIENCE: Duration = Duration::from_secs(1);

/// Builds state from records. It reads only the record: no clock and no config.
pub trait Fold: Send + Sync + 'static {
    /// Applies one record. A `value` of `None` is a tombstone.
    fn apply(&self, key: &[u8], value: Option<&[u8]>);
}

/// A state topic that is being followed. If Kafka goes away, the fold keeps what it knew.
pub struct StateLog {
    topic: String,
    producer: Producer,
    /// Everything before this offset has been applied.
    applied: watch::Receiver<i64>,
    /// When the latest fetch of the end began, and what it found.
    end: Mutex<(Instant, Option<i64>)>,
}

impl StateLog {
    /// Follows `topic` into `fold`, and returns once it has caught up. It fails if an import has
    /// written only part of the state.
    pub async fn follow(
        kafka: &Kafka,
        cluster: &Cluster,
        group: &str,
        topic: String,
        fold: Arc<dyn Fold>,
    ) -> Result<Self> {
        let settings = [
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            // For this long, a leader that hangs can keep a lockdown from the replica.
            ("socket.timeout.ms", "5000"),
        ];
        let consumer: BaseConsumer<Reporter> = kafka
            .settings
            .consumer(group, cluster.in_memory, &settings)
            .create_with_context(kafka.settings.reporter.clone())
            .map_err(creation_error)?;
        let mut partition = TopicPartitionList::new();
        partition.add_partition_offset(&topic, PARTITION, Offset::Beginning)?;
        consumer.assign(&partition)?;

        let end = fetch_end(kafka.producer(), &topic).await?;
        let (progress, mut applied) = watch::channel(-1);
        let is_partial = Arc::<AtomicBool>::default();
        let reader = Reader {
            is_partial: is_partial.clone(),
            consumer,
            topic: topic.clone(),
            fold,
            progress,
            first_end: end,
        };
        kafka.lifecycle.background("state log", async move {
            tokio::task::spawn_blocking(move || reader.run()).await?
        });
        applied.wait_for(|applied| *applied >= end).await?;
        ensure!(
            !is_partial.load(Ordering::SeqCst),
            "{topic}: {}",
            ImportMark::UNFINISHED
        );
        Ok(Self {
            topic,
            producer: kafka.producer().clone(),
            applied,
            end: Mutex::new((Instant::now(), None)),
        })
    }

    /// Appends a record, and returns once it is acknowledged.
    pub async fn write(&self, key: &[u8], value: Option<&[u8]>) -> Result<(), PublishError> {
        self.producer
            .publish(Outgoing::new(&self.topic, Some(key), value).partition(PARTITION))
            .await
    }

    /// Appends records in this order, and returns once all are acknowledged.
    pub async fn write_all(&self, records: &[(String, Option<Vec<u8>>)]) -> Result<()> {
        let mut pending = Vec::new();
        for (key, value) in records {
            let record = Outgoing::new(&self.topic, Some(key.as_bytes()), value.as_deref());
            pending.push(self.producer.enqueue(record.partition(PARTITION)).await);
        }
        for record in pending {
            record.acknowledged().await?;
        }
        Ok(())
    }

    /// Appends a tombstone for each of `keys`.
    pub async fn delete(&self, keys: &[String]) -> Result<()> {
        let tombstones: Vec<_> = keys.iter().map(|key| (key.clone(), None)).collect();
        self.write_all(&tombstones).await
    }

    /// Returns once every record that was acknowledged before this call has been applied.
    /// It fails within a second or so if that cannot be shown.
    pub async fn sync(&self) -> Result<()> {
        let asked = Instant::now();
        let synced = async {
            let end = self.end_after(asked).await?;
            self.applied
                .clone()
                .wait_for(|applied| *applied >= end)
                .await?;
            Ok(())
        };
        tokio::time::timeout(PATIENCE, synced).await?
    }

    /// Callers that wait at the same time share one fetch, provided that it began after they asked.
    async fn end_after(&self, asked: Instant) -> Result<i64> {
        let mut latest = self.end.lock().await;
        if latest.0 <= asked {
            let (began, applied) = (Instant::now(), *self.applied.borrow());
            let end = fetch_end(&self.producer, &self.topic).await.ok();
            // An end before what was already read means that the topic was made anew.
            *latest = (began, end.filter(|end| *end >= applied));
        }
        let Some(end) = latest.1 else {
            bail!("cannot fetch the end of {}", self.topic)
        };
        Ok(end)
    }
}

/// Asks through the producer, since the reader's connection is held up by its waiting fetch.
async fn fetch_end(producer: &Producer, topic: &str) -> Result<i64> {
    let (producer, topic) = (producer.clone(), topic.to_owned());
    let (_, high) =
        tokio::task::spawn_blocking(move || producer.watermarks(&topic, PARTITION, PATIENCE))
            .await??;
    ensure!(high >= 0, "the topic has no leader");
    Ok(high)
}

struct Reader {
    consumer: BaseConsumer<Reporter>,
    topic: String,
    fold: Arc<dyn Fold>,
    progress: watch::Sender<i64>,
    first_end: i64,
    is_partial: Arc<AtomicBool>,
}

impl Reader {
    fn run(self) -> Result<()> {
        while !self.progress.is_closed() {
            match self.consumer.poll(Duration::from_millis(200)) {
                Some(Ok(record)) => {
                    match record.key().unwrap_or_default() {
                        ImportMark::KEY => self.is_partial.store(
                            ImportMark::read(record.payload()).is_some_and(|mark| !mark.done),
                            Ordering::SeqCst,
                        ),
                        key => self.fold.apply(key, record.payload()),
                    }
                    self.progress.send_replace(record.offset() + 1);
                }
                // The last offsets may hold no record: the topic was emptied, or a transaction's
                // marker is there.
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    let position = self
                        .consumer
                        .position()?
                        .find_partition(&self.topic, PARTITION)
                        .and_then(|at| at.offset().to_raw());
                    self.progress.send_modify(|applied| {
                        *applied = (*applied).max(self.first_end).max(position.unwrap_or(0))
                    });
                }
                Some(Err(KafkaError::MessageConsumptionFatal(code))) => {
                    bail!("cannot read {}: {code}", self.topic)
                }
                Some(Err(error)) => self
                    .consumer
                    .context()
                    .complain(&format!("{}: {error}", self.topic)),
                None => {}
            }
        }
        Ok(())
    }
}
