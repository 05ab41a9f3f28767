//! Operators' overrides. Each is a lease: the replica that applies it also enforces its end.

use std::collections::HashMap;

use derive_more::Display;
use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};
use thymus_core::{Revised, agent_key, is_same_agent};
use thymus_messages::Usd;

/// What an override does. It has no `Debug`, since an answer is content. `Display` says what was
/// done, in the past tense, and holds no content.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, Display)]
#[serde(tag = "action", rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Action {
    /// A Kafka task gets this answer.
    #[display("ordered the task {task} of {agent} to be completed")]
    CompleteTask {
        agent: String,
        task: String,
        output: String,
    },
    /// A Kafka task fails.
    #[display("ordered the task {task} of {agent} to fail")]
    FailTask { agent: String, task: String },
    /// A Kafka task goes to this backend, unless the task must stay local and the backend is not.
    #[display("ordered the task {task} of {agent} to go to {backend}")]
    MoveTask {
        agent: String,
        task: String,
        backend: String,
    },
    /// A metric rule neither trips nor halts anything.
    #[display("suspended the rule {rule}")]
    SuspendRule { rule: String },
    /// An agent's spending is counted, and not limited.
    #[display("suspended the budget of {agent}")]
    SuspendBudget { agent: String },
    /// An agent may spend this much more, in the day and the month when the override was made.
    #[display("topped up the budget of {agent} by ${usd}")]
    TopUpBudget { agent: String, usd: Usd },
    /// An agent's past failures no longer count against it.
    #[display("reset the agent {agent}")]
    ResetAgent { agent: String },
    /// A breaker was closed.
    #[display("reset the breaker of {component}")]
    ResetBreaker { component: String },
    /// A dead letter was published again.
    #[display("replayed the dead letter {letter}")]
    ReplayDeadLetter { letter: String },
    /// An action from a later release, which does nothing here.
    #[default]
    #[serde(other)]
    #[display("did what only a later release knows")]
    Unknown,
}

impl Action {
    /// The task, rule, agent, component or letter that it is about.
    pub fn subject(&self) -> &str {
        match self {
            Self::CompleteTask { task: name, .. }
            | Self::FailTask { task: name, .. }
            | Self::MoveTask { task: name, .. }
            | Self::SuspendRule { rule: name }
            | Self::SuspendBudget { agent: name }
            | Self::TopUpBudget { agent: name, .. }
            | Self::ResetAgent { agent: name }
            | Self::ResetBreaker { component: name }
            | Self::ReplayDeadLetter { letter: name } => name,
            Self::Unknown => "",
        }
    }

    /// The agent of the task that it is about, if it is about one.
    pub fn task_agent(&self) -> Option<&str> {
        match self {
            Self::CompleteTask { agent, .. }
            | Self::FailTask { agent, .. }
            | Self::MoveTask { agent, .. } => Some(agent),
            _ => None,
        }
    }
}

/// One override. It is stored, so fields are only ever added.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Override {
    /// The version of the stored format.
    pub version: u32,
    /// The override's id.
    pub id: String,
    /// One more than that of the one that it replaces.
    pub revision: u64,
    /// What it does.
    #[serde(flatten)]
    pub action: Action,
    /// The operator who made it.
    pub by: String,
    /// The operator's reason.
    pub reason: String,
    /// When it was made.
    pub at: Timestamp,
    /// When it ends.
    pub until: Timestamp,
    /// What came of it. It begins with `not` if it had no effect.
    pub outcome: Option<String>,
    /// Who ended it early.
    pub ended_by: Option<String>,
}

impl Override {
    /// Whether it is in force at `now`.
    pub fn holds(&self, now: Timestamp) -> bool {
        self.ended_by.is_none() && now < self.until
    }
}

impl Revised for Override {
    type Name = String;

    fn blank(id: String) -> Self {
        Self {
            version: 1,
            id,
            ..Self::default()
        }
    }

    thymus_core::named_by!(id);
}

/// What overrides add to an agent's budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BudgetOverride {
    /// Whether it has no limit for now.
    pub suspended: bool,
    /// Added to today's limit.
    pub today: Usd,
    /// Added to this month's limit.
    pub this_month: Usd,
}

/// The overrides by subject. Subjects are normalized like agents' names, so a look-up for a task or
/// a rule also finds the overrides of one that differs in letter case.
#[derive(Clone, Default)]
pub struct InForce(HashMap<String, Vec<Override>>);

impl InForce {
    /// Replaces or deletes the override `id`.
    pub fn apply(&mut self, id: &str, order: Option<&Override>) {
        self.0.retain(|_, orders| {
            orders.retain(|known| known.id != id);
            !orders.is_empty()
        });
        if let Some(order) = order {
            self.0
                .entry(agent_key(order.action.subject()).into_owned())
                .or_default()
                .push(order.clone());
        }
    }

    fn about(&self, subject: &str, now: Timestamp) -> impl Iterator<Item = &Override> {
        self.0
            .get(&*agent_key(subject))
            .into_iter()
            .flatten()
            .filter(move |order| order.holds(now))
    }

    /// The latest override for a task that was published at `since`. A later task with the same id
    /// is not affected.
    pub fn for_task(
        &self,
        agent: &str,
        id: &str,
        since: Timestamp,
        now: Timestamp,
    ) -> Option<&Override> {
        self.about(id, now)
            .filter(|order| order.action.subject() == id && since <= order.at)
            .filter(|order| {
                order
                    .action
                    .task_agent()
                    .is_some_and(|own| is_same_agent(own, agent))
            })
            .max_by_key(|order| (order.at, &order.id))
    }

    /// The override that suspends `rule` for longest.
    pub fn suspension(&self, rule: &str, now: Timestamp) -> Option<&Override> {
        self.about(rule, now)
            .filter(
                |order| matches!(&order.action, Action::SuspendRule { rule: own } if own == rule),
            )
            .max_by_key(|order| order.until)
    }

    /// What `agent` may spend beyond its budget.
    pub fn relief(&self, agent: &str, now: Timestamp) -> BudgetOverride {
        let (date, mut relief) = (
            |at| Offset::UTC.to_datetime(at).date(),
            BudgetOverride::default(),
        );
        for order in self.about(agent, now) {
            match order.action {
                Action::SuspendBudget { .. } => relief.suspended = true,
                Action::TopUpBudget { usd, .. }
                    if date(order.at).first_of_month() == date(now).first_of_month() =>
                {
                    relief.this_month = relief.this_month + usd;
                    if date(order.at) == date(now) {
                        relief.today = relief.today + usd;
                    }
                }
                _ => {}
            }
        }
        relief
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(time: &str) -> Timestamp {
        format!("2030-{time}:00:00Z").parse().unwrap()
    }

    /// Each is stored as today's release stores it, and ordered on 30 January at noon.
    fn in_force(orders: &[serde_json::Value]) -> InForce {
        let mut all = InForce::default();
        for (id, fields) in orders.iter().enumerate() {
            let mut stored = json!({
                "version": 1, "id": id.to_string(), "revision": 1, "by": "ops", "reason": "why",
                "at": at("01-30T12"), "until": at("02-02T00"),
            });
            stored
                .as_object_mut()
                .unwrap()
                .extend(fields.as_object().unwrap().clone());
            all.apply(
                &id.to_string(),
                Some(&serde_json::from_value(stored).unwrap()),
            );
        }
        all
    }

    #[test]
    fn a_top_up_counts_on_its_day_and_in_its_month_and_a_suspension_ends() {
        let top_up = json!({"action": "top_up_budget", "agent": "a", "usd": 2.5});
        let all = in_force(&[
            top_up.clone(),
            top_up,
            json!({"action": "suspend_budget", "agent": "a", "until": at("01-30T14")}),
            json!({"action": "top_up_budget", "agent": "a", "usd": 9, "ended_by": "ops"}),
            json!({"action": "from_a_later_release", "agent": "a"}),
        ]);
        for (now, expected) in [
            ("01-30T13", (true, 5.0, 5.0)),
            ("01-30T14", (false, 5.0, 5.0)),
            ("01-31T00", (false, 0.0, 5.0)),
            ("02-01T00", (false, 0.0, 0.0)),
        ] {
            let relief = all.relief("a", at(now));
            assert_eq!(
                (
                    relief.suspended,
                    relief.today.dollars(),
                    relief.this_month.dollars()
                ),
                expected,
                "{now}"
            );
        }
        assert_eq!(all.relief("b", at("01-30T13")), BudgetOverride::default());
        assert!(all.suspension("a", at("01-30T13")).is_none());
    }

    #[test]
    fn an_order_meets_only_its_own_agent_s_task_and_no_later_one() {
        let mut all = in_force(&[
            json!({"action": "move_task", "agent": "a", "task": "t", "backend": "b"}),
            json!({"action": "fail_task", "agent": "a", "task": "t", "at": at("01-30T13")}),
        ]);
        let found = |all: &InForce, agent, since| {
            all.for_task(agent, "t", at(since), at("01-31T00"))
                .map(|order| order.id.clone())
        };
        assert_eq!(
            [
                found(&all, "a", "01-30T11"),
                found(&all, "other", "01-30T11"),
                found(&all, "a", "01-30T14")
            ],
            [Some("1".to_owned()), None, None]
        );
        all.apply("1", None);
        assert_eq!(found(&all, "a", "01-30T11").as_deref(), Some("0"));
    }
}
