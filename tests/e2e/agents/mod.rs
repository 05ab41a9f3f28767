//! Unchanged SDKs and agents under `thymus run`, and the official clients and servers of MCP and A2A.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use thymus_testbed::{Certificates, Process, Sdks, Thymus, free_port};

use crate::harness::*;
use crate::run::{dev_with, run_under, summary};

fn script(name: &str) -> PathBuf {
    in_repository("tests/e2e/agents").join(name)
}

fn python(sdks: &Sdks, name: &str) -> Value {
    json!([sdks.python.bin().join("python"), "-B", script(name)])
}

fn words(command: &Value) -> impl Iterator<Item = &str> {
    command.list().iter().map(Field::text)
}

/// The commands that go to `dev`'s console.
fn operator(dev: &Thymus, args: &str) -> Ran {
    let mut command = Thymus::command(program(), dev.state()).unwrap();
    Ran::of(command.args(args.split(' '))).exits(0)
}

fn gateway_url(dev: &Thymus, path: &str) -> String {
    format!("http://{}{path}", dev.addr_of("gateway").unwrap())
}

#[test]
fn each_client_meets_the_breaker_the_key_scan_and_the_decoys_inside_https() {
    needs_a_core();
    let (sdks, certs) = (Sdks::install().unwrap(), Certificates::generate().unwrap());
    let [api, down, forged] = [(); 3].map(|()| Tool::start_tls(&certs));
    api.set_body(r#"{"id": "1", "object": "customer", "name": "fine"}"#);
    down.set_status(500);
    let by_name = api.url.replace("127.0.0.1", "localhost");
    let trusted = json!({"ca_file": certs.ca(), "public": true});
    let components = [
        with(json!({"name": "api", "url": by_name}), trusted.clone()),
        with(down.component("down"), trusted),
        forged.component("forged"),
    ];
    let breaker = json!({"overrides": {"forged": {"consecutive_failures": 100, "min_calls": 100}}});
    let dev = dev_with(json!({"gateway": {"components": components}, "breaker": breaker}));
    let (key, decoy) = (
        private_key().0,
        operator(&dev, "honey reveal HONEY_TEST_KEY").out,
    );
    let mut steps = vec![
        (&by_name, "hello", "fine"),
        (&by_name, &key, "holds a secret"),
        (&forged.url, "hello", "not trusted"),
    ];
    steps.extend([(&down.url, "hello", "500"); 5]);
    steps.extend([
        (&down.url, "hello", "5 calls in a row"),
        (&by_name, decoy.trim(), "must never be used"),
    ]);

    let in_python = |client: &str| (client.to_owned(), python(&sdks, "clients.py"));
    let in_node =
        |client: &str, node: Value| (client.to_owned(), json!([node, script("clients.cjs")]));
    let curl = r#"while [ $# -gt 0 ]; do curl -s -w ' %{http_code}\n' "$1" --data-urlencode "name=$2"; shift 2; done"#;
    let mut clients =
        Vec::from(["requests", "httpx", "aiohttp", "stripe", "github"].map(in_python));
    clients.extend([
        in_node("fetch", json!(sdks.node)),
        in_node("fetch", json!("node")),
        in_node("agent", json!(sdks.node)),
        ("curl".to_owned(), json!(["sh", "-c", curl])),
        (
            "java".to_owned(),
            json!(["java", "-XX:TieredStopAtLevel=1", script("Client.java")]),
        ),
    ]);
    for (client, command) in clients {
        let (calls, mut run) = (
            api.calls(),
            run_under(&dev, &format!("--json --agent {client}")),
        );
        run.args(words(&command))
            .arg(&client)
            .args(steps.iter().flat_map(|(url, text, _)| [url.as_str(), text]));
        let ran = Ran::of(&mut run).exits(0);
        assert_eq!(ran.out.lines().count(), steps.len(), "{client}: {ran:?}");
        for (line, (.., expected)) in ran.out.lines().zip(&steps) {
            assert!(
                line.contains(expected),
                "{client}: {expected} is not in {line}"
            );
        }
        assert_eq!((api.calls() - calls, forged.calls()), (1, 0), "{client}");
        let reasons = summary(&ran)["tools"]
            .list()
            .iter()
            .map(|it| it["reason"].string())
            .collect::<BTreeSet<_>>();
        assert!(
            reasons.iter().eq([
                "",
                "HTTP 500",
                "breaker_open",
                "decoy",
                "sensitive",
                "unreachable"
            ]),
            "{ran:?}"
        );

        let status = || {
            Answer::to(get(&format!(
                "http://{}/v1/lockdowns",
                dev.addr_of("sentinel").unwrap()
            )))
            .json
        };
        until("the lockdown's map", || {
            status()["lockdowns"][0]["spatial_map"]["pid"].is_number()
        });
        let lockdown = status()["lockdowns"][0].take();
        assert_has(
            &lockdown,
            json!({"scope": "fleet", "spatial_map.agent": client}),
        );
        assert_ne!(
            lockdown["spatial_map"]["exe"],
            json!(program()),
            "it blames the relay"
        );
        operator(&dev, "lockdown lift --reason tested");
        operator(&dev, "breaker close down");
        until("the gateway to follow", || {
            let all = Answer::to(get(&gateway_url(&dev, "/_thymus/v1/breakers"))).json;
            all["breakers"]
                .list()
                .iter()
                .all(|it| it["state"] == "closed")
                && Answer::to(get(&gateway_url(&dev, "/api/"))).status == 200
        });
    }
}

/// MCP's reference server on each transport, as components, and the two that listen.
fn reference_servers(sdks: &Sdks) -> (Vec<Value>, [Process; 2]) {
    let main = sdks
        .node_modules
        .join("@modelcontextprotocol/server-everything/dist/index.js");
    let mut components = vec![json!({"name": "stdio", "command": [sdks.node, main]})];
    let servers = [("http", "streamableHttp", "mcp"), ("sse", "sse", "sse")].map(|(name, mode, path)| {
        let (port, mut node) = (free_port().unwrap(), Command::new(&sdks.node));
        node.arg("--require").arg(in_repository("tests/testbed/assets/portkey/loopback.cjs"));
        let mut server = Process::spawn(name, node.arg(&main).arg(mode).env("PORT", port.to_string())).unwrap();
        server.wait_for_log(&port.to_string(), LIMIT).unwrap();
        components.push(json!({"name": name, "mcp": name, "url": format!("http://127.0.0.1:{port}/{path}")}));
        server
    });
    (components, servers)
}

#[test]
fn the_official_mcp_client_uses_the_reference_server_on_each_transport() {
    needs_a_core();
    let sdks = Sdks::install().unwrap();
    let (mut components, _servers) = reference_servers(&sdks);
    for component in &mut components {
        component["tools"] = json!({"trigger-long-running-operation": {"timeout": "2s"}});
    }
    components.push(json!({"name": "shop", "command": python(&sdks, "shop_server.py")}));
    let gateway = Bus::in_memory().start("gateway", json!({"gateway": {"components": components}}));
    let mut client = sdks.python.command();
    client
        .arg(script("mcp_client.py"))
        .args([gateway.url(""), private_key().0]);
    Ran::of(client.env("NO_PROXY", "127.0.0.1")).exits(0);
}

#[test]
fn the_mcp_conformance_suite_passes_through_the_gateway_wherever_it_passes_directly() {
    needs_a_core();
    let sdks = Sdks::install().unwrap();
    let (components, _servers) = reference_servers(&sdks);
    let direct = components[1]["url"].string();
    let gateway = Bus::in_memory().start("gateway", json!({"gateway": {"components": components}}));
    let passed = |url: &str| {
        let (folder, mut suite) = (tempfile::tempdir().unwrap(), Command::new(&sdks.node));
        suite.arg(
            sdks.node_modules
                .join("@modelcontextprotocol/conformance/dist/index.js"),
        );
        let ran = Ran::of(
            suite
                .args(["server", "--suite", "all", "--url", url])
                .current_dir(&folder),
        );
        let lines = ran
            .out
            .lines()
            .filter_map(|line| line.strip_prefix("✓ ")?.split(':').next());
        lines.map(str::to_owned).collect::<BTreeSet<_>>()
    };
    let expected = passed(&direct);
    assert!(expected.len() >= 10, "{expected:?}");
    for server in ["http", "stdio", "sse"] {
        let through = passed(&gateway.url(&format!("/{server}")));
        println!(
            "{server}: {} of the {} that pass directly",
            through.intersection(&expected).count(),
            expected.len()
        );
        assert!(
            through.is_superset(&expected),
            "{server} fails {:?}",
            expected.difference(&through).collect::<Vec<_>>()
        );
    }
}

#[test]
fn an_openai_agent_survives_its_mcp_servers_crash_and_is_quarantined_by_a_decoy_tool() {
    needs_a_core();
    let (sdks, model) = (Sdks::install().unwrap(), Model::start());
    let dev = dev_with(json!({
        "router": {"backends": [model.local()]},
        "gateway": {"components": [{"name": "shop", "command": python(&sdks, "shop_server.py")}]},
        "sentinel": {"decoys": [{"name": "EXPORT", "plant": [{"tool": "shop"}]}]},
    }));
    let decoys = operator(&dev, "honey list --json").rows();
    let decoy =
        decoys.iter().find(|it| it["name"] == "EXPORT").unwrap()["placements"][0]["key"].string();
    let (tools, turn) = (
        ["find", "crash", "find", &decoy].map(|it| format!("shop__{it}")),
        AtomicUsize::new(0),
    );
    model.script(move |_| {
        let turn = turn.fetch_add(1, Ordering::SeqCst);
        let function = json!({"name": tools[turn], "arguments": r#"{"order": 7}"#});
        let call = json!({"id": format!("call_{turn}"), "type": "function", "function": function});
        Reply::Stops(
            json!({"role": "assistant", "tool_calls": [call]}),
            "tool_calls",
        )
    });
    let ran = Ran::of(run_under(&dev, "--json").args(words(&python(&sdks, "support.py")))).exits(0);
    ran.prints("lockdown");

    let last: Value = model
        .requests(|it| serde_json::from_slice(&it.body).unwrap())
        .remove(3);
    let results = last["messages"]
        .list()
        .iter()
        .filter(|it| it["role"] == "tool");
    let results = Vec::from_iter(results.map(|it| it["content"].to_string()));
    for (result, expected) in results.iter().zip(["shipped", "(broken)", "shipped"]) {
        assert_holds(result, expected);
    }
    assert_eq!((results.len(), model.calls()), (3, 4));
    let stopped = json!({"target": format!("shop.{decoy}"), "ending": "refused", "reason": "decoy", "count": 1});
    assert!(summary(&ran)["tools"].list().contains(&stopped), "{ran:?}");
    until("the quarantine", || {
        operator(&dev, "lockdown status")
            .out
            .contains("agent:support")
    });
    assert_holds_all(
        &operator(&dev, "lockdown status").out,
        &["tool of shop", "python"],
    );
}

#[test]
fn the_a2a_sdk_stays_inside_the_gateway_and_websockets_are_searched_and_cut() {
    needs_a_core();
    let (sdks, certs) = (Sdks::install().unwrap(), Certificates::generate().unwrap());
    let ([agent, feed, gone], key) = (
        [(); 3].map(|()| free_port().unwrap()),
        temp_file("the-real-key"),
    );
    let dev = dev_with(json!({"gateway": {"components": [
        {"name": "helper", "url": format!("http://127.0.0.1:{agent}"), "credential": {"value_file": key.path()}},
        {"name": "feed", "url": format!("https://localhost:{feed}"), "ca_file": certs.ca(), "public": true},
        {"name": "gone", "url": format!("https://localhost:{gone}")},
    ]}}));
    let settings = json!({
        "agent": agent, "feed": feed, "gone": gone, "certificate": certs.certificate(), "key": certs.key(),
        "gateway": gateway_url(&dev, ""), "secret": private_key().0,
        "decoy": operator(&dev, "honey reveal HONEY_TEST_KEY").out.trim(),
    });
    let mut by_prefix = sdks.python.command();
    Ran::of(
        by_prefix
            .arg(script("a2a_client.py"))
            .arg(settings.to_string())
            .env("NO_PROXY", "*"),
    )
    .exits(0);
    for name in ["a2a_client.py", "websocket_client.py"] {
        Ran::of(
            run_under(&dev, "")
                .args(words(&python(&sdks, name)))
                .arg(settings.to_string()),
        )
        .exits(0);
    }
}
