//! Merges the replicas' reports of hits into the lockdown states.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use thymus_core::{Millis, Revised, Sink, millis, now};
use thymus_decoys::lockdown::{Case, CaseState, Hits, OperatorCommand, Trigger};
use thymus_fleet::tripwire::LostLockdown;
use thymus_messages::SpatialMap;
use thymus_runtime::Problem;
use tokio::time::timeout;

use crate::Sentinel;

const TICK: Duration = Duration::from_millis(250);
const CASES_AT_ONCE: usize = 16;
/// The longest that an event waits for the name of a pod.
const POD_LIMIT: Duration = Duration::from_secs(2);
const PODS_AT_ONCE: usize = 8;
/// A drill whose sentinel has died is lifted by another after this long.
const DRILL_LIMIT: Millis = 90_000;

impl Sentinel {
    pub(crate) fn sinks(&self, case: &Case) -> Vec<Sink> {
        self.settings
            .channels
            .topic_and_sinks(crate::narrative::event_kind(case))
    }

    pub(crate) async fn maintain_states(self: Arc<Self>) -> Result<()> {
        loop {
            let _ = timeout(TICK, self.tripwire().news()).await;
            let mut cases: BTreeSet<_> = self
                .tripwire()
                .ledger(|ledger| ledger.pending_cases().cloned().collect());
            let would_change = |state: &&CaseState| {
                let mut next = (*state).clone();
                self.advance(&mut next, true);
                next != **state
            };
            self.link.case_states.read(|all| {
                cases.extend(
                    all.entries()
                        .filter(|state| state.is_live(now()))
                        .filter(would_change)
                        .map(|state| state.case.clone()),
                )
            });
            let tend = |case: Case| {
                let this = self.clone();
                async move {
                    if let Err(Problem { message, .. }) = this.decide(&case, |_| Ok(())).await {
                        tracing::error!("cannot record an incident: {message}");
                        tokio::time::sleep(TICK).await;
                    }
                }
            };
            stream::iter(cases)
                .for_each_concurrent(CASES_AT_ONCE, tend)
                .await;
        }
    }

    /// Restores the lockdowns that only other replicas remembered, and returns the keys of their
    /// reports. A case that already has a stored state is left as it is.
    pub(crate) async fn restore_lost(self: &Arc<Self>) -> Vec<String> {
        let mut restored = Vec::new();
        for (key, LostLockdown { case, incident }) in self.link.lost() {
            let restore = |state: &mut CaseState| {
                if state.revision() == 0 {
                    state.incident.get_or_insert_with(|| incident.clone());
                }
                Ok(())
            };
            match self.decide(&case, restore).await {
                Ok(()) => restored.push(key),
                Err(Problem { message, .. }) => {
                    tracing::error!("cannot restore a lockdown: {message}")
                }
            }
        }
        restored
    }

    /// Applies the changes that depend only on time.
    fn advance(&self, state: &mut CaseState, may_forget: bool) {
        let (now, sinks) = (now(), self.sinks(&state.case));
        if let Some(incident) = state.incident.clone() {
            let ends = match state.case {
                Case {
                    subject: Trigger::Drill { .. },
                    ..
                } => Some((incident.updated + DRILL_LIMIT, "the drill's time was up")),
                Case { scope: None, .. } => Some((
                    incident.updated + millis(self.settings.config.quiet_after),
                    "there was no further hit",
                )),
                _ => None,
            };
            if incident.announce_at.is_some_and(|due| due <= now) {
                state.announce(&sinks);
            }
            if let Some((_, why)) = ends.filter(|(at, _)| *at <= now) {
                let order = OperatorCommand {
                    by: self.settings.name.clone(),
                    reason: why.to_owned(),
                };
                state.lift(&incident.id, order, &sinks, now);
            }
        }
        if may_forget {
            state.forget_quiet_writers(now);
        }
        state.outbox.claim(&self.settings.name, now);
    }

    /// Merges the case's reports, applies `order`, and begins the resulting deliveries.
    pub(crate) async fn decide<T>(
        self: &Arc<Self>,
        case: &Case,
        mut order: impl FnMut(&mut CaseState) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let (mut reports, has_reports): (Vec<_>, _) = self.tripwire().ledger(|ledger| {
            (
                ledger.pending(case).cloned().collect(),
                ledger.has_reports(case),
            )
        });
        self.find_pods(case, &mut reports).await;
        let change = |state: &mut CaseState| {
            let before = state.outbox.clone();
            self.tripwire().ledger(|ledger| {
                reports
                    .iter()
                    .for_each(|hits| ledger.take_in(state, hits, now()))
            });
            let outcome = order(state)?;
            self.advance(state, !has_reports);
            let claimed = state
                .outbox
                .iter()
                .filter(|delivery| delivery.sender.is_some() && !before.contains(delivery));
            Ok((outcome, claimed.cloned().collect::<Vec<_>>()))
        };
        let (outcome, claimed) = self.link.case_states.update(case, change).await?;
        claimed
            .into_iter()
            .for_each(|delivery| self.send(case.clone(), delivery));
        Ok(outcome)
    }

    /// Asks Kubernetes about the callers that are new, and not on the host that saw them.
    async fn find_pods(&self, case: &Case, reports: &mut [Hits]) {
        let Some(kubernetes) = &self.settings.kubernetes else {
            return;
        };
        let incident = self
            .link
            .case_states
            .read(|all| all.get(case)?.incident.clone());
        let is_new = |hits: &&mut Hits| {
            let is_known = incident
                .iter()
                .flat_map(|incident| incident.source_keys())
                .any(|key| key == hits.source);
            !hits.is_map_coming && (hits.count == 0 || !is_known) && hits.sighting.map.pod.is_none()
        };
        let lookups = reports
            .iter_mut()
            .filter(is_new)
            .take(PODS_AT_ONCE)
            .map(|hits| async {
                let SpatialMap {
                    ip, pod, namespace, ..
                } = &mut hits.sighting.map;
                let Some(ip) = ip.filter(|ip| !ip.is_loopback()) else {
                    return;
                };
                match kubernetes.pod_at(ip).await {
                    Ok(found) => (*namespace, *pod) = found.unzip(),
                    Err(error) => tracing::warn!("cannot name the caller's pod: {error:#}"),
                }
            });
        let _ = timeout(
            POD_LIMIT,
            futures_util::future::join_all(lookups.collect::<Vec<_>>()),
        )
        .await;
    }

    /// Every lockdown state, including all hits reported before this call. While Kafka is
    /// unreachable, it uses the local copy.
    pub(crate) async fn case_states(self: &Arc<Self>) -> Vec<CaseState> {
        let catch_up = async {
            let _ = tokio::join!(self.link.reports.sync(), self.link.case_states.sync());
            for case in self
                .tripwire()
                .ledger(|ledger| ledger.pending_cases().cloned().collect::<Vec<_>>())
            {
                // On its own task, since a decision that is dropped halfway leaves its deliveries
                // to time out.
                let this = self.clone();
                let _ = tokio::spawn(async move { this.decide(&case, |_| Ok(())).await }).await;
            }
        };
        let _ = timeout(POD_LIMIT, catch_up).await;
        let mut case_states: Vec<_> = self
            .link
            .case_states
            .read(|all| all.entries().cloned().collect());
        self.tripwire().ledger(|ledger| {
            for case in ledger.pending_cases() {
                let index = case_states
                    .iter()
                    .position(|state| state.case == *case)
                    .unwrap_or_else(|| {
                        case_states.push(CaseState::blank(case.clone()));
                        case_states.len() - 1
                    });
                ledger
                    .pending(case)
                    .for_each(|hits| ledger.take_in(&mut case_states[index], hits, now()));
            }
        });
        case_states
    }
}
