//! Reads topics without a group and commits nothing.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};
use tokio::sync::mpsc;

use crate::admin::MAX_WAIT;
use crate::error_log::ErrorLog;
use crate::{Cluster, Kafka, Record};

/// Where to begin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// At the oldest record that is kept.
    Beginning,
    /// After the records that are there now.
    End,
    /// This many records before the end of each partition.
    Last(i64),
    /// At the first record written from this time on, in milliseconds since 1970.
    Since(i64),
}

/// What a tail reports.
pub enum Tailed {
    /// A record.
    Record(Record),
    /// Every partition of a one-topic tail has been read to its end. It comes once.
    CaughtUp,
}

/// A reader of whole topics.
pub struct Tail(mpsc::Receiver<Result<Tailed>>);

impl Tail {
    /// Opens a tail that misses no later record. It never joins `group`, but ACLs may require one.
    pub async fn open(
        kafka: &Kafka,
        cluster: &Cluster,
        group: &str,
        topics: Vec<String>,
        start: Start,
    ) -> Result<Self> {
        let consumer = kafka
            .settings
            .reader(group, &[("enable.partition.eof", "true")])?;
        let (producer, known) = (kafka.producer().clone(), cluster.clone());
        let (consumer, partitions) = tokio::task::spawn_blocking(move || {
            let mut partitions = TopicPartitionList::new();
            for topic in &topics {
                for partition in 0..known.partitions(topic)? as i32 {
                    let offset = match start {
                        Start::Since(time) => Offset::Offset(time),
                        Start::Beginning => Offset::Beginning,
                        Start::Last(count) => {
                            let (low, high) = producer.watermarks(topic, partition, MAX_WAIT)?;
                            Offset::Offset(low.max(high - count))
                        }
                        Start::End => {
                            Offset::Offset(producer.watermarks(topic, partition, MAX_WAIT)?.1)
                        }
                    };
                    partitions.add_partition_offset(topic, partition, offset)?;
                }
            }
            if matches!(start, Start::Since(_)) {
                partitions = consumer.offsets_for_times(partitions, MAX_WAIT)?;
            }
            anyhow::Ok((consumer, partitions))
        })
        .await??;
        consumer.assign(&partitions)?;
        let (sender, receiver) = mpsc::channel(16);
        std::thread::spawn(move || read(&consumer, partitions.count(), &sender));
        Ok(Self(receiver))
    }

    /// Waits for what comes next. It may be cancelled and called again.
    pub async fn next(&mut self) -> Result<Tailed> {
        self.0.recv().await.context("the reader has stopped")?
    }
}

fn read(
    consumer: &BaseConsumer<ErrorLog>,
    partitions: usize,
    sender: &mpsc::Sender<Result<Tailed>>,
) {
    let mut ended = HashSet::new();
    while !sender.is_closed() {
        let next = match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(message)) => Ok(Tailed::Record(Record::copy(
                message.topic().into(),
                &message,
            ))),
            Some(Err(KafkaError::PartitionEOF(partition)))
                if ended.insert(partition) && ended.len() == partitions =>
            {
                Ok(Tailed::CaughtUp)
            }
            Some(Err(
                error @ (KafkaError::MessageConsumptionFatal(_)
                | KafkaError::MessageConsumption(RDKafkaErrorCode::TopicAuthorizationFailed)),
            )) => Err(error.into()),
            _ => continue,
        };
        let _ = sender.blocking_send(next);
    }
}
