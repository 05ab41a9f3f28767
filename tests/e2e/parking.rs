//! A slow or dead backend holds up only the tasks that are bound for it.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use thymus_testbed::{Thymus, wait_until};

use crate::harness::*;

const PARKED: &str = "internal.router.parked.local-small";
const KEYS: usize = 500;

fn key(id: usize) -> String {
    format!("key {}", id % KEYS)
}

fn local_task(id: usize) -> Value {
    json!({"id": id, "prompt": id.to_string(), "privacy": "local"})
}

/// Waits in steps, so that a slow machine fails the test only if the work stops.
#[track_caller]
fn until_written(bus: &Bus, router: &mut Thymus, topic: &str, all: usize) {
    for count in (0..all).step_by(5000).chain([all]) {
        let what = format!("{count} of {all} records in {topic}");
        if let Err(error) = wait_until(&what, LIMIT, || bus.written(topic) >= count as i64) {
            let counts = ["router.tasks", PARKED, "router.results", "dead-letters"]
                .map(|topic| (topic, bus.written(topic)));
            panic!(
                "{error}\nwritten: {counts:?}\ncommitted: {:?}\n{}",
                bus.commits()(),
                condition(router)
            );
        }
    }
}

#[track_caller]
fn assert_each_key_ran_in_order(model: &Model) {
    let mut next: Vec<_> = (0..KEYS).collect();
    for prompt in model.prompts() {
        let id: usize = prompt.parse().unwrap();
        assert_eq!(id, next[id % KEYS], "a key's tasks ran out of order");
        next[id % KEYS] += KEYS;
    }
}

#[test]
fn keys_keep_their_order_when_their_first_calls_fail_as_their_next_tasks_are_parked() {
    needs_a_core();
    const TASKS: usize = 4 * KEYS;
    let (bus, home) = (Bus::in_memory().with_partitions(2), Model::unplugged());
    let config = json!({"backends": [home.local()], "park_after": "20ms"});
    let mut router = bus.router(config);
    (0..TASKS).for_each(|id| bus.send_keyed(&key(id), local_task(id)));
    // A key's first task may stay in memory. So may its last, behind those that have been resumed.
    until_written(&bus, &mut router, PARKED, TASKS - 2 * KEYS);
    until_placed(&bus, &router, "router.tasks", TASKS as u32);

    home.plug_in();
    until_written(&bus, &mut router, "router.results", TASKS + 1);
    assert_each_key_ran_in_order(&home);
    assert_eq!(home.calls(), TASKS);
}

/// A key's first task, in a call that fails on [`Model::release`]. Later calls succeed.
fn first_in_a_call_that_will_fail(window: u32) -> (Bus, Model, Thymus) {
    let (bus, home, failed) = (Bus::in_memory(), Model::start(), AtomicBool::new(false));
    home.script(move |prompt| {
        if prompt == "[hold] first" && !failed.swap(true, Ordering::Relaxed) {
            return Reply::Error(503, "restarting".into());
        }
        Reply::Echo
    });
    let router = bus.router(json!({"backends": [home.local()], "window": window}));
    let first = json!({"prompt": "[hold] first", "privacy": "local"});
    bus.send_keyed("key", first);
    home.until_open(1);
    (bus, home, router)
}

/// Waits until the router has read `count` records of `topic`, and has placed them.
fn until_placed(bus: &Bus, router: &Thymus, topic: &str, count: u32) {
    let series = format!(
        "thymus_kafka_records_total{{topic=\"{}\"}}",
        bus.name(topic)
    );
    until_metric(router, &series, f64::from(count));
    // This task's result shows that the router's own clock has passed `park_after`.
    bus.send(json!({"id": "clock", "prompt": "[hold] other", "deadline": in_seconds(1)}));
    assert_eq!(bus.results().of("clock")["status"], "failed");
}

#[track_caller]
fn assert_first_stays_ahead(bus: &Bus, home: &Model, tasks: usize, parked: i64) {
    home.release();
    bus.results().distinct(tasks);
    let mut prompts = home.prompts();
    prompts.retain(|prompt| prompt != "[hold] other");
    assert_eq!(prompts, ["[hold] first", "[hold] first", "second"]);
    assert_eq!(bus.written(PARKED), parked);
}

#[test]
fn a_task_whose_call_fails_stays_ahead_of_one_in_the_parked_topic() {
    let (bus, home, mut router) = first_in_a_call_that_will_fail(1);
    // It fills the window of the lane's consumer.
    bus.send(json!({"prompt": "[hold] other", "privacy": "local"}));
    home.until_open(2);
    bus.send_keyed("key", json!({"prompt": "second", "privacy": "local"}));
    until_written(&bus, &mut router, PARKED, 2);
    assert_first_stays_ahead(&bus, &home, 3, 2);
}

#[test]
fn a_task_whose_call_fails_stays_ahead_of_one_that_is_back_from_the_parked_topic() {
    let (bus, home, router) = first_in_a_call_that_will_fail(8);
    bus.send_keyed("key", json!({"prompt": "second", "privacy": "local"}));
    until_placed(&bus, &router, PARKED, 1);
    assert_first_stays_ahead(&bus, &home, 3, 1);
}

#[test]
fn a_task_whose_call_fails_stays_ahead_of_an_urgent_one_that_waits_in_memory() {
    let (bus, home, router) = first_in_a_call_that_will_fail(8);
    let urgent = json!({"prompt": "second", "privacy": "local", "deadline": in_seconds(60)});
    bus.send_keyed("key", urgent);
    until_placed(&bus, &router, "router.tasks", 2);
    assert_first_stays_ahead(&bus, &home, 3, 0);
}

#[test]
fn a_slow_backend_holds_up_no_other_and_keeps_each_key_in_order() {
    let (bus, home, cloud) = (Bus::in_memory(), Model::start(), Model::start());
    let slow = with(home.local(), json!({"concurrency": 2}));
    let _router = bus.router(json!({"backends": [slow, cloud.cloud()], "window": 8}));
    let prompt = |id: usize| format!("[hold] {id}");
    let send = |id: usize| {
        let task = json!({"id": id, "prompt": prompt(id), "kind": "classify"});
        bus.send_keyed(&format!("key {}", id % 3), task);
    };
    (0..150).for_each(send);
    let task = json!({"id": "fast", "prompt": "Hi", "kind": "code"});
    bus.send_keyed("key 0", task);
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
fn replicas_that_disagree_on_a_lane_do_not_pass_a_task_back_and_forth() {
    let (bus, _home, _router) = routed(Bus::in_memory());
    let (topic, task) = ("internal.router.parked.any-large", json!({"prompt": "Hi"}));
    let mut results = bus.results();
    for (id, moves) in [("moved", "1"), ("stays", "4")] {
        bus.send_with_headers(topic, &task, &[("thymus-id", id), ("thymus-moves", moves)]);
        assert_eq!(results.of(id)["status"], "completed");
    }
    assert_eq!(bus.written("internal.router.parked.any-small"), 1);
}

mod outside {
    use super::*;

    #[test]
    fn others_with_the_same_key_pass_a_hundred_thousand_that_wait_for_a_dead_backend() {
        needs_a_core();
        const WAITING: usize = 100_000;
        let bus = Bus::shared().with_partitions(2);
        let (home, cloud) = (Model::unplugged(), Model::start());
        let mut router = bus.router(json!({"backends": [home.local(), cloud.cloud()]}));
        let send = |id| bus.send_keyed(&key(id), local_task(id));
        // Each key's first task goes ahead. If the second were parked during its call, it would wait in memory.
        (0..KEYS).for_each(send);
        until_written(&bus, &mut router, PARKED, KEYS);
        (KEYS..WAITING).for_each(send);
        for id in WAITING..WAITING + KEYS {
            bus.send_keyed(&key(id), json!({"id": id, "prompt": "Hi", "kind": "code"}));
        }
        until_written(&bus, &mut router, PARKED, WAITING);
        until_written(&bus, &mut router, "router.results", KEYS);
        for Seen { json, .. } in bus.results().distinct(KEYS) {
            assert_eq!(json["route"]["backend"], "cloud", "{json}");
        }

        home.plug_in();
        until_written(&bus, &mut router, "router.results", WAITING + KEYS);
        assert_each_key_ran_in_order(&home);
        assert_eq!((home.calls(), cloud.calls()), (WAITING, KEYS));
    }

    #[test]
    fn a_parked_task_keeps_its_id_and_its_default_deadline_across_a_restart() {
        let (bus, home) = (Bus::shared(), Model::unplugged());
        let config = |deadline: &str| {
            bus.config(
                json!({"backends": [home.local()], "default_deadline": deadline, "window": 1}),
            )
        };
        let mut first = router(&config("8s"));
        bus.send(json!({"prompt": "Hi"}));
        bus.send(json!({"prompt": "Hi"}));
        until("parking", || {
            bus.written("internal.router.parked.any-small") > 0
        });
        first.process.kill();

        let _second = router(&config("1h"));
        let parked = bus.first("internal.router.parked.any-small").headers["thymus-id"].clone();
        assert_holds(&parked, &bus.name("router.tasks:0:"));
        let result = bus.results().of(&parked);
        assert_eq!(result["error"]["code"], "deadline_exceeded");
    }
}
