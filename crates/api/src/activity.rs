//! What agents have done: their latest calls, and their spend over days.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use thymus_messages::{Fields, Usd, words};
use thymus_runtime::call_stats::Ending;
use utoipa::ToSchema;

use crate::operation::fields::{Taken, agent, limit, number};
use crate::overview::Agent;

/// How many days of spend are kept.
pub const SPEND_DAYS: usize = 31;

operations! {
    tag "activity";

    /// Every agent that has called in the last 10 minutes, or is in distress.
    GET "/v1/callers" on Console needs Oversee
    ListCallers { query: CallerQuery } -> ActiveAgents;

    /// The latest model calls and tool calls, newest first, with no content.
    GET "/v1/calls" on Console needs Oversee
    ShowTimeline { query: TimelineQuery } -> Timeline;

    /// What model calls have cost, by UTC day, agent and backend, and what routing has saved.
    GET "/v1/spend" on Console needs Oversee
    ShowSpend { query: SpendQuery } -> SpendReport;
}

request! {
    pub struct CallerQuery {
        /// Only this one.
        pub agent: Option<String> = agent,
    }

    pub struct TimelineQuery {
        /// Only this agent's.
        pub agent: Option<String> = agent,
        /// Only those that this component or backend failed, in any attempt.
        pub failed_on: Option<String> = Fields::name,
        /// Words that must all be there, in any letter case, such as an id, a session or `refused`.
        pub q: Option<String> = Fields::name,
        /// The latest.
        pub until: Option<Timestamp> = Fields::time,
        /// How many to pass over.
        pub skip: Option<usize> = number,
        /// From 1 to 1,000; by default 100.
        pub limit: Option<usize> = limit,
    }

    pub struct SpendQuery {
        /// Only this agent's.
        pub agent: Option<String> = agent,
        /// How many, with today: from 1 to 31, and by default 14.
        pub days: Option<usize> = days,
    }
}

fn days(fields: &mut Fields, name: &str) -> Taken<Option<usize>> {
    let expected = format_args!("a number from 1 to {SPEND_DAYS}");
    fields.take(name, expected, |value| {
        let days = value.as_str()?.parse().ok()?;
        (1..=SPEND_DAYS).contains(&days).then_some(days)
    })
}

#[derive(Serialize, ToSchema)]
pub struct ActiveAgents {
    /// Those in distress first, and then the busiest.
    pub agents: Vec<Agent>,
}

#[derive(Serialize, ToSchema)]
pub struct Timeline {
    pub calls: Vec<TracedCall>,
    /// How many match, on all pages.
    pub total: usize,
}

words! {
    #[derive(ToSchema)]
    CallKind {
        Model = "model",
        Tool = "tool",
        Decoy = "decoy",
    }
}

/// A call that has ended, or the use of a decoy.
#[derive(Serialize, ToSchema)]
pub struct TracedCall {
    /// That of its event in the trace log.
    pub id: String,
    /// When it ended.
    pub at: Timestamp,
    pub agent: String,
    pub kind: CallKind,
    /// The task's id, the component or its MCP tool, or the decoy's id.
    pub name: String,
    /// The backend that answered, or the component.
    pub target: Option<String>,
    /// `local` or `cloud`.
    pub locality: Option<String>,
    pub method: Option<String>,
    /// The component's HTTP status.
    pub status: Option<u16>,
    pub ending: Ending,
    /// Why it did not succeed.
    pub code: Option<String>,
    /// Why it took its route.
    pub reasons: Vec<String>,
    pub findings: Vec<CallFinding>,
    pub tokens: Option<u64>,
    #[schema(value_type = Option<f64>)]
    pub cost_usd: Option<Usd>,
    #[schema(value_type = Option<f64>)]
    pub saved_usd: Option<Usd>,
    pub took_ms: Option<u64>,
    /// Its attempts after the first.
    pub retries: u32,
    /// The components or backends that failed it.
    pub failed_on: Vec<String>,
    /// The chaos experiment that hit it.
    pub experiment: Option<String>,
    /// The verifier's, or its reviewer's.
    pub verdict: Option<String>,
    pub review_id: Option<String>,
    pub trace_id: Option<String>,
    /// The digest of its session, or of the one that another call in its trace named.
    pub session: Option<String>,
    /// How many calls it stands for. Past a rate, an agent's tool calls are only counted.
    pub count: u64,
}

#[derive(Serialize, ToSchema)]
pub struct CallFinding {
    pub rule: String,
    /// `report`, `redact`, `local` or `refuse`.
    pub action: String,
}

#[derive(Serialize, ToSchema)]
pub struct SpendReport {
    pub total: Spend,
    /// Every day, oldest first.
    pub days: Vec<NamedSpend>,
    /// The dearest first.
    pub agents: Vec<NamedSpend>,
    /// By backend, the dearest first.
    pub models: Vec<NamedSpend>,
}

#[derive(Serialize, ToSchema)]
pub struct NamedSpend {
    pub name: String,
    #[serde(flatten)]
    pub spend: Spend,
}

/// It is stored, so fields are only ever added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Spend {
    /// Those that a model answered.
    pub calls: u64,
    /// Those among them whose backend has no price. They count as free.
    pub unpriced: u64,
    pub tokens: u64,
    /// With the estimates for attempts that were cut off.
    #[schema(value_type = f64)]
    pub cost_usd: Usd,
    /// How much more each call would have cost on the dearest backend that could have taken it.
    #[schema(value_type = f64)]
    pub saved_usd: Usd,
}

impl std::ops::AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.unpriced = self.unpriced.saturating_add(other.unpriced);
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.cost_usd = self.cost_usd + other.cost_usd;
        self.saved_usd = self.saved_usd + other.saved_usd;
    }
}
