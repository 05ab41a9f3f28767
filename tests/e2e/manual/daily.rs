//! The pages on running a fleet from day to day, under `thymus dev`.

use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, Producer};
use serde_json::{Value, json};
use thymus_testbed::{Kubernetes, free_port, nli_model, tools};

use super::Terminal;
use crate::harness::*;

fn with_ledger(tool: &Tool) -> Value {
    let changes = json!({"backups": {"us-east-2": tool.url}});
    let ledger = with(tool.component("ledger"), changes);
    json!({"gateway": {"components": [ledger]}})
}

pub fn readme(page: &mut Terminal) {
    let ollama = ollama();
    page.set("OLLAMA_HOST", ollama.url());
    let mut dev = page.dev(json!({"verifier": {"model": nli_model().unwrap()}}));
    dev.process.wait_for_log("Models:", LIMIT).unwrap();
    assert_holds(&page.run("thymus run"), "gateway.components");
    assert_holds(&page.run("thymus send"), "completed");
    assert_holds(&page.run("curl"), "chat.completion");
    assert_holds(&page.run("thymus chaos run"), "PASSED");
    assert_holds(&page.run("thymus gym run"), "100 trials");
}

pub fn run_an_agent(page: &mut Terminal) {
    let _dev = page.dev(json!({"router": {"backends": [Model::start().local()]}}));
    let said = page.run("thymus run");
    assert_holds_all(&said, &["re: Say hello", "gateway.components"]);
}

pub fn tutorial(page: &mut Terminal) {
    let start_tool = |page: &mut Terminal| {
        let mut server = page.start("python3 -m http.server");
        server.wait_for_log("Serving HTTP", LIMIT).unwrap();
        server
    };
    page.fill_in(r"\b8000\b", free_port().unwrap());
    page.set("PYTHONUNBUFFERED", 1);
    page.run("mkdir");
    let tool = start_tool(page);
    let model = Model::start();
    let backends = json!({"router": {"backends": [model.local()]}});
    let config = with(yaml(&page.block("yaml")), backends);
    let _dev = page.dev(config);
    page.write("agent.py", page.block("python"));
    assert_holds(&page.run("python3 agent.py"), "sensitive: false");
    assert_holds(&page.run("python3 agent.py"), "privacy: credential");

    drop(tool);
    let outage = page.run("for try");
    assert_eq!(outage.matches("unreachable").count(), 5, "{outage}");
    assert_holds(&outage, "breaker_open");
    assert_holds(&page.run("thymus watch"), "orders is failing");
    let _tool = start_tool(page);
    page.run("thymus breaker close");

    // Each order reaches the router and the gateway a moment after its command has ended.
    page.run("thymus honey plant");
    page.run_until("python3 agent.py", "failed: decoy");
    page.run_until("thymus lockdown status", "agent=support");
    page.run_until("python3 agent.py", "lockdown");
    page.run("thymus lockdown lift");
    page.run_until("python3 agent.py", "re: Where is my order?");
}

pub fn agents(page: &mut Terminal) {
    let tool = Tool::start();
    let changes = json!({"gateway": {"approval_wait": "0s"}});
    let dev = page.dev(with(with_ledger(&tool), changes));
    let url = format!("http://{}/ledger/pay", dev.addr_of("gateway").unwrap());
    let pay = |agent| Answer::to(post(&url).header("x-thymus-agent", agent)).status;
    page.run("thymus agent register");
    until("the sandbox", || pay("billing") != 200);
    assert_holds(&page.run("thymus agent audit"), "POST ledger/pay");

    page.aside_ok("thymus agent enroll support");
    until("level 1", || pay("support") == 409);
    page.take_id_from("agent actions");
    assert_holds(&page.run("thymus agent actions"), "support");
    assert_holds(&page.run("thymus agent show"), "POST ledger/pay");
    page.run("thymus agent approve");
    until("the approved call", || pay("support") == 200);
}

pub fn breakers(page: &mut Terminal) {
    let _dev = page.dev(with_ledger(&Tool::start()));
    page.run("thymus breaker list");
    assert_holds(&page.run("thymus breaker open"), "open");
    assert_holds(&page.run("thymus breaker close"), "closed");
    assert_holds(&page.run("thymus breaker failover"), "us-east-2");
    assert!(!page.run("thymus breaker failover").contains("us-east-2"));
}

pub fn chaos(page: &mut Terminal) {
    let backends = json!({"router": {"backends": [Model::start().local()]}});
    let _dev = page.dev(with(with_ledger(&Tool::start()), backends));
    page.leave_to("README.md", "thymus chaos run");
    assert_holds(&page.run("thymus chaos noise"), "PASSED");
    assert_holds(&page.run("thymus chaos lag"), "PASSED");
    page.run("thymus chaos http");
    assert_holds(&page.run("thymus chaos stop"), "http");
}

pub fn configuration(page: &mut Terminal) {
    let backend = with(Model::unplugged().local(), json!({"url": "no URL"}));
    page.write("thymus.yaml", json!({"router": {"backends": [backend]}}));
    let route = "thymus route --prompt Hi --config thymus.yaml";
    page.aside(route).exits(2);
    page.assign("THYMUS_KAFKA__BOOTSTRAP_SERVERS=");
    page.assign("THYMUS_KAFKA__PROPERTIES__");
    page.assign("THYMUS_ROUTER__BACKENDS__0__URL=");
    page.assign("THYMUS_ROUTER__REPLY_TOPICS=");
    page.aside_ok(route);
}

pub fn console(page: &mut Terminal) {
    let tokens = Tokens::new();
    let dev = page.dev(with(with_ledger(&Tool::start()), tokens.config()));
    page.install(tools::companions().unwrap());
    let url = format!("http://{}", dev.addr_of("console").unwrap());
    page.fill_in("https://thymus.example.com", url);
    page.fill_in("…", &tokens.operator);
    page.assign("export");
    page.aside_ok("thymus breaker open ledger --reason test");
    page.run_until("curl", "AMBER_RAISED");
    assert_holds(&page.run("thymus lockdown status"), "lockdown");

    let import = "thymus twin import examples/playbooks/outage.log --out outage.json";
    page.aside_ok(&format!("{import} --component api.example.com"));
    assert_holds(&page.run("jq"), "replay-");
}

pub fn decoys(page: &mut Terminal) {
    needs_a_core();
    let cluster = Kubernetes::start().unwrap();
    cluster.create("/api/v1/namespaces", "billing", json!({}));
    let kubeconfig = cluster.admin_kubeconfig().unwrap();
    let _dev =
        page.dev(json!({"kubernetes": {"kubeconfig": kubeconfig, "namespaces": ["billing"]}}));
    assert_holds(&page.run("curl"), "decoy");
    page.first_row("lockdown status");
    assert_holds(&page.run("thymus lockdown status"), "curl");
    page.run("thymus lockdown lift");

    page.fill_in("/srv", page.path("srv").display());
    page.fill_in("^sudo ", "");
    page.fill_in("/usr/bin/restic", "/usr/bin/env");
    for file in [".aws/credentials", "srv/app/.env", "srv/backup/.env"] {
        page.write(file, "");
    }
    // The in-memory broker makes a topic when a producer asks for it.
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", page.read("broker"))
        .create()
        .unwrap();
    producer
        .client()
        .fetch_metadata(Some("orders"), LIMIT)
        .unwrap();
    page.run("thymus honey plant BACKUP");
    assert_holds(&page.read(".aws/credentials"), "aws_secret_access_key");
    assert_holds(&page.run("thymus honey plant REPORTS_DB"), "billing/app");
    assert_holds(&page.run("thymus honey plant WIKI_TOKEN"), "onboarding");
    assert_holds(&page.run("thymus honey plant EXPORT"), "tool of crm");
    let mut watcher = page.start("sudo thymus honey watch");
    watcher.wait_for_log("atching", LIMIT).unwrap();
    page.read("srv/backup/.env");
    assert_holds(&page.first_row("lockdown status"), "backup/.env");
}

pub fn incidents(page: &mut Terminal) {
    let _dev = page.dev(with_ledger(&Tool::start()));
    page.aside_ok("thymus breaker open ledger --reason test");
    let id = page.first_row("incident list")["id"].take();
    page.fill_in("INC-7", id.text());
    page.aside_ok("thymus breaker close ledger");
    until("the recovery", || {
        page.first_row("incident list")["state"] == "recovered"
    });
    assert_holds(&page.run("thymus incident list"), "ledger");
    assert_holds(&page.run("thymus incident show"), "ledger");
    page.run("thymus incident check");
    page.run("thymus incident close");
    page.run("thymus incident museum");
    assert_holds(&page.read("failures.md"), "a full disk");
}

pub fn lockdowns(page: &mut Terminal) {
    let backends = json!({"router": {"backends": [Model::start().local()]}});
    let _dev = page.dev(backends.clone());
    let config = with(page.beside_dev(), backends);
    let others = ["router", "router", "gateway", "gateway"].map(|name| start(name, &config));
    page.aside_ok("thymus lockdown engage --reason test");
    assert_holds(&page.run("thymus lockdown status"), "fleet");
    page.run("thymus lockdown lift --reason");
    let call = get(&others[2].url("/any")).header("x-thymus-agent", "support");
    Answer::to(call.bearer_auth("HONEY_TEST_KEY"));
    page.first_row("lockdown status");
    let lifted = page.run("thymus lockdown lift --quarantine");
    assert_holds(&lifted, "support is in quarantine");
    assert_holds(&page.run("thymus lockdown engage"), "billing");
    let drill = page.run("thymus lockdown drill");
    assert_eq!(drill.matches(" heard after ").count(), 6, "{drill}");
}

pub fn metric_rules(page: &mut Terminal) {
    let rule = json!({"name": "hunger", "metric": "citizens_not_eaten_hours", "threshold": 24});
    let _dev = page.dev(json!({"breaker": {"rules": [rule]}}));
    page.run("curl");
    assert_eq!(
        page.first_row("breaker list --alerts")["component"],
        "hunger"
    );
}

pub fn openai(page: &mut Terminal) {
    let model = Model::start();
    let _dev = page.dev(json!({"router": {"backends": [model.local()]}}));
    page.run_python();
    assert_eq!(model.prompts(), ["Say hello"]);
}

pub fn overrides(page: &mut Terminal) {
    let (home, spare) = (Model::start(), Model::start());
    spare.release();
    let backends = [home.local(), with(spare.cloud(), json!({"name": "spare"}))];
    let _dev = page.dev(json!({
        "router": {"backends": backends, "stuck_after": "1s"},
        "breaker": {"rules": [{"name": "backlog", "metric": "m", "threshold": 1}]},
    }));
    page.write("task.jsonl", json!({"id": "order-17", "prompt": "[hold]"}));
    page.aside_ok("thymus send task.jsonl --no-wait");
    page.first_row("override stuck");
    assert_holds(&page.run("thymus override stuck"), "order-17");
    page.run("thymus override move");
    assert_eq!(
        page.first_row("watch router.results --count 1")["route"]["backend"],
        "spare"
    );
    assert_holds(&page.run("thymus override suspend-rule"), "in force");
}

pub fn tasks(page: &mut Terminal) {
    let _dev = page.dev(json!({"router": {"backends": [Model::start().local()]}}));
    page.run_python();
    assert_holds(
        &page.first_row("watch router.results --count 1"),
        "re: Summarize",
    );
    page.install(tools::companions().unwrap());
    assert_holds(&page.run("grpcurl"), "re: Say hello");
}

pub fn verifier(page: &mut Terminal) {
    needs_a_core();
    let model = Model::start();
    model.says("The shop opens at 11.");
    let _dev = page.dev(json!({
        "router": {"backends": [model.local()]},
        "verifier": {"model": nli_model().unwrap()},
    }));
    assert_holds(&page.run_to(1, "thymus send"), "paused");
    page.take_id_from("review list");
    assert_holds(&page.run("thymus review list"), "paused until");
    assert_holds(&page.run("thymus review show"), "opens at 11");
    page.run("thymus review edit");
    assert_holds(&page.first_row("review list --all"), "edited");
}
