//! All that the HUD's first page shows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use thymus_messages::{AmberAlert, Usd, words};
use thymus_runtime::call_stats::{Calls, Ending, Work};
use utoipa::ToSchema;

use crate::Raw;
use crate::fleet::{Component, Service};

operations! {
    tag "fleet";

    /// How the fleet stands, and its last 10 minutes.
    GET "/v1/overview" on Console needs Oversee
    ShowOverview {} -> Overview;

    /// The overview as server-sent events, on each change and at least each second.
    GET "/v1/live" on Console needs Oversee
    FollowOverview {} -> Raw as "text/event-stream";
}

/// Counts cover the last 10 minutes.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Overview {
    pub at: Timestamp,
    /// Rises with each change, on one replica.
    pub revision: u64,
    pub hears_kafka: bool,
    pub lockdowns: Vec<Locked>,
    pub alerts: Vec<AmberAlert>,
    /// The incident of each alert that has one, by the alert's id.
    #[serde(default)]
    #[schema(required)]
    pub alert_incidents: BTreeMap<String, String>,
    pub open_incidents: usize,
    pub services: Vec<Service>,
    pub components: Vec<Component>,
    /// Up to 200; those in distress first, and then the busiest.
    pub agents: Vec<Agent>,
    /// How many there are in all.
    #[serde(default)]
    #[schema(required)]
    pub agent_count: usize,
    #[serde(flatten)]
    pub calls: CallSummary,
    /// How many, by code.
    pub dead_letters: BTreeMap<String, usize>,
    pub queues: Vec<Queue>,
    pub metrics: Vec<Chart>,
    /// The names of the metric rules.
    pub rules: Vec<String>,
}

/// What routers and gateways report of their calls.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct CallSummary {
    pub links: Vec<Link>,
    pub failures: Vec<Failure>,
    /// The most frequent first.
    #[serde(default)]
    #[schema(required)]
    pub findings: Vec<PrivacyFinding>,
    pub stuck_count: u64,
    /// Some of them, oldest first.
    pub stuck_tasks: Vec<StuckTask>,
    pub models: Models,
    /// In steps of 5 seconds.
    pub history: Vec<Step>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Locked {
    pub scope: String,
    pub since: Option<Timestamp>,
    pub summary: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct Traffic {
    pub calls: u64,
    /// Those that failed or were refused.
    pub failures: u64,
}

impl Traffic {
    pub fn add(&mut self, calls: &Calls, count: u64) {
        self.calls = self.calls.saturating_add(count);
        if calls.ending != Ending::Succeeded {
            self.failures = self.failures.saturating_add(count);
        }
    }

    /// The share of the calls that failed.
    pub fn failing(self) -> f64 {
        self.failures as f64 / self.calls.max(1) as f64
    }
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Agent {
    pub name: String,
    #[serde(flatten)]
    pub traffic: Traffic,
    #[schema(value_type = f64)]
    pub cost_usd: Usd,
    pub distress: Vec<Distress>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Distress {
    pub kind: DistressKind,
    pub detail: String,
    /// The rule, if one is behind it.
    pub rule: Option<String>,
}

words! {
    #[derive(ToSchema)]
    DistressKind {
        Stuck = "stuck",
        Failing = "failing",
        OutOfBudget = "out_of_budget",
        OverThreshold = "over_threshold",
        Halted = "halted",
        Quarantined = "quarantined",
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Link {
    pub agent: String,
    pub component: String,
    #[serde(flatten)]
    pub traffic: Traffic,
    /// Whether half or more of the last minute's calls failed.
    pub failing: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub work: Work,
    pub ending: Ending,
    pub component: String,
    pub reason: String,
    pub count: u64,
}

/// The calls of one agent in which one privacy rule matched. It holds no value.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct PrivacyFinding {
    pub agent: String,
    /// `router` or `gateway`.
    pub service: String,
    pub rule: String,
    /// `report`, `redact`, `local` or `refuse`.
    pub action: String,
    pub calls: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StuckTask {
    pub id: String,
    pub agent: String,
    pub since: Timestamp,
    pub backend: String,
    /// Whether it must stay local.
    pub sensitive: bool,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Models {
    pub local: u64,
    pub cloud: u64,
    #[schema(value_type = f64)]
    pub cost_usd: Usd,
    pub mean_overhead_us: Option<u64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub at: Timestamp,
    pub tasks: Traffic,
    pub tool_calls: Traffic,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Queue {
    pub group: String,
    /// Null for a group of the user's.
    pub service: Option<String>,
    /// Null if it could not be read.
    pub lag: Option<i64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Chart {
    pub metric: String,
    /// The lowest of its rules'.
    pub threshold: Option<f64>,
    pub points: Vec<Point>,
}

/// All samples of one step, whatever their subjects.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Point {
    pub at: Timestamp,
    pub least: f64,
    pub mean: f64,
    pub most: f64,
    pub samples: u32,
}
