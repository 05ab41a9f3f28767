//! Sends what is in an outbox, one attempt at a time. After a failed attempt the claim on the
//! delivery runs out, and any replica makes the next.

use anyhow::{Error, Result};
use thymus_core::{Delivery, Sink};
use thymus_decoys::lockdown::Event;
use thymus_kafka::Announcer;
use thymus_messages::{AlertState, AmberAlert};
use thymus_runtime::metrics::IntCounterVec;
use thymus_runtime::notify::{Channels, EventKind, Notice};

use crate::Replica;

/// What an outbox can hold.
pub trait Notification: PartialEq {
    /// Logs that an attempt to send it has failed.
    fn log_failure(&self, sink: &str, outcome: &str, error: &Error);
}

impl Notification for AmberAlert {
    fn log_failure(&self, sink: &str, outcome: &str, error: &Error) {
        let alert = &self.id;
        tracing::error!(sink, alert, outcome, "cannot deliver an alert: {error:#}");
    }
}

impl Notification for Event {
    fn log_failure(&self, sink: &str, outcome: &str, error: &Error) {
        let lockdown = &self.id;
        tracing::error!(
            sink,
            lockdown,
            outcome,
            "cannot deliver an event: {error:#}"
        );
    }
}

/// One service's sender of alerts.
pub struct Notifier {
    /// The topic of amber alerts.
    pub alerts: Announcer<AmberAlert>,
    attempts: Option<IntCounterVec>,
}

impl Notifier {
    /// `attempts` is the service's counter with the labels `sink` and `outcome`, if it has one.
    pub async fn open(replica: &Replica, attempts: Option<IntCounterVec>) -> Self {
        let topic = replica.kafka.topics().amber_alerts();
        let alerts = replica.open_announcer(topic).await;
        Self { alerts, attempts }
    }

    /// Sends an amber alert to its topic, or to the one of `channels` that the delivery is for.
    pub async fn send(&self, delivery: &Delivery<AmberAlert>, channels: &Channels) -> Result<()> {
        let alert = &delivery.alert;
        if delivery.sink == Sink::Topic {
            let (key, retry) = (&alert.component, (delivery.tries > 1).then_some(alert.at));
            let is_same = |sent: &AmberAlert| sent == alert;
            return self.alerts.publish(key, alert, retry, is_same).await;
        }
        let (emoji, head) = match alert.state {
            AlertState::Raised => ("warning", "Amber alert"),
            AlertState::Cleared => ("white_check_mark", "Cleared"),
        };
        let notice = Notice {
            kind: EventKind::Amber,
            id: alert.id.clone(),
            state: alert.state.to_string(),
            is_open: alert.state == AlertState::Raised,
            at: alert.at,
            subject: alert.component.clone(),
            text: format!("{head} for {}. {}", alert.component, alert.narrative),
            emoji: Some(emoji),
            page: ("incidents", None),
        };
        channels.send(&delivery.sink, &notice).await
    }

    /// Counts and logs how an attempt ended. Returns true if the delivery should leave its outbox,
    /// because it was sent or is given up.
    pub fn finish(&self, delivery: &Delivery<impl Notification>, sent: &Result<()>) -> bool {
        let outcome = delivery.outcome(sent.is_ok());
        let sink = match delivery.sink {
            Sink::Topic => "topic",
            Sink::Command(_) => "command",
            Sink::Chat(_) => "chat",
            Sink::Action => "action",
        };
        if let Err(error) = sent {
            delivery.alert.log_failure(sink, outcome, error);
        }
        if let Some(attempts) = &self.attempts {
            attempts.with_label_values(&[sink, outcome]).inc();
        }
        outcome != "failed"
    }
}
