//! Playbooks: at the gateway, in the registry, and offline.

mod calls;
mod grpc;
mod hand_offs;
mod offline;
mod registry;
mod story;

use std::collections::VecDeque;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tempfile::TempDir;
use thymus_testbed::{Thymus, free_port};

use crate::harness::*;

/// A component that answers by a script of `STATUS BODY`, and then with 200 and `{"in_stock":12}`.
/// `hang` gives no answer.
#[derive(Clone)]
struct Shop {
    port: u16,
    script: Arc<Mutex<VecDeque<String>>>,
    /// Calls whose headers have come.
    begun: Arc<AtomicU32>,
    seen: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
}

impl Shop {
    /// Nothing listens until it is opened.
    fn closed() -> Self {
        Self {
            port: free_port().unwrap(),
            script: Arc::default(),
            begun: Arc::default(),
            seen: Arc::default(),
        }
    }

    fn start() -> Self {
        let shop = Self::closed();
        shop.open();
        shop
    }

    fn open(&self) {
        let shop = self.clone();
        let answer = move |headers: HeaderMap, body: axum::body::Body| async move {
            shop.begun.fetch_add(1, SeqCst);
            let body = axum::body::to_bytes(body, usize::MAX)
                .await
                .unwrap_or_default();
            shop.seen.lock().unwrap().push((headers, body));
            let step = shop
                .script
                .lock()
                .unwrap()
                .pop_front()
                .unwrap_or(r#"200 {"in_stock":12}"#.to_owned());
            if step == "hang" {
                std::future::pending::<()>().await;
            }
            let (status, body) = step.split_once(' ').unwrap_or((&step, ""));
            (
                status.parse::<StatusCode>().unwrap(),
                [("content-type", "application/json")],
                body.to_owned(),
            )
        };
        serve(self.port, axum::Router::new().fallback(answer));
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// It also forgets the calls so far.
    fn will(&self, script: &[&str]) {
        *self.script.lock().unwrap() = script.iter().map(|step| (*step).to_owned()).collect();
        self.seen.lock().unwrap().clear();
    }

    fn calls(&self) -> usize {
        self.seen.lock().unwrap().len()
    }
}

/// A bus, and a config whose breakers stay closed and whose gateways apply `rules` from a file.
struct Site {
    bus: Bus,
    folder: TempDir,
    config: Value,
}

impl Site {
    fn new(components: Value, rules: Value) -> Self {
        let (bus, folder) = (Bus::in_memory(), tempfile::tempdir().unwrap());
        let file = folder.path().join("mine.yaml");
        std::fs::write(&file, json!({"rules": rules}).to_string()).unwrap();
        let own = json!({
            "gateway": {"components": components},
            "breaker": {"consecutive_failures": 1000, "min_calls": 10_000},
            "playbooks": {"apply": [file, "*"], "embeddings": false},
        });
        Self {
            config: bus.config_with(own),
            bus,
            folder,
        }
    }

    fn with(self, changes: Value) -> Self {
        Self {
            config: with(self.config, changes),
            ..self
        }
    }

    fn start(&self, service: &str) -> Thymus {
        start(service, &self.config)
    }

    fn write(&self, name: &str, text: impl ToString) -> String {
        let file = self.folder.path().join(name);
        std::fs::write(&file, text.to_string()).unwrap();
        file.display().to_string()
    }
}

fn example(path: &str) -> String {
    in_repository("examples").join(path).display().to_string()
}

/// The status, and what the playbooks say that they did.
fn outcome(answer: &Answer) -> (u16, String) {
    let note = |name: &str| {
        answer
            .headers
            .get(format!("x-thymus-{name}"))
            .map(|value| value.to_str().unwrap())
    };
    (
        answer.status,
        Vec::from_iter(
            ["rule", "recovery", "attempts", "backup"]
                .into_iter()
                .filter_map(note),
        )
        .join(" "),
    )
}

/// Waits until `gateway` applies exactly these.
#[track_caller]
fn until_in_force(gateway: &Thymus, labels: Value) {
    until(&format!("{labels} to be in force"), || {
        gateway.get("/_thymus/v1/playbooks").json["playbooks"] == labels
    });
}
