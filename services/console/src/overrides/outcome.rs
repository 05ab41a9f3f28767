//! Finds out what came of an override, from the state that it produced.

use std::time::Duration;

use jiff::Timestamp;
use thymus_api::overview::DistressKind;
use thymus_breaker::State;
use thymus_coordination::{Action, Override};
use thymus_core::{is_same_agent, now};
use thymus_messages::{TraceEvent, TraceKind};

use crate::Console;

/// How long after a task's end its event may reach a console.
const EVENT_DELAY: Duration = Duration::from_secs(10);

/// Whether `event` tells of the end of a Kafka task.
fn is_task_end(event: &TraceEvent) -> bool {
    event.kind == TraceKind::RouteDecision.as_str()
        && event.details.get("door").is_some_and(|it| it == "kafka")
}

impl Console {
    pub(crate) async fn set_outcome(&self, id: &String, outcome: &str) {
        let note = |order: &mut Override| {
            if order.revision > 0 {
                order.outcome.get_or_insert_with(|| outcome.to_owned());
            }
            Ok(())
        };
        let _ = self.overrides.store.update(id, note).await;
    }

    /// Records the outcome that a router reported for an override.
    pub(crate) async fn note_outcome(&self, applied: &TraceEvent) {
        self.set_outcome(&applied.subject, &applied.reason).await;
    }

    /// The latest end of a task with that id, among the recent events.
    pub(super) fn end_of_task(&self, agent: &str, id: &str) -> Option<TraceEvent> {
        let recent = self.feeds.recent.lock();
        let ends = recent.all().filter(|event| {
            event.subject == id && is_task_end(event) && is_same_agent(&event.actor, agent)
        });
        ends.max_by_key(|event| event.at).map(|it| (**it).clone())
    }

    /// The override that waits for the task whose end `event` tells of, if it did not reach it.
    pub(crate) fn override_missed_by(&self, event: &TraceEvent) -> Option<String> {
        let orders = is_task_end(event).then(|| self.overrides.in_force.borrow())?;
        let order = orders.for_task(&event.actor, &event.subject, Timestamp::MIN, event.at)?;
        let is_missed = order.outcome.is_none()
            && event.details.get("override") != Some(&order.id)
            && event.at + EVENT_DELAY > order.at;
        is_missed.then(|| order.id.clone())
    }

    /// Ends an override whose task has ended without it.
    pub(crate) async fn note_too_late(&self, id: &String) {
        let end = |order: &mut Override| {
            if order.revision > 0 && order.outcome.is_none() {
                order.outcome = Some("not applied: the task had ended already".to_owned());
                order.until = order.at;
            }
            Ok(())
        };
        let _ = self.overrides.store.update(id, end).await;
    }

    /// What still keeps a reset from letting calls pass as before, if anything does.
    pub(super) async fn outcome_of_reset(&self, action: &Action) -> Option<String> {
        match action {
            Action::ResetBreaker { component } => {
                let _ = self.breakers.sync().await;
                let view = self.component(component, None, now()).ok()?;
                match (view.summary.cause, view.summary.backup) {
                    (Some(cause), _) if view.summary.state == State::Open => {
                        Some(format!("not closed: {cause}"))
                    }
                    (Some(cause), _) => Some(format!("closed, but {cause}")),
                    (None, backup) => {
                        Some(format!("closed, and calls go to the backup {}", backup?))
                    }
                }
            }
            Action::ResetAgent { agent } => {
                let mut agents = self.agents(now()).into_iter();
                let mut distress = agents.find(|it| is_same_agent(&it.name, agent))?.distress;
                let stops = [DistressKind::Halted, DistressKind::Quarantined];
                distress.retain(|it| stops.contains(&it.kind));
                Some(format!("reset, but it is still {}", distress.first()?.kind))
            }
            _ => None,
        }
    }
}
