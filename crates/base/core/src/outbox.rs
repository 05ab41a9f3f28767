//! Alerts and actions that are yet to be sent, and which replica sends each.

use derive_more::Deref;
use serde::{Deserialize, Serialize};

use crate::Millis;

/// Past this many in one entry, the oldest for a webhook is dropped.
const MOST_DELIVERIES: usize = 64;
/// Longer than any one attempt takes.
const CLAIM: Millis = 10_000;
const MOST_TRIES: u32 = 12;

/// Where an alert goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sink {
    /// The alert's own topic.
    Topic,
    /// The commands topic, as the command of this name.
    Command(String),
    /// The notification channel of this name.
    Chat(String),
    /// The webhook that is the rule's action.
    Action,
}

impl Sink {
    /// Whether it is a webhook, which is given up after some tries. Kafka's outages are waited out.
    pub fn is_webhook(&self) -> bool {
        matches!(self, Self::Chat(_) | Self::Action)
    }
}

/// One alert on its way to one sink.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery<A> {
    /// Where it goes.
    pub sink: Sink,
    /// The alert to deliver.
    pub alert: A,
    /// The replica that is sending it.
    pub sender: Option<String>,
    /// When that claim runs out, and the next attempt is due.
    pub due: Millis,
    /// How many attempts have been claimed.
    pub tries: u32,
}

impl<A: PartialEq> Delivery<A> {
    /// Whether both deliver the same alert to the same sink.
    pub fn is(&self, other: &Self) -> bool {
        (&self.sink, &self.alert) == (&other.sink, &other.alert)
    }

    /// How this attempt ended: `sent`, `given_up`, or `failed` if another is to follow.
    pub fn outcome(&self, sent: bool) -> &'static str {
        match sent {
            true => "sent",
            // Kafka's outages are waited out, so a refusal by Kafka is permanent.
            false if self.tries >= MOST_TRIES || !self.sink.is_webhook() => "given_up",
            false => "failed",
        }
    }
}

/// What is yet to be sent. It is stored with the change that causes it, so neither is lost.
#[derive(Clone, Debug, Deref, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
#[deref(forward)]
pub struct Outbox<A>(Vec<Delivery<A>>);

impl<A> Default for Outbox<A> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<A: Clone + PartialEq> Outbox<A> {
    /// Queues `alert` for each of `sinks`.
    pub fn post(&mut self, alert: &A, sinks: &[Sink]) {
        for sink in sinks {
            let oldest = self
                .0
                .iter()
                .position(|delivery| delivery.sink.is_webhook());
            if self.0.len() >= MOST_DELIVERIES {
                self.0.remove(oldest.unwrap_or(0));
            }
            self.0.push(Delivery {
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
        for delivery in &mut self.0 {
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
    pub fn delivered(&mut self, done: &Delivery<A>) {
        self.0.retain(|delivery| !delivery.is(done));
    }
}

/// What people were last told of something that passes through stages, and what is on its way to them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Announcement<S> {
    /// The latest stage that was announced.
    pub stage: S,
    /// What is yet to be sent.
    pub outbox: Outbox<S>,
}

impl<S: Clone + PartialEq> Announcement<S> {
    /// Queues `stage`, if there is one, for `sinks`, and returns the deliveries that `me` must now
    /// attempt. With no sinks, nothing is begun.
    pub fn advance(
        this: &mut Option<Self>,
        stage: Option<S>,
        sinks: &[Sink],
        me: &str,
        now: Millis,
    ) -> Vec<Delivery<S>> {
        if let Some(stage) = stage.filter(|_| this.is_some() || !sinks.is_empty()) {
            let mut outbox = this.take().map(|it| it.outbox).unwrap_or_default();
            outbox.post(&stage, sinks);
            *this = Some(Self { stage, outbox });
        }
        let Some(Self { outbox, .. }) = this else {
            return Vec::new();
        };
        let before = outbox.clone();
        outbox.claim(me, now);
        outbox
            .iter()
            .filter(|it| !before.contains(it))
            .cloned()
            .collect()
    }
}
