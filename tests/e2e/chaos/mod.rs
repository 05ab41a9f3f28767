//! The chaos injector, and what it does to the other services.

mod calls;
mod experiments;
mod kafka;
mod kills;
mod lag;
mod noise;
mod safety;

use std::time::Duration;

use serde_json::{Value, json};
use thymus_testbed::{Process, Python, Thymus};

use crate::harness::*;

/// An injector, with a tool called `ledger` and a model for the services that join it. All have opted in.
struct Chaos {
    bus: Bus,
    tool: Tool,
    model: Model,
    config: Value,
    injector: Thymus,
}

impl Chaos {
    fn start(changes: impl FnOnce(&Bus) -> Value) -> Self {
        Self::on(Bus::in_memory(), changes)
    }

    fn on(bus: Bus, changes: impl FnOnce(&Bus) -> Value) -> Self {
        let (tool, model) = (Tool::start(), Model::start());
        let own = json!({
            "gateway": {"components": [tool.component("ledger")]},
            "chaos": {"enabled": true, "components": ["*"], "services": ["*"]},
        });
        let config = with(with(bus.config(model.alone()), own), changes(&bus));
        Self {
            injector: start("chaos", &config),
            bus,
            tool,
            model,
            config,
        }
    }

    fn join(&self, service: &str) -> Thymus {
        start(service, &self.config)
    }

    #[track_caller]
    fn report(&self, args: &str, code: i32) -> Value {
        self.run(&format!("{args} --json")).exits(code).row()
    }

    /// Returns the id once the fault is in effect.
    #[track_caller]
    fn begin(&self, args: &str) -> String {
        self.report(&format!("{args} --detach"), 0)["id"].string()
    }

    /// The report, once it has a verdict.
    #[track_caller]
    fn ended(&self, id: &str) -> Value {
        let report = || self.injector.get(&format!("/v1/experiments/{id}")).json;
        until("a verdict", || report()["verdict"] != "running");
        report()
    }

    /// Does `work` under the call fault that `args` describe, once every one of `replicas` has it.
    /// Returns the report too.
    #[track_caller]
    fn under<T>(&self, args: &str, replicas: &[&Thymus], work: impl FnOnce() -> T) -> (T, Value) {
        let id = self.begin(&format!("http {args} --duration 10m"));
        until_faults(replicas, 1);
        let done = work();
        self.ok(&format!("stop {id}"));
        until_faults(replicas, 0);
        (done, self.ended(&id))
    }

    fn post(&self, path: &str, body: &Value) -> Answer {
        self.injector.post(&format!("/v1/experiments{path}"), body)
    }

    /// A consumer on the official Python client, whose group and client id are both `name`. It dies
    /// on what it `fears`.
    fn consumer(&self, name: &str, topic: &str, fears: &str) -> Process {
        let settings = json!({
            "bootstrap": self.bus.bootstrap, "name": self.bus.name(name),
            "topic": self.bus.name(topic), "fears": fears,
        });
        let mut python = Python::install().unwrap().command();
        python.arg(in_repository("tests/e2e/python/consumer.py"));
        python.arg(settings.to_string());
        let mut consumer = Process::spawn(name, &mut python).unwrap();
        consumer.wait_for_log("assigned", LIMIT).unwrap();
        consumer
    }
}

impl Cli for Chaos {
    /// `thymus chaos` with `args`, in which `@` stands for the topics' prefix.
    fn run(&self, args: &str) -> Ran {
        self.injector
            .run(&format!("chaos {}", args.replace('@', &self.bus.name(""))))
    }
}

#[track_caller]
fn until_faults(replicas: &[&Thymus], count: u32) {
    for replica in replicas {
        until_metric(replica, "thymus_chaos_faults", count.into());
    }
}

/// Settings under which no breaker opens, so that every call meets the fault.
fn no_breakers() -> Value {
    json!({"breaker": {"consecutive_failures": 1_000_000, "min_calls": 1_000_000}})
}

fn status(gateway: &Thymus, path: &str) -> u16 {
    gateway.get(path).status
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let began = std::time::Instant::now();
    (work(), began.elapsed())
}
