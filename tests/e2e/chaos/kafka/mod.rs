//! The Kafka proxy's faults, and the verdict on an application.

mod faults;
mod verdict;

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message};
use serde_json::{Value, json};

use super::{Chaos, until_faults};
use crate::harness::*;

/// An injector with a proxy, and the topic `orders` of one partition.
struct Proxied {
    chaos: Chaos,
    address: String,
}

impl Proxied {
    fn on(bus: Bus, changes: impl FnOnce(&Bus) -> Value) -> Self {
        bus.create("orders", 1, &[]);
        let proxy = thymus_testbed::kafka_proxy_config(1).unwrap();
        Self {
            address: proxy["listen"].string(),
            chaos: Chaos::on(bus, |bus| {
                with(json!({"chaos": {"kafka_proxy": proxy}}), changes(bus))
            }),
        }
    }

    fn start() -> Self {
        Self::on(Bus::in_memory(), |_| json!({}))
    }

    fn client(&self, id: &str) -> ClientConfig {
        let mut client = ClientConfig::new();
        client
            .set("bootstrap.servers", &self.address)
            .set("client.id", id);
        client.set("reconnect.backoff.max.ms", "200");
        client
    }

    /// A member of the group `name`, with that client id, once it has `orders`.
    fn consumer(&self, name: &str) -> BaseConsumer {
        let mut client = self.client(name);
        client
            .set("group.id", name)
            .set("auto.offset.reset", "earliest");
        client
            .set("enable.auto.commit", "false")
            .set("heartbeat.interval.ms", "200");
        let consumer: BaseConsumer = client.create().unwrap();
        consumer
            .subscribe(&[&self.chaos.bus.name("orders")])
            .unwrap();
        until("an assignment", || {
            assert!(consumer.poll(Duration::from_millis(20)).is_none());
            consumer.assignment().unwrap().count() == 1
        });
        consumer
    }

    /// Writes the orders with these numbers, past the proxy.
    fn order(&self, numbers: std::ops::Range<usize>) {
        numbers.for_each(|id| self.chaos.bus.send_to("orders", &json!({"id": id})));
        self.chaos.bus.flush();
    }

    /// Does `work` under the fault that `args` describe, and returns how often that hit.
    #[track_caller]
    fn under<T>(&self, args: &str, work: impl FnOnce() -> T) -> (T, u64) {
        let id = self.chaos.begin(&format!("kafka {args} --duration 10m"));
        let done = work();
        self.chaos.ok(&format!("stop {id}"));
        until_faults(&[&self.chaos.injector], 0);
        (
            done,
            self.chaos.ended(&id)["steps"][0]["calls"]["hit"]
                .as_u64()
                .unwrap(),
        )
    }
}

/// The offsets and values that `consumer` gets, up to the first with the offset `last`.
#[track_caller]
fn read_to(consumer: &BaseConsumer, last: i64) -> Vec<(i64, Vec<u8>)> {
    let (mut read, began) = (Vec::<(i64, _)>::new(), Instant::now());
    while read.last().is_none_or(|(offset, _)| *offset < last) {
        assert!(began.elapsed() < LIMIT, "only {} records came", read.len());
        if let Some(Ok(record)) = consumer.poll(Duration::from_millis(20)) {
            read.push((record.offset(), record.payload().unwrap().to_vec()));
        }
    }
    read
}

fn offsets(read: &[(i64, Vec<u8>)]) -> Vec<i64> {
    read.iter().map(|(offset, _)| *offset).collect()
}
