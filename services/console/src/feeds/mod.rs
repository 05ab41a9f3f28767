//! Recent history, kept in memory. Every replica reads all feeds, and none of them delays start-up.

mod activity;
mod dead_letters;
mod findings;
mod gauges;
mod queues;
mod recent;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use thymus_coordination::Rule;
use thymus_core::{Millis, now};
use thymus_kafka::{Access, Record, Start, Tail, Tailed, until_ready};
use thymus_messages::{MetricSample, TraceEvent, TraceKind};
use thymus_runtime::Health;

pub(crate) use self::activity::{Activity, Span};
use self::dead_letters::RecentDeadLetters;
pub(crate) use self::dead_letters::{MOST_LETTERS, read_letter};
use self::gauges::Gauges;
use self::queues::Queues;
use self::recent::Recent;
pub(crate) use self::recent::is_routine;
use crate::Console;

/// How far back counts and charts go.
pub(crate) const WINDOW: Millis = 600_000;
/// The time that one point of a chart covers.
pub(crate) const SLOT: Millis = 5000;

/// Longer than a replica takes to tell of a name that has just come into use.
pub(crate) const NEXT_STATS: Duration = Duration::from_millis(1500);
/// So that a real dead letter is found behind those of a stress test.
const LETTERS_READ_BACK: i64 = 200_000;

pub(crate) struct Feeds {
    pub activity: Mutex<Activity>,
    pub gauges: Mutex<Gauges>,
    pub recent: Mutex<Recent>,
    pub letters: Mutex<RecentDeadLetters>,
    pub queues: Queues,
}

impl Feeds {
    pub fn new(rules: &[Rule]) -> Self {
        Self {
            activity: Mutex::default(),
            gauges: Mutex::new(Gauges::new(rules, now())),
            recent: Mutex::default(),
            letters: Mutex::default(),
            queues: Queues::default(),
        }
    }
}

/// When `record` was written. A producer's clock may be ahead.
fn written(record: &Record) -> Millis {
    let at = record.timestamp.and_then(|at| Millis::try_from(at).ok());
    at.unwrap_or(Millis::MAX).min(now())
}

impl Console {
    pub(crate) fn follow_feeds(self: &Arc<Self>) {
        let lifecycle = self.kafka.lifecycle();
        lifecycle.background("call stats", self.clone().follow_call_stats());
        lifecycle.background("samples", self.clone().follow_samples());
        lifecycle.background("trace log", self.clone().follow_trace());
        lifecycle.background("dead letters", self.clone().follow_letters());
        lifecycle.background("queues", self.clone().measure_queues());
        lifecycle.background("changes", self.clone().follow_changes());
    }

    /// Follows `topic`, and waits out Kafka's outages.
    pub(crate) async fn tail(&self, topic: String, start: Start) -> Tail {
        let group = crate::group(self.kafka.topics());
        let gate = Health::default().gate(&topic, "opening it");
        let open = || {
            Tail::open(
                &self.kafka,
                &self.cluster,
                &group,
                vec![topic.clone()],
                start,
            )
        };
        until_ready(&gate, open).await
    }

    async fn follow_call_stats(self: Arc<Self>) -> Result<()> {
        let topic = thymus_fleet::call_stats::topic(self.kafka.topics(), Access::Read).name;
        // The spend may have been saved long before this start.
        let mut tail = self.tail(topic, Start::Beginning).await;
        loop {
            let Tailed::Record(record) = tail.next().await? else {
                self.spend.note_caught_up();
                continue;
            };
            let value = record.value.as_deref().unwrap_or_default();
            let (Ok(stats), at) = (serde_json::from_slice(value), written(&record)) else {
                continue;
            };
            // Every console must give a report the same time, whatever its own clock says.
            self.spend
                .take(&stats, record.timestamp.map_or(at, i64::unsigned_abs));
            if at + WINDOW > now() {
                self.feeds.activity.lock().take(stats, at);
            }
        }
    }

    async fn follow_samples(self: Arc<Self>) -> Result<()> {
        let (topic, codec) = (self.kafka.topics().metrics(), self.kafka.codec());
        let mut tail = self.tail(topic, Start::Last(20_000)).await;
        loop {
            if let Tailed::Record(record) = tail.next().await?
                && written(&record) + WINDOW > now()
                && let Ok(sample) = codec.decode::<MetricSample>(&record).await
            {
                let sample = MetricSample {
                    metric: self.redacted(sample.metric),
                    subject: sample.subject.map(|subject| self.redacted(subject)),
                    ..sample
                };
                self.feeds.gauges.lock().take(&sample, written(&record));
            }
        }
    }

    async fn follow_trace(self: Arc<Self>) -> Result<()> {
        let topic = self.kafka.topics().trace();
        let mut tail = self.tail(topic, Start::Last(2000)).await;
        loop {
            let Tailed::Record(record) = tail.next().await? else {
                continue;
            };
            let Some(event) = self.trace_event(&record).await else {
                continue;
            };
            if event.kind == TraceKind::OverrideApplied.as_str() {
                self.note_outcome(&event).await;
            }
            if let Some(id) = self.override_missed_by(&event) {
                self.note_too_late(&id).await;
            }
            if self.feeds.recent.lock().take(event) {
                self.note_change();
            }
        }
    }

    /// Decodes an event, unless it is larger than any that thymus writes. This bounds memory.
    pub(crate) async fn trace_event(&self, record: &Record) -> Option<TraceEvent> {
        const EVENT_BYTES: usize = 8 << 10;
        record
            .value
            .as_ref()
            .filter(|value| value.len() <= EVENT_BYTES)?;
        self.kafka.codec().decode(record).await.ok()
    }

    async fn follow_letters(self: Arc<Self>) -> Result<()> {
        let topic = self.kafka.topics().dead_letters();
        let mut tail = self.tail(topic, Start::Last(LETTERS_READ_BACK)).await;
        loop {
            match tail.next().await? {
                Tailed::Record(record) => self.feeds.letters.lock().take(read_letter(&record)),
                Tailed::CaughtUp => self.feeds.letters.lock().is_current = true,
            }
        }
    }

    async fn follow_changes(self: Arc<Self>) -> Result<()> {
        let mut locks = self.tripwire.locks();
        let mut leases = self.leases.orders();
        let mut overrides = self.overrides.in_force.clone();
        loop {
            tokio::select! {
                changed = locks.changed() => changed?,
                changed = leases.changed() => changed?,
                changed = overrides.changed() => changed?,
            }
            self.note_change();
        }
    }
}
