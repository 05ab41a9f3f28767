//! A slow or dead backend holds up only the tasks that are bound for it.

use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use serde_json::json;

use crate::harness::*;

#[test]
fn others_with_the_same_key_pass_a_hundred_thousand_that_wait_for_a_dead_backend() {
    const WAITING: usize = 100_000;
    let bus = Bus::shared().with_partitions(2);
    let (home, cloud) = (Model::unplugged(), Model::start());
    let _router = router(&bus.config(json!({"backends": [home.local(), cloud.cloud()]})));
    let key = |id: usize| format!("key {}", id % 500);
    for id in 0..WAITING {
        let task = json!({"id": id, "prompt": id.to_string(), "privacy": "local"});
        bus.send_keyed(&key(id), task);
    }
    for id in WAITING..WAITING + 500 {
        bus.send_keyed(&key(id), json!({"id": id, "prompt": "Hi", "kind": "code"}));
    }
    // In steps, so that a slow machine fails the test only if the work stops.
    let until_written = |topic: &str, all: usize| {
        for count in (0..all).step_by(5000).chain([all]) {
            until(topic, || bus.written(topic) >= count as i64);
        }
    };
    until_written("internal.router.parked.local-small", WAITING);
    for Seen { json, .. } in bus.results().distinct(500) {
        assert_eq!(json["route"]["backend"], "cloud", "{json}");
    }

    home.plug_in();
    until_written("router.results", WAITING + 500);
    let mut next: Vec<_> = (0..500).collect();
    for prompt in home.prompts() {
        let id: usize = prompt.parse().unwrap();
        assert_eq!(id, next[id % 500], "a key's tasks ran out of order");
        next[id % 500] += 500;
    }
    assert_eq!((home.calls(), cloud.calls()), (WAITING, 500));
}

#[test]
fn a_slow_backend_holds_up_no_other_and_keeps_each_key_in_order() {
    let (bus, home, cloud) = (Bus::shared(), Model::start(), Model::start());
    let slow = with(home.local(), json!({"concurrency": 2}));
    let _router = router(&bus.config(json!({"backends": [slow, cloud.cloud()], "window": 8})));
    let prompt = |id: usize| format!("[hold] {id}");
    let send = |id: usize| {
        let task = json!({"id": id, "prompt": prompt(id), "kind": "classify"});
        bus.send_keyed(&format!("key {}", id % 3), task);
    };
    (0..150).for_each(send);
    bus.send_keyed(
        "key 0",
        json!({"id": "fast", "prompt": "Hi", "kind": "code"}),
    );
    let mut results = bus.results();
    assert_eq!(results.nth(0).key, "fast");
    home.until_open(2);

    home.release();
    // These come while earlier tasks of their keys are still parked.
    (150..300).for_each(send);
    results.distinct(301);
    let prompts = home.prompts();
    for key in 0..3 {
        let wanted: Vec<_> = (key..300).step_by(3).map(prompt).collect();
        let ran = prompts.iter().filter(|prompt| wanted.contains(prompt));
        assert_eq!(ran.cloned().collect::<Vec<_>>(), wanted);
    }
    assert_holds(&results.of("100")["route"]["reasons"], "parked");
}

#[test]
fn a_parked_task_keeps_its_id_and_its_default_deadline_across_a_restart() {
    let (bus, home) = (Bus::shared(), Model::unplugged());
    let config = |deadline: &str| {
        bus.config(json!({"backends": [home.local()], "default_deadline": deadline, "window": 1}))
    };
    let mut first = router(&config("8s"));
    bus.send(json!({"prompt": "Hi"}));
    bus.send(json!({"prompt": "Hi"}));
    until("parking", || {
        bus.written("internal.router.parked.any-small") > 0
    });
    first.process.kill();

    let _second = router(&config("1h"));
    let parked = bus.read("internal.router.parked.any-small").nth(0).headers["thymus-id"].clone();
    assert_holds(&parked, &bus.name("router.tasks:0:"));
    let result = bus.results().of(&parked);
    assert_eq!(result["error"]["code"], "deadline_exceeded");
}

#[test]
fn replicas_that_disagree_on_a_lane_do_not_pass_a_task_back_and_forth() {
    let (bus, home) = (Bus::shared(), Model::start());
    let _router = router(&bus.config(json!({"backends": [home.local()]})));
    let (topic, task) = (
        bus.name("internal.router.parked.any-large"),
        br#"{"prompt":"Hi"}"#,
    );
    let mut results = bus.results();
    for (id, moves) in [("moved", "1"), ("stays", "4")] {
        let header = |key, value| Header {
            key,
            value: Some(value),
        };
        let headers = OwnedHeaders::new().insert(header("thymus-id", id));
        let record = BaseRecord::to(&topic).payload(&task[..]);
        bus.publish(record.headers(headers.insert(header("thymus-moves", moves))));
        assert_eq!(results.of(id)["status"], "completed");
    }
    assert_eq!(bus.written("internal.router.parked.any-small"), 1);
}
