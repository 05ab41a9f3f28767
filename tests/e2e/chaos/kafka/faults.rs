//! Each fault, as librdkafka sees it.

use rdkafka::Offset;
use rdkafka::consumer::CommitMode;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{FutureProducer, FutureRecord};

use super::*;

impl Proxied {
    fn producer(&self, settings: &[(&str, &str)]) -> FutureProducer {
        let mut client = self.client("writer");
        settings
            .iter()
            .for_each(|(name, value)| _ = client.set(*name, *value));
        client.create().unwrap()
    }

    fn write(&self, producer: &FutureProducer) -> Result<(), Code> {
        let topic = self.chaos.bus.name("orders");
        let sent = producer.send(FutureRecord::<(), _>::to(&topic).payload("{}"), LIMIT);
        let sent = RUNTIME.block_on(sent);
        sent.map(drop)
            .map_err(|(error, _)| error.rdkafka_error_code().unwrap())
    }

    fn stored(&self) -> usize {
        self.chaos.bus.written("orders") as usize
    }
}

const NO_RETRIES: &[(&str, &str)] = &[("retries", "0")];

#[test]
fn spoiled_records_follow_the_seed_and_reach_only_the_chosen_group() {
    let proxied = Proxied::start();
    let [chosen, second, bystander] =
        ["chosen", "second", "bystander"].map(|it| proxied.consumer(it));
    let is_spoiled = |value: &[u8]| serde_json::from_slice::<Value>(value).is_err();
    let spoiled = |consumer| {
        let read = read_to(consumer, 2999);
        assert_eq!(offsets(&read), Vec::from_iter(0..3000));
        Vec::from_iter(read.into_iter().filter(|(_, value)| is_spoiled(value)))
    };
    let same = "--fault corrupt --percent 30 --seed 7";
    proxied
        .chaos
        .begin(&format!("kafka {same} --client-id second"));
    let id = proxied.chaos.begin(&format!("kafka {same} --group chosen"));
    // The choice depends on the topic's name too, which differs from run to run.
    proxied.order(0..3000);
    let first = spoiled(&chosen);
    assert!((750..1050).contains(&first.len()), "{}", first.len());
    assert_eq!(
        (spoiled(&second), spoiled(&bystander)),
        (first.clone(), vec![])
    );
    proxied.chaos.ok("stop --all");
    assert_has(
        &proxied.chaos.ended(&id),
        json!({"blast_radius.calls_seen": 3000, "blast_radius.calls_hit": first.len()}),
    );
    assert!(
        !proxied
            .chaos
            .bus
            .all("orders")
            .iter()
            .any(|it| is_spoiled(&it.bytes))
    );
}

#[test]
fn records_come_twice_or_name_no_schema_in_every_codec_until_the_fault_ends() {
    let proxied = Proxied::start();
    let (consumer, topic) = (
        proxied.consumer("billing"),
        proxied.chaos.bus.name("orders"),
    );
    let framed = [&[0, 0, 0, 0, 9][..], &[b'x'; 500]].concat();
    let write = || {
        for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
            let producer = proxied.producer(&[("compression.codec", codec)]);
            let record = || FutureRecord::<(), _>::to(&topic).payload(&framed);
            for sent in [(); 2].map(|()| producer.send_result(record()).unwrap()) {
                RUNTIME.block_on(sent).unwrap().unwrap();
            }
        }
    };
    let read = |last| (write(), read_to(&consumer, last)).1;
    let (twice, hits) = proxied.under("--topic @orders --fault duplicate --percent 100", || {
        [read(9), read_to(&consumer, 9)].concat()
    });
    assert_eq!(
        (offsets(&twice), hits),
        (Vec::from_iter((0..20).map(|it| it / 2)), 10)
    );
    let (unknown, _) = proxied.under(
        "--topic @orders --fault unknown-schema --percent 100",
        || read(19),
    );
    let expected = [&[0, 0x7f, 0xff, 0xff, 0xff], &framed[5..]].concat();
    assert_eq!(
        unknown,
        Vec::from_iter((10..20).map(|offset| (offset, expected.clone())))
    );
    assert_eq!(
        read(29),
        Vec::from_iter((20..30).map(|offset| (offset, framed.clone())))
    );
}

#[test]
fn a_refused_write_does_not_land_and_one_whose_ack_is_lost_does() {
    let proxied = Proxied::start();
    let mut stored = 0;
    for (fault, error, lands) in [
        ("broker-error", Code::NotEnoughReplicas, 0),
        (
            "broker-error --error topic_authorization_failed",
            Code::TopicAuthorizationFailed,
            0,
        ),
        ("disconnect", Code::BrokerTransportFailure, 0),
        ("lost-ack", Code::BrokerTransportFailure, 1),
    ] {
        let args = format!("--topic @orders --percent 100 --fault {fault}");
        let seen = proxied.under(&args, || proxied.write(&proxied.producer(NO_RETRIES)));
        stored += lands;
        assert_eq!(
            (seen, proxied.stored()),
            ((Err(error), 1), stored),
            "{fault}"
        );
    }
    // librdkafka waits for a leader, however few its retries.
    let impatient = proxied.producer(&[("message.timeout.ms", "3000")]);
    let (late, hits) = proxied.under(
        "--topic @orders --percent 100 --fault leader-election",
        || proxied.write(&impatient),
    );
    assert!(hits > 0 && (late, proxied.stored()) == (Err(Code::MessageTimedOut), stored));
    // A producer that retries doubles its records, unless it is idempotent.
    for is_idempotent in [true, false] {
        let producer = proxied.producer(&[("enable.idempotence", &is_idempotent.to_string())]);
        let write = || (0..10).for_each(|_| proxied.write(&producer).unwrap());
        let ((), hits) = proxied.under(
            "--topic @orders --fault lost-ack --percent 40 --seed 1",
            write,
        );
        stored += 10 + if is_idempotent { 0 } else { hits as usize };
        assert!(hits > 0 && proxied.stored() == stored, "{hits}");
    }
}

#[test]
fn a_consumer_gets_every_record_once_through_errors_elections_and_broken_connections() {
    let proxied = Proxied::start();
    let consumer = proxied.consumer("billing");
    for (first, fault) in (0..)
        .step_by(6)
        .zip(["broker-error", "leader-election", "disconnect"])
    {
        let one = |at: usize| {
            (
                proxied.order(at..at + 1),
                offsets(&read_to(&consumer, at as i64)),
            )
                .1
        };
        let read = || Vec::from_iter((first..first + 6).flat_map(one));
        let (read, hits) = proxied.under(
            &format!("--topic @orders --fault {fault} --percent 40 --seed 1"),
            read,
        );
        assert_eq!(
            read,
            Vec::from_iter(first as i64..first as i64 + 6),
            "{fault}"
        );
        assert!(hits > 0, "{fault}");
    }
}

#[test]
fn latency_and_throttles_hold_clients_back_and_end_at_once() {
    let proxied = Proxied::start();
    let (consumer, producer) = (proxied.consumer("billing"), proxied.producer(&[]));
    let timed = |args: &str, work: &dyn Fn()| {
        let time = || (Instant::now(), work()).0.elapsed().as_secs_f64();
        proxied.under(&format!("--topic @orders --fault {args}"), time)
    };
    let write = |count| (0..count).for_each(|_| proxied.write(&producer).unwrap());
    assert!(timed("latency --latency 700ms --requests produce", &|| write(1)).0 >= 0.7);
    assert!(
        timed(
            "throttle --records-per-second 10 --requests produce",
            &|| write(9)
        )
        .0 >= 0.8
    );
    read_to(&consumer, 9);
    // They come in one batch, of 10 bytes each.
    for (first, rate) in [
        (10, "--records-per-second 20"),
        (41, "--bytes-per-second 200"),
    ] {
        let read = || {
            proxied.order(100..131);
            assert_eq!(
                offsets(&read_to(&consumer, first + 30)),
                Vec::from_iter(first..first + 31)
            );
        };
        let (seconds, hits) = timed(&format!("throttle {rate}"), &read);
        assert!(seconds >= 1.5 && hits == 31, "{seconds} {hits}");
    }
    std::thread::scope(|threads| {
        let hold = || {
            let held = threads.spawn(|| write(1));
            until("the write", || proxied.stored() == 73);
            assert!(!held.is_finished());
        };
        proxied.under("--client-id writer --fault latency --latency 1h", hold);
    });
}

#[test]
fn a_lost_commit_shows_once_the_member_is_put_out_of_its_group() {
    let proxied = Proxied::start();
    let consumer = proxied.consumer("billing");
    let commit = |numbers: std::ops::Range<usize>| {
        proxied.order(numbers.clone());
        read_to(&consumer, numbers.end as i64 - 1);
        consumer.commit_consumer_state(CommitMode::Sync).unwrap();
    };
    commit(0..2);
    proxied.under("--topic @orders --fault lost-commit --percent 100", || {
        commit(2..5)
    });
    assert_eq!(
        consumer.committed(LIMIT).unwrap().elements()[0].offset(),
        Offset::Offset(2)
    );
    let (again, _) = proxied.under("--topic @orders --fault rebalance", || {
        read_to(&consumer, 4)
    });
    assert_eq!(offsets(&again), [2, 3, 4]);
}

#[test]
fn lag_goes_through_the_proxy_on_a_broker_that_has_no_quotas() {
    let proxied = Proxied::start();
    let consumer = proxied.consumer("billing");
    let commit = |last| {
        (
            read_to(&consumer, last),
            consumer.commit_consumer_state(CommitMode::Sync).unwrap(),
        )
    };
    proxied.order(0..1);
    commit(0);
    let id = proxied
        .chaos
        .begin("lag --client-id billing --records-per-second 0 --duration 3s");
    proxied.order(1..51);
    commit(50);
    let step = &proxied.chaos.ended(&id)["steps"][0];
    assert_has(
        step,
        json!({"state": "passed", "lag.group": "billing", "lag.peak": 50}),
    );
}

#[test]
fn a_killed_injector_leaves_no_fault_and_its_clients_come_back_by_themselves() {
    let mut proxied = Proxied::start();
    let consumer = proxied.consumer("billing");
    let id = proxied
        .chaos
        .begin("kafka --topic @orders --fault throttle --records-per-second 0 --duration 30m");
    proxied.order(0..3);
    assert!(consumer.poll(Duration::from_secs(1)).is_none());
    proxied.chaos.injector.process.kill();
    proxied.chaos.injector = proxied.chaos.join("chaos");
    assert_eq!(offsets(&read_to(&consumer, 2)), [0, 1, 2]);
    assert_eq!(proxied.chaos.ended(&id)["verdict"], "aborted");
}

#[test]
fn only_what_has_opted_in_is_hit_and_never_thymus_own_state() {
    let only = |bus: &Bus| json!({"topics": [bus.name("*")], "groups": [], "client_ids": []});
    let proxied = Proxied::on(
        Bus::in_memory(),
        |bus| json!({"chaos": {"kafka_proxy": only(bus)}}),
    );
    for (args, fix) in [
        (
            "--topic other --fault corrupt",
            "add other to chaos.kafka_proxy.topics",
        ),
        (
            "--group billing --fault rebalance",
            "chaos.kafka_proxy.groups",
        ),
        (
            "--topic @internal.chaos.leases --fault corrupt",
            "own state",
        ),
        ("--topic @alerts.lockdown --fault latency", "lockdowns"),
        ("--topic @orders --fault rebalance", "name its `group`"),
        (
            "--topic @orders --group payroll --fault rebalance",
            "add payroll to chaos.kafka_proxy.groups",
        ),
        (
            "--topic @orders --partition 1 --fault corrupt",
            "no such `partition`",
        ),
        (
            "--topic @orders --fault broker-error --error NOPE",
            "such as",
        ),
    ] {
        let refused = proxied.chaos.run(&format!("kafka {args}"));
        assert_holds(&refused.err, fix);
    }
    let without = Chaos::start(|_| json!({}));
    assert_holds(
        &without.run("kafka --topic t --fault corrupt").err,
        "chaos.kafka_proxy.listen",
    );
}
