//! Writes records, and waits out outages until each is acknowledged.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rdkafka::client::Client;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::future_producer::{Delivery, FutureProducerContext};
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord, Producer as _};
use thymus_runtime::{Lifecycle, TraceParent};

use crate::error_log::ErrorLog;
use crate::retry::Backoff;
use crate::settings::Settings;
use crate::topics::RECORD_BYTES;
use crate::write_health::{SET_THE_CLOCK, WriteHealth};
use crate::{Position, Topics, metrics};

/// A slower acknowledgement is too imprecise for comparing clocks.
const CLOCK_ROUND_TRIP: Duration = Duration::from_secs(30);

/// A record to be written.
#[derive(Clone)]
pub struct Outgoing<'a> {
    topic: &'a str,
    partition: Option<i32>,
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
    headers: Vec<(&'a str, Vec<u8>)>,
    timestamp: Option<i64>,
}

impl<'a> Outgoing<'a> {
    /// A record with no headers. A `value` of `None` is a tombstone.
    pub fn new(topic: &'a str, key: Option<&'a [u8]>, value: Option<&'a [u8]>) -> Self {
        Self {
            topic,
            partition: None,
            key,
            value,
            headers: Vec::new(),
            timestamp: None,
        }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: &'a str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Continues a trace.
    #[must_use]
    pub fn traced(self, parent: Option<TraceParent>) -> Self {
        match parent {
            Some(parent) => self.header(TraceParent::HEADER, parent.to_string()),
            None => self,
        }
    }

    /// Sets the timestamp, in milliseconds since 1970. Retention counts from it.
    #[must_use]
    pub fn written_at(self, timestamp: Option<i64>) -> Self {
        Self { timestamp, ..self }
    }

    /// Sets the partition, instead of deriving it from the key.
    #[must_use]
    pub fn partition(self, partition: i32) -> Self {
        Self {
            partition: Some(partition),
            ..self
        }
    }
}

/// Why a record was not written.
#[derive(Debug, thiserror::Error)]
pub enum PublishError {
    /// It can never fit the topic.
    #[error("the record is larger than the topic's max.message.bytes")]
    TooLarge,
    /// The cluster refused it for now, as when the topic or an ACL is missing.
    #[error("{0}")]
    Refused(String),
}

#[derive(Clone, Copy)]
pub(crate) enum Pace {
    /// Sends at once.
    Prompt,
    /// Waits a moment, so that a stream of records shares requests.
    Gathering,
    /// Gathers and compresses records that nobody waits for.
    Bulk,
}

/// An idempotent producer. Clones share it.
#[derive(Clone)]
pub struct Producer {
    inner: Arc<FutureProducer<ErrorLog>>,
    reporter: ErrorLog,
    topics: Arc<Topics>,
    writes: Arc<WriteHealth>,
}

/// A record that has its place in the partition's order, and no acknowledgement yet.
pub struct Pending<'a> {
    producer: &'a Producer,
    record: Outgoing<'a>,
    receipt: Receipt,
}

/// The cluster's first answer to a record, which is not sent again.
pub struct Receipt(Result<DeliveryFuture, KafkaError>);

impl Producer {
    pub(crate) fn new(settings: &Settings, pace: Pace, lifecycle: &Lifecycle) -> Result<Self> {
        let (linger, compression, queue_kb) = match pace {
            Pace::Prompt => ("0", "none", "32768"),
            Pace::Gathering => ("5", "none", "32768"),
            Pace::Bulk => ("100", "lz4", "8192"),
        };
        let defaults = [
            ("enable.idempotence", "true"),
            // Java's partitioner, so that a key lands in the same partition whoever writes it.
            ("partitioner", "murmur2_random"),
            ("linger.ms", linger),
            ("compression.type", compression),
            // Giving up and sending again would break the order, and could repeat the record.
            ("message.timeout.ms", "0"),
            ("message.max.bytes", &RECORD_BYTES.to_string()),
            ("queue.buffering.max.kbytes", queue_kb),
            ("queue.buffering.max.messages", "20000"),
            ("topic.metadata.propagation.max.ms", "5000"),
        ];
        let reporter = settings.reporter.clone();
        let inner = settings.create(&settings.client("producer", &defaults), reporter.clone())?;
        let this = Self {
            inner,
            reporter,
            topics: Arc::new(settings.topics.clone()),
            writes: settings.writes.clone(),
        };
        let (flushed, grace) = (this.clone(), lifecycle.grace());
        lifecycle.closer(async move { flushed.flush(grace).await });
        Ok(this)
    }

    pub(crate) fn client(&self) -> &Client<FutureProducerContext<ErrorLog>> {
        self.inner.client()
    }

    /// A partition's first offset and its end. It blocks.
    pub(crate) fn watermarks(
        &self,
        topic: &str,
        partition: i32,
        max_wait: Duration,
    ) -> KafkaResult<(i64, i64)> {
        let ask = || self.client().fetch_watermarks(topic, partition, max_wait);
        // If the leader that it knows has left the cluster, librdkafka looks for another only at
        // its next periodic refresh, which is minutes away.
        ask().or_else(|_| {
            self.client().fetch_metadata(Some(topic), max_wait)?;
            ask()
        })
    }

    /// Dropping a producer discards what it has not sent.
    async fn flush(&self, limit: Duration) {
        let inner = self.inner.clone();
        let _ = tokio::task::spawn_blocking(move || inner.flush(limit)).await;
    }

    /// Writes `record`, however long the cluster is away or refuses it. It fails only if it is too large.
    pub async fn publish(&self, record: Outgoing<'_>) -> Result<(), PublishError> {
        self.enqueue(record).await.acknowledged().await
    }

    /// Like `publish`, but returns the record's position.
    pub async fn publish_at(&self, record: Outgoing<'_>) -> Result<Position, PublishError> {
        self.enqueue(record).await.placed().await
    }

    /// Sends `record` once, and checks this machine's clock against the reply. A topic with
    /// `LogAppendTime` gives the broker's time. Any other only refuses a timestamp that is far off.
    pub async fn publish_and_compare_clocks(&self, record: Outgoing<'_>) {
        let (topic, sent) = (record.topic, Instant::now());
        let kafka_now = match self.enqueue(record).await.receipt.delivery().await {
            Ok(delivery) => delivery.timestamp.to_millis(),
            Err(error) => {
                let is_clock = is_bad_timestamp(&error);
                let refusal = self.failure(topic, error);
                if is_clock {
                    return self.writes.mark_clock_unverified(&refusal.to_string());
                }
                None
            }
        };
        let kafka_now = kafka_now.filter(|_| sent.elapsed() < CLOCK_ROUND_TRIP);
        if let Some(why) = self.writes.compare_clock(kafka_now) {
            self.reporter.complain(&why);
        }
    }

    pub(crate) fn is_clock_right(&self) -> bool {
        self.writes.is_clock_right()
    }

    /// Counts and logs a failed write, and classifies the error.
    fn failure(&self, topic: &str, error: KafkaError) -> PublishError {
        metrics::PUBLISH_ERRORS.with_label_values(&[topic]).inc();
        let complaint = match error.rdkafka_error_code() {
            Some(
                RDKafkaErrorCode::MessageSizeTooLarge | RDKafkaErrorCode::MessageBatchTooLarge,
            ) => {
                return PublishError::TooLarge;
            }
            _ if is_bad_timestamp(&error) => format!(
                "cannot write to {topic}: Kafka refuses the record's timestamp as too far from its own clock; {SET_THE_CLOCK}"
            ),
            _ => format!("cannot write to {topic}: {error}"),
        };
        rdkafka::ClientContext::error(&self.reporter, error, &complaint);
        PublishError::Refused(complaint)
    }

    /// Gives `record` its place behind those enqueued earlier, waiting only while the queue is full.
    pub async fn enqueue<'a>(&'a self, record: Outgoing<'a>) -> Pending<'a> {
        loop {
            match self.hand_over(&record) {
                Err(KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull)) => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                delivery => {
                    return Pending {
                        producer: self,
                        record,
                        receipt: Receipt(delivery),
                    };
                }
            }
        }
    }

    /// Queues a record that nobody waits for. Returns false if there is no room.
    pub(crate) fn offer(&self, record: &Outgoing<'_>) -> bool {
        self.hand_over(record).is_ok()
    }

    fn hand_over(&self, record: &Outgoing<'_>) -> Result<DeliveryFuture, KafkaError> {
        let headers = (!record.headers.is_empty()).then(|| {
            let headers = OwnedHeaders::new_with_capacity(record.headers.len());
            record.headers.iter().fold(headers, |all, (key, value)| {
                all.insert(Header {
                    key,
                    value: Some(value),
                })
            })
        });
        let Outgoing {
            topic,
            partition,
            key,
            value: payload,
            timestamp,
            ..
        } = *record;
        self.inner
            .send_result(FutureRecord {
                topic,
                partition,
                payload,
                key,
                timestamp,
                headers,
            })
            .map_err(|(error, _)| error)
    }
}

impl Pending<'_> {
    /// Waits for the acknowledgement, sending the record again for as long as it is refused.
    pub async fn acknowledged(self) -> Result<(), PublishError> {
        self.placed().await.map(drop)
    }

    async fn placed(mut self) -> Result<Position, PublishError> {
        let (producer, topic) = (self.producer, self.record.topic);
        let (mut backoff, mut refusal) = (Backoff::new(), None);
        loop {
            let error = match self.receipt.delivery().await {
                Ok(delivery) => return Ok(position(&delivery)),
                Err(error) => error,
            };
            // Other refusals leave a service ready, since it can do its work without those records.
            let stops_work = producer.topics.holds_answers(topic)
                || (is_bad_timestamp(&error) && self.record.timestamp.is_none());
            match producer.failure(topic, error) {
                PublishError::Refused(why) if stops_work => {
                    refusal.get_or_insert_with(|| producer.writes.refuse(topic, &why));
                }
                PublishError::Refused(_) => {}
                for_good => return Err(for_good),
            }
            backoff.pause().await;
            self = producer.enqueue(self.record).await;
        }
    }

    /// Waits for the cluster's first answer, through any outage.
    pub async fn outcome(&mut self) -> Result<(), PublishError> {
        self.answer().await.map(drop)
    }

    /// Frees the record's bytes, and keeps only the wait for the cluster's answer.
    pub fn receipt(self) -> Receipt {
        self.receipt
    }

    /// Waits for the cluster's first answer, and says where the record went.
    pub async fn answer(&mut self) -> Result<Position, PublishError> {
        self.receipt.answer(self.producer, self.record.topic).await
    }
}

impl Receipt {
    /// Waits for the answer to a record that `producer` was given for `topic`, through any outage.
    pub async fn answer(
        &mut self,
        producer: &Producer,
        topic: &str,
    ) -> Result<Position, PublishError> {
        match self.delivery().await {
            Ok(delivery) => Ok(position(&delivery)),
            Err(error) => Err(producer.failure(topic, error)),
        }
    }

    async fn delivery(&mut self) -> KafkaResult<Delivery> {
        let delivery = self.0.as_mut().map_err(|error| error.clone())?;
        let answer = delivery.await.map_err(|_| KafkaError::Canceled)?;
        answer.map_err(|(error, _)| error)
    }
}

fn position(delivery: &Delivery) -> Position {
    Position {
        partition: delivery.partition,
        offset: delivery.offset,
    }
}

fn is_bad_timestamp(error: &KafkaError) -> bool {
    error.rdkafka_error_code() == Some(RDKafkaErrorCode::InvalidTimestamp)
}
