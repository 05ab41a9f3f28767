//! Operators' manual overrides.

use super::*;

impl Fleet {
    #[track_caller]
    fn until_distress(&self, agent: &str, kind: &str) {
        self.until("/v1/overview", |overview| {
            row(
                &row(&overview["agents"], "name", agent)?["distress"],
                "kind",
                kind,
            )
        });
    }
}

#[test]
fn stuck_tasks_are_listed_completed_and_failed() {
    let (dead, cloud) = (Model::unplugged(), Model::start());
    let fleet = Fleet::start(json!({"router": {"backends": [dead.local(), cloud.cloud()]}}));
    let (key, stretch) = private_key();
    for id in ["by-hand", "given-up", "secret"] {
        fleet
            .bus
            .send(json!({"id": id, "agent": "billing", "prompt": key}));
    }
    fleet.until("/v1/overview", |overview| {
        Some(overview).filter(|it| it["stuck_count"] == 3)
    });
    fleet.until_distress("billing", "stuck");
    fleet.ok("override stuck").prints("given-up");
    let mut results = fleet.bus.results();

    fleet.refuses("override fail given-up", "--reason");
    fleet.ok("override complete by-hand --output Approved --reason checked");
    let result = results.of("by-hand");
    assert_eq!(result["status"], "completed");
    assert_eq!(result["output"], "Approved");
    fleet.ok("override fail given-up --reason withdrawn");
    assert_eq!(results.of("given-up")["error"]["code"], "overridden");
    fleet
        .run("override move secret cloud --reason hurry")
        .complains("must stay local");
    assert_eq!(cloud.calls(), 0);

    let ordered = fleet.until("/v1/trace?kind=override_ordered&q=withdrawn", |found| {
        found["events"].get(0)
    });
    assert_eq!(ordered["actor"], "on-call");
    assert_eq!(ordered["subject"], "given-up");
    let everything = [
        fleet.get("/v1/overrides"),
        fleet.get("/v1/trace?all&limit=1000"),
        fleet.get("/v1/overview"),
    ]
    .map(|it| it.to_string())
    .concat();
    assert!(!everything.contains("Approved") && !everything.contains(&stretch));
}

#[test]
fn the_router_itself_refuses_to_move_a_secret_to_the_cloud() {
    // No task is listed as stuck, so the console cannot know which holds a secret.
    let fleet = Fleet::start(json!({"router": {"stuck_after": "1h"}}));
    let mut results = fleet.bus.results();
    fleet
        .bus
        .send(json!({"id": "plain", "kind": "summarize", "prompt": "[hold] Nothing to hide"}));
    fleet.home.until_open(1);
    fleet.cloud.release();
    fleet.ok("override move plain cloud --reason slow");
    assert_eq!(results.of("plain")["route"]["backend"], "cloud");

    fleet.home.until_open(0);
    fleet
        .bus
        .send(json!({"id": "secret", "prompt": format!("[hold] {}", private_key().0)}));
    fleet.home.until_open(1);
    fleet.run("override move secret cloud --reason slow");
    assert_holds(
        &fleet.until("/v1/overrides", |all| {
            Some(&row(&all["overrides"], "task", "secret")?["outcome"]).filter(|it| it.is_string())
        }),
        "not moved",
    );
    fleet.home.release();
    assert_eq!(results.of("secret")["route"]["locality"], "local");
    assert_eq!(fleet.cloud.calls(), 1);
}

#[test]
fn budgets_are_topped_up_and_suspended_and_rules_suspended() {
    let rule = json!({
        "name": "refunds", "metric": "refund_rate", "threshold": 0.1, "max_affected": 0,
        "action": {"halt": {"components": ["ledger"]}},
    });
    let cloud = Model::start();
    let fleet = Fleet::start(json!({
        "breaker": {"rules": [rule]},
        "router": {
            "backends": [cloud.cloud()], "budgets": [{"agent": "*", "daily_usd": 0.003}],
        },
    }));
    let Tokens {
        billing,
        support,
        operator,
        ..
    } = &fleet.tokens;
    let is_paid = |token: &str| {
        let body = json!({"prompt": "Hi", "max_tokens": 60});
        fleet.post(token, "/v1/tasks", body).json["status"] == "completed"
    };
    assert!(is_paid(billing));
    assert!(!is_paid(billing));
    assert!(is_paid(support));
    fleet.until_distress("billing", "out_of_budget");
    fleet.ok("override top-up billing 0.002 --reason urgent");
    until("the top-up", || is_paid(billing));
    assert_eq!([is_paid(billing), is_paid(support)], [false, false]);
    let suspension = fleet.row("override suspend-budget billing --for 1h --reason urgent");
    until("the suspension", || is_paid(billing));
    assert_eq!([is_paid(billing), is_paid(support)], [true, false]);
    let args = format!("override end {} --reason over", suspension["id"].text());
    fleet.ok(&args);
    until("its end", || !is_paid(billing));

    let body = json!({"metric": "refund_rate", "subject": "support", "value": 0.4});
    fleet.post(operator, "/v1/metrics", body);
    fleet.until_distress("support", "over_threshold");
    until("the halt", || fleet.call(billing, "ledger", 200) == 503);
    let reset = fleet.run("override reset-breaker ledger --reason hurry");
    reset
        .exits(1)
        .prints("not closed: halted by the rule refunds");
    fleet
        .run("override suspend-rule refund --for 4s --reason sale")
        .complains("it has [refunds]");
    fleet.ok("override suspend-rule refunds --for 8s --reason sale");
    until("the rule's suspension", || {
        fleet.call(billing, "ledger", 200) == 200
    });
    until("its expiry", || fleet.call(billing, "ledger", 200) == 503);

    let body = json!({"description": "I am going in circles"});
    fleet.post(billing, "/v1/grievances", body);
    fleet.until_distress("billing", "stuck");
    fleet.ok("override reset-agent billing --reason restarted");
    assert_eq!(
        row(&fleet.get("/v1/overview")["agents"], "name", "billing").unwrap()["distress"],
        json!([])
    );
}

#[test]
fn an_override_that_comes_after_its_tasks_end_is_not_recorded_as_done() {
    let fleet = Fleet::start(json!({}));
    fleet.bus.send(json!({"id": "quick", "prompt": "Hi"}));
    fleet.bus.results().of("quick");
    // The console may learn of the end before the order, or after it.
    let late = fleet.run("override complete quick --output Mine --reason stuck");
    assert_ne!(late.code, 0);
    assert_holds(&(late.out + &late.err), "ended already");
    let all = fleet.get("/v1/overrides");
    assert!(items(&all["overrides"]).all(|it| it["state"] == "not_applied"));

    // As a router that has not yet read the override would log it.
    let waiting = fleet.row("override fail raced --reason stuck");
    assert_eq!(waiting["state"], "waiting");
    let end = json!({
        "id": "1", "at": jiff::Timestamp::now(), "kind": "ROUTE_DECISION", "service": "router",
        "actor": "anonymous", "subject": "raced", "reason": "", "details": {"door": "kafka"},
    });
    fleet.bus.send_to("trace", &end);
    fleet.until("/v1/overrides", |all| {
        row(&all["overrides"], "task", "raced").filter(|it| it["state"] == "not_applied")
    });
}

#[test]
fn with_no_tokens_an_order_for_a_misspelt_agent_is_refused_or_doubted() {
    let (bus, model) = (Bus::in_memory(), Model::start());
    let budgets = json!([{"agent": "*", "daily_usd": 1}]);
    let config = bus.config(json!({"backends": [model.local()], "budgets": budgets}));
    let (_router, console) = (router(&config), start("console", &config));
    bus.send(json!({"id": "t", "agent": "billing", "prompt": "Hi"}));
    until("the agent", || {
        read(&console.url("/v1/callers"), "any")["agents"][0].is_object()
    });
    let order = |args: &str| {
        ask_as(
            &console,
            "any",
            &format!("override {args} --reason r --by ada"),
        )
    };
    order("reset-agent biling").complains("did you mean billing?");
    order("top-up biling 5")
        .exits(0)
        .prints("did you mean billing?");
    assert_lacks(
        &order("reset-agent Billing").exits(0).out,
        &["did you mean"],
    );
}
