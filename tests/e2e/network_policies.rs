//! Who may reach whom, as Kubernetes documents the meaning of the chart's NetworkPolicies. Nothing
//! here enforces one.

use serde_json::{Value, json};

use crate::harness::*;

struct Pod {
    namespace: &'static str,
    labels: Value,
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let mut exact = selector["matchLabels"].as_object().into_iter().flatten();
    exact.all(|(label, value)| labels[label] == *value)
        && items(&selector["matchExpressions"]).all(|among| {
            assert_eq!(among["operator"], "In");
            items(&among["values"]).any(|value| labels[among["key"].text()] == *value)
        })
}

/// Whether the policies that select `own` let it talk with `other`, on the called pod's `port`.
fn allows(all: &Manifests, (way, peers): (&str, &str), own: &Pod, other: &Pod, port: u16) -> bool {
    let is_other = |peer: &Value| {
        let is_there = match &peer["namespaceSelector"] {
            Value::Null => other.namespace == own.namespace,
            selector => selects(
                selector,
                &json!({"kubernetes.io/metadata.name": other.namespace}),
            ),
        };
        // No pod is in a block of addresses.
        peer["ipBlock"].is_null() && is_there && selects(&peer["podSelector"], &other.labels)
    };
    let any_or_none = |list: &Value, test: &dyn Fn(&Value) -> bool| {
        items(list).next().is_none() || items(list).any(test)
    };
    let policies = all
        .all("NetworkPolicy")
        .filter(|policy| policy["metadata"]["namespace"] == own.namespace)
        .map(|policy| &policy["spec"]);
    let policies: Vec<_> = policies
        .filter(|spec| {
            selects(&spec["podSelector"], &own.labels)
                && items(&spec["policyTypes"]).any(|kind| kind == way)
        })
        .collect();
    let mut rules = policies
        .iter()
        .flat_map(|spec| items(&spec[way.to_lowercase()]));
    policies.is_empty()
        || rules.any(|rule| {
            any_or_none(&rule[peers], &is_other)
                && any_or_none(&rule["ports"], &|open| open["port"] == port)
        })
}

#[test]
fn an_agent_gets_out_only_through_thymus_and_the_shadow_knows_only_the_verifier() {
    let more = json!({
        "agents": {"namespaces": ["shop"]}, "chaos": {"enabled": true, "egress": [{"ports": [{"port": 7411}]}]},
        "networkPolicy": {"restrictEgress": true},
        "verifier": {"model": {"source": "image"}}, "playbooks": {"model": {"source": "image"}},
        "gateway": {"egress": [{"ports": [{"port": 8080}]}]},
        "ingress": {"enabled": true, "host": "a.example", "controllerNamespace": "edge"},
    });
    let all = Chart::offline().render(&with(yaml_file("helm/thymus/values-trial.yaml"), more));
    let pod = |name: &'static str| match name {
        "agent" => Pod {
            namespace: "shop",
            labels: json!({"thymus.agent": "true"}),
        },
        "shop" | "ops" | "edge" | "monitoring" | "kube-system" | "outside" => Pod {
            namespace: name,
            labels: json!({}),
        },
        "test" => Pod {
            namespace: "ops",
            labels: all.one("Pod", name)["metadata"]["labels"].clone(),
        },
        _ => {
            let kind = match name {
                "kafka" => "StatefulSet",
                "topics" | "pull" => "Job",
                _ => "Deployment",
            };
            Pod {
                namespace: "ops",
                labels: all.one(kind, name)["spec"]["template"]["metadata"]["labels"].clone(),
            }
        }
    };
    let open = [
        ("agent", "gateway", 7420),
        ("agent", "router", 7410),
        ("agent", "sentinel", 7442),
        ("agent", "kube-system", 53),
        ("gateway", "shop", 8080),
        ("router", "ollama", 11434),
        ("verifier", "shadow", 11434),
        ("pull", "outside", 443),
        ("router", "kafka", 9092),
        ("topics", "kafka", 9092),
        ("edge", "console", 7400),
        ("console", "lab", 7470),
        ("lab", "router", 7410),
        ("agent", "lab", 7472),
        ("agent", "console", 7400),
        ("console", "verifier", 7430),
        ("monitoring", "router", 7411),
        ("chaos", "router", 7411),
        ("test", "router", 7411),
        ("test", "sentinel", 7440),
        ("outside", "sentinel", 7442),
        ("ops", "router", 7410),
    ];
    let shut = [
        ("agent", "shop", 8080),
        ("agent", "outside", 443),
        ("agent", "ollama", 11434),
        ("agent", "kafka", 9092),
        ("agent", "sentinel", 7440),
        ("agent", "chaos", 7460),
        ("agent", "router", 7411),
        ("shop", "gateway", 7420),
        ("edge", "router", 7410),
        ("agent", "lab", 7470),
        ("shop", "lab", 7472),
        ("lab", "outside", 443),
        ("edge", "verifier", 7430),
        ("console", "shadow", 11434),
        ("router", "shadow", 11434),
        ("ops", "shadow", 11434),
        ("shadow", "outside", 443),
        ("shadow", "kube-system", 53),
        ("verifier", "outside", 443),
        ("ops", "kafka", 9092),
        ("pull", "kafka", 9092),
        ("monitoring", "router", 7410),
    ];
    for (expected, calls) in [(true, open), (false, shut)] {
        for call @ (from, to, port) in calls {
            let (from, to) = (pod(from), pod(to));
            let gets_through = allows(&all, ("Egress", "to"), &from, &to, port)
                && allows(&all, ("Ingress", "from"), &to, &from, port);
            assert_eq!(gets_through, expected, "{call:?}");
        }
    }
}

#[test]
fn an_agent_reaches_dns_that_is_no_pod_and_nothing_else_there() {
    let all =
        Chart::offline().render(&json!({"config": {"kafka": {"bootstrap_servers": "kafka:9092"}}}));
    let rule = &all.one("NetworkPolicy", "agents")["spec"]["egress"][0];
    assert_eq!(
        Vec::from_iter(items(&rule["ports"]).map(|it| &it["port"])),
        [53, 53]
    );
    let is_open = |address: &str| {
        let mut blocks = items(&rule["to"]).filter_map(|it| it["ipBlock"]["cidr"].as_str());
        blocks.any(|it| {
            it.parse::<ipnet::IpNet>()
                .unwrap()
                .contains(&address.parse::<std::net::IpAddr>().unwrap())
        })
    };
    // NodeLocal DNSCache, Cloud DNS, and the usual addresses of kube-dns, which the cache takes over.
    for address in [
        "169.254.20.10",
        "169.254.169.254",
        "10.96.0.10",
        "172.20.0.10",
        "34.118.224.10",
    ] {
        assert!(is_open(address), "{address}");
    }
    assert!(!is_open("203.0.113.53"));
}

#[test]
fn a_restriction_that_cuts_a_service_off_is_refused_by_name() {
    let to = |namespace| json!({"to": [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}]});
    let base = json!({
        "config": {"kafka": {"bootstrap_servers": "kafka.kafka.svc:9092"}},
        "networkPolicy": {"restrictEgress": true, "egress": [to("kafka")]},
        "verifier": {"model": {"source": "image"}}, "playbooks": {"model": {"source": "image"}},
    });
    let backend = |url| json!({"router": {"backends": [{"name": "big", "api": "openai", "url": url, "model": "m", "locality": "cloud"}]}});
    let (hub, https) = (
        json!({"model": {"source": "hub"}}),
        json!({"ports": [{"port": 443}]}),
    );
    let oidc = json!({"auth": {"oidc": {"issuer": "https://login.example.com"}}});
    let channel = json!({"notifications": {"channels": [{"name": "a", "kind": "slack", "url_env": "A", "events": ["review"]}]}});
    let names = json!({"router": {"privacy": {"policies": [{"findings": ["personal"], "action": "redact"}]}}});
    for (changes, refusal) in [
        (json!({}), ""),
        (json!({"verifier": hub}), "verifier off from its model"),
        (
            json!({"verifier": with(hub.clone(), json!({"egress": [https]}))}),
            "",
        ),
        (
            json!({"playbooks": hub, "gateway": {"egress": [https]}}),
            "lab off from its model",
        ),
        (
            json!({"playbooks": hub, "lab": {"egress": [https]}, "gateway": {"egress": [{"ports": [{"port": 80}]}]}}),
            "gateway off",
        ),
        (
            json!({"config": backend("http://vllm.models.svc:8000/v1")}),
            "router off from big",
        ),
        (
            json!({"config": backend("http://vllm.models.svc:8000/v1"), "router": {"egress": [to("models")]}}),
            "",
        ),
        (
            json!({"config": backend("https://api.openai.com/v1"), "router": {"egress": [to("models")]}}),
            "api.openai.com",
        ),
        (json!({"config": backend("http://10.0.0.7:8000/v1")}), ""),
        (json!({"config": oidc}), "auth.oidc.issuer"),
        (
            json!({"config": channel}),
            "verifier off from the channel a",
        ),
        (json!({"config": names}), "finds names"),
    ] {
        let ran = Chart::offline().helm("template", "", &with(base.clone(), changes.clone()));
        assert!(
            (ran.code == 0) == refusal.is_empty() && ran.err.contains(refusal),
            "{changes}: {}",
            ran.err
        );
    }
}
