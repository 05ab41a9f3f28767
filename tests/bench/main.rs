//! Measures thymus beside its peers, and prints Markdown tables. Arguments name the parts to run.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod armed;
mod breaker;
mod callers;
mod chaos;
mod console;
mod decision;
mod gym;
mod http;
mod kafka;
mod kafka_proxy;
mod lockdown;
mod overload;
mod playbooks;
mod privacy;
mod prompts;
mod relay;
mod scale;
mod scripted;
mod slow;
mod stats;
mod streams;
mod tools;

use std::alloc::System;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use thymus_testbed::{Kafka, Nginx, Thymus};

const PARTS: &[(&str, fn())] = &[
    ("decision", decision::run),
    ("privacy", privacy::run),
    ("check", breaker::check),
    ("http", http::run),
    ("https", tools::https),
    ("mcp", tools::mcp),
    ("playbooks", playbooks::at_rest),
    ("streams", streams::run),
    ("kafka", kafka::hop),
    ("load", scale::load),
    ("replicas", scale::replicas),
    ("overload", overload::run),
    ("slow", slow::run),
    ("trip", breaker::trip),
    ("lockdown", lockdown::spread),
    ("quiet", lockdown::quiet),
    ("noise", chaos::noise),
    ("idle", chaos::idle),
    ("delay", chaos::delay),
    ("proxy", kafka_proxy::run),
    ("console", console::start_up),
    ("amber", console::amber),
    ("gym", gym::run),
    ("backlog", kafka::backlog),
];

/// Counts allocations.
#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

static KAFKA: LazyLock<Kafka> = LazyLock::new(|| Kafka::start_tuned().unwrap());

/// A model that answers at once.
static INSTANT: LazyLock<Nginx> = LazyLock::new(|| Nginx::instant(&answer().to_string()).unwrap());

fn answer() -> Value {
    json!({
        "id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "instant",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 900, "completion_tokens": 2, "total_tokens": 902},
    })
}

/// Every setting is the default. The one backend is in the cloud, so only a cleared request gets an answer.
fn config(prefix: &str, backend: SocketAddr) -> Value {
    json!({
        "kafka": {"bootstrap_servers": KAFKA.bootstrap(), "topic_prefix": prefix},
        "gateway": {"components": [{"name": "v1", "url": format!("http://{backend}/v1")}]},
        "router": {"backends": [{
            "name": "instant", "api": "openai", "url": format!("http://{backend}/v1"), "model": "instant",
            "locality": "cloud", "price": {"input": 1, "output": 2},
        }]},
    })
}

fn start(service: &str, config: &Value) -> Thymus {
    armed::prepare(config["kafka"]["topic_prefix"].as_str().unwrap());
    let started = Thymus::serve(Path::new(env!("CARGO_BIN_EXE_thymus")), service, config).unwrap();
    assert!(
        service == "breaker"
            || metric(&started, "thymus_decoys_armed") >= armed::MARKS.len() as f64
    );
    started
}

/// The sum of the series that begin with `name`.
fn metric(service: &Thymus, name: &str) -> f64 {
    let all = text_at(&service.health_url("/metrics"));
    let lines = all.lines().filter(|line| line.starts_with(name));
    lines
        .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

fn text_at(url: &str) -> String {
    client().get(url).send().unwrap().text().unwrap()
}

/// The answer to a request that must succeed.
fn json_from(request: reqwest::blocking::RequestBuilder) -> Value {
    let response = request.send().unwrap();
    let (status, text) = (response.status(), response.text().unwrap());
    assert!(status.is_success(), "{status}: {text}");
    text.parse().unwrap()
}

fn client() -> reqwest::blocking::Client {
    thymus_runtime::install_crypto();
    reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap()
}

fn main() {
    let args: Vec<_> = std::env::args()
        .skip(1)
        .filter(|a| a != "--bench")
        .collect();
    if let [role, bootstrap, prefix] = &args[..]
        && role == relay::ROLE
    {
        return relay::run(bootstrap, prefix);
    }
    let names: Vec<_> = PARTS.iter().map(|(name, _)| *name).collect();
    let known = args.iter().all(|arg| names.contains(&arg.as_str()));
    assert!(known, "the parts are {}", names.join(", "));
    for (name, part) in PARTS {
        if args.is_empty() || args.iter().any(|arg| arg == name) {
            part();
        }
    }
}
