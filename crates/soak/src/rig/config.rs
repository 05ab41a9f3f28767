//! The config that every service gets. All that it leaves out has its default.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use thymus_testbed::{Ollama, Relay, nli_model, small_nli_model};

use crate::Settings;
use crate::history::Server;

pub(crate) const COOL_DOWN: Duration = Duration::from_secs(6);
/// The `max_tokens` of tasks for the scripted models. It passes Ollama's context, so none of them
/// goes there.
pub(crate) const OTHERS_TOKENS: u32 = 600;

/// A retry would hide the refusals and the faults that the checks look for.
const PLAYBOOK: &str = "\
name: as-it-is
rules:
  - { id: pass-on, when: { component: [flaky, stock] }, then: { strategy: fail_fast } }
";

pub(super) struct Places<'a> {
    pub registry: &'a str,
    pub models: &'a BTreeMap<Server, Relay>,
    pub ollama: Option<&'a Ollama>,
    pub tools: SocketAddr,
}

/// Writes the files that the config names, and returns it without its brokers.
pub(super) fn write(settings: &Settings, places: &Places<'_>) -> Result<Value> {
    let [playbook, key] =
        ["playbook.yaml", "sentinel.key"].map(|name| std::path::absolute(settings.out.join(name)));
    let (playbook, key) = (playbook?, key?);
    std::fs::write(&playbook, PLAYBOOK)?;
    std::fs::write(
        &key,
        format!("{:032x}{:032x}", fastrand::u128(..), fastrand::u128(..)),
    )?;
    let url = |server, path| format!("http://{}{path}", places.models[&server].addr());
    let mut backends = vec![
        json!({
            "name": "home", "api": "openai", "url": url(Server::Home, "/v1"), "model": "home-7b",
            "locality": "local",
        }),
        json!({
            "name": "cloud", "api": "openai", "url": url(Server::Cloud, "/v1"), "model": "cloud-xl",
            "locality": "cloud", "tier": "large", "price": {"input": 10, "output": 20},
        }),
    ];
    // Its price keeps noise away from it.
    backends.extend(places.ollama.map(|ollama| {
        json!({
            "name": "ollama", "api": "ollama", "url": ollama.url(), "model": Ollama::MODEL,
            "locality": "local", "context_tokens": 512, "price": {"input": 100, "output": 100},
        })
    }));
    let components = ["bank", "flaky", "stock"]
        .map(|name| json!({"name": name, "url": format!("http://{}/{name}", places.tools)}));
    let shadow = json!({
        "name": "shadow", "api": "ollama", "url": url(Server::Shadow, ""), "model": "judge", "locality": "local",
    });
    let nli = if settings.light {
        small_nli_model()?
    } else {
        nli_model()?
    };
    Ok(json!({
        "kafka": {"format": "avro", "replication_factor": 3, "partitions": 2},
        "schema_registry": {"url": places.registry},
        "router": {"backends": backends, "call_deadline": "60s"},
        "verifier": {"model": nli, "shadow": shadow},
        "gateway": {"components": components},
        "playbooks": {"apply": [playbook, "general"], "embeddings": false},
        "breaker": {
            "cool_down": format!("{}s", COOL_DOWN.as_secs()),
            "overrides": {"stock": {"consecutive_failures": 100, "failure_rate": 0.99}},
        },
        "sentinel": {"key_file": key},
        "chaos": {"enabled": true, "components": ["stock"], "services": ["router"]},
    }))
}
