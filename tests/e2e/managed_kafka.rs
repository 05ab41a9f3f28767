//! Brokers with the policies and logins of managed services, and the chart's values for each.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use thymus_testbed::{Certificates, Kafka, Thymus};

use crate::harness::*;

static CERTS: LazyLock<Certificates> = LazyLock::new(|| Certificates::generate().unwrap());
static CONFLUENT: LazyLock<Kafka> =
    LazyLock::new(|| Kafka::start_like_confluent(&Identity::shared().issuer(), &CERTS).unwrap());

/// The `kafka` section that the chart makes of a vendor's example, aimed at `kafka` and `bus`.
fn config_for(vendor: &str, kafka: &Kafka, bus: &Bus, changes: Value) -> Value {
    let values = yaml_file(&format!("examples/kafka/{vendor}.yaml"));
    let rendered = Chart::offline().render(&values).config("config")["kafka"].take();
    let here = json!({
        "bootstrap_servers": kafka.secure_bootstrap(), "topic_prefix": bus.name(""), "partitions": 1, "create_topics": true,
        "properties": {"ssl.ca.location": CERTS.ca()},
    });
    with(json!({"kafka": with(rendered, here)}), changes)
}

/// The client's secret is in `secret`.
fn confluent(bus: &Bus, secret: &std::path::Path) -> Value {
    let login = json!({"token_url": Identity::shared().token_url(), "client_id": "kafka", "client_secret_file": secret});
    config_for(
        "confluent-cloud",
        &CONFLUENT,
        bus,
        json!({"kafka": {"oauth": login}}),
    )
}

fn all_services_outlast_two_tokens(protocol: &str) {
    // A broker that is short of time loses its clients' handshakes, and they all begin again.
    needs_two_cores();
    let (bus, model, tool) = (Bus::on(&CONFLUENT), Model::start(), Tool::start());
    let secret = temp_file(&Identity::shared().secret);
    let more = json!({
        "kafka": {"properties": {"group.protocol": protocol}}, "router": model.alone(), "chaos": {"enabled": true}, "shutdown": {"deadline": "2m"},
        "gateway": {"components": [tool.component("ledger")]}, "verifier": {"shadow": scripted_shadow()},
    });
    let config = with(confluent(&bus, secret.path()), more);
    let created = thymus(&config, "topics create").exits(0);
    assert_holds(
        &format!("{}{}", created.out, created.err),
        "the cluster refuses segment.ms=3600000",
    );
    // It takes the one partition, so the next router joins its groups and is given nothing.
    let mut first = router(&config);
    let all = Vec::from_iter(
        services()
            .into_iter()
            .map(|name| (start(&name, &config), name)),
    );
    let service = |wanted: &str| &all.iter().find(|(_, name)| name == wanted).unwrap().0;

    let (began, mut results, mut rounds) = (Instant::now(), bus.results(), 0);
    while began.elapsed().as_secs() < 2 * Identity::TOKEN_SECONDS + 5 {
        rounds += 1;
        bus.send(json!({"id": rounds.to_string(), "prompt": "Hi", "critical": true}));
        assert_eq!(results.of(&rounds.to_string())["status"], "completed");
        std::thread::sleep(Duration::from_secs(2));
    }
    bus.send(json!({"id": "held", "prompt": "[hold]"}));
    model.until_open(1);
    first.process.signal("TERM").unwrap();
    bus.send(json!({"id": "next", "prompt": "Hi"}));
    assert_eq!(results.of("next")["status"], "completed");
    model.release();
    assert_eq!(results.of("held")["status"], "completed");
    assert!(first.process.wait_exit(LIMIT).unwrap().success());
    // Each of these writes to Kafka, and another service reads it.
    service("breaker").ok("breaker open ledger --reason test");
    until_open(service("gateway"), "ledger");
    service("lab").ok("agent register billing 2");
    service("chaos").ok(&format!(
        "chaos noise --topic {} --count 3",
        bus.name("test.orders")
    ));
    service("sentinel").ok("lockdown drill");
    until("an incident", || {
        !service("console").rows("incident list").is_empty()
    });
    for (service, name) in &all {
        assert_eq!(service.health("/readyz").status, 200, "{name}");
        // The tests' verifiers have no model hub.
        let is_trouble = |line: &&str| line.contains("ERROR") && !line.contains("verifier.model");
        assert_eq!(service.process.log().lines().find(is_trouble), None);
        assert_lacks(
            &service.process.log(),
            &[
                "uthenticat",
                "login",
                "token",
                "eyJ",
                &Identity::shared().secret,
            ],
        );
    }
    assert_eq!(model.calls(), rounds + 2);
    thymus(&config, "doctor --end-to-end")
        .exits(0)
        .prints(&format!("the {protocol} protocol"));
}

#[test]
fn all_services_outlast_two_tokens_under_the_classic_protocol() {
    all_services_outlast_two_tokens("classic");
}

#[test]
fn all_services_outlast_two_tokens_under_the_consumer_protocol() {
    all_services_outlast_two_tokens("consumer");
}

#[test]
fn a_token_file_is_read_again_and_each_mistake_is_named() {
    let (bus, model, identity) = (Bus::on(&CONFLUENT), Model::start(), Identity::shared());
    let (secret, wrong) = (temp_file(&identity.secret), temp_file("hunter2"));
    let config = with(
        confluent(&bus, secret.path()),
        json!({"router": model.alone()}),
    );
    for (kafka, args, cause) in [
        (
            json!({"oauth": {"client_secret_file": wrong.path()}}),
            "doctor",
            "it answered unauthorized_client",
        ),
        (
            json!({"oauth": {"token_url": "http://login.example.com"}}),
            "doctor",
            "must begin with https://",
        ),
        (
            json!({"properties": {"sasl.mechanism": "PLAIN"}}),
            "doctor",
            "remove sasl.mechanism",
        ),
        (
            json!({"properties": {"group.protocol": "consumer", "session.timeout.ms": 9000}}),
            "doctor",
            "session.timeout.ms",
        ),
        (
            json!({"content_retention": "400d"}),
            "topics create",
            "the cluster refuses retention.ms=34560000000;",
        ),
    ] {
        let ran = thymus(&with(config.clone(), json!({"kafka": kafka})), args);
        let said = ran.out + &ran.err;
        assert!(
            ran.code != 0 && said.contains(cause) && !said.contains("hunter2"),
            "{said}"
        );
    }

    let file = temp_file(identity.token("fleet", "kafka"));
    let mut config = config;
    config["kafka"]["oauth"] =
        json!({"token_file": file.path(), "extensions": {"logicalCluster": "lkc"}});
    let renew = || {
        let fresh = temp_file(identity.token("fleet", "kafka"));
        fresh.persist(file.path()).unwrap();
    };
    let (router, began) = (spawn(&config), Instant::now());
    while began.elapsed().as_secs() < Identity::TOKEN_SECONDS + 5 {
        std::thread::sleep(Duration::from_secs(2));
        renew();
    }
    bus.send(json!({"id": "late", "prompt": "Hi"}));
    assert_eq!(bus.results().of("late")["status"], "completed");
    assert_lacks(&router.process.log(), &["eyJ"]);
}

#[test]
fn msk_takes_our_signature_as_it_takes_that_of_amazons_own_signer() {
    let (secret, model) = (fresh_token(), Model::start());
    let kafka = Kafka::start_like_msk(&secret, &CERTS).unwrap();
    let bus = Bus::on(&kafka);
    python(
        "msk.py",
        json!({"bootstrap": kafka.secure_bootstrap(), "ca": CERTS.ca(), "secret": secret}),
    );
    let config = config_for("msk", &kafka, &bus, json!({"router": model.alone()}));
    let start = |secret: &str| {
        let keys = [
            ("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE"),
            ("AWS_SECRET_ACCESS_KEY", secret),
            ("AWS_SESSION_TOKEN", "a+b/c="),
        ];
        Thymus::spawn(program(), &config, |it| {
            it.args(["serve", "router"]).envs(keys)
        })
        .unwrap()
    };
    start("another").until_logged("SASL authentication error");
    let mut router = start(&secret);
    router.until_logged("the router is ready");
    router.until_logged("the cluster refuses segment.bytes=52428800 and segment.ms=3600000");
    bus.send(json!({"id": "first", "prompt": "Hi"}));
    assert_eq!(bus.results().of("first")["status"], "completed");
}

#[test]
fn strimzis_values_log_in_by_scram() {
    needs_a_core();
    let password = fresh_token();
    let kafka = Kafka::start_secured(&[("thymus", &password)], &CERTS).unwrap();
    kafka
        .add_acls(["--add --allow-principal User:thymus --operation All --topic * --group *"])
        .unwrap();
    let (bus, model, file) = (Bus::on(&kafka), Model::start(), temp_file(password));
    let here = json!({"kafka": {"property_files": {"sasl.password": file.path()}}, "router": model.alone()});
    let config = config_for("strimzi", &kafka, &bus, here);
    // A router waits for the broker's first handshake, which is slow. `doctor` does not.
    router(&config).stop();
    thymus(&config, "doctor --service router --end-to-end")
        .exits(0)
        .prints("ok    end to end: kafka");
}
