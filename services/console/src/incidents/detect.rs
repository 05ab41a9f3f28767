//! Finds causes: in the alerts, the lockdowns, the experiments' reports, the escalations and the
//! dead letters.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use thymus_fleet::chaos::SIMULATION;
use thymus_incidents::{ALERT_PREFIX, Cause, Kind, bursts};
use thymus_kafka::{Start, Tailed};
use thymus_messages::{AlertState, AmberAlert, Lockdown, LockdownState, Message};

use super::{causes, log_failure};
use crate::Console;

/// How far before the latest stored cause events are read again, to cover clock skew and late
/// deliveries.
const MARGIN: Duration = Duration::from_secs(3600);
/// The most missed events to collect for sorting before they are processed.
const MOST_SORTED: usize = 20_000;

#[derive(Clone, Deserialize)]
pub(super) struct Run {
    id: String,
    name: String,
    verdict: String,
    reason: Option<String>,
    updated_at: Timestamp,
    #[serde(default)]
    blast_radius: BlastRadius,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct BlastRadius {
    agents: BTreeSet<String>,
}

/// A cause, and whether this is its end.
type Signal = (Cause, bool);

impl Console {
    pub(super) async fn follow_alerts(self: Arc<Self>) -> Result<()> {
        let read = |alert: AmberAlert| {
            let settings = self.settings.load();
            let mut rules = settings.dependencies.rules.iter();
            let is_rule = rules.any(|rule| rule.name == alert.component);
            let is_end = alert.state == AlertState::Cleared;
            (!alert.id.starts_with(ALERT_PREFIX))
                .then(|| (Cause::of_alert(&alert, is_rule), is_end))
        };
        let topic = self.kafka.topics().amber_alerts();
        let kinds = [Kind::Trip, Kind::Rule, Kind::Decoy, Kind::ChangedTools];
        self.follow(topic, &kinds, read).await
    }

    pub(super) async fn follow_lockdowns(self: Arc<Self>) -> Result<()> {
        let read = |lockdown: Lockdown| {
            let is_end = lockdown.state == LockdownState::Lifted;
            Some((Cause::of_lockdown(&lockdown), is_end))
        };
        self.follow(self.kafka.topics().lockdowns(), &[Kind::Lockdown], read)
            .await
    }

    /// The time before which all causes of `kinds` have been stored.
    fn horizon(&self, kinds: &[Kind]) -> Timestamp {
        let latest = self.incidents.store.read(|all| {
            let alike = causes(all).filter(|cause| kinds.contains(&cause.kind));
            alike.map(|cause| cause.began).max()
        });
        latest
            .and_then(|at| at.min(Timestamp::now()).checked_sub(MARGIN).ok())
            .unwrap_or_default()
    }

    /// Missed events are processed in time order, so that the horizon stays right after a crash.
    async fn follow<M: Message + Send>(
        &self,
        topic: String,
        kinds: &[Kind],
        read: impl Fn(M) -> Option<Signal>,
    ) -> Result<()> {
        let since = self.horizon(kinds).as_millisecond().max(0);
        let mut tail = self.tail(topic, Start::Since(since)).await;
        let (mut waiting, mut is_current) = (Vec::new(), false);
        loop {
            match tail.next().await? {
                Tailed::Record(record) => {
                    let message = self.kafka.codec().decode(&record).await;
                    waiting.extend(message.ok().and_then(&read));
                }
                Tailed::CaughtUp => is_current = true,
            }
            if is_current || waiting.len() >= MOST_SORTED {
                waiting.sort_by_key(|(cause, is_end)| (cause.began, *is_end));
                for (cause, is_end) in std::mem::take(&mut waiting) {
                    if is_end {
                        // A rule that has left the config is cleared as if it were a breaker.
                        let is_it = |known: &Cause| {
                            known.id.split_once('/').map(|(_, id)| id)
                                == cause.id.split_once('/').map(|(_, id)| id)
                        };
                        self.note_end(is_it, cause.began, &cause.summary).await;
                    } else {
                        log_failure(self.take_in(&cause, None).await);
                    }
                }
            }
        }
    }

    /// Ends causes on nobody's order, so a failure is only logged.
    async fn note_end(&self, test: impl Fn(&Cause) -> bool, at: Timestamp, how: &str) {
        log_failure(self.end_causes(test, at, None, how).await);
    }

    /// A failed experiment is an active cause until a run of the same name passes, or its incident
    /// is closed.
    pub(super) async fn detect_failed_runs(&self) {
        let horizon = self.horizon(&[Kind::Experiment]);
        let mut runs = self.incidents.runs.those(|_, run| {
            run.updated_at >= horizon
                && run.name != SIMULATION
                && matches!(&*run.verdict, "failed" | "passed")
        });
        runs.sort_by_key(|(_, run)| run.updated_at);
        for (_, run) in runs {
            if run.verdict == "passed" {
                let is_mended = |cause: &Cause| {
                    cause.kind == Kind::Experiment
                        && cause.subject == run.name
                        && cause.began < run.updated_at
                };
                let how = format!("the run {} passed", run.id);
                self.note_end(is_mended, run.updated_at, &how).await;
            } else {
                let summary = format!("in the run {}, {}", run.id, run.reason.unwrap_or_default());
                let at = run.updated_at;
                let mut cause = Cause::new(Kind::Experiment, &run.id, &run.name, &summary, at)
                    .affecting(run.blast_radius.agents);
                cause.experiment = Some(run.id);
                log_failure(self.take_in(&cause, None).await);
            }
        }
    }

    /// One cause covers all escalations of a component and rule, until its incident is closed.
    pub(super) async fn detect_escalations(&self) {
        let horizon = self.horizon(&[Kind::Escalation]);
        let escalations = &self.incidents.escalations;
        for (key, call) in escalations.those(|_, call| call.at >= horizon) {
            let prefix = format!("{}/{key}/", Kind::Escalation);
            let (is_known, earlier) = self.incidents.store.read(|all| {
                let own = || causes(all).filter(|cause| cause.id.starts_with(&prefix));
                (
                    own().any(|cause| cause.ended.is_none_or(|ended| ended >= call.at)),
                    own().filter_map(|cause| cause.ended).max(),
                )
            });
            if is_known {
                continue;
            }
            // Replicas that have read different calls still make one id.
            let id = format!("{key}/{}", earlier.unwrap_or_default().as_nanosecond());
            let status = call
                .status
                .map_or(String::new(), |status| format!(" with status {status}"));
            let summary = format!(
                "it failed{status}, and met the rule {} of {}",
                call.rule, call.playbook
            );
            let mut cause = Cause::new(Kind::Escalation, &id, &call.component, &summary, call.at)
                .affecting(call.agent);
            (cause.component, cause.experiment) = (Some(call.component), call.experiment);
            log_failure(self.take_in(&cause, None).await);
        }
    }

    pub(super) async fn detect_bursts(&self) {
        let now = Timestamp::now();
        let horizon = self.horizon(&[Kind::DeadLetters]);
        let mut ongoing = BTreeSet::new();
        let Some(found) = self.bursts() else { return };
        for (cause, burst) in found.iter().filter(|(_, burst)| burst.last >= horizon) {
            // Only the latest letters are kept, so a long burst seems to begin later and later.
            let is_it = |known: &Cause| {
                (known.kind, &known.subject) == (cause.kind, &cause.subject)
                    && known.began <= burst.last
                    && known.ended.is_none_or(|ended| ended >= cause.began)
            };
            if !self.incidents.store.read(|all| causes(all).any(is_it)) {
                log_failure(self.take_in(cause, None).await);
            }
            if burst.is_over(now) {
                let how = "a minute passed with few or none";
                self.note_end(is_it, burst.last, how).await;
            } else {
                ongoing.insert(cause.subject.clone());
            }
        }
        // Dead letters from another topic have evicted this cause's own.
        let is_forgotten = |cause: &Cause| {
            cause.kind == Kind::DeadLetters
                && !ongoing.contains(&cause.subject)
                && cause.began + Duration::from_secs(120) < now
        };
        let how = "none of the latest letters is from there";
        self.note_end(is_forgotten, now, how).await;
    }

    /// The bursts of dead letters, oldest first, or `None` until the topic has been read.
    fn bursts(&self) -> Option<Vec<(Cause, thymus_incidents::Burst)>> {
        let letters = self.feeds.letters.lock();
        let threshold = self.settings.load().config.dead_letter_burst;
        let mut by_topic = BTreeMap::<_, Vec<_>>::new();
        letters
            .all()
            .into_iter()
            .for_each(|letter| by_topic.entry(&letter.topic).or_default().push(letter));
        let mut found = Vec::new();
        for (topic, all) in by_topic {
            let times = Vec::from_iter(all.iter().map(|letter| letter.at));
            for burst in bursts(&times, threshold) {
                let own = || {
                    all.iter()
                        .filter(|letter| (burst.first..=burst.last).contains(&letter.at))
                };
                let codes = BTreeSet::from_iter(own().map(|letter| letter.code.as_str()));
                let codes = Vec::from_iter(codes).join(", ");
                let id = format!("{topic}/{}", burst.first.as_millisecond());
                let summary = format!("{threshold} or more in a minute were set aside, as {codes}");
                let mut cause = Cause::new(Kind::DeadLetters, &id, topic, &summary, burst.first);
                // One dead letter that is not from chaos makes it a real incident.
                cause.experiment = own()
                    .map(|letter| letter.experiment.as_ref())
                    .collect::<Option<Vec<_>>>()
                    .and_then(|runs| runs.first().copied().cloned());
                found.push((cause, burst));
            }
        }
        found.sort_by_key(|(_, burst)| burst.first);
        letters.is_current.then_some(found)
    }
}
