//! The partitions that a consumer owns, and how it gives them up.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use thymus_service::Gate;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::progress::Progress;
use crate::client::Reporter;

/// How long a rebalance waits for work in flight. The rest is done again by the new owner.
const DRAIN: Duration = Duration::from_secs(5);

/// One spell of owning one partition. Work from an earlier spell reports to an earlier `Owned`,
/// which nothing commits from, so it cannot move an offset.
pub(super) struct Owned {
    pub topic: Arc<str>,
    pub partition: i32,
    pub progress: Mutex<Progress>,
    pub running: TaskTracker,
    pub recall: CancellationToken,
    pub abort: CancellationToken,
}

pub(super) struct Assignments {
    reporter: Reporter,
    joined: Gate,
    owned: Mutex<HashMap<String, HashMap<i32, Arc<Owned>>>>,
    gained: AtomicBool,
}

impl Assignments {
    pub fn new(reporter: Reporter, joined: Gate) -> Self {
        Self {
            reporter,
            joined,
            owned: Mutex::default(),
            gained: AtomicBool::new(false),
        }
    }

    pub fn get(&self, topic: &str, partition: i32) -> Option<Arc<Owned>> {
        self.owned.lock().get(topic)?.get(&partition).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Owned>> {
        self.owned
            .lock()
            .values()
            .flat_map(HashMap::values)
            .cloned()
            .collect()
    }

    /// Whether partitions were assigned since the last call.
    pub fn take_gained(&self) -> bool {
        self.gained.swap(false, Ordering::Relaxed)
    }

    /// Lets the work on `partitions` finish for up to `limit`, drops the rest, and commits.
    pub fn give_up(
        &self,
        consumer: &BaseConsumer<Self>,
        partitions: &[Arc<Owned>],
        limit: Duration,
    ) {
        partitions.iter().for_each(|owned| owned.recall.cancel());
        // Lost partitions have a new owner already, whose commits ours must not undo.
        if !consumer.assignment_lost() {
            let until = Instant::now() + limit;
            while Instant::now() < until && partitions.iter().any(|owned| !owned.running.is_empty())
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            let offsets = safe_offsets(partitions);
            // Stored too, or the automatic commit would follow this one with an older offset.
            if offsets.count() > 0
                && let Err(error) = consumer
                    .store_offsets(&offsets)
                    .and_then(|()| consumer.commit(&offsets, CommitMode::Sync))
            {
                tracing::warn!(
                    "cannot commit, so the latest records will be delivered again: {error}"
                );
            }
        }
        for owned in partitions {
            owned.abort.cancel();
            self.owned
                .lock()
                .get_mut(&*owned.topic)
                .and_then(|topic| topic.remove(&owned.partition));
        }
    }
}

pub(super) fn safe_offsets(partitions: &[Arc<Owned>]) -> TopicPartitionList {
    let mut offsets = TopicPartitionList::new();
    for owned in partitions {
        if let Some(offset) = owned.progress.lock().safe() {
            // It fails only for a negative offset.
            let _ =
                offsets.add_partition_offset(&owned.topic, owned.partition, Offset::Offset(offset));
        }
    }
    offsets
}

impl ConsumerContext for Assignments {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if let Rebalance::Revoke(partitions) = rebalance {
            let leaving: Vec<_> = partitions
                .elements()
                .iter()
                .filter_map(|at| self.get(at.topic(), at.partition()))
                .collect();
            self.give_up(consumer, &leaving, DRAIN);
        }
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let Rebalance::Assign(partitions) = rebalance else {
            return;
        };
        self.joined.open();
        if partitions.count() == 0 {
            return;
        }
        for at in partitions.elements() {
            let owned = Owned {
                topic: at.topic().into(),
                partition: at.partition(),
                progress: Mutex::default(),
                running: TaskTracker::new(),
                recall: CancellationToken::new(),
                abort: CancellationToken::new(),
            };
            self.owned
                .lock()
                .entry(at.topic().to_owned())
                .or_default()
                .insert(at.partition(), Arc::new(owned));
        }
        // librdkafka remembers a pause from an earlier spell.
        if let Err(error) = consumer.resume(partitions) {
            tracing::warn!("cannot resume assigned partitions: {error}");
        }
        self.gained.store(true, Ordering::Relaxed);
    }
}

impl ClientContext for Assignments {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.reporter.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.reporter.error(error, reason);
    }
}
