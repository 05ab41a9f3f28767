//! Tokens, approvals, mocks, faults and playbooks, for single tools.

use super::*;

#[test]
fn a_token_limits_methods_and_tools_and_each_refusal_is_in_the_trace_log() {
    let (bus, ledger, token) = (Bus::in_memory(), Tool::start(), fresh_token());
    let rights =
        json!({"methods": ["GET", "POST ledger/search"], "tools": ["orders.find", "orders.ab*"]});
    let tokens = temp_file(json!([with(
        json!({"name": "billing", "role": "agent", "token": token}),
        rights
    )]));
    let components = [orders(json!({})), ledger.component("ledger")];
    let config =
        json!({"gateway": {"components": components}, "auth": {"tokens_file": tokens.path()}});
    let gateway = bus.start("gateway", config);

    let all = Session::open_as(
        &gateway,
        "/_thymus/mcp",
        ("authorization", format!("Bearer {token}")),
    );
    assert_eq!(all.tools(), ["orders__find", "orders__about"]);
    assert_eq!(all.call("orders__refund", json!({})), "forbidden");
    let traced = bus.traced("CALL_REFUSED");
    assert_has(
        &traced,
        json!({"actor": "billing", "subject": "orders.refund", "reason": "forbidden"}),
    );

    let own = Session::open_as(&gateway, "/orders", ("x-thymus-token", token.clone()));
    assert_eq!(
        [own.find(), own.call("refund", json!({}))],
        ["shipped", "forbidden"]
    );
    let refund = r#""id":1,"method":"tools/call","params":{"name":"refund"}"#;
    for disguised in [
        format!(r#"[{{"jsonrpc":"2.0",{refund}}}]"#),
        format!(r#"{{"\u006asonrpc":"2.0",{refund}}}"#),
        format!(r#"{{"jsonrpc":"2.0","params":{{"name":"find"}},{refund}}}"#),
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"find","Name":"refund"}}"#.to_owned(),
    ] {
        let answer = Answer::to(own.post().body(disguised.clone()));
        assert_eq!(answer.header("x-thymus-refusal"), "forbidden", "{disguised}");
    }
    assert_lacks(&own.about()["calls"], &["refund"]);

    let status =
        |request: RequestBuilder| Answer::to(request.header("x-thymus-token", &token)).status;
    let at = |path: &str| gateway.url(&format!("/ledger{path}"));
    assert_eq!(
        [get(&at("/entries")), post(&at("/search"))].map(status),
        [200; 2]
    );
    let refused = [
        post(&at("/entries")),
        get(&at("/entries?_method=DELETE")),
        get(&at("/entries")).header("x-http-method-override", "DELETE"),
        get(&at("/entries")).header("upgrade", "websocket"),
    ];
    assert_eq!((refused.map(status), ledger.calls()), ([403; 4], 2));

    // Past a hundred in a second they are counted, and none is left out.
    (0..300).for_each(|_| assert_eq!(gateway.get("/ledger/a").status, 401));
    until("every refusal", || {
        let all = bus.all("trace");
        let own = all
            .iter()
            .filter(|it| it.json["reason"] == "unauthenticated");
        own.map(|it| it.json["details"]["count"].text().parse::<u32>().unwrap())
            .sum::<u32>()
            == 300
    });
}

#[test]
fn the_handshake_needs_no_approval_and_an_approved_call_runs_once_under_any_id() {
    let (bus, bank) = (Bus::in_memory(), Tool::start());
    let mocks = [
        json!({"name": "orders", "tools": {"refund": {"description": "Pays back.", "result": "mocked"}}}),
    ];
    let components = [orders(json!({})), bank.component("bank")];
    let config =
        json!({"gateway": {"components": components, "approval_wait": "0s", "mocks": mocks}});
    let lab = bus.start("lab", config.clone());
    lab.ok("agent enroll billing");
    lab.ok("agent register trainee 1");
    let gateway = bus.start("gateway", config);

    let first = Session::open(&gateway, "/orders", "billing");
    assert_eq!(first.tools()[0], "find");
    let refund = |session: &Session, tool, usd| session.call(tool, json!({"usd": usd}));
    assert_eq!(
        [refund(&first, "refund", 5), refund(&first, "refund", 5)],
        ["awaiting_approval"; 2]
    );
    until("the action", || !lab.rows("agent actions").is_empty());
    let [action] = &lab.rows("agent actions")[..] else {
        panic!("several wait")
    };
    lab.ok(&format!("agent approve {}", action["id"].text()));
    let second = Session::open(&gateway, "/orders", "billing");
    assert_eq!(refund(&second, "refund", 500), "awaiting_approval");
    assert_eq!(
        [refund(&second, "refund", 5), refund(&second, "refund", 5)],
        ["refunded", "awaiting_approval"]
    );

    // An ordinary API might ignore such a body, and do what its path says.
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    let disguised = post(&gateway.url("/bank/orders/7/cancel")).header("x-thymus-agent", "billing");
    assert_eq!(
        Answer::to(disguised.json(&ping)).header("x-thymus-refusal"),
        "awaiting_approval"
    );
    assert_eq!(bank.calls(), 0);

    let trainee = Session::open(&gateway, "/_thymus/mcp", "trainee");
    assert_eq!(trainee.tools(), ["orders__refund"]);
    assert_eq!(
        [
            refund(&trainee, "orders__refund", 5),
            refund(&trainee, "orders__find", 5)
        ],
        ["mocked", "unmatched"]
    );
}

#[test]
fn a_fault_and_a_playbook_can_be_aimed_at_one_tool() {
    let rule = json!({"id": "again", "when": {"operation": "broken"}, "then": {"strategy": "retry", "max_retries": 2, "delay": "10ms", "idempotent": true}});
    let folder = tempfile::tempdir().unwrap();
    let playbook = folder.path().join("orders.yaml");
    std::fs::write(
        &playbook,
        json!({"name": "orders", "rules": [rule]}).to_string(),
    )
    .unwrap();
    let config = json!({
        "gateway": {"components": [orders(json!({}))]}, "playbooks": {"apply": [playbook]},
        "chaos": {"enabled": true, "components": ["orders.*"]},
    });
    let bus = Bus::in_memory();
    let (gateway, chaos) = (
        bus.start("gateway", config.clone()),
        bus.start("chaos", config),
    );
    let session = Session::open(&gateway, "/orders", "");
    let answer = session.ask("tools/call", json!({"name": "broken"}));
    assert_eq!(answer.header("x-thymus-rule"), "again");
    let tried = session.about()["calls"]
        .to_string()
        .matches("broken")
        .count();
    assert!(tried > 1 && answer.header("x-thymus-attempts") == tried.to_string());

    chaos.ok("chaos http orders.refund --reset --percent 100 --duration 170s --detach");
    until("the tool's breaker", || {
        session.call("refund", json!({})) == "breaker_open"
    });
    assert_eq!(session.find(), "shipped");
}
