//! What trips a breaker, on one replica.

use serde_json::{Value, json};
use thymus_proto::v1::breakers_client::BreakersClient;
use thymus_proto::v1::{CheckRequest, ReportRequest};
use thymus_testbed::{Kafka, Thymus, free_port};

use crate::harness::*;

/// A gateway on which each of `names` is `tool`, with a cool-down of a minute.
fn gateway_to(tool: &Tool, names: &[&str], more: Value) -> Thymus {
    let components: Value = names.iter().map(|name| tool.component(name)).collect();
    let config = json!({"gateway": {"components": components}, "breaker": {"cool_down": "60s"}});
    start_with("gateway", &Bus::in_memory().config_with(config), more)
}

/// How many calls get through before the breaker opens, if it does within 25.
fn calls_to_trip(call: impl Fn() -> reqwest::blocking::RequestBuilder) -> Option<usize> {
    (0..25).position(|_| Answer::to(call()).refusal() == (503, "breaker_open"))
}

#[test]
fn failures_count_inside_a_200_too_and_callers_mistakes_do_not() {
    let rpc = |outcome: Value| with(json!({"jsonrpc": "2.0", "id": 1}), outcome).to_string();
    let (json, events) = ("application/json", "text/event-stream");
    let tool_error = rpc(json!({"result": {"content": [], "isError": true}}));
    let broken = rpc(json!({"error": {"code": -32603, "message": "broken"}}));
    let cases = [
        ("status", 502, json, String::new(), Some(5)),
        ("mcp", 200, json, tool_error, None),
        (
            "mcp-stream",
            200,
            events,
            format!("event: message\ndata: {broken}\n\n"),
            Some(5),
        ),
        ("rpc", 200, json, broken.clone(), Some(5)),
        (
            "a2a",
            200,
            json,
            rpc(json!({"result": {"status": {"state": "failed"}}})),
            Some(5),
        ),
        (
            "fine",
            200,
            json,
            rpc(json!({"result": {"content": [], "isError": false}})),
            None,
        ),
        ("not-found", 404, json, String::new(), None),
        (
            "bad-params",
            200,
            json,
            rpc(json!({"error": {"code": -32602, "message": "no such tool"}})),
            None,
        ),
    ];
    let gateway = gateway_to(&Tool::start(), &cases.clone().map(|case| case.0), json!({}));
    for (name, status, kind, body, expected) in cases {
        let call = || {
            let request = post(&gateway.url(&format!("/{name}"))).body(body.clone());
            request
                .header("x-status", status)
                .header("x-reply-content-type", kind)
        };
        let answer = Answer::to(call());
        assert_eq!(answer.text, body, "{name} was changed on its way");
        assert_eq!(
            calls_to_trip(call).map(|calls| calls + 1),
            expected,
            "{name}"
        );
    }
    assert_metrics_are_in_the_manual(&gateway);
}

#[test]
fn an_open_breaker_says_why_and_for_how_long_and_a_longer_retry_after_wins() {
    let tool = Tool::start();
    let gateway = gateway_to(&tool, &["plain", "asks"], json!({}));
    tool.set_status(503);
    for (name, asked, least, most) in [("plain", "1", 30, 60), ("asks", "600", 500, 600)] {
        let call = || get(&gateway.url(&format!("/{name}"))).header("x-reply-retry-after", asked);
        assert_eq!(calls_to_trip(call), Some(5));
        let refused = Answer::to(call());
        assert!(
            (least..=most).contains(&refused.header("retry-after").parse().unwrap()),
            "{refused:?}"
        );
        assert_eq!(refused.header("x-thymus-cause"), "5 calls in a row failed");
        assert_eq!(refused.json["error"]["cause"], "5 calls in a row failed");
    }
    assert_eq!(tool.calls(), 10);
}

#[test]
fn hangs_and_slow_calls_trip_it() {
    let tool = Tool::start();
    let components = [
        with(tool.component("hangs"), json!({"timeout": "200ms"})),
        tool.component("slow"),
    ];
    let overrides = json!({"slow": {"slow_call": "1us", "min_calls": 8}});
    let changes =
        json!({"gateway": {"components": components}, "breaker": {"overrides": overrides}});
    let gateway = gateway_to(&tool, &[], changes);
    assert_eq!(gateway.get("/hangs/hang").refusal(), (504, "timeout"));
    assert_eq!(calls_to_trip(|| get(&gateway.url("/hangs/hang"))), Some(4));
    tool.until_open(0);
    assert_eq!(calls_to_trip(|| get(&gateway.url("/slow"))), Some(8));
}

#[test]
fn one_agent_alone_cannot_open_a_healthy_tool_for_everyone() {
    let (bus, tool) = (Bus::in_memory(), Tool::start());
    let dead = json!({"name": "dead", "url": format!("http://127.0.0.1:{}", free_port().unwrap())});
    let more = json!({
        "gateway": {"components": [tool.component("ledger"), dead]},
        "breaker": {"cool_down": "60s"},
    });
    let config = bus.config_with(more);
    let _coordinator = start("breaker", &config);
    let first = start("gateway", &config);
    let second = start("gateway", &config);
    let call =
        |gateway: &Thymus, path, agent| get(&gateway.url(path)).header("x-thymus-agent", agent);

    assert_eq!(
        calls_to_trip(|| call(&first, "/ledger", "clumsy").header("x-status", 500)),
        Some(5)
    );
    let record = bus.first("alerts.amber");
    assert_eq!(record.json["affected"], json!(["clumsy"]));
    until_open(&second, "ledger");
    for gateway in [&first, &second] {
        assert_eq!(Answer::to(call(gateway, "/ledger", "clumsy")).status, 503);
        assert_eq!(Answer::to(call(gateway, "/ledger", "careful")).status, 200);
    }
    // No caller can make a tool unreachable, so one that finds it so speaks for all.
    assert_eq!(calls_to_trip(|| call(&first, "/dead", "clumsy")), Some(5));
    assert_eq!(Answer::to(call(&first, "/dead", "careful")).status, 503);
}

#[test]
fn anyone_can_ask_and_report_over_grpc_or_http() {
    let gateway = gateway_to(&Tool::start(), &[], json!({}));
    let mut client = BreakersClient::new(crate::grpc::connect(&gateway));
    let over_http =
        |verb: &str, body: Value| gateway.post(&format!("/_thymus/v1/breakers/db/{verb}"), &body);
    let ask = || CheckRequest {
        component: "db".into(),
    };
    for _ in 0..4 {
        let ticket = rpc(client.check(ask())).ticket;
        let report = ReportRequest {
            component: "db".into(),
            ticket,
            outcome: "failure".into(),
            ..ReportRequest::default()
        };
        assert_eq!(rpc(client.report(report)).state, "closed");
    }
    assert_eq!(over_http("check", json!({})).json["allowed"], true);
    let answer = over_http("report", json!({"outcome": "oops"}));
    assert_eq!(answer.refusal(), (400, "invalid_field"));
    let answer = over_http("report", json!({"outcome": "failure"}));
    assert_eq!(answer.json["state"], "open");
    let refused = rpc(client.check(ask()));
    assert!(!refused.allowed);
    assert_eq!(refused.cause, "5 calls in a row failed");
}

#[test]
fn a_routers_backend_has_the_same_breaker_and_alert() {
    let (bus, home, cloud) = (Bus::in_memory(), Model::start(), Model::start());
    home.script(|_| Reply::Error(500, "out of memory".into()));
    let config = with(
        bus.config(json!({"backends": [home.local(), cloud.cloud()]})),
        json!({"breaker": {"cool_down": "10m"}}),
    );
    let (coordinator, router) = (start("breaker", &config), router(&config));
    until("five failures", || {
        chat(&router, "Hi", &[]).backend() == "cloud" && home.calls() >= 5
    });
    assert_eq!(bus.first("alerts.amber").key, "home");

    home.script(|_| Reply::Echo);
    bus.send(json!({"id": "waits", "prompt": "Hi", "privacy": "local"}));
    let refused = chat(&router, "Hi", &[("privacy", "local")]);
    assert_holds(&refused.text, "its breaker is open");
    assert_eq!(home.calls(), 5);
    let answer = Answer::to(post(&coordinator.url("/v1/breakers/home/close")));
    assert_eq!(answer.status, 200);
    assert_eq!(bus.results().of("waits")["route"]["backend"], "home");
}

mod outside {
    use super::*;

    #[test]
    fn with_kafka_down_local_breakers_still_open_and_probe_after_a_second_cool_down() {
        let (mut kafka, tool) = (Kafka::start().unwrap(), Tool::start());
        let more = json!({"gateway": {"components": [tool.component("ledger")]}, "breaker": {"cool_down": "2s"}});
        let config = with(Bus::on(&kafka).config(json!({})), more);
        let (_coordinator, gateway) = (start("breaker", &config), start("gateway", &config));
        kafka.kill();

        let call = || get(&gateway.url("/ledger"));
        tool.set_status(500);
        assert_eq!(calls_to_trip(call), Some(5));
        tool.set_status(200);
        until("the probe", || Answer::to(call()).status == 200);
        let times = tool.times();
        assert!(
            times.len() == 6 && (times[5] - times[4]).as_secs_f64() >= 3.99,
            "{times:?}"
        );
        assert_eq!(Answer::to(call()).status, 200);
    }
}
