//! The trace log's search, and dead letters.

use super::*;

#[test]
fn an_event_that_is_too_old_for_memory_is_found_in_the_topic() {
    let bus = Bus::in_memory();
    bus.create("trace", 1, &[]);
    for number in 0..3000 {
        let event = json!({
            "id": number.to_string(), "at": jiff::Timestamp::now(), "kind": "ROUTE_DECISION",
            "service": "router", "actor": "a", "subject": format!("Task-{number}."), "reason": "",
        });
        bus.send_to("trace", &event);
    }
    bus.send_bytes("trace", None, b"not an event");
    bus.flush();
    let console = start("console", &bus.config(json!({})));
    let found = |query: &str| {
        read(&console.url(&format!("/v1/trace?{query}")), "any")["events"]
            .list()
            .iter()
            .map(|event| event["id"].string())
            .collect::<Vec<_>>()
    };
    until("the latest events", || found("limit=2") == ["2999", "2998"]);
    assert!(found("q=task-7.").is_empty());
    assert_eq!(found("q=task-7.&all"), ["7"]);
    for wrong in ["limit=1001", "since=yesterday", "query=x"] {
        assert_eq!(console.get(&format!("/v1/trace?{wrong}")).status, 400);
    }
}

#[test]
fn a_dead_letter_is_corrected_and_replayed_once() {
    let fleet = Fleet::start(json!({}));
    fleet.bus.send(json!({"id": "t", "promt": "Hello"}));
    let letter = fleet.until("/v1/dead-letters", |all| all["dead_letters"].get(0));
    assert_holds(&letter["reason"], "promt");
    assert_lacks(
        &read(
            &fleet.url("console", "/v1/dead-letters"),
            &fleet.tokens.viewer,
        ),
        &["promt"],
    );
    let id = letter["id"].text();
    let answer = fleet.get(&format!("/v1/dead-letters/{id}"));
    assert_eq!(answer["value"]["promt"], "Hello");

    let file = temp_file("\u{feff}{\"id\": \"t2\",\r\n\"prompt\": \"Hello\"}\r\n");
    let replay = format!(
        "override replay {id} --reason typo --value-file {}",
        file.path().display()
    );
    fleet.ok(&replay);
    assert_eq!(fleet.bus.results().of("t2")["status"], "completed");
    fleet.run(&replay).complains("replayed already");
    let as_it_is = format!("override replay {id} --reason again --again");
    fleet.run(&as_it_is).complains("set aside again");
    fleet.ok(&format!("{replay} --again"));
    let all = fleet.get("/v1/dead-letters");
    assert_has(&all["dead_letters"][0], json!({"replayed_by": "on-call"}));
    assert_eq!(fleet.bus.written("router.tasks"), 3);
}

#[test]
fn a_replayed_task_gets_an_id_with_no_result_and_keeps_its_digits_and_its_privacy() {
    let fleet = Fleet::start(json!({}));
    let task = json!({"id": "order-17", "kind": "code", "promt": "Hello"});
    let local = [("x-thymus-privacy", "local")];
    fleet.bus.send_with_headers("router.tasks", &task, &local);
    let letter = fleet.until("/v1/dead-letters", |all| all["dead_letters"].get(0));
    let replay = |text: &str| {
        let path = format!("/v1/dead-letters/{}/replay", letter["id"].text());
        fleet.post(
            &fleet.tokens.operator,
            &path,
            json!({"reason": "a typo", "text": text}),
        )
    };
    for still_bad in [
        r#"{"id": "order-17", "prompt": "Hello""#,
        r#"{"id": "order-17", "prmpt": "Hello"}"#,
        r#"{"id": "order-17", "prompt": "Hello", "reply_to": "elsewhere"}"#,
        r#"{"prompt": "Hello", "privacy": "perhaps"}"#,
        "[]",
    ] {
        let refused = replay(still_bad);
        assert_eq!(refused.status, 400, "{still_bad}");
        assert_holds(&refused.text, "set aside again");
    }
    let listed = fleet.get("/v1/dead-letters");
    assert_eq!(listed["dead_letters"][0]["replayed_by"], Value::Null);

    let metadata = json!({"order": 1234567890123456789_u64});
    let task = json!({"id": "order-17", "kind": "code", "prompt": "Hello", "metadata": metadata});
    let id = replay(&task.to_string()).json["new_task_id"].string();
    let mut results = fleet.bus.results();
    let metadata = with(metadata, json!({"replay_of": "order-17"}));
    let expected = json!({"status": "completed", "metadata": metadata, "route.locality": "local"});
    assert_has(&results.of(&id), expected);
    assert_eq!(results.of("order-17")["status"], "rejected");
    assert_eq!(fleet.bus.written("router.results"), 2);
}

#[test]
fn noise_pushes_no_real_dead_letter_off_the_list_also_after_a_restart() {
    let bus = Bus::in_memory();
    bus.create("dead-letters", 1, &[]);
    let source = [
        ("thymus-source-topic", "tasks"),
        ("thymus-code", "malformed"),
    ];
    bus.send_with_headers("dead-letters", &json!({}), &source);
    let of_chaos = [
        source[0],
        source[1],
        (thymus_faults::EXPERIMENT_HEADER, "noise-1"),
    ];
    for _ in 0..2500 {
        bus.send_with_headers("dead-letters", &json!({}), &of_chaos);
    }
    bus.flush();
    let console = start("console", &bus.config(json!({})));
    let list = |query: &str| read(&console.url(&format!("/v1/dead-letters?{query}")), "any");
    until("the letters", || list("q=0-2500")["total"] == 1);
    assert_eq!(list("")["dead_letters"][0]["id"], "0-0");
    assert_eq!(list("q=CHAOS+malformed")["total"], 1000);
    let overview = read(&console.url("/v1/overview"), "any");
    assert_eq!(overview["dead_letters"], json!({"malformed": 2501}));
    let last_page = list("skip=990&limit=25");
    assert_eq!(last_page["dead_letters"].list().len(), 11);
}
