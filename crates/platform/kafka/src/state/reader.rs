//! One reading of a state topic, on a thread of its own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Fold, PARTITION, TopicIds, fetch_offsets};
use crate::error_log::ErrorLog;
use crate::{ImportMark, Kafka};

/// While catching up, a reader reports progress only this often, since each report wakes a thread.
const RECORDS_PER_REPORT: i64 = 4096;

#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// The id of the topic that is being read, if the cluster has reported it.
    pub topic_id: Option<u128>,
    /// The topic's first offset when the reading began.
    pub start: i64,
    /// Where the reading began, if that was later.
    pub skipped_to: Option<i64>,
    /// The topic's end when the reading began.
    first_end: i64,
    /// Everything before this offset has been applied.
    pub applied: i64,
    /// Whether an import has written only part of the state.
    pub is_partial: bool,
}

impl Progress {
    pub fn is_caught_up(&self) -> bool {
        self.applied >= self.first_end
    }
}

/// A state topic, and where its records go.
#[derive(Clone)]
pub(super) struct Source {
    pub kafka: Kafka,
    pub group: String,
    pub topic: String,
    pub ids: TopicIds,
    pub fold: Arc<dyn Fold>,
    pub progress: watch::Sender<Progress>,
}

/// A running reader. Dropping it ends its thread.
pub(super) struct Reader {
    /// It ends by itself, with no error, when the topic lacks the offset that comes next.
    pub thread: JoinHandle<Result<()>>,
    stop: DropGuard,
}

impl Reader {
    /// Returns once no further record will be applied.
    pub async fn stop(self) -> Result<()> {
        drop(self.stop);
        match self.thread.is_finished() {
            true => Ok(()),
            false => self.thread.await?,
        }
    }
}

impl Source {
    /// Begins to read the topic from its start, or only its `last` records.
    pub async fn open(&self, last: Option<i64>) -> Result<Reader> {
        // The id comes first, so that a replacement at any later moment is noticed.
        let topic_id = self.ids.next(&self.topic).await.id();
        let (start, first_end) = fetch_offsets(self.kafka.producer(), &self.topic).await?;
        let skipped_to = last.map(|last| first_end - last).filter(|at| *at > start);
        let settings = [
            ("enable.partition.eof", "true"),
            // For this long, a leader that hangs can keep a lockdown from the replica.
            ("socket.timeout.ms", "5000"),
            // State records are small. With the usual queue, each fetch would be followed by a pause.
            ("queued.min.messages", "30000"),
            ("max.partition.fetch.bytes", "1048576"),
            ("fetch.queue.backoff.ms", "1"),
            ("auto.offset.reset", "error"),
        ];
        let consumer = self.kafka.settings.reader(&self.group, &settings)?;
        let mut partition = TopicPartitionList::new();
        let offset = skipped_to.map_or(Offset::Beginning, Offset::Offset);
        partition.add_partition_offset(&self.topic, PARTITION, offset)?;
        consumer.assign(&partition)?;

        self.progress.send_replace(Progress {
            topic_id,
            start,
            skipped_to,
            first_end,
            applied: -1,
            is_partial: false,
        });
        let (this, stop) = (self.clone(), CancellationToken::new());
        let stopped = stop.clone();
        let thread = spawn_blocking(move || {
            let outcome = this.read(&consumer, &stopped);
            // Dropping a consumer blocks with no deadline, and the next reading must not wait for that.
            spawn_blocking(move || drop(consumer));
            outcome
        });
        Ok(Reader {
            thread,
            stop: stop.drop_guard(),
        })
    }

    fn read(&self, consumer: &BaseConsumer<ErrorLog>, stop: &CancellationToken) -> Result<()> {
        let first_end = self.progress.borrow().first_end;
        while !stop.is_cancelled() {
            match consumer.poll(Duration::from_millis(200)) {
                Some(Ok(record)) => {
                    match record.key().unwrap_or_default() {
                        ImportMark::KEY => self.progress.send_modify(|at| {
                            at.is_partial =
                                ImportMark::read(record.payload()).is_some_and(|mark| !mark.done)
                        }),
                        key => self.fold.apply(key, record.payload()),
                    }
                    let applied = record.offset() + 1;
                    if applied >= first_end || applied % RECORDS_PER_REPORT == 0 {
                        self.progress.send_modify(|at| at.applied = applied);
                    }
                }
                // The last offsets may hold no record: the topic was emptied, or a transaction's
                // marker is there.
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    let position = consumer
                        .position()?
                        .find_partition(&self.topic, PARTITION)
                        .and_then(|at| at.offset().to_raw());
                    self.progress.send_modify(|at| {
                        at.applied = at.applied.max(at.first_end).max(position.unwrap_or(0))
                    });
                }
                Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset))) => {
                    break;
                }
                Some(Err(KafkaError::MessageConsumptionFatal(code))) => {
                    bail!("cannot read {}: {code}", self.topic)
                }
                Some(Err(error)) => consumer
                    .context()
                    .complain(&format!("{}: {error}", self.topic)),
                None => {}
            }
        }
        Ok(())
    }
}
