//! The partitions that a consumer owns, and those on which it still finishes work.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use rdkafka::{ClientContext, TopicPartitionList};
use thymus_runtime::Gate;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::commit::Commit;
use super::committer::Committer;
use super::progress::Progress;
use crate::error_log::ErrorLog;

/// How long a rebalance waits for work in flight, since quick work then needs no claim.
const DRAIN: Duration = Duration::from_millis(250);
/// For this long after it has come back into its group, a consumer expects the others back too.
const AFTER_OUTAGE: Duration = Duration::from_secs(60);

pub(super) type Client = BaseConsumer<Assignments>;

/// One partition, from one assignment of it until the work from that has ended.
#[derive(Default)]
pub(super) struct Partition {
    pub topic: Arc<str>,
    pub number: i32,
    /// None until its first record is read.
    pub progress: Mutex<Option<Progress>>,
    /// Its last commit that is known to be stored.
    pub committed: Mutex<Option<Commit>>,
    /// Wakes the records that wait for a former owner.
    pub reported: Notify,
    pub tasks: TaskTracker,
    pub recall: CancellationToken,
    pub abort: CancellationToken,
    pub is_paused: AtomicBool,
    /// A pause before the first record makes librdkafka skip what it had fetched ahead.
    pub may_have_skipped: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Membership {
    Lost,
    /// In the group. It holds the time at which it last rejoined after a loss.
    Member(Option<Instant>),
}

pub(super) struct Assignments {
    pub reporter: ErrorLog,
    pub committer: Committer,
    pub joined: Gate,
    owned: Mutex<HashMap<String, HashMap<i32, Arc<Partition>>>>,
    former: Mutex<Vec<Arc<Partition>>>,
    membership: Mutex<Membership>,
    gained: AtomicBool,
}

impl Partition {
    fn new(topic: &str, number: i32) -> Self {
        Self {
            topic: topic.into(),
            number,
            ..Self::default()
        }
    }

    pub fn with<T>(&self, using: impl FnOnce(&mut Progress) -> T) -> Option<T> {
        self.progress.lock().as_mut().map(using)
    }

    /// A list of this partition alone, as librdkafka's calls take it.
    pub fn as_list(&self) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        list.add_partition(&self.topic, self.number);
        list
    }
}

pub(super) fn drain(partitions: &[Arc<Partition>], limit: Duration) {
    let until = Instant::now() + limit;
    while Instant::now() < until && partitions.iter().any(|it| !it.tasks.is_empty()) {
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Assignments {
    pub fn new(reporter: ErrorLog, joined: Gate) -> Self {
        Self {
            reporter,
            committer: Committer::default(),
            joined,
            owned: Mutex::default(),
            former: Mutex::default(),
            membership: Mutex::new(Membership::Member(None)),
            gained: AtomicBool::new(false),
        }
    }

    pub fn get(&self, topic: &str, partition: i32) -> Option<Arc<Partition>> {
        self.owned.lock().get(topic)?.get(&partition).cloned()
    }

    pub fn owned(&self) -> Vec<Arc<Partition>> {
        let owned = self.owned.lock();
        owned.values().flat_map(HashMap::values).cloned().collect()
    }

    /// The partitions that have gone elsewhere, and have work or a report outstanding.
    pub fn former(&self) -> Vec<Arc<Partition>> {
        self.former.lock().clone()
    }

    /// Drops what is left of the work on a former partition.
    pub fn forget(&self, partition: &Arc<Partition>) {
        partition.abort.cancel();
        self.former.lock().retain(|it| !Arc::ptr_eq(it, partition));
    }

    /// Whether partitions were assigned since the last call.
    pub fn take_gained(&self) -> bool {
        self.gained.swap(false, Relaxed)
    }

    pub fn is_after_outage(&self) -> bool {
        matches!(*self.membership.lock(), Membership::Member(Some(at)) if at.elapsed() < AFTER_OUTAGE)
    }

    /// Leaves the records that only wait to the next owner. Those that are being worked on go on.
    pub fn give_up(&self, client: &Client, partitions: &[Arc<Partition>]) {
        for partition in partitions {
            partition.with(Progress::leave);
            partition.recall.cancel();
        }
        // Lost partitions may have a new owner already, whose commits ours must not undo.
        let is_lost = client.assignment_lost();
        if is_lost {
            tracing::warn!(
                "a consumer has lost its partitions, and will publish the work that it has begun"
            );
            *self.membership.lock() = Membership::Lost;
        } else {
            drain(partitions, DRAIN);
        }
        for partition in partitions {
            if let Some(topic) = self.owned.lock().get_mut(&*partition.topic) {
                topic.remove(&partition.number);
            }
        }
        let is_idle = partitions.iter().all(|it| it.tasks.is_empty());
        if is_lost || !self.committer.commit(client, partitions) || !is_idle {
            let begun = partitions.iter().filter(|it| it.progress.lock().is_some());
            self.former.lock().extend(begun.cloned());
        }
    }

    fn take_up(&self, client: &Client, partitions: &TopicPartitionList) {
        for at in partitions.elements() {
            let partition = Arc::new(Partition::new(at.topic(), at.partition()));
            let mut owned = self.owned.lock();
            let topic = owned.entry(at.topic().to_owned()).or_default();
            topic.insert(at.partition(), partition);
        }
        // librdkafka remembers a pause from an earlier assignment.
        if let Err(error) = client.resume(partitions) {
            tracing::warn!("cannot resume assigned partitions: {error}");
        }
        self.gained.store(true, Relaxed);
    }
}

impl ConsumerContext for Assignments {
    fn pre_rebalance(&self, client: &Client, rebalance: &Rebalance<'_>) {
        // librdkafka pauses all partitions during a rebalance.
        for partition in self.owned() {
            partition.may_have_skipped.store(true, Relaxed);
        }
        if let Rebalance::Revoke(partitions) = rebalance {
            let leaving: Vec<_> = partitions
                .elements()
                .iter()
                .filter_map(|at| self.get(at.topic(), at.partition()))
                .collect();
            self.give_up(client, &leaving);
        }
    }

    fn post_rebalance(&self, client: &Client, rebalance: &Rebalance<'_>) {
        let Rebalance::Assign(partitions) = rebalance else {
            return;
        };
        if partitions.count() > 0 {
            self.take_up(client, partitions);
        }
        let mut membership = self.membership.lock();
        if *membership == Membership::Lost {
            *membership = Membership::Member(Some(Instant::now()));
        }
        self.joined.open();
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
