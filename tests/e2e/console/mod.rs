//! The console, in front of the other services.

mod access;
mod activity;
mod clients;
mod incidents;
mod logs;
mod overrides;
mod replays;

use serde_json::{Value, json};
use thymus_testbed::Thymus;

use crate::harness::*;

/// All services in one process, with tokens, the tools `ledger` and `search`, and a local and a
/// cloud model.
struct Fleet {
    bus: Bus,
    ledger: Tool,
    /// The backup `us-east-2` of `ledger`.
    backup: Tool,
    home: Model,
    cloud: Model,
    tokens: Tokens,
    all: Thymus,
}

impl Fleet {
    fn start(changes: Value) -> Self {
        Self::on(Bus::in_memory(), changes)
    }

    fn on(bus: Bus, changes: Value) -> Self {
        let tokens = Tokens::new();
        let [ledger, backup] = [(); 2].map(|()| Tool::start());
        let [home, cloud] = [(); 2].map(|()| Model::start());
        let components = [
            with(
                ledger.component("ledger"),
                json!({"backups": {"us-east-2": backup.url}}),
            ),
            Tool::start().component("search"),
        ];
        let own = json!({
            "gateway": {"components": components}, "breaker": {"cool_down": "1h"},
            "verifier": {"shadow": scripted_shadow()},
        });
        let router = json!({"backends": [home.local(), cloud.cloud()], "stuck_after": "1s"});
        let config = [own, tokens.config(), changes]
            .into_iter()
            .fold(bus.config(router), with);
        let all = start_dev(&config, |thymus| thymus.args(["--kafka", &bus.bootstrap]));
        Self {
            bus,
            ledger,
            backup,
            home,
            cloud,
            tokens,
            all,
        }
    }

    fn url(&self, service: &str, path: &str) -> String {
        format!("http://{}{path}", self.all.addr_of(service).unwrap())
    }

    /// As the operator.
    #[track_caller]
    fn get(&self, path: &str) -> Value {
        read(&self.url("console", path), &self.tokens.operator)
    }

    fn post(&self, token: &str, path: &str, body: Value) -> Answer {
        Answer::to(
            post(&self.url("console", path))
                .bearer_auth(token)
                .json(&body),
        )
    }

    /// The status of a call through the gateway, which asks the tool to answer with `status`.
    fn call(&self, token: &str, component: &str, status: u16) -> u16 {
        let request = get(&self.url("gateway", &format!("/{component}/x")));
        Answer::to(
            request
                .header("x-thymus-token", token)
                .header("x-status", status),
        )
        .status
    }

    /// Waits for what `pick` finds at `path`.
    #[track_caller]
    fn until(&self, path: &str, pick: impl Fn(&Value) -> Option<&Value>) -> Value {
        let mut found = None;
        until(path, || {
            found = pick(&self.get(path)).cloned();
            found.is_some()
        });
        found.unwrap()
    }
}

impl Cli for Fleet {
    /// A command as it is run on the operator's laptop, which knows only the console.
    fn run(&self, args: &str) -> Ran {
        let elsewhere = tempfile::tempdir().unwrap();
        let mut command = Thymus::command(program(), elsewhere.path()).unwrap();
        Ran::of(
            command
                .args(args.split(' '))
                .env("THYMUS_URL", self.url("console", ""))
                .env("THYMUS_TOKEN", &self.tokens.operator),
        )
    }
}

#[track_caller]
fn read(url: &str, token: &str) -> Value {
    let answer = Answer::to(get(url).bearer_auth(token));
    assert_eq!(answer.status, 200, "{}", answer.text);
    answer.json
}

/// The first of `rows` whose `field` is `value`.
fn row<'a>(rows: &'a Value, field: &str, value: &str) -> Option<&'a Value> {
    rows.as_array()?.iter().find(|row| row[field] == value)
}
