//! The latest events of the trace log.

use std::collections::VecDeque;

use thymus_messages::{TraceEvent, TraceKind};

/// Applies to routine events and state changes separately, so traffic cannot evict the changes.
const KEPT: usize = 5000;

#[derive(Default)]
pub(crate) struct Recent {
    routine: VecDeque<TraceEvent>,
    changes: VecDeque<TraceEvent>,
}

impl Recent {
    /// Stores `event`, and returns whether it is a change of state.
    pub fn take(&mut self, event: TraceEvent) -> bool {
        let is_routine = [
            TraceKind::RouteDecision,
            TraceKind::DeadLetter,
            TraceKind::ShadowVerification,
            TraceKind::DecoyHit,
            TraceKind::AgentActed,
            TraceKind::CallRefused,
        ]
        .iter()
        .any(|kind| kind.as_str() == event.kind);
        let events = if is_routine {
            &mut self.routine
        } else {
            &mut self.changes
        };
        // Partitions are read in any order, at the start most of all.
        events.insert(
            events.partition_point(|earlier| (earlier.at, &earlier.id) <= (event.at, &event.id)),
            event,
        );
        if events.len() > KEPT {
            events.pop_front();
        }
        !is_routine
    }

    /// The changes of state, newest first.
    pub fn changes(&self) -> impl Iterator<Item = &TraceEvent> {
        self.changes.iter().rev()
    }

    pub fn all(&self) -> impl Iterator<Item = &TraceEvent> {
        self.changes.iter().chain(&self.routine)
    }
}
