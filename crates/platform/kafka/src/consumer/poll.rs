//! The thread that polls.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::assignment::{Partition, drain};
use super::commit::Commit;
use super::handover::Handover;
use super::progress::{Progress, Status};
use super::task::{Task, Worker};
use super::window::Window;
use super::{Consumer, Handler, RecordPermit, committer};
use crate::dead_letters::DeadLetters;
use crate::{KeyedQueue, Record, TraceLog, metrics};

const TICK: Duration = Duration::from_millis(100);
/// Pausing throws the prefetched records away, so a window that is full only briefly is waited out.
const PAUSE_AFTER: Duration = Duration::from_secs(1);
/// The most bytes of records in a window, whatever their number.
const WINDOW_BYTES: usize = 16 << 20;
/// Records that wait for a former owner have a window of their own, so that all others pass them.
const HELD: (u32, usize) = (16_384, 64 << 20);
/// How long a stopping consumer that has no work left waits for Kafka to take its reports.
const LAST_REPORTS: Duration = Duration::from_secs(5);

pub(super) struct Loop<H> {
    consumer: Consumer,
    worker: Arc<Worker<H>>,
    held: Arc<Window>,
    lines: KeyedQueue,
    runtime: Handle,
}

impl<H: Handler> Loop<H> {
    pub fn new(consumer: Consumer, handler: H, trace: TraceLog, runtime: Handle) -> Self {
        Self {
            worker: Arc::new(Worker {
                handler,
                dead_letters: DeadLetters::new(&consumer.kafka, trace),
                window: Window::new(consumer.subscription.window, WINDOW_BYTES),
            }),
            held: Window::new(HELD.0, HELD.1),
            consumer,
            lines: KeyedQueue::default(),
            runtime,
        }
    }

    pub fn run(self) -> Result<()> {
        let (client, end) = (&*self.consumer.client, CancellationToken::new());
        std::thread::scope(|threads| {
            threads.spawn(|| client.context().committer.run(client, &end));
            let Consumer {
                kafka,
                subscription,
                ..
            } = &self.consumer;
            let handover = Handover::new(kafka, client.context(), &subscription.group);
            threads.spawn(|| handover.run(&end));
            let _ending = end.drop_guard_ref();
            self.consume()?;
            self.stop()
        })
    }

    fn consume(&self) -> Result<()> {
        let Consumer { client, kafka, .. } = &self.consumer;
        let (mut paused, mut polled, mut checked) = (false, Instant::now(), Instant::now());
        while !kafka.lifecycle.stopping().is_cancelled() {
            let room = self.worker.window.has_room_within(TICK)
                && self.held.has_room_within(TICK)
                && kafka.throttle().allows_within(TICK)
                && kafka.can_publish_within(TICK);
            if !room && !paused && polled.elapsed() < PAUSE_AFTER {
                continue;
            }
            let gained = client.context().take_gained();
            if gained {
                self.worker.handler.assigned();
            }
            if gained || room == paused || checked.elapsed() >= TICK {
                (paused, checked) = (!room, Instant::now());
                for partition in client.context().owned() {
                    let is_full = partition.with(Progress::is_full) == Some(true);
                    self.set_paused(&partition, paused || is_full);
                }
            }
            if let Some(message) = self.poll(if paused { Duration::ZERO } else { TICK })? {
                self.begin(&message);
            }
            polled = Instant::now();
        }
        Ok(())
    }

    fn poll(&self, limit: Duration) -> Result<Option<BorrowedMessage<'_>>> {
        match self.consumer.client.poll(limit).transpose() {
            Ok(message) => Ok(message),
            Err(KafkaError::MessageConsumptionFatal(code)) => {
                bail!("the consumer failed for good: {code}")
            }
            Err(error) => {
                let complaint = format!("{}: {error}", self.consumer.subscription.group);
                self.consumer.kafka.settings.reporter.complain(&complaint);
                Ok(None)
            }
        }
    }

    /// Hands the partitions to the other members at once, and finishes the work in flight.
    fn stop(&self) -> Result<()> {
        let Consumer { client, kafka, .. } = &self.consumer;
        let (assignments, grace) = (client.context(), kafka.lifecycle.grace());
        let (cut_at, mut until) = (Instant::now() + grace, None);
        assignments.give_up(client, &assignments.owned());
        if assignments.former().is_empty() {
            return Ok(());
        }
        let records: usize = assignments.former().iter().map(|it| it.tasks.len()).sum();
        tracing::info!(
            group = self.consumer.subscription.group,
            records,
            "finishing the work in flight"
        );
        client.unsubscribe();
        while until.is_none_or(|until| Instant::now() < until) {
            self.poll(TICK / 2)?;
            let former = assignments.former();
            if former.is_empty() {
                break;
            }
            if Instant::now() >= cut_at {
                former.iter().for_each(|it| it.abort.cancel());
                drain(&former, TICK);
            }
            if former.iter().all(|it| it.tasks.is_empty()) {
                until.get_or_insert(Instant::now() + LAST_REPORTS);
            }
        }
        Ok(())
    }

    fn set_paused(&self, partition: &Arc<Partition>, paused: bool) {
        if partition.is_paused.swap(paused, Relaxed) == paused {
            return;
        }
        let (client, one) = (&self.consumer.client, partition.as_list());
        let done = if paused {
            partition.may_have_skipped.store(true, Relaxed);
            client.pause(&one)
        } else {
            client.resume(&one)
        };
        let (topic, number) = (&*partition.topic, partition.number);
        match done {
            Ok(()) if paused => tracing::debug!(topic, number, "paused a partition"),
            Ok(()) => tracing::debug!(topic, number, "resumed a partition"),
            Err(error) => tracing::warn!(paused, "cannot pause or resume: {error}"),
        }
    }

    fn begin(&self, message: &BorrowedMessage<'_>) {
        let (assignments, offset) = (self.consumer.client.context(), message.offset());
        let Some(partition) = assignments.get(message.topic(), message.partition()) else {
            return;
        };
        if partition.progress.lock().is_none() && !self.load(&partition, offset) {
            return;
        }
        let read = partition.with(|progress| {
            let timestamp = message.timestamp().to_millis();
            if progress.is_repeat(offset, timestamp) {
                return None;
            }
            if !progress.read(offset) {
                *progress = Progress::new(fastrand::u32(..), Commit::plain(offset), false);
                progress.is_repeat(offset, timestamp);
                progress.read(offset);
            }
            let (status, is_shared) = (progress.status(offset), progress.awaits_claims());
            Some((progress.id(), status, is_shared, progress.is_full()))
        });
        let Some((progress, status, is_shared, is_full)) = read.flatten() else {
            return;
        };
        if is_full {
            self.set_paused(&partition, true);
        }
        if status == Status::Finished {
            return;
        }
        self.consumer.kafka.throttle().count();
        let record = Record::copy(partition.topic.clone(), message);
        metrics::CONSUMED.with_label_values(&[&*record.topic]).inc();
        let place = record
            .order_key()
            .map(|key| self.lines.join((&record.topic, key)));
        let is_held = status == Status::Claimed
            || (is_shared && place.as_ref().is_some_and(|it| !it.is_reached()));
        let window = if is_held {
            &self.held
        } else {
            &self.worker.window
        };
        let permit = RecordPermit {
            place,
            share: Some(window.take(record.bytes())),
            recall: partition.recall.clone(),
        };
        let (worker, tracked) = (self.worker.clone(), partition.tasks.token());
        let abort = partition.abort.clone();
        let task = Task {
            partition,
            progress,
            record,
            permit,
            is_held,
        };
        self.runtime.spawn(async move {
            // Boxed, since the runtime would copy all its kilobytes as the task begins and ends.
            abort.run_until_cancelled(Box::pin(task.run(&worker))).await;
            drop(tracked);
        });
    }

    /// Loads earlier owners' progress from the commit. Returns false if the record at `first` is to
    /// be skipped, since it will be delivered again.
    fn load(&self, partition: &Arc<Partition>, first: i64) -> bool {
        let Consumer { client, kafka, .. } = &self.consumer;
        let commit = loop {
            match committer::read(client, partition) {
                Ok(commit) => break commit,
                Err(_) if kafka.lifecycle.stopping().is_cancelled() => return false,
                Err(error) => {
                    let complaint = format!("cannot read a commit, and will try again: {error}");
                    kafka.settings.reporter.complain(&complaint);
                    std::thread::sleep(TICK);
                }
            }
        };
        let committed = commit.as_ref().map(|commit| commit.offset);
        if first > committed.unwrap_or(0) && partition.may_have_skipped.swap(false, Relaxed) {
            let start = committed.map_or(Offset::Beginning, Offset::Offset);
            if let Err(error) = client.seek(&partition.topic, partition.number, start, None) {
                kafka
                    .lifecycle
                    .fail(anyhow::Error::from(error).context("cannot seek"));
            }
            return false;
        }
        let commit = commit.unwrap_or_else(|| Commit::plain(first));
        let after_outage = client.context().is_after_outage();
        *partition.progress.lock() = Some(Progress::new(fastrand::u32(..), commit, after_outage));
        // The claim is stored first, so that its work is waited for if Kafka goes away at once.
        client
            .context()
            .committer
            .commit(client, std::slice::from_ref(partition));
        true
    }
}
