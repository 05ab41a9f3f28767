//! TLS, SASL and ACLs towards Kafka; TLS, tokens and roles towards callers.

use serde_json::{Value, json};
use thymus_testbed::{Certificates, Kafka};

use crate::harness::*;

#[test]
fn callers_need_tls_and_a_token_whose_role_allows_it() {
    let bus = Bus::in_memory();
    let model = Model::start();
    let certs = Certificates::generate().unwrap();
    let (agent, viewer, later) = (fresh_token(), fresh_token(), fresh_token());
    let file = tempfile::NamedTempFile::new().unwrap();
    let entry = |name, role, token: &str| json!({"name": name, "role": role, "token": token});
    let write = |tokens: Value| std::fs::write(&file, tokens.to_string()).unwrap();
    write(json!([
        entry("billing", "agent", &agent),
        entry("hud", "viewer", &viewer)
    ]));
    let guarded = json!({
        "auth": {"tokens_file": file.path()},
        "tls": {"certificate_file": certs.certificate(), "key_file": certs.key()},
    });
    let router = router(&with(bus.config(model.alone()), guarded));

    assert!(get(&router.url("/v1/models")).send().is_err());
    let ca = reqwest::Certificate::from_pem(&std::fs::read(certs.ca()).unwrap()).unwrap();
    let client = reqwest::blocking::Client::builder().no_proxy();
    let client = client.tls_certs_only([ca]).build().unwrap();
    let url = |path: &str| format!("https://{}{path}", router.addr());
    let call = |token: &str| {
        let body = asking("Hi");
        let request = client.post(url("/v1/chat/completions")).json(&body);
        Answer::to(request.bearer_auth(token).header("x-thymus-agent", "admin"))
    };
    assert_eq!(call(&later).refusal(), (401, "unauthenticated"));
    assert_eq!(call(&viewer).refusal(), (403, "forbidden"));
    assert_eq!(Answer::to(client.get(url("/v1/models"))).status, 401);
    let models = client.get(url("/v1/models")).bearer_auth(&viewer);
    assert_eq!(Answer::to(models).status, 200);
    assert_eq!(model.calls(), 0);

    assert_eq!(call(&agent).backend(), "home");
    assert_eq!(bus.first("trace").json["actor"], "billing");
    let passed_on = model.requests(|request| format!("{:?}", request.headers));
    assert!(!passed_on[0].contains(&agent));

    write(json!([entry("billing", "agent", &later)]));
    until("the new token", || call(&later).status == 200);
    assert_eq!(call(&agent).status, 401);
    assert!(!router.process.log().contains(&agent));
}

#[test]
fn without_tokens_a_service_refuses_to_listen_beyond_loopback() {
    let listen = format!("0.0.0.0:{}", thymus_testbed::free_port_pair().unwrap());
    let config = Bus::in_memory().config(json!({"listen": listen}));
    let refused = thymus(&config, "serve router").exits(2);
    assert_holds(&refused.err, "auth.tokens_file");
}

mod outside {
    use super::*;

    #[test]
    fn the_printed_acls_are_enough_under_tls_with_each_sasl_mechanism() {
        needs_a_core();
        let (certs, password) = (Certificates::generate().unwrap(), fresh_token());
        let kafka = Kafka::start_secured(
            &[
                "thymus-router",
                "thymus-gateway",
                "thymus-breaker",
                "thymus-sentinel",
                "thymus-verifier",
                "thymus-chaos",
                "thymus-console",
                "thymus-lab",
                "thymus-backup",
            ]
            .map(|user| (user, password.as_str())),
            &certs,
        )
        .unwrap();
        let (bus, home, cloud) = (Bus::on(&kafka), Model::start(), Model::start());
        let as_admin = bus.config(json!({
        "backends": [home.local(), cloud.cloud()], "call_wait": "60s", "budgets": [{"agent": "*", "daily_usd": 5}],
    }));
        let as_admin = with(
            as_admin,
            json!({"chaos": {"enabled": true, "components": ["*"], "services": ["*"], "users": ["*"], "client_ids": ["*"]}}),
        );
        let as_router = |mechanism: &str, password: &str| {
            let properties = json!({
                "security.protocol": "SASL_SSL", "ssl.ca.location": certs.ca(),
                "sasl.mechanism": mechanism, "sasl.username": "thymus-router", "sasl.password": password,
            });
            let kafka =
                json!({"bootstrap_servers": kafka.secure_bootstrap(), "properties": properties});
            with(as_admin.clone(), json!({"kafka": kafka}))
        };
        let wrong = thymus(&as_router("PLAIN", "not-the-password"), "doctor").exits(1);
        assert_holds(&wrong.out, "Authentication failed");
        assert!(!wrong.out.contains("not-the-password"));
        let denied = thymus(&as_router("PLAIN", &password), "topics create").exits(1);
        assert_holds(&denied.out, "thymus topics acls");

        thymus(&as_admin, "topics create").exits(0);
        let acls = thymus(&as_admin, "topics acls").exits(0);
        kafka.add_acls(acls.out.lines()).unwrap();

        let tool = Tool::start();
        let [_coordinator, gateway, sentinel, verifier] = [
        "breaker", "gateway", "sentinel", "verifier",
    ]
    .map(|service| {
        let more = json!({
            "kafka": {"properties": {"sasl.username": format!("thymus-{service}")}},
            "gateway": {"components": [tool.component("ledger")]},
            "breaker": {"rules": [{"metric": "m", "threshold": 1, "action": {"command": "act"}}]},
        });
        start_with(service, &as_router("SCRAM-SHA-512", &password), more)
    });
        tool.set_status(500);
        until("the trip", || gateway.get("/ledger").status == 503);
        assert_eq!(bus.first("alerts.amber").key, "ledger");
        bus.send_bytes("metrics", None, br#"{"metric": "m", "value": 2}"#);
        assert_eq!(bus.first("commands").key, "act");

        let drill = Answer::to(post(&sentinel.url("/v1/lockdowns/drill")));
        assert_eq!(drill.json["passed"], true, "{}", drill.text);

        let as_user = |name: &str| {
            let changes =
                json!({"kafka": {"create_topics": false, "properties": {"sasl.username": name}}});
            with(as_router("SCRAM-SHA-512", &password), changes)
        };
        let lab = start("lab", &as_user("thymus-lab"));
        let orders = in_repository("examples/gym/order-pipeline.yaml");
        let ran =
            Ran::of(aimed_at(&lab, "any", "gym run --lab --trials 20 --seed 7 --json").arg(orders));
        assert!(
            ran.rows().len() == 14 && !lab.process.log().contains("uthoriz"),
            "{ran:?}"
        );
        thymus(&as_user("thymus-gateway"), "doctor --service gateway").exits(0);
        thymus(&as_user("thymus-gateway"), "doctor --service sentinel")
            .exits(1)
            .prints("hidden by ACLs");
        let export = || thymus(&as_user("thymus-backup"), "state export -");
        export().exits(1).complains("hidden by ACLs");
        let documented = include_str!("../../docs/operations/backups.md")
            .lines()
            .find(|line| line.starts_with("--add "))
            .unwrap();
        let documented = documented.replace(" thymus.", &format!(" {}", bus.name("")));
        kafka.add_acls([documented]).unwrap();
        until("the backup's ACL", || export().out.contains("sha256"));

        // Each mechanism also has the certificates in another of the ways in which Windows saves them.
        let (mut results, folder) = (bus.results(), tempfile::tempdir().unwrap());
        for (way, mechanism) in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
            .into_iter()
            .enumerate()
        {
            let mut config = as_router(mechanism, &password);
            for (what, file) in [
                ("ca", certs.ca()),
                ("certificate", certs.certificate()),
                ("key", certs.key()),
            ] {
                let text = std::fs::read_to_string(file).unwrap();
                let copy = folder.path().join(what);
                std::fs::write(&copy, &saved(&text)[way]).unwrap();
                config["kafka"]["properties"][format!("ssl.{what}.location")] = json!(copy);
            }
            let mut router = router(&config);
            let [secret, hard] = ["secret", "hard"].map(|what| format!("{mechanism} {what}"));
            bus.send(json!({"id": secret, "session": secret, "prompt": private_key().0}));
            bus.send(json!({"id": hard, "session": hard, "prompt": "Hi", "kind": "code"}));
            bus.send_bytes("router.tasks", Some(mechanism), b"bad");
            assert_eq!(results.of(&secret)["route"]["backend"], "home");
            assert_eq!(results.of(&hard)["route"]["backend"], "cloud");
            let paused = chat(&router, "Hi", &[("critical", "true")]);
            let approval = verifier.url(&format!(
                "/v1/reviews/{}/approve",
                paused.header("x-thymus-review-id")
            ));
            assert_eq!(Answer::to(post(&approval)).status, 200);
            bus.find("dead-letters", |seen| seen.key == mechanism);
            bus.find("trace", |seen| seen.key == hard);
            // A quota is set on a connection of the injector's own, which logs in by itself.
            let changes = json!({"kafka": {"properties": {"sasl.username": "thymus-chaos"}}});
            let injector = start_with("chaos", &as_router(mechanism, &password), changes);
            let group = bus.name("router");
            for args in [
                format!("lag --user billing --duration 1ms --group {group}"),
                format!(
                    "noise --topic {} --count 3 --group {group}",
                    bus.name("test.tasks")
                ),
            ] {
                injector.ok(&format!("chaos {args}"));
            }
            let console = start_with(
                "console",
                &as_router(mechanism, &password),
                json!({"kafka": {"properties": {"sasl.username": "thymus-console"}}}),
            );
            let body = json!({"agent": mechanism, "description": "stuck"});
            console.post("/v1/grievances", &body);
            bus.find("alerts.amber", |seen| seen.json["affected"][0] == mechanism);
            until("the console's feeds", || {
                let overview = console.get("/v1/overview").json;
                overview["models"]["cloud"].as_u64() > Some(0)
                    && items(&overview["queues"]).all(|queue| queue["lag"].is_number())
            });
            let mended = temp_file(json!({"prompt": "Hi", "privacy": "local"}).to_string());
            let path = mended.path().display();
            console.ok(&format!(
                "override replay 0-0 --again --reason test --value-file {path}"
            ));
            assert!(!console.process.log().contains("uthoriz"));
            router.stop();
            let log = router.process.log();
            assert!(
                !log.contains(&password) && !log.contains("uthoriz"),
                "{log}"
            );
        }
    }
}
