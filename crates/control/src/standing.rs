//! How a component's breaker stands for the fleet.

use jiff::Timestamp;
use serde::Serialize;
use thymus_breaker::{Halts, Millis, Mode, State};

use crate::{Name, Register, time};

/// A breaker, as people are shown it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Standing {
    /// The component or the backend.
    pub component: String,
    /// Whether calls pass.
    pub state: State,
    /// Whether an order holds it so.
    pub forced: bool,
    /// Why it is not closed.
    pub cause: Option<String>,
    /// The one agent that it is open for.
    pub only_agent: Option<String>,
    /// When the next probe may go.
    pub retry_at: Option<Timestamp>,
    /// The backup that calls go to.
    pub backup: Option<String>,
}

impl Register {
    /// How `component` stands under `halts`, which are this register's.
    pub fn standing(&self, component: &str, halts: &Halts, now: Millis) -> Standing {
        let verdict = self.draft(&Name::Component(component.to_owned())).verdict;
        let (state, cause) = match (
            &verdict.mode,
            halts.components.get(component),
            &verdict.trip,
        ) {
            (Mode::ForcedOpen(reason), ..) | (Mode::Auto, Some(reason), _) => {
                (State::Open, Some(reason.clone()))
            }
            (_, _, Some(trip)) if now < trip.retry_at => (State::Open, Some(trip.cause.clone())),
            (_, _, Some(trip)) => (State::HalfOpen, Some(trip.cause.clone())),
            _ => (State::Closed, None),
        };
        Standing {
            component: component.to_owned(),
            state,
            forced: verdict.mode != Mode::Auto,
            cause,
            retry_at: verdict.trip.as_ref().map(|trip| time(trip.retry_at)),
            only_agent: verdict.trip.and_then(|trip| trip.only),
            backup: verdict.backup,
        }
    }

    /// The components that anything has been decided about.
    pub fn components(&self) -> impl Iterator<Item = &String> {
        self.entries().filter_map(|entry| match &entry.name {
            Name::Component(name) => Some(name),
            _ => None,
        })
    }
}
