//! The idle Kafka proxy, beside a direct connection and Toxiproxy.

use std::net::Ipv4Addr;
use std::path::Path;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::json;
use thymus_testbed::{Kafka, Thymus, Toxiproxy, free_port, kafka_proxy_config};

use crate::relay;
use crate::stats::{at_least, heading, median};

const LIMIT: Duration = Duration::from_secs(300);
const ROUNDS: usize = 5;
const PARTITIONS: i32 = 3;
/// The bytes of a record, and how many are sent.
const LOADS: [(usize, usize); 2] = [(200, 500_000), (20_000, 15_000)];

/// Records a second that are written to a new topic, and then read from it.
fn rates(bootstrap: &str, topic: &str, (bytes, count): (usize, usize)) -> [f64; 2] {
    let mut client = relay::client(bootstrap);
    let (admin, runtime): (AdminClient<_>, _) = (
        client.create().unwrap(),
        tokio::runtime::Runtime::new().unwrap(),
    );
    let new = NewTopic::new(topic, PARTITIONS, TopicReplication::Fixed(1));
    runtime
        .block_on(admin.create_topics([&new], &AdminOptions::new()))
        .unwrap();
    let producer: relay::PlainProducer = client.set("linger.ms", "5").create().unwrap();
    let value = vec![b'x'; bytes];
    let write = |count| {
        for number in 0..count {
            let mut record = BaseRecord::<(), _>::to(topic)
                .payload(&value)
                .partition(number as i32 % PARTITIONS);
            while let Err((_, unsent)) = producer.send(record) {
                std::thread::sleep(Duration::from_millis(1));
                record = unsent;
            }
        }
        while producer.in_flight_count() > 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    // The first of each are not timed, since they wait for connections.
    write(PARTITIONS as usize);
    let began = Instant::now();
    write(count);
    let written = count as f64 / began.elapsed().as_secs_f64();

    let consumer: BaseConsumer = client.set("group.id", "bench").create().unwrap();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(topic, 0, PARTITIONS - 1);
    partitions.set_all_offsets(Offset::Offset(0)).unwrap();
    consumer.assign(&partitions).unwrap();
    let read = |count| (0..count).for_each(|_| drop(consumer.poll(LIMIT).unwrap().unwrap()));
    read(1);
    let began = Instant::now();
    read(count);
    let read = count as f64 / began.elapsed().as_secs_f64();
    runtime
        .block_on(admin.delete_topics(&[topic], &AdminOptions::new()))
        .unwrap();
    [written, read]
}

pub fn run() {
    let hidden = free_port().unwrap();
    let toxiproxy = Toxiproxy::start((Ipv4Addr::LOCALHOST, hidden).into(), Duration::ZERO).unwrap();
    let kafka = Kafka::start_tuned_behind(toxiproxy.addr(), hidden).unwrap();
    let proxy = kafka_proxy_config(1).unwrap();
    let config = json!({"kafka": {"bootstrap_servers": kafka.bootstrap()}, "chaos": {"enabled": true, "kafka_proxy": proxy}});
    let _injector =
        Thymus::serve(Path::new(env!("CARGO_BIN_EXE_thymus")), "chaos", &config).unwrap();
    let ways = [
        kafka.bootstrap(),
        toxiproxy.addr().to_string(),
        proxy["listen"].as_str().unwrap().to_owned(),
    ];
    rates(&ways[0], "warm-up", LOADS[0]);

    heading(
        "The idle Kafka proxy, in records a second",
        "Load | Direct | Toxiproxy | thymus",
    );
    let mut rows = Vec::new();
    for load in LOADS {
        let round = |round| {
            [0, 1, 2].map(|way| rates(&ways[way], &format!("t{}-{round}-{way}", load.0), load))
        };
        let rounds = Vec::from_iter((0..ROUNDS).map(round));
        for (at, verb) in ["writing", "reading"].into_iter().enumerate() {
            let [direct, peer, ours] =
                [0, 1, 2].map(|way| median(rounds.iter().map(|it| it[way][at])));
            let what = format!("{verb} records of {} bytes", load.0);
            println!("| {what} | {direct:.0} | {peer:.0} | {ours:.0} |");
            rows.push((what, ours / direct, ours / peer));
        }
    }
    for (what, of_direct, of_peer) in rows {
        at_least(&format!("Of the direct rate, {what}"), of_direct, 0.8);
        at_least(&format!("Of Toxiproxy's, {what}"), of_peer, 1.0);
    }
}
