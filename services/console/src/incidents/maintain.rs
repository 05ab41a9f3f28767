//! Keeps each live incident up to date: the affected agents, operators' actions, and its alert.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use thymus_core::{Delivery, Millis, now, round_robin, time};
use thymus_incidents::{Cause, Incident, IncidentState, Kind, Number, Situation};
use thymus_messages::{AmberAlert, TraceEvent, TraceKind};
use thymus_runtime::call_stats::{Ending, OTHERS};
use thymus_runtime::metrics::{IntGaugeVec, gauge};
use thymus_runtime::notify::EventKind;

use super::log_failure;
use crate::Console;
use crate::feeds::{Span, WINDOW};

const TICK: Duration = Duration::from_millis(500);
const TIDY_EVERY: Duration = Duration::from_secs(10);
/// For this long after an incident ends, call statistics and trace events may still belong to it.
const GRACE_AFTER_END: Duration = Duration::from_secs(15);
/// The failures that trip a breaker come before the trip.
const BEFORE_TRIP: Duration = Duration::from_secs(30);
/// Shorter than a claim on a delivery lasts.
const ATTEMPT: Duration = Duration::from_secs(9);
/// How many closed incidents are kept, and as many recovered ones.
const KEPT: usize = 2000;

static INCIDENTS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| gauge("thymus_incidents", "Incidents that are kept.", &["state"]));

fn is_past_grace(end: Timestamp) -> bool {
    end + GRACE_AFTER_END <= Timestamp::now()
}

fn millis(at: Timestamp) -> Millis {
    at.as_millisecond().max(0) as Millis
}

impl Console {
    pub(super) async fn tend(self: Arc<Self>) -> Result<()> {
        // These run concurrently, so that many live incidents cannot delay the deletion of old
        // ones.
        tokio::select! {
            never = self.maintain_live() => match never {},
            failure = self.keep_tidy() => failure,
        }
    }

    async fn keep_tidy(&self) -> Result<()> {
        loop {
            self.tidy().await?;
            tokio::time::sleep(TIDY_EVERY).await;
        }
    }

    async fn maintain_live(self: &Arc<Self>) -> Infallible {
        loop {
            self.detect_failed_runs().await;
            self.detect_bursts().await;
            self.detect_escalations().await;
            let is_live = |incident: &&Incident| {
                incident.alert.is_some()
                    || !incident.outbox.is_empty()
                    || !incident.recovered_at().is_some_and(is_past_grace)
            };
            let live = self.incidents.store.read(|all| {
                let live = all.entries().filter(is_live);
                Vec::from_iter(live.map(|incident| incident.number))
            });
            if !live.is_empty() {
                let situation = self.situation();
                for number in live {
                    self.maintain_incident(number, &situation).await;
                }
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn maintain_incident(self: &Arc<Self>, number: Number, situation: &Situation) {
        let sinks = self
            .settings
            .load()
            .channels
            .topic_and_sinks(EventKind::Amber);
        let me = self.trace.replica();
        let claimed = self.change(number, |incident| {
            self.count_affected(incident);
            self.note_orders(incident);
            let narrative = |incident: &Incident| incident.narrative(situation);
            incident.sound(narrative, &sinks, Timestamp::now());
            let before = incident.outbox.clone();
            incident.outbox.claim(me, now());
            let claimed = incident.outbox.iter().filter(|it| !before.contains(it));
            Ok(Vec::from_iter(claimed.cloned()))
        });
        match claimed.await {
            Ok(claimed) => claimed
                .into_iter()
                .for_each(|delivery| _ = tokio::spawn(self.clone().deliver(number, delivery))),
            failed => log_failure(failed),
        }
    }

    async fn deliver(self: Arc<Self>, number: Number, delivery: Delivery<AmberAlert>) {
        let (notifier, settings) = (&self.incidents.notifier, self.settings.load_full());
        let attempt = notifier.send(&delivery, &settings.channels);
        let Ok(sent) = tokio::time::timeout(ATTEMPT, attempt).await else {
            return;
        };
        if notifier.finish(&delivery, &sent) {
            let done = self.change(number, |incident| {
                incident.delivered(&delivery, sent.is_ok());
                Ok(())
            });
            log_failure(done.await);
        }
    }

    fn count_affected(&self, incident: &mut Incident) {
        let activity = self.feeds.activity.lock();
        let gauges = self.feeds.gauges.lock();
        let mut affected = BTreeMap::<String, Timestamp>::new();
        let mut fleet: BTreeSet<_> = activity
            .since(now().saturating_sub(WINDOW))
            .map(|span| span.calls.agent.as_str())
            .filter(|agent| *agent != OTHERS)
            .collect();
        let mut subjects = 0;
        for cause in &incident.causes {
            if cause.ended.is_some_and(is_past_grace) {
                continue;
            }
            let from = millis(cause.began).saturating_sub(BEFORE_TRIP.as_millis() as Millis);
            let until = cause.ended.map_or(Millis::MAX, millis);
            let mut note = |agent: &str, since: Timestamp| {
                let known = affected.entry(agent.to_owned()).or_insert(since);
                *known = since.min(*known);
            };
            for span in activity.since(from) {
                if is_caused_by(cause, &span)
                    && let Some((slot, _)) = span.slots.first()
                    && *slot <= until
                {
                    note(&span.calls.agent, time(*slot).max(cause.began));
                }
            }
            match cause.kind {
                _ if !cause.is_active() => {}
                Kind::Lockdown if cause.subject == "fleet" && !cause.drill => {
                    fleet.iter().for_each(|agent| note(agent, cause.began))
                }
                Kind::Trip => activity
                    .stuck()
                    .1
                    .into_iter()
                    .filter(|task| task.backend == cause.subject)
                    .for_each(|task| note(&task.agent, time(task.since).max(cause.began))),
                Kind::Rule => {
                    let watches = gauges.watches.iter();
                    for watch in watches.filter(|watch| watch.rule.name == cause.subject) {
                        subjects = watch.subjects().max(subjects);
                        watch
                            .worst()
                            .iter()
                            .filter(|(subject, _)| !subject.is_empty())
                            .for_each(|(subject, _)| note(subject, cause.began));
                    }
                }
                _ => {}
            }
        }
        if !fleet.is_empty() {
            let agents = incident.agents.keys().chain(affected.keys());
            fleet.extend(agents.map(String::as_str));
        }
        let fleet = fleet.len().max(subjects);
        let affected = affected.iter().map(|(agent, at)| (agent.as_str(), *at));
        incident.count(affected, fleet);
    }

    /// Adds the trace events about the incident's subjects to its timeline.
    fn note_orders(&self, incident: &mut Incident) {
        let is_about = |event: &TraceEvent, cause: &Cause| {
            (cause.subject == event.subject
                || cause.component.as_ref() == Some(&event.subject)
                || event.details.get("agent") == Some(&cause.subject))
                && event.at + Duration::from_secs(1) >= cause.began
                && cause
                    .ended
                    .is_none_or(|ended| event.at < ended + Duration::from_secs(1))
        };
        let recent = self.feeds.recent.lock();
        for event in recent.changes().take_while(|it| !is_past_grace(it.at)) {
            let detail = |name| event.details.get(name).map_or("", String::as_str);
            let (by, what) = match TraceKind::parse(&event.kind) {
                Some(TraceKind::BreakerOrdered) => {
                    let (order, backup) = (detail("order"), detail("backup"));
                    let what = format!("Ordered for {}: {order} {backup}", event.subject);
                    (Some(&*event.actor), what)
                }
                Some(TraceKind::OverrideOrdered) => {
                    (Some(&*event.actor), format!("Override: {}", detail("what")))
                }
                Some(TraceKind::BreakerExtended) => {
                    (None, format!("The breaker of {} stays open", event.subject))
                }
                _ => continue,
            };
            if incident.causes.iter().any(|cause| is_about(event, cause)) {
                let why = if event.reason.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", event.reason)
                };
                incident.note(event.at, by, format!("{}{why}", what.trim_end()));
            }
        }
    }

    /// Deletes old incidents, first from the agent that has most, so that one agent's grievances
    /// cannot evict other incidents. The newest is always kept, so no number is reused.
    async fn tidy(&self) -> Result<()> {
        let mut surplus = BTreeSet::new();
        for state in [
            IncidentState::Open,
            IncidentState::Recovered,
            IncidentState::Closed,
        ] {
            let ranked = self.incidents.store.read(|all| {
                let alike = all.entries().filter(|incident| incident.state() == state);
                round_robin(alike.map(|incident| (filer(incident), Reverse(incident.number))))
            });
            INCIDENTS
                .with_label_values(&[state.as_str()])
                .set(ranked.len() as i64);
            let oldest = ranked.into_iter().skip(KEPT);
            surplus.extend(oldest.map(|number| (state, number.0)));
        }
        self.incidents
            .store
            .tidy(|incident| {
                incident.state() != IncidentState::Open
                    && incident.outbox.is_empty()
                    && surplus.contains(&(incident.state(), incident.number))
            })
            .await
    }
}

/// The agent whose grievance opened `incident`. The other incidents share the empty name.
fn filer(incident: &Incident) -> &str {
    let first = incident.causes.first();
    let grievance = first.filter(|cause| cause.kind == Kind::Grievance);
    grievance.map_or("", |cause| &cause.subject)
}

/// Whether `cause` is why these calls failed.
fn is_caused_by(cause: &Cause, span: &Span<'_>) -> bool {
    let calls = span.calls;
    calls.ending != Ending::Succeeded
        && calls.agent != OTHERS
        && match cause.kind {
            Kind::Trip => calls.target == cause.subject && calls.reason != "lockdown",
            Kind::Rule => calls.reason == "halted",
            Kind::Lockdown => calls.reason == "lockdown" && cause.subject == "fleet",
            _ => false,
        }
}
