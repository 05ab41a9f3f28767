//! What each level holds back, and how levels are earned and lost.

use std::sync::{Arc, Mutex};

use super::*;

impl TrustFixture {
    #[track_caller]
    fn until_level(&self, level: u8) {
        until("the level", || self.rows("agent list")[0]["level"] == level);
    }

    /// A gateway that starts now has read every change.
    fn with_fresh_gateway(self, changes: Value) -> Self {
        Self {
            gateway: start_with("gateway", &self.config, changes),
            ..self
        }
    }

    #[track_caller]
    fn only_waiting(&self) -> String {
        until("an action", || !self.rows("agent actions").is_empty());
        let [action] = &self.rows("agent actions")[..] else {
            panic!("several wait")
        };
        action["id"].string()
    }
}

#[test]
fn at_level_one_a_call_is_made_once_and_only_as_it_was_approved() {
    let changes = json!({"gateway": {"read_only": ["POST bank/mcp tools/list"]}});
    let fixture = TrustFixture::start(Bus::in_memory(), changes);
    fixture.rows("agent enroll billing");
    let fixture = fixture.with_fresh_gateway(json!({}));
    let (billing, pay) = (
        &fixture.tokens.billing.clone(),
        |fixture: &TrustFixture, amount| fixture.call(&fixture.tokens.billing, "/bank/pay", amount),
    );
    assert_eq!(
        [pay(&fixture, "5"), pay(&fixture, "5")]
            .each_ref()
            .map(Answer::refusal),
        [(409, "awaiting_approval"); 2]
    );
    let id = fixture.only_waiting();
    let rows = fixture.rows(&format!("agent show {id}"));
    assert_eq!(rows[0]["capture"]["body"], "5");
    assert_eq!(fixture.bank.calls(), 0);
    let answer = Answer::to(
        post(&fixture.lab.url(&format!("/v1/actions/{id}/approve"))).bearer_auth(billing),
    );
    assert_eq!(answer.status, 403);
    fixture.rows(&format!("agent approve {id}"));
    fixture.refuses(&format!("agent reject {id}"), "on-call has decided");

    assert_eq!(pay(&fixture, "5000").status, 409);
    let args = format!("agent reject {} --reason much", fixture.only_waiting());
    fixture.rows(&args);
    assert_eq!(pay(&fixture, "5000").refusal(), (403, "rejected"));
    let other = start("gateway", &fixture.config);
    let made = std::thread::scope(|threads| {
        let calls = [&fixture.gateway, &other]
            .repeat(3)
            .into_iter()
            .map(|gateway| {
                post(&gateway.url("/bank/pay"))
                    .header("x-thymus-token", billing)
                    .body("5")
            });
        Vec::from_iter(calls.map(|call| threads.spawn(|| Answer::to(call).status)))
            .into_iter()
            .filter_map(|call| call.join().ok())
            .filter(|status| *status == 200)
            .count()
    });
    assert_eq!((made, fixture.bank.calls()), (1, 1));

    let rpc = |method| {
        fixture
            .call(
                billing,
                "/bank/mcp",
                &json!({"jsonrpc": "2.0", "id": 1, "method": method}).to_string(),
            )
            .json
    };
    let read = |header| {
        Answer::to(
            get(&fixture.gateway.url("/bank/x"))
                .header("x-thymus-token", billing)
                .header(header, "DELETE"),
        )
        .status
    };
    // The bank echoes what reaches it.
    assert_eq!(rpc("tools/list")["method"], "tools/list");
    let stopped = rpc("tools/call");
    assert_holds(&stopped, "awaiting_approval");
    assert_eq!(fixture.bank.calls(), 2);
    assert_eq!(read("x-any"), 200);
    assert_eq!(read("x-http-method-override"), 409);
    assert_eq!(
        fixture
            .call(&fixture.tokens.support, "/bank/pay", "")
            .status,
        200
    );
    assert!(fixture.tunnel(billing) == 403 && fixture.may_call_itself(billing) == false);

    let fixture = fixture.with_fresh_gateway(json!({"gateway": {"approval_wait": "3m"}}));
    std::thread::scope(|threads| {
        let held = threads.spawn(|| fixture.call(billing, "/bank/held", "7").text);
        let find = || {
            fixture
                .rows("agent actions")
                .into_iter()
                .find(|action| action["what"] == "POST bank/held")
        };
        until("the held call", || find().is_some());
        fixture.rows(&format!("agent approve {}", find().unwrap()["id"].text()));
        assert_eq!(held.join().unwrap(), "7");
    });
}

#[test]
fn levels_notify_queue_and_monitor_and_are_earned_and_lost() {
    let told = Arc::new(Mutex::new(Vec::new()));
    let heard = told.clone();
    let url = host(
        axum::Router::new().fallback(async move |text: String| heard.lock().unwrap().push(text)),
    );
    let changes =
        json!({"lab": {"autonomy": {"actions": 2, "time": "0s"}, "webhooks": [{"url": url}]}});
    let fixture = TrustFixture::start(Bus::in_memory(), changes);
    let others = ["lab", "console", "sentinel"].map(|service| start(service, &fixture.config));
    let act_twice = |fixture: TrustFixture| {
        let fixture = fixture.with_fresh_gateway(json!({}));
        (0..2).for_each(|_| {
            assert_eq!(
                fixture
                    .call(&fixture.tokens.billing, "/bank/pay", "private words")
                    .status,
                200
            )
        });
        fixture
    };
    fixture.rows("agent enroll billing --level 2");
    let fixture = act_twice(fixture);
    fixture.until_level(3);
    until("the notices", || told.lock().unwrap().len() >= 2);

    let fixture = act_twice(fixture);
    let queued = fixture.rows("agent actions");
    let time = |field: &str| queued[0][field].text().parse::<jiff::Timestamp>().unwrap();
    assert_eq!(queued.len(), 2);
    assert_eq!(time("due").duration_since(time("at")).as_hours(), 24);
    assert_eq!(fixture.rows("agent list")[0]["level"], 3);
    queued
        .iter()
        .for_each(|action| drop(fixture.rows(&format!("agent approve {}", action["id"].text()))));
    fixture.until_level(4);

    let fixture = act_twice(fixture);
    fixture.bus.find("trace", |seen| {
        seen.json["kind"] == "AGENT_ACTED" && seen.json["details"]["level"] == "4"
    });
    let all = fixture.rows("agent actions --all");
    let told = told.lock().unwrap().clone();
    assert!(
        all.len() == 4
            && told.len() == 2
            && told
                .iter()
                .all(|text| text.contains("POST bank/pay") && !text.contains("private")),
        "{told:?}"
    );
    fixture.rows(&format!("agent reject {}", all[3]["id"].text()));
    fixture.until_level(3);
    ask_as(
        &others[2],
        &fixture.tokens.operator,
        "lockdown engage --agent billing --reason test",
    )
    .exits(0);
    fixture.until_level(1);
    assert_holds(&fixture.rows("agent list")[0]["level_reason"], "INC-1");
}

#[test]
fn a_critical_answer_that_passes_waits_at_level_one_and_is_queued_at_level_three() {
    let mut checked = Checked::start(|_| json!({}));
    let lab = start("lab", &checked.config);
    let rows = |args: &str| lab.rows(&format!("agent {args}"));
    ["enroll junior", "enroll senior --level 3"]
        .into_iter()
        .for_each(|order| drop(rows(order)));
    // One that starts now has read both.
    checked.verifier = start("verifier", &checked.config);
    let ask = |agent| {
        chat(
            &checked.router,
            Checked::prompt("Paris"),
            &[("critical", "true"), ("agent", agent)],
        )
    };
    let [junior, senior, other] = ["junior", "senior", "other"].map(ask);
    assert_eq!(junior.status, 409);
    assert_eq!(senior.status, 200);
    assert_eq!(other.status, 200);
    checked.ok("review list").prints("autonomy");
    let queued = rows("actions");
    assert_eq!((queued.len(), &queued[0]["agent"]), (1, &json!("senior")));
    let printed = rows(&format!("show {}", queued[0]["id"].text()));
    assert_holds(&printed[0]["capture"]["body"], "is Paris");
    let args = format!("review approve {}", junior.header("x-thymus-review-id"));
    checked.ok(&args);
    assert_eq!(rows("list")[0]["next_level"]["actions"], 1);
}

/// Calls of `billing` with a header of the test's choice.
impl TrustFixture {
    fn pay(&self, account: &str, body: &str) -> Answer {
        let request = post(&self.gateway.url("/bank/pay"))
            .header("x-thymus-token", &self.tokens.billing)
            .header("traceparent", fresh_token())
            .header("x-account", account);
        Answer::to(request.body(body.to_owned()))
    }

    #[track_caller]
    fn decide_waiting(&self, decision: &str) {
        self.rows(&format!("agent {decision} {}", self.only_waiting()));
    }
}

#[test]
fn an_approval_covers_what_the_approver_saw_and_a_rejection_outlasts_the_level() {
    let fixture = TrustFixture::start(Bus::in_memory(), json!({}));
    fixture.rows("agent enroll Billing");
    let fixture = fixture.with_fresh_gateway(json!({}));
    let small = r#"{"iban":"DE89370400440532013000","usd":450}"#;
    assert_eq!(fixture.pay("test", small).status, 409);
    let rows = fixture.rows(&format!("agent show {}", fixture.only_waiting()));
    assert_eq!(
        rows[0]["capture"]["body"],
        r#"{"iban":"[masked]","usd":450}"#
    );
    fixture.decide_waiting("approve");
    let answer = fixture.pay("prod", small);
    assert_eq!(answer.refusal(), (409, "awaiting_approval"));
    fixture.decide_waiting("reject");
    assert_eq!(fixture.pay("test", small).status, 200);
    assert_eq!(fixture.bank.calls(), 1);
    assert_eq!(fixture.pay("test", "waits").status, 409);

    fixture.rows("agent enroll billing --level 2");
    let fixture = fixture.with_fresh_gateway(json!({}));
    assert_eq!(fixture.pay("test", "waits").status, 200);
    assert_eq!(fixture.bank.calls(), 2);
    let made = fixture.rows("agent actions --all");
    assert_eq!(fixture.rows("agent actions").len(), 0);
    assert_eq!(made.len(), 3);
    assert_eq!(made[0]["level"], 2);
    let long = "x".repeat(2 << 20);
    assert!(fixture.pay("test", &long).text == long);

    let respelt = r#"{"usd": 450.0, "iban": "DE89370400440532013000"}"#;
    let mut fixture = fixture;
    for order in ["enroll billing --level 4", "forget billing"] {
        fixture.rows(&format!("agent {order}"));
        fixture = fixture.with_fresh_gateway(json!({}));
        assert_eq!(fixture.pay("prod", small).refusal(), (403, "rejected"));
        assert_eq!(fixture.pay("prod", respelt).refusal(), (403, "rejected"));
        let answer = fixture.pay("PROD", small);
        assert_eq!(answer.refusal(), (409, "awaiting_approval"));
    }
    assert_eq!(fixture.pay("prod", "other").status, 200);
    assert_eq!(fixture.bank.calls(), 4);
}

#[test]
fn a_read_that_asks_to_be_taken_for_another_method_needs_approval() {
    let changes = json!({"gateway": {"read_only": ["POST bank/search"]}});
    let fixture = TrustFixture::start(Bus::in_memory(), changes);
    fixture.rows("agent enroll billing");
    let fixture = fixture.with_fresh_gateway(json!({}));
    for (method, path, body, expected) in [
        ("GET", "/cards/1?_method=DELETE", "", 409),
        ("GET", "/cards/1?a=1&%5Fmethod=put", "", 409),
        ("HEAD", "/cards/1?method=delete", "", 409),
        ("GET", "/cards/1?$httpMethod=PATCH", "", 409),
        ("GET", "/cards/1", "_method=DELETE", 409),
        ("POST", "/search?_method=DELETE", "", 409),
        ("POST", "/search", "q=1&_method=DELETE", 409),
        ("POST", "/search", r#"{"_method":"DELETE"}"#, 409),
        ("GET", "/cards?payment_method=card", "", 200),
        ("GET", "/cards?q=_method", "", 200),
        ("POST", "/search", "q=delete", 200),
    ] {
        let (client, request) = get(&fixture.gateway.url(&format!("/bank{path}")))
            .header("x-thymus-token", &fixture.tokens.billing)
            .body(body)
            .build_split();
        let mut request = request.unwrap();
        *request.method_mut() = method.parse().unwrap();
        let status = client.execute(request).unwrap().status();
        assert_eq!(status, expected, "{method} {path} {body}");
    }
    assert_eq!(fixture.bank.calls(), 3);
}
