//! One lane's parked topic, and its capacity for tasks that run straight from the task topics.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use parking_lot::Mutex;
use thymus_core::{Quota, QuotaPermit};
use thymus_faults::EXPERIMENT_HEADER;
use thymus_kafka::consumer::GroupProgress;
use thymus_kafka::{Kafka, KeyedQueue, Outgoing, Producer, Record};
use thymus_llm::ChatRequest;
use thymus_messages::{Privacy, Task};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::backlog::{Backlog, KeySnapshot};
use crate::capacity::MemoryLimit;
use crate::metrics;
use crate::policy::Lane;
use crate::reason::Reason;
use crate::run::Run;

/// A parked record is the task's own key and value. These headers hold what its first reading settled.
const ID: &str = "thymus-id";
const AGENT: &str = "thymus-agent";
const DEADLINE: &str = "thymus-deadline";
const TICKET: &str = "thymus-ticket";
const FORCED_LOCAL: &str = "thymus-grounded";
const MOVES: &str = "thymus-moves";
const SINCE: &str = "thymus-since";
const RESULT_TOPIC: &str = "thymus-result-topic";
/// These are read like a sender's own headers, which are not copied.
const PRIVACY: &str = "thymus-privacy";
const CRITICAL: &str = "thymus-critical";
const SESSION: &str = "thymus-session";

/// Replicas with different configs may disagree on a task's lane, and would pass it back and forth.
const MOST_MOVES: u32 = 4;

/// After one task has waited in vain, the next ones do not wait for this long.
const CONGESTION: Duration = Duration::from_secs(1);
const CHECK_EVERY: Duration = Duration::from_millis(500);

pub(super) struct Parking {
    lane: Lane,
    topic: String,
    producer: Producer,
    progress: GroupProgress,
    backlog: Mutex<Backlog>,
    /// The tasks of a key go to the producer in the order of their tickets.
    writing: KeyedQueue,
    pub room: MemoryLimit,
    /// The part of the lane's capacity that waiting tasks may use.
    waiting: Quota,
    /// How much of that an agent may have for tasks whose deadlines are far off.
    non_urgent_share: usize,
    /// When this replica last got partitions of the topic.
    assigned_at: Mutex<Instant>,
    congested_until: Mutex<Instant>,
}

/// Gives a parked task back the id, agent and deadline that it had.
pub(super) fn restore(task: &mut Task, record: &Record) {
    task.id = record.header_as(ID).or(task.id.take());
    task.agent = record.header_as(AGENT).or(task.agent.take());
    task.deadline = record.header_as::<Timestamp>(DEADLINE).or(task.deadline);
}

/// The agent's own result topic, if the parked task came by the agent's task topic.
pub(super) fn result_topic(record: &Record) -> Option<String> {
    record.header_as(RESULT_TOPIC)
}

/// Why the cloud had been ruled out for a parked task, if not for its content.
pub(super) fn forced_local_reason(record: &Record) -> Option<Reason> {
    record.header_as(FORCED_LOCAL).map(Reason::from_stored)
}

/// When a task was first published. A producer's clock may be ahead.
pub(super) fn since(record: &Record, is_parked: bool) -> Timestamp {
    let written = || Timestamp::from_millisecond(record.timestamp?).ok();
    let read = Timestamp::now() - record.received.elapsed();
    is_parked
        .then(|| record.header_as(SINCE))
        .flatten()
        .or_else(written)
        .map_or(read, |at| at.min(read))
}

pub(super) fn may_move(record: &Record) -> bool {
    moves(record) < MOST_MOVES
}

fn moves(record: &Record) -> u32 {
    record.header_as(MOVES).unwrap_or(0)
}

impl Parking {
    pub fn start(
        kafka: &Kafka,
        lane: Lane,
        progress: GroupProgress,
        window: u32,
        room: MemoryLimit,
    ) -> Arc<Self> {
        let this = Arc::new(Self {
            lane,
            topic: super::parked_topic(kafka.topics(), lane),
            producer: kafka.producer().clone(),
            progress,
            backlog: Mutex::new(Backlog::new(fastrand::u64(..1 << 62))),
            writing: KeyedQueue::default(),
            room,
            waiting: Quota::new(window as usize / 2),
            non_urgent_share: window as usize / 32,
            assigned_at: Mutex::new(Instant::now()),
            congested_until: Mutex::new(Instant::now()),
        });
        kafka
            .lifecycle()
            .background("parked backlog", this.clone().follow_backlog());
        this
    }

    /// How long a task may wait: until `limit`, or not at all while the lane is congested.
    pub fn wait_policy(&self, limit: Instant) -> Instant {
        let now = Instant::now();
        if now < *self.congested_until.lock() {
            now
        } else {
            limit
        }
    }

    pub fn note_congestion(&self) {
        let (now, mut until) = (Instant::now(), self.congested_until.lock());
        if now >= *until {
            *until = now + CONGESTION;
        }
    }

    /// Lets a task wait in memory, if its agent has few that do.
    pub fn allow_wait(&self, run: &Run<ChatRequest>, is_urgent: bool) -> Option<QuotaPermit> {
        let most = if is_urgent {
            usize::MAX
        } else {
            self.non_urgent_share
        };
        let weight = thymus_kafka::weight(run.bytes) as usize;
        self.waiting
            .try_take_within(&run.job.options.agent, weight, most)
    }

    pub fn note_assignment(&self) {
        *self.assigned_at.lock() = Instant::now();
    }

    /// Before this, the queue may have moved unseen on another replica.
    pub fn assigned_at(&self) -> Instant {
        *self.assigned_at.lock()
    }

    pub fn watch(&self, record: &Record) -> Option<KeyOrder<'_>> {
        let key = record.order_key()?;
        Some(KeyOrder(self, self.backlog.lock().watch(key)))
    }

    /// Notes that this replica has queued a parked record to run.
    pub fn take_up(&self, record: &Record) {
        if let Some((key, ticket)) = record.order_key().zip(record.header_as(TICKET)) {
            self.backlog.lock().take_up(key, ticket);
        }
    }

    /// Parks a task. `queued` runs as soon as it has its place in the order, ahead of the acknowledgement.
    ///
    /// Returns false if the topic cannot take a record so large, or if `unless` is bound.
    pub async fn park(
        &self,
        record: &Record,
        run: &Run<ChatRequest>,
        since: Timestamp,
        unless: Option<&KeyOrder<'_>>,
        queued: impl FnOnce(),
    ) -> bool {
        let options = &run.job.options;
        let (ticket, mut place) = {
            let mut backlog = self.backlog.lock();
            if unless.is_some_and(|watch| backlog.is_bound(&watch.1)) {
                return false;
            }
            record
                .order_key()
                .map(|key| (AckGuard(self, backlog.park(key)), self.writing.join(key)))
                .unzip()
        };
        let mut parked = Outgoing::new(&self.topic, record.order_key(), record.value.as_deref())
            .with_schema_of(record)
            .header(ID, options.id.as_str())
            .header(AGENT, options.agent.as_str())
            .header(SINCE, since.to_string())
            .header(MOVES, moves(record).saturating_add(1).to_string())
            .traced(run.trace.onward());
        let experiment = || record.header_as(EXPERIMENT_HEADER).unwrap_or_default();
        let forced_local = run.forced_local_reason.as_ref();
        let is_local = options.privacy == Privacy::Local;
        for (name, value) in [
            (DEADLINE, options.deadline.map(|at| at.to_string())),
            (EXPERIMENT_HEADER, options.from_chaos.then(experiment)),
            (FORCED_LOCAL, forced_local.map(Reason::text)),
            (RESULT_TOPIC, options.result_topic.clone()),
            (PRIVACY, is_local.then(|| Privacy::Local.to_string())),
            (CRITICAL, options.critical.then(|| true.to_string())),
            (TICKET, ticket.as_ref().map(|ticket| ticket.1.to_string())),
        ] {
            if let Some(value) = value {
                parked = parked.header(name, value);
            }
        }
        for session in &options.sessions {
            parked = parked.header(SESSION, session.as_str());
        }
        if let Some(place) = &mut place {
            place.reached().await;
        }
        let pending = self.producer.enqueue(parked).await;
        drop(place);
        queued();
        let written = pending.acknowledged().await.is_ok();
        if written {
            metrics::PARKED
                .with_label_values(&[self.lane.as_str()])
                .inc();
        }
        written
    }

    /// Handles partitions from another replica, which may have parked tasks with their keys. It
    /// blocks.
    pub fn inherit(&self) {
        let ends = self.progress.ends();
        if !matches!(ends.and_then(|ends| self.progress.behind(&ends)), Ok(0)) {
            self.backlog.lock().assume_all_parked();
        }
    }

    /// Follows the group's commits, the only sign that other replicas have finished parked tasks.
    async fn follow_backlog(self: Arc<Self>) -> Result<()> {
        loop {
            sleep(CHECK_EVERY).await;
            let Some(written) = Some(self.backlog.lock())
                .filter(|backlog| !backlog.is_empty())
                .map(|backlog| backlog.written())
            else {
                continue;
            };
            let progress = self.progress.clone();
            let Ok(ends) = spawn_blocking(move || progress.ends()).await? else {
                continue;
            };
            let ends = Arc::new(ends);
            loop {
                let (progress, ends) = (self.progress.clone(), ends.clone());
                if matches!(spawn_blocking(move || progress.behind(&ends)).await?, Ok(0)) {
                    break;
                }
                sleep(CHECK_EVERY).await;
            }
            self.backlog.lock().drained(written);
        }
    }
}

/// A task's view of the other tasks with its key.
///
/// While the task holds its key, those tasks are earlier, and if one is parked it must be parked
/// too. After it releases the key they are later, and if one is parked or waits, it must stay in
/// memory.
pub(super) struct KeyOrder<'a>(&'a Parking, KeySnapshot);

impl KeyOrder<'_> {
    pub fn is_bound(&self) -> bool {
        self.0.backlog.lock().is_bound(&self.1)
    }

    /// Keeps earlier tasks from being parked, so this one can wait in memory. False if it must
    /// park.
    pub fn settle(&self) -> bool {
        let mut backlog = self.0.backlog.lock();
        let free = !backlog.is_bound(&self.1);
        if free {
            backlog.settle(&self.1);
        }
        free
    }
}

impl Drop for KeyOrder<'_> {
    fn drop(&mut self) {
        self.0.backlog.lock().unwatch(&self.1);
    }
}

/// Ends a ticket's wait for its acknowledgement, also when the task is dropped.
struct AckGuard<'a>(&'a Parking, u64);

impl Drop for AckGuard<'_> {
    fn drop(&mut self) {
        self.0.backlog.lock().acknowledge(self.1);
    }
}
