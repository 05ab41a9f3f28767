//! Sends the events in a lockdown's outbox to Kafka and to people.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use thymus_core::{Delivery, Sink};
use thymus_decoys::lockdown::{Case, CaseState, Event};
use thymus_kafka::Entry;
use thymus_messages::{AmberAlert, Lockdown, TraceKind};
use thymus_runtime::metrics::{IntCounterVec, counter};

use crate::{Sentinel, narrative};

pub(crate) static DELIVERIES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter(
        "thymus_lockdown_deliveries_total",
        "Attempts to send the sentinel's events.",
        &["sink", "outcome"],
    )
});

impl Sentinel {
    /// Makes one attempt at a delivery that this replica has claimed. If it fails, the claim runs
    /// out and is made again.
    pub(crate) fn send(self: &Arc<Self>, case: Case, delivery: Delivery<Event>) {
        let this = self.clone();
        tokio::spawn(async move {
            let sent = this.attempt(&case, &delivery).await;
            let done = |state: &mut CaseState| {
                state.outbox.delivered(&delivery);
                Ok(())
            };
            if this.notifier.finish(&delivery, &sent)
                && let Err(problem) = this.decide(&case, done).await
            {
                tracing::error!("cannot record a delivery: {}", problem.message);
            }
        });
    }

    async fn attempt(&self, case: &Case, delivery: &Delivery<Event>) -> Result<()> {
        let event = self.describe(case, &delivery.alert);
        if delivery.sink != Sink::Topic {
            let notice = narrative::notice(case, &event);
            return self.settings.channels.send(&delivery.sink, &notice).await;
        }
        let retry = (delivery.tries > 1).then_some(event.at);
        if case.scope.is_some() {
            let is_same = |sent: &Lockdown| sent.id == event.id && sent.state == event.state;
            let topic = &self.lockdowns;
            topic.publish(&event.scope, &event, retry, is_same).await?;
        } else {
            let alert = narrative::as_alert(&event);
            let is_same = |sent: &AmberAlert| sent.id == alert.id && sent.state == alert.state;
            let (topic, key) = (&self.notifier.alerts, &alert.component);
            topic.publish(key, &alert, retry, is_same).await?;
        }
        let kind = match (case.scope.is_some(), delivery.alert.ended) {
            (true, false) => TraceKind::LockdownEngaged,
            (true, true) => TraceKind::LockdownLifted,
            (false, false) => TraceKind::AmberRaised,
            (false, true) => TraceKind::AmberCleared,
        };
        tracing::warn!(
            id = event.id,
            scope = event.scope,
            drill = event.drill,
            "{kind}: {}",
            event.reason
        );
        let entry = Entry::new(kind, event.id, event.reason)
            .by(event.by.unwrap_or_else(|| self.settings.name.clone()));
        self.trace.change(
            entry
                .with("scope", Some(event.scope))
                .with("drill", Some(event.drill))
                .with("decoy", event.decoy),
        );
        Ok(())
    }
}
