//! What the tests share. Everything blocks, and everything listens on 127.0.0.1.

mod bus;
mod chart;
mod cli;
mod collector;
mod cores;
mod grpc;
mod honey;
mod http;
mod identity;
mod inbox;
mod model;
mod program;
mod reader;
mod shadow;
mod tool;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use bus::Bus;
pub use chart::{Api, Chart, Manifests, in_repository, is_serving, items, yaml, yaml_file};
pub use cli::Cli;
pub use collector::Collector;
pub use cores::*;
pub use grpc::{reply, rpc, rpc_error};
pub use honey::{Honey, Tokens, ended};
pub use http::{
    Answer, assert_metrics_are_in_the_manual, async_client, chat, curl_through, get, host, metric,
    post, raw_status, serve, until_metric, until_open,
};
pub use identity::Identity;
pub use inbox::Inbox;
pub use model::{Model, Reply, asking, chunk, routed, streaming};
pub use program::{
    Ran, Running, aimed_at, ask_as, condition, program, python, router, run, services, spawn,
    start, start_dev, start_with, thymus,
};
pub use reader::{Reader, Seen};
use serde_json::{Value, json};
pub use shadow::{Checked, scripted_shadow};
use tempfile::NamedTempFile;
use thymus_testbed::{Ollama, Registry};
use tokio::runtime::Runtime;
pub use tool::Tool;

/// How long anything may take before a test fails. No test depends on being faster.
pub const LIMIT: Duration = Duration::from_secs(180);

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
pub static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::start().unwrap());

/// The one Ollama. Two models at once would starve each other of cores.
pub fn ollama() -> MutexGuard<'static, Ollama> {
    static OLLAMA: LazyLock<Mutex<Ollama>> = LazyLock::new(|| Ollama::start().unwrap().into());
    needs_a_core();
    OLLAMA.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn ollama_backend(ollama: &Ollama) -> Value {
    json!({
        "name": "ollama", "api": "ollama", "url": ollama.url(), "model": Ollama::MODEL,
        "locality": "local", "context_tokens": 2048,
    })
}

#[track_caller]
pub fn until(what: &str, check: impl FnMut() -> bool) {
    thymus_testbed::wait_until(what, LIMIT, check).unwrap();
}

/// `base`, with the keys of `changes` laid over it at any depth.
pub fn with(mut base: Value, changes: Value) -> Value {
    let Value::Object(changes) = changes else {
        return changes;
    };
    for (key, change) in changes {
        base[&key] = with(base[&key].take(), change);
    }
    base
}

/// A JSON value as the type that it must have.
pub trait Field {
    fn text(&self) -> &str;
    fn list(&self) -> &[Value];
    fn float(&self) -> f64;
    fn string(&self) -> String;
}

impl Field for Value {
    #[track_caller]
    fn text(&self) -> &str {
        self.as_str().unwrap()
    }

    #[track_caller]
    fn list(&self) -> &[Value] {
        self.as_array().unwrap()
    }

    #[track_caller]
    fn float(&self) -> f64 {
        self.as_f64().unwrap()
    }

    #[track_caller]
    fn string(&self) -> String {
        self.as_str().unwrap().to_owned()
    }
}

pub fn fresh_token() -> String {
    format!("t{:032x}", fastrand::u128(..))
}

/// A deadline `seconds` from now.
pub fn in_seconds(seconds: u64) -> String {
    (jiff::Timestamp::now() + Duration::from_secs(seconds)).to_string()
}

/// A fresh private key, and a stretch from the secret part of it to search for.
pub fn private_key() -> (String, String) {
    let key = thymus_testbed::fresh_private_key().unwrap();
    let line = key.lines().nth(1).unwrap();
    let stretch = line[line.len() - 16..].to_owned();
    (key, stretch)
}

#[track_caller]
pub fn assert_holds(text: &(impl ToString + ?Sized), part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

#[track_caller]
pub fn assert_holds_all(text: &impl ToString, parts: &[&str]) {
    for part in parts {
        assert_holds(text, part);
    }
}

/// Fails if `text` holds any of `parts`.
#[track_caller]
pub fn assert_lacks(text: &impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in: {text}");
    }
}

/// Fails unless each of `fields` is exactly so in `value`. A name such as `error.code` goes deeper,
/// and a missing field counts as null.
#[track_caller]
pub fn assert_has(value: &Value, fields: Value) {
    for (name, expected) in fields.as_object().unwrap() {
        let found = name.split('.').fold(value, |inner, key| &inner[key]);
        assert_eq!(found, expected, "{name} of {value}");
    }
}

/// `text` as Windows saves it: with CRLF and a mark, in either order of UTF-16 and in UTF-8.
pub fn saved(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ]
}

/// A file that holds `text`, and is deleted when it is dropped.
pub fn temp_file(text: impl ToString) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text.to_string()).unwrap();
    file
}
