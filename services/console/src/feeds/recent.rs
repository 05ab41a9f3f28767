//! The latest events of the trace log.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use thymus_messages::{TraceEvent, TraceKind};

/// Changes of state are kept apart, so traffic cannot evict them.
const KEPT_CHANGES: usize = 5000;
const KEPT_ROUTINE: usize = 10_000;

/// Oldest first.
type Events = VecDeque<Arc<TraceEvent>>;

#[derive(Default)]
pub(crate) struct Recent {
    /// By actor and outcome, so that no busy agent evicts a quiet one's, nor successes a failure.
    routine: HashMap<(String, Outcome), Events>,
    routine_count: usize,
    changes: Events,
}

#[derive(PartialEq, Eq, Hash)]
enum Outcome {
    Failed,
    Refused,
    Other,
}

impl Outcome {
    fn of(event: &TraceEvent) -> Self {
        match event.details.get("ending").map(String::as_str) {
            Some("failed") => Self::Failed,
            _ if event.details.contains_key("failed_on") => Self::Failed,
            Some("refused") => Self::Refused,
            _ if event.details.contains_key("code") => Self::Refused,
            _ => Self::Other,
        }
    }
}

/// Whether it is one of many, and no change of state.
pub(crate) fn is_routine(event: &TraceEvent) -> bool {
    use TraceKind::*;
    matches!(
        TraceKind::parse(&event.kind),
        Some(
            RouteDecision
                | ToolCall
                | CallRefused
                | PlaybookApplied
                | DeadLetter
                | ShadowVerification
                | DecoyHit
                | AgentActed
        )
    )
}

/// Partitions are read in any order, at the start most of all.
fn insert(events: &mut Events, event: TraceEvent) {
    let place = events.partition_point(|it| (it.at, &it.id) <= (event.at, &event.id));
    events.insert(place, Arc::new(event));
}

impl Recent {
    /// Stores `event`, and returns whether it is a change of state.
    pub fn take(&mut self, event: TraceEvent) -> bool {
        let is_routine = is_routine(&event);
        if is_routine {
            let key = (event.actor.clone(), Outcome::of(&event));
            insert(self.routine.entry(key).or_default(), event);
            self.routine_count += 1;
            if self.routine_count > KEPT_ROUTINE {
                self.evict_routine();
            }
        } else {
            insert(&mut self.changes, event);
            if self.changes.len() > KEPT_CHANGES {
                self.changes.pop_front();
            }
        }
        !is_routine
    }

    /// Drops a tenth, from the longest queues. Among queues of one length, the oldest events go.
    fn evict_routine(&mut self) {
        let queues = self.routine.values();
        let ranked = queues.flat_map(|events| events.iter().rev().enumerate());
        let mut ranks = Vec::from_iter(ranked.map(|(newer, event)| (newer, Reverse(event.at))));
        let first_dropped = *ranks.select_nth_unstable(KEPT_ROUTINE * 9 / 10).1;
        self.routine.retain(|_, events| {
            while (events.front())
                .is_some_and(|oldest| (events.len() - 1, Reverse(oldest.at)) >= first_dropped)
            {
                events.pop_front();
            }
            events.shrink_to_fit();
            !events.is_empty()
        });
        self.routine_count = self.routine.values().map(Events::len).sum();
    }

    /// The changes of state, newest first.
    pub fn changes(&self) -> impl Iterator<Item = &TraceEvent> {
        self.changes.iter().rev().map(|event| &**event)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<TraceEvent>> {
        self.changes.iter().chain(self.routine.values().flatten())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flood_evicts_neither_a_quiet_agents_calls_nor_its_own_failure() {
        let (mut recent, mut clock) = (Recent::default(), 0);
        let mut call = |actor: &str, ending: &str| {
            clock += 1;
            let event = json!({
                "id": clock.to_string(), "at": thymus_core::time(clock), "kind": "TOOL_CALL",
                "service": "gateway", "actor": actor, "subject": "ledger", "reason": "",
                "details": {"ending": ending},
            });
            recent.take(serde_json::from_value(event).unwrap());
        };
        call("quiet", "succeeded");
        call("busy", "failed");
        for _ in 0..KEPT_ROUTINE {
            call("busy", "refused");
            call("busy", "succeeded");
        }
        let has = |id: u64| recent.all().any(|event| event.id == id.to_string());
        assert_eq!([1, 2, 3, clock].map(has), [true, true, false, true]);
        assert!(recent.all().count() <= KEPT_ROUTINE);
    }
}
