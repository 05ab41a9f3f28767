//! A replica's call statistics. It counts its calls in a [`CallCounter`], and sends them as [`CallStats`].
//!
//! So the console's work grows with the replicas, and not with the traffic. There is no Kafka here.

mod tally;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use thymus_core::Millis;
use thymus_messages::{Locality, Usd, words};

pub use self::tally::{CallCounter, Note, OTHERS, Waiting};

/// An idle replica still reports this often.
pub const HEARTBEAT: Millis = 4000;

words! {
    /// What was tried.
    #[derive(utoipa::ToSchema)]
    Work {
        /// A call to a component.
        ToolCall = "tool_call",
        /// A task or a call to the router, however many attempts it took.
        Task = "task",
        /// One attempt at a task that failed.
        ModelCall = "model_call",
    }
}

words! {
    /// How a call ended.
    #[derive(utoipa::ToSchema)]
    Ending {
        /// The call succeeded.
        Succeeded = "succeeded",
        /// Its target failed.
        Failed = "failed",
        /// thymus did not let it through, or gave it up.
        Refused = "refused",
    }
}

/// Calls of one kind. It holds no content and no secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Calls {
    /// Who made them.
    pub agent: String,
    /// The component or the backend. It is empty if they were bound for none.
    pub target: String,
    /// What they were.
    pub work: Work,
    /// How they ended.
    pub ending: Ending,
    /// Why, as a code. It is empty for a plain success.
    pub reason: String,
    /// Where the model that answered runs.
    pub locality: Option<Locality>,
}

/// Privacy findings of one kind. It holds no value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Findings {
    /// Whose calls had them.
    pub agent: String,
    /// `router` or `gateway`.
    pub service: String,
    /// The rule or the pattern.
    pub rule: String,
    /// What was done about them.
    pub action: String,
}

/// What some calls add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sum {
    /// How many there were.
    pub count: u64,
    /// What they cost.
    pub cost_usd: Usd,
    /// The time of their scans and decisions.
    pub overhead_us: u64,
    /// How much more the dearest backend that could have taken each would have cost.
    #[serde(skip_serializing_if = "is_default")]
    pub saved_usd: Usd,
    /// The tokens of their prompts and answers.
    #[serde(skip_serializing_if = "is_default")]
    pub tokens: u64,
    /// How many were answered by a backend that has no price.
    #[serde(skip_serializing_if = "is_default")]
    pub unpriced: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl std::ops::AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.cost_usd = self.cost_usd + other.cost_usd;
        self.overhead_us = self.overhead_us.saturating_add(other.overhead_us);
        self.saved_usd = self.saved_usd + other.saved_usd;
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.unpriced = self.unpriced.saturating_add(other.unpriced);
    }
}

/// A Kafka task that has had no answer for too long.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StuckTask {
    /// Its id.
    pub id: String,
    /// Its agent.
    pub agent: String,
    /// When it was published.
    pub since: Millis,
    /// Its preferred backend.
    pub backend: String,
    /// Whether it must stay local.
    pub sensitive: bool,
}

/// One replica's statistics since its last report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallStats {
    /// Its service.
    pub service: String,
    /// The replica's name.
    pub replica: String,
    /// Whether this is the replica's last report.
    pub leaving: bool,
    /// The calls that have ended.
    pub calls: Vec<(Calls, Sum)>,
    /// How many of those calls had each kind of privacy finding.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<(Findings, u64)>,
    /// The oldest of the stuck tasks that it holds.
    pub stuck: Vec<StuckTask>,
    /// How many stuck tasks it holds.
    pub stuck_count: u64,
    /// The agents whose Kafka tasks it has begun.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub senders: BTreeSet<String>,
}

impl CallStats {
    /// Every agent that it names, with repeats.
    pub fn agents(&self) -> impl Iterator<Item = &String> {
        let callers = self.calls.iter().map(|(calls, _)| &calls.agent);
        callers
            .chain(self.stuck.iter().map(|task| &task.agent))
            .chain(&self.senders)
    }
}
