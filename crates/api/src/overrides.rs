//! What people overrule.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use thymus_messages::{Fields, Usd, words};
use utoipa::ToSchema;

use crate::operation::fields::{Taken, text_or_empty};
use crate::{Seconds, missing};

operations! {
    tag "overrides";

    /// The overrides, newest first.
    GET "/v1/overrides" on Console needs Oversee
    ListOverrides {} -> Overrides;

    /// Overrule thymus.
    POST "/v1/overrides" on Console needs Operate
    Overrule { body: OverrideOrder } -> OverrideStatus;

    /// End one early.
    POST "/v1/overrides/{id}/end" on Console needs Operate
    EndOverride { id: String, body: OverrideEnding } -> OverrideStatus;
}

words! {
    #[derive(ToSchema)]
    OverrideVerb {
        CompleteTask = "complete_task",
        FailTask = "fail_task",
        MoveTask = "move_task",
        SuspendRule = "suspend_rule",
        SuspendBudget = "suspend_budget",
        TopUpBudget = "top_up_budget",
        ResetAgent = "reset_agent",
        ResetBreaker = "reset_breaker",
    }
}

impl OverrideVerb {
    /// Takes the action, and refuses the fields that do not go with it.
    fn take(fields: &mut Fields, name: &str) -> Taken<Self> {
        let verb = fields.word(name, Self::WORDS, Self::parse)?;
        let verb = verb.ok_or_else(|| missing(name))?;
        let own: &[&str] = match verb {
            Self::CompleteTask => &["task", "agent", "output"],
            Self::FailTask => &["task", "agent"],
            Self::MoveTask => &["task", "agent", "backend"],
            Self::SuspendRule => &["rule", "duration"],
            Self::SuspendBudget => &["agent", "duration"],
            Self::TopUpBudget => &["agent", "usd"],
            Self::ResetAgent => &["agent"],
            Self::ResetBreaker => &["component"],
        };
        fields.only(&[own, &["reason", "by"]].concat())?;
        Ok(verb)
    }
}

request! {
    /// Each action takes only the fields that it needs.
    pub struct OverrideOrder {
        pub action: OverrideVerb = OverrideVerb::take,
        pub reason: String = text_or_empty,
        pub by: Option<String> = Fields::text,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub task: Option<String> = Fields::name,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub agent: Option<String> = Fields::name,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub output: Option<String> = Fields::text,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub backend: Option<String> = Fields::name,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub rule: Option<String> = Fields::name,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub duration: Option<Seconds> = Seconds::take,
        #[schema(value_type = Option<f64>)]
        #[serde(skip_serializing_if = "Option::is_none")]
        pub usd: Option<Usd> = Fields::money,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub component: Option<String> = Fields::name,
    }

    pub struct OverrideEnding {
        pub reason: String = text_or_empty,
        pub by: Option<String> = Fields::text,
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Overrides {
    pub overrides: Vec<OverrideStatus>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Override)]
pub struct OverrideStatus {
    pub id: String,
    #[serde(flatten)]
    pub target: OverrideTarget,
    pub by: String,
    pub reason: String,
    pub at: Timestamp,
    pub until: Timestamp,
    /// What came of it. It begins with `not` if it had no effect.
    pub outcome: Option<String>,
    pub ended_by: Option<String>,
    pub state: OverrideState,
    /// What was done, in words.
    pub what: String,
    /// After an order, a doubt about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub notice: Option<String>,
}

/// An action and what it is about. A task's answer is content, so it is left out.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct OverrideTarget {
    /// One that can be ordered, or `replay_dead_letter`.
    pub action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub task: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub backend: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub component: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub letter: Option<String>,
}

words! {
    #[derive(ToSchema)]
    OverrideState {
        Waiting = "waiting",
        InForce = "in_force",
        Done = "done",
        NotApplied = "not_applied",
        Expired = "expired",
        Ended = "ended",
    }
}
