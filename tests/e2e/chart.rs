//! What the chart renders, and what a real API server says to it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use thymus_testbed::Kubernetes;

use crate::harness::*;

fn least() -> Value {
    json!({"config": {"kafka": {"bootstrap_servers": "kafka:9092"}}})
}

/// The example, with all else turned on.
fn most() -> Value {
    let more = json!({
        "chaos": {"enabled": true, "kafkaProxy": true, "targets": ["router"], "kafkaSasl": "thymus-chaos"},
        "sidecar": {"enabled": true},
        "verifier": {"autoscaling": {"kind": "keda"}},
        "router": {"autoscaling": {"parkedLag": 1000}},
        "secrets": {"kafkaCertificate": "client", "schemaRegistry": "registry"},
        "sentinel": {"createSecrets": true},
    });
    with(yaml_file("examples/helm-values.yaml"), more)
}

#[test]
fn with_only_a_broker_every_service_of_the_binary_but_chaos_renders_whole() {
    let (chart, mut services) = (Chart::offline(), services());
    let names = |all: &Manifests, kind| -> BTreeSet<_> {
        all.all(kind)
            .filter_map(|object| {
                Some(
                    object["metadata"]["labels"]["app.kubernetes.io/component"]
                        .as_str()?
                        .to_owned(),
                )
            })
            .collect()
    };
    assert_eq!(names(&chart.render(&most()), "Deployment"), services);
    services.remove("chaos");
    let all = chart.render(&least());
    for kind in ["Deployment", "Service", "PodDisruptionBudget"] {
        assert_eq!(names(&all, kind), services, "{kind}");
    }
    assert!(names(&all, "NetworkPolicy").is_superset(&services));
    services.insert("topics".to_owned());
    assert_eq!(names(&all, "ServiceAccount"), services);
    services.remove("topics");
    assert_eq!(names(&all, "Role"), ["sentinel".to_owned()].into());
    assert_lacks(&json!(all.0), &["chaos"]);

    let changed = chart.render(&with(
        least(),
        json!({
            "gateway": {"enabled": false}, "router": {"replicas": 7},
            "verifier": {"autoscaling": {"kind": "hpa"}},
        }),
    ));
    assert!(!names(&changed, "Deployment").contains("gateway"));
    let replicas = ["router", "breaker", "verifier"]
        .map(|name| changed.one("Deployment", name)["spec"]["replicas"].clone());
    assert_eq!(json!(replicas), json!([7, 2, null]));

    let version = &yaml_file("helm/thymus/Chart.yaml");
    assert_eq!(
        [&version["version"], &version["appVersion"]],
        [env!("CARGO_PKG_VERSION"); 2]
    );
}

#[test]
fn the_config_arrives_as_it_is_and_thymus_reads_what_the_chart_adds() {
    let chart = Chart::offline();
    let own = json!({
        "kafka": {"create_topics": true, "properties": {"sasl_mechanisms": "PLAIN"}},
        "router": {
            "privacy": {
                "patterns": [{
                    "name": "odd", "regex": "\"{{ .Values }}\": \\d+ #\n---\nkind: 'Pod'",
                }],
            },
        },
    });
    let values = with(most(), json!({"config": own}));
    let all = chart.render(&values);
    let config = all.config("config");
    assert_eq!(with(config.clone(), values["config"].clone()), config);
    assert_eq!(config["kafka"]["properties"]["sasl.mechanism"], Value::Null);

    let trial = chart
        .render(&yaml_file("helm/thymus/values-trial.yaml"))
        .config("config");
    for config in [&config, &all.config("sidecar"), &trial] {
        thymus(config, "topics").exits(0);
    }
    let sidecar = all.one("ConfigMap", "sidecar").to_string();
    assert_lacks(
        &sidecar,
        &["REPORTS", "agent-env", "tokens", "thymus-key", "WEBHOOK"],
    );

    // Between them, these three read every file.
    let pods = ["sentinel", "console", "gateway"]
        .map(|name| &all.one("Deployment", name)["spec"]["template"]["spec"]);
    let files = |pod: &Value, mount: &Value| {
        let volume = items(&pod["volumes"])
            .find(|volume| volume["name"] == mount["name"])
            .unwrap();
        let folder = mount["mountPath"].string();
        items(&volume["secret"]["items"])
            .map(move |item| format!("{folder}/{}", item["path"].text()))
            .collect::<Vec<_>>()
    };
    let (mounted, text): (BTreeSet<_>, _) = (
        pods.into_iter()
            .flat_map(|pod| {
                items(&pod["containers"][0]["volumeMounts"]).flat_map(|mount| files(pod, mount))
            })
            .collect(),
        config.to_string(),
    );
    assert_eq!(
        mounted,
        text.split('"')
            .filter(|word| word.starts_with("/etc/"))
            .map(str::to_owned)
            .collect()
    );

    let holders = |secret: &str| -> Vec<_> {
        let pods = all
            .all("Deployment")
            .chain(all.all("Job"))
            .map(|workload| &workload["spec"]["template"]["spec"]);
        pods.filter(|pod| pod.to_string().contains(&format!("\"{secret}\"")))
            .map(|pod| pod["containers"][0]["name"].clone())
            .collect()
    };
    assert_eq!(
        json!(
            [
                "model-api-keys",
                "fleet-thymus-key",
                "thymus-admin",
                "thymus-webhooks"
            ]
            .map(holders)
        ),
        json!([
            ["router"],
            ["sentinel"],
            ["topics"],
            ["breaker", "console", "lab", "sentinel", "verifier"]
        ])
    );
}

#[test]
fn a_policy_that_redacts_gets_a_key_of_its_services_own() {
    let privacy =
        json!({"privacy": {"policies": [{"findings": ["personal"], "action": "redact"}]}});
    let own =
        json!({"config": {"router": privacy, "gateway": privacy}, "sidecar": {"enabled": true}});
    let all = Chart::offline().render(&with(least(), own));
    for service in ["router", "gateway"] {
        let secret = &all.one("Secret", &format!("{service}-stand-in-key"))["metadata"]["name"];
        let pod = all.one("Deployment", service).to_string();
        assert_holds_all(
            &pod,
            &[secret.text(), "/etc/thymus/stand-in-key", "HF_HOME"],
        );
        assert_eq!(
            all.config("config")[service]["privacy"]["key_file"],
            "/etc/thymus/stand-in-key/key"
        );
    }
    let sidecar = all.one("ConfigMap", "sidecar").to_string();
    assert!(sidecar.contains("gateway-stand-in-key") && !sidecar.contains("router-stand-in-key"));
}

#[test]
fn only_the_shared_gateway_gets_the_authority_and_the_tools_keys() {
    let credential = json!({"value_env": "CRM_KEY"});
    let crm = json!({"name": "crm", "url": "https://crm.test/sse", "mcp": "sse", "credential": credential});
    let own = json!({
        "config": {"gateway": {"components": [crm]}}, "sidecar": {"enabled": true},
        "secrets": {"authority": "from-cert-manager", "toolKeys": "our-tool-keys"},
    });
    let all = Chart::offline().render(&with(least(), own));
    let secrets = ["from-cert-manager", "our-tool-keys"];
    assert_holds_all(all.one("Deployment", "gateway"), &secrets);
    assert_lacks(all.one("Deployment", "router"), &secrets);
    assert_lacks(
        all.one("ConfigMap", "sidecar"),
        &[secrets[0], secrets[1], "CRM_KEY", "tls.key"],
    );
    let authority = &all.config("config")["gateway"]["authority"];
    assert_eq!(
        authority["certificate_file"],
        "/etc/thymus/authority-certificate/tls.crt"
    );
    assert_eq!(
        all.one("Service", "gateway")["spec"]["sessionAffinity"],
        "ClientIP"
    );
}

#[test]
fn the_kafka_proxy_is_reached_on_every_port_that_it_may_tell_a_client_of() {
    let own = json!({
        "chaos": {"enabled": true, "kafkaProxy": true}, "networkPolicy": {"enabled": true},
        "config": {"chaos": {"kafka_proxy": {"broker_ports": 2}}},
    });
    let all = Chart::offline().render(&with(least(), own));
    let (service, config) = (all.one("Service", "chaos"), all.config("config"));
    let ports = service["spec"]["ports"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(ports.map(|it| &it["port"]))[2..],
        [9192, 9193, 9194]
    );
    let proxy = &config["chaos"]["kafka_proxy"];
    assert!(
        proxy["advertise"]
            .text()
            .starts_with(service["metadata"]["name"].text())
    );
    assert!(proxy["listen"].text().ends_with(":9192"));
    let rule = &all.one("NetworkPolicy", "chaos")["spec"]["ingress"][2];
    assert_eq!(rule["ports"], json!([{"port": 9192, "endPort": 9194}]));
    // A rule that names nobody lets everybody in.
    assert!(!rule["from"].as_array().unwrap().is_empty());
}

#[test]
fn keda_watches_topics_and_groups_that_the_services_use() {
    let all = Chart::offline().render(&most());
    let acls = thymus(&all.config("config"), "topics acls --json")
        .exits(0)
        .rows();
    for (service, count) in [("router", 6), ("verifier", 2)] {
        let triggers = items(&all.one("ScaledObject", service)["spec"]["triggers"])
            .filter(|trigger| trigger["type"] == "kafka");
        assert_eq!(triggers.clone().count(), count);
        for watched in triggers.map(|trigger| &trigger["metadata"]) {
            let mut own = acls
                .iter()
                .filter(|acl| acl["service"] == service && acl["operations"][0] == "Read");
            assert!(
                own.clone().any(|acl| acl["name"] == watched["topic"]),
                "{watched}"
            );
            assert!(own.any(|acl| {
                acl["resource"] == "group"
                    && watched["consumerGroup"]
                        .text()
                        .starts_with(acl["name"].text())
            }));
            assert_has(watched, json!({"sasl": "scram_sha512", "tls": "enable"}));
        }
    }
}

#[test]
fn keda_can_find_and_reach_the_brokers_from_its_own_namespace() {
    let keda = json!({"router": {"autoscaling": {"kind": "keda"}}});
    let brokers = json!({"config": {"kafka": {"bootstrap_servers": "kafka-0:9092, b.kafka:9092,10.0.0.1:9092"}}});
    let all = Chart::offline().render(&with(keda.clone(), brokers));
    let trigger = &all.one("ScaledObject", "router")["spec"]["triggers"][1];
    assert_eq!(
        trigger["metadata"]["bootstrapServers"],
        "kafka-0.ops.svc:9092,b.kafka:9092,10.0.0.1:9092"
    );
    let trial = Chart::offline().render(&with(keda, yaml_file("helm/thymus/values-trial.yaml")));
    assert_holds(
        trial.one("NetworkPolicy", "kafka"),
        r#""kubernetes.io/metadata.name":"keda""#,
    );
}

#[test]
fn every_pod_gets_its_extra_containers_and_its_identity_for_kafka() {
    let container = |name| json!([{"name": name, "image": name}]);
    let more = json!({
        "kafkaTokenAudience": "kafka", "router": {"extraContainers": container("agent")},
        "pods": {"extraInitContainers": container("proxy"), "serviceAccountAnnotations": {"role": "all"}},
        "topics": {"serviceAccountAnnotations": {"role": "admin"}},
    });
    let all = Chart::offline().render(&with(least(), more));
    for (kind, name, containers, role) in [
        ("Deployment", "router", 2, "all"),
        ("Deployment", "lab", 1, "all"),
        ("Job", "topics", 1, "admin"),
    ] {
        let (pod, account) = (
            &all.one(kind, name)["spec"]["template"]["spec"],
            &all.one("ServiceAccount", name)["metadata"],
        );
        assert_eq!(
            (pod["containers"].list().len(), &pod["initContainers"]),
            (containers, &container("proxy"))
        );
        assert_has(
            account,
            json!({"name": pod["serviceAccountName"], "annotations.role": role}),
        );
        assert_holds(&pod["volumes"], r#""audience":"kafka""#);
    }
    assert_eq!(
        all.config("config")["kafka"]["oauth"],
        json!({"token_file": "/etc/thymus/kafka-token/token"})
    );
}

#[test]
fn a_typo_or_a_secret_in_the_values_is_refused_by_name() {
    let chart = Chart::offline();
    chart
        .helm("template", "", &json!({}))
        .exits(1)
        .complains("set config.kafka.bootstrap_servers");
    for (change, fix) in [
        (json!({"ruoter": {}}), "ruoter"),
        (json!({"router": {"replica": 3}}), "replica"),
        (json!({"router": {"replicas": "three"}}), "replicas"),
        (
            json!({"gateway": {"autoscaling": {"kind": "keda"}}}),
            "kind",
        ),
        (json!({"config": {"router": {"bakends": []}}}), "bakends"),
        (json!({"tokens": {"ci": {"role": "admin"}}}), "role"),
        (
            json!({"config": {"kafka": {"properties": {"sasl_password": "hunter2"}}}}),
            "sasl.password would be readable",
        ),
        (
            json!({"config": {"schema_registry": {"url": "https://me:hunter2@registry"}}}),
            "secrets.schemaRegistry",
        ),
        (
            json!({"config": {"sentinel": {"webhooks": [{"url": "https://chat/hunter2"}]}}}),
            "use url_env",
        ),
        (
            json!({"config": {"breaker": {"rules": [{"action": "alert"}, {"action": {"webhook": {"url": "https://hunter2"}}}]}}}),
            "use url_env",
        ),
        (
            json!({"router": {"kafkaSasl": "own"}}),
            "secrets.kafkaSasl too",
        ),
        (
            json!({"verifier": {"model": {"source": "volume"}}}),
            "set verifier.model.volume",
        ),
        (
            json!({"networkPolicy": {"restrictEgress": true}}),
            "off from Kafka",
        ),
        (
            json!({"ingress": {"enabled": true, "host": "a.example"}}),
            "ingress.controllerNamespace",
        ),
    ] {
        let refused = chart
            .helm("template", "", &with(least(), change))
            .exits(1)
            .err;
        assert!(
            refused.contains(fix) && !refused.contains("hunter2"),
            "{refused}"
        );
    }
}

#[test]
fn a_server_side_dry_run_passes_under_restricted_with_warnings_as_errors() {
    needs_a_core();
    let cluster = Kubernetes::start().unwrap();
    let chart = Chart::on(&cluster);
    // The other projects' kinds, with no schema: only their names and metadata are checked.
    for (group, version, kind) in [
        ("keda.sh", "v1alpha1", "ScaledObject"),
        ("keda.sh", "v1alpha1", "TriggerAuthentication"),
        ("monitoring.coreos.com", "v1", "ServiceMonitor"),
        ("monitoring.coreos.com", "v1", "PrometheusRule"),
    ] {
        let plural = format!("{}s", kind.to_lowercase());
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let versions = json!([{
            "name": version, "served": true, "storage": true,
            "schema": {"openAPIV3Schema": anything},
        }]);
        let spec = json!({
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": versions,
        });
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        cluster.create(path, &format!("{plural}.{group}"), json!({"spec": spec}));
        until(kind, || {
            cluster.call("GET", "/apis", None).is_ok()
                && cluster
                    .call("GET", &format!("/apis/{group}/{version}"), None)
                    .is_ok_and(|known| known.to_string().contains(kind))
        });
    }
    let dry_run = |values: &Value| {
        let manifests = chart.helm("template", "", values).exits(0).out;
        chart.kubectl(
            &[
                "apply",
                "--server-side",
                "--dry-run=server",
                "--warnings-as-errors",
            ],
            &manifests,
        )
    };
    let changes = json!({"trial": {"shadow": {"gpus": 1}}, "fullnameOverride": "n".repeat(40)});
    let trial = with(yaml_file("helm/thymus/values-trial.yaml"), changes);
    for values in [least(), trial, most()] {
        dry_run(&values).exits(0).prints("deployment.apps/");
    }
    let on_the_host =
        json!({"gateway": {"volumes": [{"name": "host", "hostPath": {"path": "/"}}]}});
    dry_run(&with(least(), on_the_host))
        .exits(1)
        .complains("restricted");
}
