//! An agent's calls on one timeline, and the spend over days.

use super::*;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

#[test]
fn model_calls_and_tool_calls_are_joined_with_their_retries_faults_findings_and_verdicts() {
    let policy = json!({"findings": ["email_address"], "action": "report"});
    let fleet = Fleet::start(json!({
        "gateway": {"privacy": {"policies": [policy]}},
        "breaker": {"consecutive_failures": 1000, "min_calls": 10_000},
        "playbooks": {"embeddings": false, "stage": "dev"},
    }));
    let (billing, parent) = (
        &fleet.tokens.billing,
        format!("00-{TRACE}-b7ad6b7169203331-01"),
    );
    let calls = |query: &str, count: usize| {
        fleet.until(&format!("/v1/calls?agent=Billing&{query}"), |found| {
            Some(&found["calls"]).filter(|calls| calls.list().len() == count)
        })
    };
    let tool = |component: &str| {
        get(&fleet.url("gateway", &format!("/{component}/x?to=ada@lovelace.org")))
            .header("x-thymus-token", billing)
    };
    fleet.home.says("The capital of France is Lyon.");
    let task = json!({
        "id": "t", "prompt": Checked::prompt("Lyon"), "critical": true, "session": "diary",
        "kind": "summarize",
    });
    let ask = post(&fleet.url("router", "/v1/tasks")).bearer_auth(billing);
    let review =
        Answer::to(ask.header("traceparent", &parent).json(&task)).json["review_id"].take();
    Answer::to(tool("ledger").header("traceparent", &parent));
    Answer::to(tool("search").header("x-thymus-session", "diary"));
    assert!(!fleet.ledger.last().headers.contains_key("x-thymus-session"));
    fleet.call(&fleet.tokens.support, "ledger", 200);

    let session = calls(&format!("q={}", thymus_router::session_key("diary")), 3);
    let model = json!({
        "kind": "model", "name": "t", "target": "home", "locality": "local", "cost_usd": 0.0,
        "saved_usd": 0.002, "tokens": 150, "trace_id": TRACE, "review_id": review,
    });
    assert_has(&session[2], model);
    assert!(!session[2]["reasons"].list().is_empty());
    let finding = json!([{"rule": "email_address", "action": "report"}]);
    let ledger = json!({"target": "ledger", "method": "GET", "status": 200, "findings": finding});
    assert_has(&session[1], ledger);
    assert_lacks(&session, &["lovelace", "diary", "Lyon"]);
    calls("q=paused", 1);
    fleet.ok(&format!("review edit {} --answer Paris.", review.text()));
    calls("q=edited", 1);

    let rule = json!({"id": "away", "when": {"status": 503}, "then": {"strategy": "retry", "max_retries": 2}});
    let text = json!({"name": "shop", "rules": [rule]}).to_string();
    fleet.post(
        &fleet.tokens.operator,
        "/v1/playbooks",
        json!({"text": text}),
    );
    let step =
        json!({"http": {"component": "ledger", "status": 503, "percent": 100, "duration": "1m"}});
    let plan = json!({"name": "outage", "steps": [step]});
    let run = fleet
        .post(&fleet.tokens.operator, "/v1/experiments", plan)
        .json["id"]
        .take();
    until("the fault and the playbook", || {
        let response = tool("ledger").send().unwrap();
        response.headers().contains_key("x-thymus-attempts")
    });
    let retried = fleet.until("/v1/calls?failed_on=ledger", |found| {
        items(&found["calls"]).find(|call| call["retries"] != 0)
    });
    let failed = json!({"ending": "failed", "code": "http_503", "retries": 2, "experiment": run});
    assert_has(&retried, failed);
}

#[test]
fn a_flood_of_tool_calls_is_counted_whole_in_few_events() {
    let fleet = Fleet::start(json!({}));
    let client = reqwest::blocking::Client::new();
    for _ in 0..600 {
        let request = client.get(fleet.url("gateway", "/ledger/x"));
        Answer::to(request.header("x-thymus-token", &fleet.tokens.billing));
    }
    let found = fleet.until("/v1/calls?limit=1000", |found| {
        let counts = items(&found["calls"]).map(|call| call["count"].as_u64().unwrap());
        (counts.sum::<u64>() == 600).then_some(found)
    });
    assert!(found["total"].as_u64() < Some(600));
}

#[test]
fn spend_is_counted_once_by_every_console_and_outlasts_the_routers_reports() {
    let (bus, [home, cloud]) = (Bus::in_memory(), [(); 2].map(|()| Model::start()));
    let config = bus.config(json!({"backends": [home.local(), cloud.cloud()]}));
    let (router, first) = (router(&config), start("console", &config));
    let ask = |agent: &str, changes: Value| {
        let task = with(
            json!({"agent": agent, "prompt": "Hi", "kind": "summarize"}),
            changes,
        );
        assert_eq!(
            Answer::to(post(&router.url("/v1/tasks")).json(&task)).status,
            200
        );
    };
    let until_spent = |console: &Thymus, calls: u64| {
        let report = || read(&console.url("/v1/spend?days=2"), "any");
        until("the spend", || report()["total"]["calls"] == calls);
        report()
    };
    ask("billing", json!({"model": "cloud"}));
    ask("Billing", json!({}));
    // Routing had no choice here, so it has saved nothing.
    ask("support", json!({"privacy": "local"}));
    let report = until_spent(&first, 3);
    let spent = json!({"cost_usd": 0.002, "saved_usd": 0.002});
    assert_has(
        &report["total"],
        with(spent.clone(), json!({"tokens": 450})),
    );
    assert_has(
        &report["agents"][0],
        with(spent, json!({"name": "billing", "calls": 2})),
    );
    assert_has(&report["models"][0], json!({"name": "cloud", "calls": 1}));
    assert_eq!(report["days"].list().len(), 2);

    bus.find("internal.console.spend", |seen| {
        seen.json["agents"]["support"].is_object()
    });
    ask("billing", json!({"model": "cloud"}));
    let report = until_spent(&first, 4);
    assert_eq!(until_spent(&start("console", &config), 4), report);
    drop(first);
    bus.empty("internal.console.pulses");
    let later = read(
        &start("console", &config).url("/v1/spend?agent=support"),
        "any",
    );
    assert_eq!(later["total"]["calls"], 1);
}
