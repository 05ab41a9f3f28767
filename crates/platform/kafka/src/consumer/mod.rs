//! The one consumer loop: bounded concurrent work, order kept per key, and no finished record done
//! again.
//!
//! A thread polls, and each record is handled in a task of its own. While the window is full the
//! thread pauses its partitions and keeps polling, so a handler may take as long as it needs. A
//! second thread commits: the offset of the first unfinished record, and in the commit's metadata
//! the finished ones after it. [`progress`] says how work in flight outlives a rebalance.

mod assignment;
mod commit;
mod committer;
mod handover;
mod offset_store;
mod poll;
mod progress;
mod run_lengths;
mod task;
mod window;

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::{Offset, TopicPartitionList};
use thymus_messages::BadMessage;
use thymus_runtime::Health;
use tokio_util::sync::CancellationToken;

use self::assignment::Assignments;
use crate::{Kafka, QueueTicket, Record, TraceLog};

/// Does the work for each record.
pub trait Handler: Send + Sync + 'static {
    /// Returns `Ok` only once the record's output is acknowledged, since its offset may then be
    /// committed. It waits out outages. It goes on if its partition moves, and is dropped only when
    /// a stop runs out of time, or when the new owner has taken this consumer for dead.
    fn handle(
        &self,
        record: &Record,
        permit: &mut RecordPermit,
    ) -> impl Future<Output = Result<(), Unfinished>> + Send;

    /// Runs before the first record of newly assigned partitions. It may block briefly.
    fn assigned(&self) {}
}

/// Why a handler did not finish a record.
#[derive(Debug)]
pub enum Unfinished {
    /// It is bad, and goes to the dead letters.
    Bad(BadMessage),
    /// The partition was revoked, so the record is left for its next owner.
    Recalled,
}

/// A record's share of the window and its place among those with its key.
pub struct RecordPermit {
    place: Option<QueueTicket>,
    share: Option<window::Share>,
    recall: CancellationToken,
}

impl RecordPermit {
    /// Lets the next record with this key begin, but keeps the share of the window.
    pub fn release_key(&mut self) {
        self.place = None;
    }

    /// Releases the key and the window, so that more records come in. The handler must bound its
    /// own work from then on.
    pub fn release_key_and_window(&mut self) {
        (self.place, self.share) = (None, None);
    }

    /// Gives up the share of the window, but keeps the next record with this key waiting.
    pub fn leave_window(&mut self) {
        self.share = None;
    }

    /// Resolves once a later record with this key waits for this one.
    pub fn followed(&self) -> impl Future<Output = ()> + Send + use<> {
        let followed = self.place.as_ref().map(QueueTicket::followed);
        followed.unwrap_or_default().cancelled_owned()
    }

    /// Cancelled when the partition is given up. Work that is only waiting should end then, and
    /// work that has been paid for should go on.
    pub fn recall(&self) -> CancellationToken {
        self.recall.clone()
    }
}

/// What to consume.
pub struct Subscription {
    /// The consumer group's full name.
    pub group: String,
    /// The topics.
    pub topics: Vec<String>,
    /// How many records are in flight at once. See [`Record::weight`]. They take 16 MiB at most.
    pub window: u32,
}

/// A consumer that has not begun yet.
pub struct Consumer {
    client: Arc<BaseConsumer<Assignments>>,
    kafka: Kafka,
    subscription: Subscription,
}

/// Tells how far a group has come, across all of its members.
#[derive(Clone)]
pub struct GroupProgress {
    client: Weak<BaseConsumer<Assignments>>,
    kafka: Kafka,
    topics: Vec<String>,
}

/// Where a group's partitions ended at one moment, leaving out the empty ones.
pub struct Ends(Vec<(String, i32, i64)>);

impl Consumer {
    /// Prepares a consumer. `health` stays unready until it has joined its group.
    pub fn new(kafka: &Kafka, health: &Health, subscription: Subscription) -> Result<Self> {
        let (settings, group) = (&kafka.settings, &subscription.group);
        let joined = health.gate(group, "joining the consumer group");
        let assignments = Assignments::new(settings.reporter.clone(), joined);
        Ok(Self {
            client: settings.create(&settings.member(group), assignments)?,
            kafka: kafka.clone(),
            subscription,
        })
    }

    /// A view of the group's commits.
    pub fn progress(&self) -> GroupProgress {
        GroupProgress {
            client: Arc::downgrade(&self.client),
            kafka: self.kafka.clone(),
            topics: self.subscription.topics.clone(),
        }
    }

    /// Consumes until the process stops, then finishes and commits what it can.
    pub fn run<H: Handler>(self, handler: H, trace: TraceLog) -> Result<()> {
        let topics: Vec<_> = self
            .subscription
            .topics
            .iter()
            .map(String::as_str)
            .collect();
        self.client.subscribe(&topics).context("cannot subscribe")?;
        if self.kafka.settings.has_consumer_protocol() {
            let progress = self.progress();
            std::thread::spawn(move || progress.open_once_the_group_answers());
        }
        let (lifecycle, runtime) = (
            self.kafka.lifecycle.clone(),
            tokio::runtime::Handle::current(),
        );
        lifecycle.worker("consumer", async move {
            tokio::task::spawn_blocking(move || {
                poll::Loop::new(self, handler, trace, runtime).run()
            })
            .await?
        });
        Ok(())
    }
}

impl GroupProgress {
    const MAX_WAIT: Duration = Duration::from_secs(2);

    /// Under the consumer protocol, a member that is given no partition hears nothing. So it counts
    /// as joined once it has had time for an assignment, and its group answers it. It blocks.
    fn open_once_the_group_answers(&self) {
        const TIME_FOR_ASSIGNMENT: Duration = Duration::from_secs(3);
        let mut partitions = TopicPartitionList::new();
        self.topics
            .iter()
            .for_each(|topic| _ = partitions.add_partition(topic, 0));
        loop {
            std::thread::sleep(TIME_FOR_ASSIGNMENT);
            let Some(client) = self.client.upgrade() else {
                return;
            };
            if client
                .committed_offsets(partitions.clone(), Self::MAX_WAIT)
                .is_ok()
            {
                return client.context().joined.open();
            }
        }
    }

    /// Where the partitions end now. It blocks.
    pub fn ends(&self) -> Result<Ends> {
        // A consumer's own connections are held up by its waiting fetches.
        let client = self.kafka.producer().client();
        let mut ends = Vec::new();
        for topic in &self.topics {
            let metadata = client.fetch_metadata(Some(topic), Self::MAX_WAIT)?;
            let partitions = metadata
                .topics()
                .first()
                .filter(|topic| topic.error().is_none())
                .context("the topic is unknown")?
                .partitions();
            for partition in partitions {
                let (low, high) = client.fetch_watermarks(topic, partition.id(), Self::MAX_WAIT)?;
                if high > low {
                    ends.push((topic.clone(), partition.id(), high));
                }
            }
        }
        Ok(Ends(ends))
    }

    /// How many records before `ends` the group has not committed. It blocks.
    pub fn behind(&self, ends: &Ends) -> Result<u64> {
        if ends.0.is_empty() {
            return Ok(0);
        }
        let mut partitions = TopicPartitionList::new();
        for (topic, partition, _) in &ends.0 {
            partitions.add_partition(topic, *partition);
        }
        let committed = self
            .client
            .upgrade()
            .context("the consumer has stopped")?
            .committed_offsets(partitions, Self::MAX_WAIT)?;
        let behind = ends.0.iter().map(|(topic, partition, end)| {
            match committed
                .find_partition(topic, *partition)
                .map(|at| at.offset())
            {
                Some(Offset::Offset(offset)) => (end - offset).max(0) as u64,
                _ => *end as u64,
            }
        });
        Ok(behind.sum())
    }
}
