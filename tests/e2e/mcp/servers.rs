//! A server on stdio: its processes, and each tool's breaker and time-out.

use super::*;

fn is_running(pid: &Value) -> bool {
    let pid = nix::unistd::Pid::from_raw(pid.float() as i32);
    nix::sys::signal::kill(pid, None).is_ok()
}

#[test]
fn a_tools_own_error_is_no_outage_and_a_failing_tool_shuts_only_itself() {
    let tools = json!({"hang": {"timeout": "100ms"}, "work": {"timeout": "300ms"}});
    let strict = orders(json!({"name": "strict", "tools": {"*": {"errors_are_failures": true}}}));
    let components = [orders(json!({"tools": tools})), strict];
    let gateway = Bus::in_memory().start("gateway", json!({"gateway": {"components": components}}));
    let nameless = Session::open(&gateway, "/orders", "");
    let six = |session: &Session, tool| [(); 6].map(|()| session.call(tool, json!({"order": "x"})));
    let five_and = |first: &'static str, last| [first, first, first, first, first, last];
    assert_eq!(six(&nameless, "find"), ["no such order"; 6]);
    assert_eq!(
        six(&nameless, "broken"),
        five_and("the database is away", "breaker_open")
    );
    assert_eq!(six(&nameless, "hang"), five_and("timeout", "breaker_open"));
    // Its progress report has begun a stream, which must still end with a reply.
    assert_eq!(nameless.call("work", json!({})), "timeout");
    assert_eq!(nameless.find(), "shipped");
    assert_holds(&nameless.about()["calls"], "notifications/cancelled");

    let breakers = gateway.get("/_thymus/v1/breakers").json;
    let open = breakers["breakers"]
        .list()
        .iter()
        .filter(|it| it["state"] != "closed");
    assert_eq!(
        Vec::from_iter(open.map(|it| it["component"].text())),
        ["orders.broken", "orders.hang"]
    );
    let strict = Session::open(&gateway, "/strict/mcp", "");
    assert_eq!(
        six(&strict, "find"),
        five_and("no such order", "breaker_open")
    );
    assert_metrics_are_in_the_manual(&gateway);
}

#[test]
fn a_session_has_a_process_of_its_own_and_outlives_it_on_any_replica() {
    let (bus, secret) = (Bus::in_memory(), temp_file("the-real-key\n"));
    let changes = json!({
        "env": {"REGION": "eu"}, "pass_env": ["HF_ENDPOINT"], "max_sessions": 5,
        "credential": {"value_file": secret.path(), "variable": "ORDERS_KEY"},
    });
    let [gateway, other] = [(); 2].map(|()| gateway_with(&bus, changes.clone()));
    let mut session = Session::open(&gateway, "/orders", "billing");
    let first = session.about();
    let absent = json!({"env.THYMUS_CONFIG": null, "env.TESTBED_VAULT_KEY": null});
    assert_has(
        &first,
        with(
            absent,
            json!({"env.REGION": "eu", "env.ORDERS_KEY": "the-real-key"}),
        ),
    );
    assert!(first["env"]["HF_ENDPOINT"].is_string());

    assert_eq!(session.call("crash", json!({})), "broken");
    let second = session.about();
    assert_has(
        &second,
        json!({"client": "test", "calls": ["notifications/initialized", "about"]}),
    );
    assert_ne!(first["pid"], second["pid"]);

    // An agent's fifth session closes its oldest, which is opened again when it is next used.
    let others =
        [(); 4].map(|()| Session::open(&gateway, "/orders", "billing").about()["pid"].take());
    assert!(others.iter().all(is_running) && !others.contains(&second["pid"]));
    until("the oldest process to end", || !is_running(&second["pid"]));
    assert_eq!(session.find(), "shipped");

    session.url = other.url("/orders");
    let moved = session.about();
    let end = async_client(&session.url)
        .delete(&session.url)
        .header("mcp-session-id", &session.id);
    let ended = RUNTIME.block_on(async { end.header("x-thymus-agent", "billing").send().await });
    assert_eq!(ended.unwrap().status(), 200);
    until("its process to end", || !is_running(&moved["pid"]));
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    assert_eq!(Answer::to(session.post().json(&ping)).status, 404);
}

#[test]
fn a_server_that_cannot_start_is_an_outage_and_hides_no_other_servers_tools() {
    let dying = json!({"name": "dying", "command": ["sh", "-c", "echo no database >&2"]});
    let missing = json!({"name": "missing", "command": ["/no/such/program"]});
    let components = [orders(json!({})), dying, missing];
    let mut gateway =
        Bus::in_memory().start("gateway", json!({"gateway": {"components": components}}));
    let session = Session::open(&gateway, "/_thymus/mcp", "billing");
    assert_eq!(session.tools()[..2], ["orders__find", "orders__refund"]);
    assert_holds(
        &gateway.until_logged("an MCP server has ended"),
        "no database",
    );
    for server in ["dying", "missing"] {
        let call = || session.call(&format!("{server}__find"), json!({}));
        assert_eq!(call(), "unreachable");
        assert!((0..5).any(|_| call() == "breaker_open"));
    }
    assert_eq!(session.call("orders__find", json!({"order": 7})), "shipped");
    assert_holds(&session.call("find", json!({})), "SERVER__TOOL");

    // Where a program sends its arguments is unknown.
    assert_eq!(
        session.call("orders__find", json!({"order": private_key().0})),
        "sensitive"
    );
    let long = "a ".repeat(1 << 20);
    assert_eq!(
        session.call("orders__find", json!({"order": 7, "note": long})),
        "shipped"
    );
    let huge =
        json!({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"x": long.repeat(2)}});
    assert_eq!(
        Answer::to(session.post().json(&huge)).refusal(),
        (413, "too_large")
    );
}
