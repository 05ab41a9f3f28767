//! How the fleet stands, for people.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use thymus_breaker::{Mode, State, now};
use thymus_control::Name;
use thymus_messages::AmberAlert;

use crate::{Coordinator, board};

#[derive(Serialize)]
pub(super) struct BreakerView {
    pub component: String,
    pub state: State,
    pub forced: bool,
    pub cause: Option<String>,
    pub only_agent: Option<String>,
    pub retry_at: Option<Timestamp>,
    pub backup: Option<String>,
    pub replicas: u32,
    pub open_replicas: u32,
}

impl Coordinator {
    /// Every component that is configured, in use, or has ever been open.
    pub(super) fn breakers(&self) -> Vec<BreakerView> {
        let state = self.board.state.lock();
        let decided = state
            .register
            .entries()
            .filter_map(|entry| match &entry.name {
                Name::Component(name) => Some(name),
                _ => None,
            });
        let names: BTreeSet<_> = decided
            .chain(state.reports.components())
            .chain(self.settings.known.keys())
            .collect();
        names
            .into_iter()
            .map(|name| self.view(&state, name))
            .collect()
    }

    pub(super) fn view(&self, board: &board::State, component: &str) -> BreakerView {
        let (verdict, now) = (
            board
                .register
                .draft(&Name::Component(component.to_owned()))
                .verdict,
            now(),
        );
        let reports = board.reports.fresh(component, now);
        let votes = reports
            .iter()
            .filter(|(_, report)| report.vote.is_some() && report.generation == verdict.generation);
        let halt = board.register.halts().components.remove(component);
        let (state, cause) = match (&verdict.mode, halt, &verdict.trip) {
            (Mode::ForcedOpen(reason), ..) => (State::Open, Some(reason.clone())),
            (Mode::Auto, Some(reason), _) => (State::Open, Some(reason)),
            (_, _, Some(trip)) => (
                if now < trip.retry_at {
                    State::Open
                } else {
                    State::HalfOpen
                },
                Some(trip.cause.clone()),
            ),
            _ => (State::Closed, None),
        };
        BreakerView {
            component: component.to_owned(),
            state,
            forced: verdict.mode != Mode::Auto,
            cause,
            replicas: reports.len() as u32,
            open_replicas: votes.count() as u32,
            retry_at: verdict
                .trip
                .as_ref()
                .and_then(|trip| Timestamp::from_millisecond(trip.retry_at as i64).ok()),
            only_agent: verdict.trip.and_then(|trip| trip.only),
            backup: verdict.backup,
        }
    }

    /// The alerts that stand.
    pub(super) fn alerts(&self) -> Vec<AmberAlert> {
        self.board
            .state
            .lock()
            .register
            .entries()
            .filter_map(|entry| entry.alert.clone())
            .collect()
    }
}
