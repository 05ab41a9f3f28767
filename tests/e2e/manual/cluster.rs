//! The pages that need Apache Kafka, or a control plane.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use serde_json::{Value, json};
use thymus_testbed::{Kafka, Kubernetes, Node, free_port_pair, nli_model, tools};

use super::Terminal;
use crate::harness::*;

/// A config for `bus`, with each service on a free port.
fn config(bus: &Bus) -> Value {
    let mut config = bus.config(json!({"backends": [Model::start().local()]}));
    for service in services() {
        config[service]["listen"] = format!("127.0.0.1:{}", free_port_pair().unwrap()).into();
    }
    let ghost = format!("127.0.0.1:{}", free_port_pair().unwrap());
    let changes = json!({"sentinel": {"ghost": {"listen": ghost}}, "verifier": {"model": nli_model().unwrap()}});
    with(config, changes)
}

pub fn backups(page: &mut Terminal) {
    let old = Honey::on(Bus::shared(), |_| json!({}));
    let new = Kafka::start().unwrap();
    old.ok("lockdown engage --reason test");
    let key = json!({"sentinel": {"key_env": thymus_testbed::Thymus::KEY_VARIABLE}});
    page.write("thymus.yaml", with(old.config.clone(), key));
    page.fill_in("new-kafka:9092", new.bootstrap());
    page.run("thymus state export backup");
    assert_holds(&page.run("thymus state import"), "honey.state");

    page.install(tools::companions().unwrap());
    let recipient = page
        .aside_ok("age-keygen -o key.txt; age-keygen -y key.txt")
        .out;
    page.set("RECIPIENT", recipient.trim());
    page.set("THYMUS_CONFIG", "thymus.yaml");
    page.run("thymus state export -");
    page.set("THYMUS_KAFKA__TOPIC_PREFIX", Bus::shared().name(""));
    assert_holds(&page.run("age -d"), "honey.state");
}

pub fn operations(page: &mut Terminal) {
    let config = with(config(&Bus::shared()), json!({"chaos": {"enabled": true}}));
    let ollama = ollama();
    let changes = json!({"router": {"backends": [ollama_backend(&ollama)]}});
    page.write("thymus.yaml", with(config, changes));
    page.run("thymus doctor");
    drop(ollama);
    let services = [
        "console", "router", "gateway", "verifier", "breaker", "sentinel", "chaos", "lab",
    ];
    let running = services.map(|name| (name, page.start(&format!("thymus serve {name}"))));
    for (name, mut service) in running {
        service
            .wait_for_log(&format!("the {name} is ready"), LIMIT)
            .unwrap();
    }
}

/// Kafka's tool takes seconds for each line, so its arguments are recorded here, and `security`
/// gives the same lines to the real one.
pub fn security(page: &mut Terminal) {
    page.write("thymus.yaml", config(&Bus::shared()));
    page.write("bin/kafka-acls.sh", "#!/bin/sh\nshift 4; echo \"$@\"\n");
    let tool = page.path("bin/kafka-acls.sh");
    std::fs::set_permissions(&tool, PermissionsExt::from_mode(0o755)).unwrap();
    page.install([tool]);
    let lines = page.aside_ok("thymus topics acls --config thymus.yaml").out;
    assert_holds(&lines, "User:thymus-router");
    assert_eq!(page.run("thymus topics acls"), lines);
}

/// A control plane and a broker, with the packed chart in place of the registry's.
struct Cluster {
    node: Node,
    api: Arc<Kubernetes>,
    bus: Bus,
}

impl Cluster {
    fn start(page: &mut Terminal) -> Self {
        let api = Arc::new(Kubernetes::start_with_controllers().unwrap());
        let bus = Bus::shared();
        let node = Node::start(
            api.clone(),
            program(),
            None,
            &[("nli", &nli_model().unwrap())],
        )
        .unwrap();
        page.install([tools::helm().unwrap(), tools::kubectl().unwrap()]);
        page.set("KUBECONFIG", api.admin_kubeconfig().unwrap().display());
        page.aside_ok("helm package helm/thymus; kubectl create namespace shop");
        let chart = format!("thymus-{}.tgz -f here.yaml", env!("CARGO_PKG_VERSION"));
        page.fill_in("oci://registry.example/team/charts/thymus", chart);
        page.fill_in("kafka:9092", &bus.bootstrap);
        // One replica of each, on this test's topics, with no download.
        let mut values = json!({
            "config": {"kafka": {"topic_prefix": bus.name(""), "partitions": 1}},
            "pods": {"drainSeconds": 1},
            "agents": {"namespaces": ["shop"]},
            "sidecar": {"enabled": true},
            "playbooks": {"model": {"source": "none"}},
            "verifier": {"model": {"source": "volume", "volume": {"persistentVolumeClaim": {"claimName": "nli"}}}},
        });
        for service in services().into_iter().filter(|name| name != "chaos") {
            values[service]["replicas"] = 1.into();
        }
        page.write("here.yaml", values);
        Self { node, api, bus }
    }
}

pub fn deploying(page: &mut Terminal) {
    needs_a_core();
    let cluster = Cluster::start(page);
    page.run("helm install thymus oci:");
    // Only a kubelet serves a pod's log.
    page.fill_in(" --logs", "");
    assert_holds(&page.run("helm test"), "Succeeded");

    // The trial's images cannot run here, so it gets an API server with no node.
    let bare = Kubernetes::start().unwrap();
    page.set("KUBECONFIG", bare.admin_kubeconfig().unwrap().display());
    assert_holds(&page.run("helm install thymus helm/thymus"), "two Ollamas");
    page.set(
        "KUBECONFIG",
        cluster.api.admin_kubeconfig().unwrap().display(),
    );

    let token = page.run("kubectl -n ops get secret");
    page.aside_ok("kubectl -n shop create deployment my-agent --image agent --replicas 0");
    assert_holds(&page.run("kubectl -n shop patch"), "my-agent patched");

    // Pods have no DNS here, so this sentinel stands for the one behind Compose's console.
    let sentinel = cluster
        .node
        .endpoint("ops", "thymus-sentinel", 7440)
        .unwrap();
    page.fill_in("127.0.0.1:7400", sentinel);
    page.set("THYMUS_TOKEN", token);
    page.run("THYMUS_URL=");
}

pub fn upgrades(page: &mut Terminal) {
    needs_a_core();
    let cluster = Cluster::start(page);
    let content = json!({"config": {"kafka": {"bootstrap_servers": cluster.bus.bootstrap}}});
    page.write("values.yaml", content);
    page.write("thymus.yaml", cluster.bus.config(json!({})));
    page.aside_ok("helm install thymus helm/thymus -n ops --create-namespace -f here.yaml -f values.yaml --wait");
    page.run("thymus state export");
    assert_holds(&page.run("helm upgrade"), "REVISION: 2");
    assert_holds(&page.run("helm test"), "Succeeded");
}

pub fn release_samples(page: &mut Terminal) {
    for start in ["mkdir", "cp -R", "cp"] {
        page.run(start);
    }
    assert!(
        page.path("tests/stored/v2/schemas/metric_sample.avsc")
            .exists()
    );
}
