//! The thread that polls, and the task that each record runs in.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures_util::FutureExt;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};
use thymus_messages::{BadMessage, ErrorCode};
use tokio::runtime::Handle;

use super::assignment::{Owned, safe_offsets};
use super::window::Window;
use super::{Consumer, Handler, Turn, Unfinished};
use crate::dead_letters::DeadLetters;
use crate::{Lines, Record, TraceLog, metrics};

const TICK: Duration = Duration::from_millis(100);
/// Pausing throws the prefetched records away, so a window that is full only briefly is waited out.
const PAUSE_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Loop<H> {
    consumer: Consumer,
    work: Arc<(H, DeadLetters)>,
    window: Arc<Window>,
    lines: Lines,
    runtime: Handle,
}

impl<H: Handler> Loop<H> {
    pub fn new(consumer: Consumer, handler: H, trace: TraceLog, runtime: Handle) -> Self {
        let work = Arc::new((handler, DeadLetters::new(&consumer.kafka, trace)));
        Self {
            window: Window::new(consumer.subscription.window),
            consumer,
            work,
            lines: Lines::default(),
            runtime,
        }
    }

    pub fn run(self) -> Result<()> {
        let (client, lifecycle) = (&self.consumer.client, &self.consumer.kafka.lifecycle);
        let (mut paused, mut polled, mut stored) = (false, Instant::now(), Instant::now());
        while !lifecycle.stopping().is_cancelled() {
            if stored.elapsed() >= TICK {
                self.store_offsets();
                stored = Instant::now();
            }
            let room = self.window.has_room_within(TICK)
                && self.consumer.kafka.throttle().allows_within(TICK);
            if !room && !paused && polled.elapsed() < PAUSE_AFTER {
                continue;
            }
            if room == paused {
                paused = !room;
                self.set_paused(paused);
            }
            match client.poll(if paused { Duration::ZERO } else { TICK }) {
                Some(Ok(message)) => self.begin(&message),
                Some(Err(KafkaError::MessageConsumptionFatal(code))) => {
                    bail!("the consumer failed for good: {code}")
                }
                Some(Err(error)) => self
                    .consumer
                    .kafka
                    .settings
                    .reporter
                    .complain(&format!("{}: {error}", self.consumer.subscription.group)),
                None => {}
            }
            polled = Instant::now();
            if client.context().take_gained() {
                self.work.0.assigned();
                if paused {
                    self.set_paused(true);
                }
            }
        }
        client
            .context()
            .give_up(client, &client.context().all(), lifecycle.grace());
        Ok(())
    }

    /// The client commits stored offsets in the background.
    fn store_offsets(&self) {
        let offsets = safe_offsets(&self.consumer.client.context().all());
        if offsets.count() > 0
            && let Err(error) = self.consumer.client.store_offsets(&offsets)
        {
            tracing::debug!("cannot store offsets: {error}");
        }
    }

    fn set_paused(&self, paused: bool) {
        let client = &self.consumer.client;
        let done = client.assignment().and_then(|all| {
            if paused {
                client.pause(&all)
            } else {
                client.resume(&all)
            }
        });
        if let Err(error) = done {
            tracing::warn!(paused, "cannot pause or resume: {error}");
        }
    }

    fn begin(&self, message: &BorrowedMessage<'_>) {
        let Some(owned) = self
            .consumer
            .client
            .context()
            .get(message.topic(), message.partition())
        else {
            return;
        };
        self.consumer.kafka.throttle().count();
        let record = Record::copy(owned.topic.clone(), message);
        metrics::CONSUMED.with_label_values(&[&*record.topic]).inc();
        let expected = owned.progress.lock().begin(record.offset);
        if self.consumer.in_memory {
            self.report_loss(&record, expected);
        }
        let turn = Turn {
            place: record
                .order_key()
                .map(|key| self.lines.join((&record.topic, key))),
            share: Some(self.window.take(record.weight())),
            recall: owned.recall.clone(),
        };
        let (work, running) = (self.work.clone(), owned.running.token());
        self.runtime.spawn(async move {
            // Boxed, since the runtime would copy all its kilobytes as the task begins and ends.
            let handling = Box::pin(handle(&work.0, &work.1, &owned, &record, turn));
            owned.abort.run_until_cancelled(handling).await;
            drop(running);
        });
    }

    /// The in-memory broker drops a partition's oldest records without a word.
    fn report_loss(&self, record: &Record, expected: Option<i64>) {
        let lost = record.offset - expected.unwrap_or_else(|| self.committed(record));
        if lost > 0 {
            metrics::LOST
                .with_label_values(&[&*record.topic])
                .inc_by(lost as u64);
            tracing::error!(
                topic = &*record.topic,
                lost,
                "the in-memory broker dropped unread records, since it keeps 5 MiB per partition; send more slowly, or use --kafka"
            );
        }
    }

    fn committed(&self, record: &Record) -> i64 {
        let mut partition = TopicPartitionList::new();
        partition.add_partition(&record.topic, record.partition);
        let committed = self
            .consumer
            .client
            .committed_offsets(partition, PAUSE_AFTER)
            .ok();
        match committed.and_then(|list| Some(list.elements().first()?.offset())) {
            Some(Offset::Offset(offset)) => offset,
            _ => 0,
        }
    }
}

async fn handle<H: Handler>(
    handler: &H,
    dead_letters: &DeadLetters,
    owned: &Owned,
    record: &Record,
    mut turn: Turn,
) {
    if let Some(place) = &mut turn.place {
        place.reached().await;
    }
    // A record that trips a bug would otherwise crash every replica in turn, for ever.
    let outcome = AssertUnwindSafe(handler.handle(record, &mut turn))
        .catch_unwind()
        .await
        .unwrap_or_else(|_| {
            Err(Unfinished::Bad(BadMessage::new(
                ErrorCode::Internal,
                "thymus has a bug that this record trips; please report it",
            )))
        });
    match outcome {
        Ok(()) => {}
        Err(Unfinished::Bad(bad)) => {
            turn.let_key_pass();
            Box::pin(dead_letters.publish(record, &bad)).await;
        }
        Err(Unfinished::Recalled) => return,
    }
    owned.progress.lock().finish(record.offset);
}
