//! Raises an amber alert when gateways have seen an MCP tool change, and clears it after a quiet spell.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use thymus_core::{Delivery, Millis, Revised, Sink, millis, now, time};
use thymus_fleet::known_tools::KnownTools;
use thymus_kafka::Entry;
use thymus_messages::{AlertState, AmberAlert, TraceKind};
use thymus_runtime::Problem;
use thymus_runtime::notify::EventKind;

use crate::Sentinel;

const TICK: Duration = Duration::from_millis(500);

impl Sentinel {
    pub(crate) async fn announce_changed_tools(self: Arc<Self>) -> Result<()> {
        loop {
            tokio::time::sleep(TICK).await;
            let is_due = |known: &&KnownTools| {
                let is_busy =
                    known.raised.is_some() || !known.changes.is_empty() || !known.outbox.is_empty();
                is_busy && {
                    let mut next = (*known).clone();
                    self.advance_alerts(&mut next, now());
                    next != **known
                }
            };
            let servers: Vec<_> = self.known_tools.read(|all| {
                let due = all.entries().filter(is_due);
                due.map(|known| known.server.clone()).collect()
            });
            for server in servers {
                if let Err(Problem { message, .. }) = self.announce(&server).await {
                    tracing::error!("cannot record an alert for changed tools: {message}");
                }
            }
        }
    }

    async fn announce(self: &Arc<Self>, server: &String) -> Result<(), Problem> {
        let advance = |known: &mut KnownTools| {
            let before = known.outbox.clone();
            self.advance_alerts(known, now());
            let is_claimed = |it: &&Delivery<_>| it.sender.is_some() && !before.contains(it);
            Ok(Vec::from_iter(
                known.outbox.iter().filter(is_claimed).cloned(),
            ))
        };
        for delivery in self.known_tools.update(server, advance).await? {
            tokio::spawn(self.clone().deliver(server.clone(), delivery));
        }
        Ok(())
    }

    /// If the attempt fails, its claim runs out and any replica makes the next.
    async fn deliver(self: Arc<Self>, server: String, delivery: Delivery<AmberAlert>) {
        let (sent, alert) = (
            self.notifier.send(&delivery, &self.settings.channels).await,
            &delivery.alert,
        );
        if sent.is_ok() && delivery.sink == Sink::Topic {
            let kind = match alert.state {
                AlertState::Raised => TraceKind::AmberRaised,
                AlertState::Cleared => TraceKind::AmberCleared,
            };
            self.trace
                .change(Entry::new(kind, &alert.component, &alert.cause));
        }
        let done = |known: &mut KnownTools| {
            known.outbox.delivered(&delivery);
            Ok(())
        };
        if self.notifier.finish(&delivery, &sent)
            && let Err(problem) = self.known_tools.update(&server, done).await
        {
            tracing::error!("cannot record a delivery: {}", problem.message);
        }
    }

    /// A further change replaces the alert that stands, so that it is told of too.
    fn advance_alerts(&self, known: &mut KnownTools, now: Millis) {
        let (server, has_news) = (&known.server, !known.changes.is_empty());
        let is_quiet = known.changed_at + millis(self.settings.config.quiet_after) <= now;
        if let Some(raised) = known.raised.take_if(|_| has_news || is_quiet) {
            let narrative = match has_news {
                true => {
                    format!("The tools of {server} have changed again, and a new alert follows.")
                }
                false => format!("The tools of {server} have not changed again."),
            };
            let cleared = AmberAlert {
                at: time(now),
                state: AlertState::Cleared,
                narrative,
                ..raised
            };
            known.outbox.post(
                &cleared,
                &self.settings.channels.topic_and_sinks(EventKind::Amber),
            );
        }
        if has_news {
            let changes = Vec::from_iter(std::mem::take(&mut known.changes)).join(", ");
            let cause = format!("the MCP server {server} has changed {changes}");
            let alert = AmberAlert {
                id: format!("tools-{server}-{}", known.revision()),
                at: time(now),
                component: format!("tools:{server}"),
                state: AlertState::Raised,
                narrative: format!(
                    "The MCP server {server} has changed {changes}. Models follow what a tool says \
                     of itself, so check that the change was meant. Nothing was stopped; \
                     `thymus breaker open {server}` stops all calls to it."
                ),
                cause,
                retry_at: None,
                experiment: None,
                affected: Vec::new(),
            };
            known.outbox.post(
                known.raised.insert(alert),
                &self.settings.channels.topic_and_sinks(EventKind::Amber),
            );
        }
        known.outbox.claim(&self.settings.name, now);
    }
}
