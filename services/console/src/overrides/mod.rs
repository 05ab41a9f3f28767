//! Stores operators' overrides, and records who made each and why in the trace log.

mod order;
mod outcome;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use thymus_api::overrides::{EndOverride, OverrideState, OverrideStatus};
use thymus_coordination::{Action, Override};
use thymus_kafka::Entry;
use thymus_messages::{ErrorCode, TraceKind};
use thymus_runtime::auth::Caller;
use thymus_runtime::{Problem, in_time, run_to_completion};

use crate::Console;

const REASON_BYTES: usize = 500;
/// The limit on active overrides, and on ended ones. Every router keeps them all in memory.
const MOST: usize = 500;

fn view(order: &Override) -> OverrideStatus {
    let state = match (&order.ended_by, &order.outcome) {
        (Some(_), _) => OverrideState::Ended,
        (_, Some(outcome)) if outcome.starts_with("not ") => OverrideState::NotApplied,
        (_, Some(_)) => OverrideState::Done,
        _ if order.until == order.at => OverrideState::Done,
        _ if !order.holds(Timestamp::now()) => OverrideState::Expired,
        _ if order.action.task_agent().is_some() => OverrideState::Waiting,
        _ => OverrideState::InForce,
    };
    // The target has the action's fields under the same names, but for a task's answer.
    let target = serde_json::to_value(&order.action).and_then(serde_json::from_value);
    OverrideStatus {
        id: order.id.clone(),
        target: target.unwrap_or_default(),
        by: order.by.clone(),
        reason: order.reason.clone(),
        at: order.at,
        until: order.until,
        outcome: order.outcome.clone(),
        ended_by: order.ended_by.clone(),
        state,
        what: order.action.to_string(),
        notice: None,
    }
}

impl Console {
    /// A blank override with only its operator and reason filled in.
    pub(crate) fn signed(
        &self,
        caller: &Caller,
        by: Option<String>,
        reason: String,
    ) -> Result<Override, Problem> {
        let (by, now) = (self.signer(caller, by)?, Timestamp::now());
        let reason = self.needed_words("reason", reason, REASON_BYTES)?;
        Ok(Override {
            version: 1,
            id: format!("{:012x}", fastrand::u64(..1 << 48)),
            by,
            reason,
            at: now,
            until: now,
            ..Override::default()
        })
    }

    /// Stores `order`, and returns whether it did. It replaces one that has no outcome only if
    /// `may_replace` is set.
    pub(crate) async fn enact(
        self: &Arc<Self>,
        order: Override,
        may_replace: bool,
    ) -> Result<bool, Problem> {
        // Syncs first, so that an override cannot take effect long after its call has failed.
        self.overrides.store.sync().await?;
        let is_in_force = |other: &&Override| other.holds(order.at) && other.outcome.is_none();
        let store = &self.overrides.store;
        if order.until > order.at
            && store.read(|all| all.entries().filter(is_in_force).count()) >= MOST
        {
            return Err(Problem::new(
                ErrorCode::Overloaded,
                format!("{MOST} overrides are in force; end some with `thymus override end`"),
            ));
        }
        let this = self.clone();
        in_time(run_to_completion(async move {
            let write = |stored: &mut Override| {
                let is_free = stored.revision == 0 || may_replace || stored.outcome.is_some();
                if is_free {
                    *stored = Override {
                        revision: stored.revision,
                        ..order.clone()
                    };
                }
                Ok(is_free)
            };
            let stands = this.overrides.store.update(&order.id, write).await?;
            if stands {
                this.trace
                    .change(event(TraceKind::OverrideOrdered, &order, &order));
            }
            Ok(stands)
        }))
        .await
    }

    /// The overrides, newest first.
    pub(crate) async fn list_overrides(&self) -> Vec<OverrideStatus> {
        let store = &self.overrides.store;
        let _ = store.sync().await;
        let mut all: Vec<_> = store.read(|all| all.entries().map(view).collect());
        all.sort_by_key(|order| std::cmp::Reverse(order.at));
        all
    }

    pub(crate) async fn end_override(
        &self,
        caller: &Caller,
        EndOverride { id, body }: EndOverride,
    ) -> Result<OverrideStatus, Problem> {
        let ending = self.signed(caller, body.by, body.reason)?;
        self.overrides.store.sync().await?;
        let end = |order: &mut Override| match order.revision {
            0 => Err(Problem::new(
                ErrorCode::NotFound,
                "no override has that id; see `thymus override list`",
            )),
            _ if !order.holds(ending.at) || order.outcome.is_some() => {
                Err(Problem::new(ErrorCode::Conflict, "it is over already"))
            }
            _ => {
                order.ended_by = Some(ending.by.clone());
                Ok(order.clone())
            }
        };
        let ended = in_time(self.overrides.store.update(&id, end)).await?;
        self.trace
            .change(event(TraceKind::OverrideEnded, &ended, &ending));
        Ok(view(&ended))
    }

    /// Deletes ended overrides within the retention of content, since one may hold a task's answer.
    pub(crate) async fn tidy_overrides(self: Arc<Self>) -> Result<()> {
        loop {
            tokio::time::sleep(Duration::from_secs(10)).await;
            let now = Timestamp::now();
            let kept = self.settings.load().dependencies.content_retention;
            let is_spent = |order: &Override| !order.holds(now) || order.outcome.is_some();
            let store = &self.overrides.store;
            let mut spent = store.read(|all| {
                let spent = all.entries().filter(|order| is_spent(order));
                Vec::from_iter(spent.map(|order| order.at))
            });
            spent.sort();
            let last_that_fits = spent.into_iter().nth_back(MOST - 1);
            let oldest_kept = last_that_fits.max(now.checked_sub(kept).ok());
            let is_over = |order: &Override| is_spent(order) && Some(order.at) < oldest_kept;
            store.tidy(is_over).await?;
        }
    }
}

fn event(kind: TraceKind, order: &Override, signed: &Override) -> Entry {
    let action: &Action = &order.action;
    Entry::new(kind, action.subject(), &signed.reason)
        .by(&signed.by)
        .with("override", Some(&order.id))
        .with("what", Some(action))
        .with("agent", action.task_agent())
        .with("until", (order.until > order.at).then_some(order.until))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_override_is_shown_with_its_target_and_without_the_answer() {
        let (agent, task) = ("billing".to_owned(), "t-1".to_owned());
        let output = "Refund approved.".to_owned();
        let action = Action::CompleteTask {
            agent,
            task,
            output,
        };
        let shown = view(&Override {
            action,
            ..Override::default()
        });
        let target = json!({"action": "complete_task", "agent": "billing", "task": "t-1"});
        assert_eq!(json!(shown.target), target);
        assert!(!json!(shown).to_string().contains("Refund"));
    }
}
