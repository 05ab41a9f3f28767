//! Alerts and actions that are yet to be sent, and which coordinator sends each.

use serde::{Deserialize, Serialize};
use thymus_breaker::Millis;
use thymus_messages::AmberAlert;

use crate::Entry;

/// Past this many in one entry, the oldest for a webhook is dropped.
const MOST_DELIVERIES: usize = 64;
/// Longer than any one attempt takes.
const CLAIM: Millis = 10_000;
const MOST_TRIES: u32 = 12;

/// Where an alert goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sink {
    /// The topic of amber alerts.
    Topic,
    /// The commands topic, as the command of this name.
    Command(String),
    /// The Slack-compatible webhook of this name.
    Chat(String),
    /// The webhook that is the rule's action.
    Action,
}

impl Sink {
    /// Kafka's outages are waited out. A webhook is given up in the end.
    pub fn is_webhook(&self) -> bool {
        matches!(self, Self::Chat(_) | Self::Action)
    }
}

/// One alert on its way to one sink.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// Where it goes.
    pub sink: Sink,
    /// What goes there.
    pub alert: AmberAlert,
    /// The coordinator that is sending it.
    pub sender: Option<String>,
    /// When that claim runs out, and the next attempt is due.
    pub due: Millis,
    /// How many attempts have been claimed.
    pub tries: u32,
}

impl Delivery {
    /// Whether both are attempts at one thing.
    pub fn is(&self, other: &Self) -> bool {
        (&self.sink, &self.alert) == (&other.sink, &other.alert)
    }

    /// Whether a failure of this attempt is the end of it.
    pub fn is_last_try(&self) -> bool {
        self.sink.is_webhook() && self.tries >= MOST_TRIES
    }
}

impl Entry {
    pub(crate) fn post(&mut self, alert: &AmberAlert, sinks: &[Sink]) {
        for sink in sinks {
            let oldest = self
                .outbox
                .iter()
                .position(|delivery| delivery.sink.is_webhook());
            if self.outbox.len() >= MOST_DELIVERIES {
                self.outbox.remove(oldest.unwrap_or(0));
            }
            self.outbox.push(Delivery {
                sink: sink.clone(),
                alert: alert.clone(),
                sender: None,
                due: 0,
                tries: 0,
            });
        }
    }

    /// Claims for `me` each sink's first delivery, if it is due. So a sink gets its alerts in order.
    pub fn claim(&mut self, me: &str, now: Millis) {
        let mut seen = Vec::new();
        for delivery in &mut self.outbox {
            if !seen.contains(&delivery.sink) && now >= delivery.due {
                delivery.tries += 1;
                let backoff = if delivery.sink.is_webhook() {
                    delivery.tries.min(MOST_TRIES)
                } else {
                    1
                };
                (delivery.sender, delivery.due) =
                    (Some(me.to_owned()), now + CLAIM * Millis::from(backoff));
            }
            seen.push(delivery.sink.clone());
        }
    }

    /// Takes out a delivery that has been made, or given up.
    pub fn delivered(&mut self, done: &Delivery) {
        self.outbox.retain(|delivery| !delivery.is(done));
    }
}
