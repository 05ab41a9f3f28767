//! What follows a hit: this replica stops, the fleet is told, and only then is the caller looked for.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use thymus_core::{ANONYMOUS, AgentName, now};
use thymus_decoys::lockdown::{Case, Hits, Scope, Sighting, Trigger, Use};
use thymus_decoys::test_key;
use thymus_kafka::Entry;
use thymus_messages::{ErrorCode, Response, SpatialMap, TraceKind};
use thymus_runtime::{Peer, Problem};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout};

use crate::tripwire::{DecoyHit, Suspect, Tripwire, metrics};

/// Delays the process look-up, which takes a core, so that the report reaches the fleet first.
const HEAD_START: Duration = Duration::from_millis(8);
/// Shorter than the sentinel waits for the map.
const LOOKUP_LIMIT: Duration = Duration::from_secs(4);

/// A hit that has been acted on.
#[must_use]
pub struct Triggered {
    /// Whether the request that held it must go no further.
    pub refuses: bool,
    inquiry: Option<JoinHandle<()>>,
}

impl Triggered {
    /// Returns once the caller has been looked for, which needs its connection to stay open. With no
    /// connection, it returns once Kafka has the report.
    pub async fn verdict(self) -> Result<(), Problem> {
        if let Some(inquiry) = self.inquiry {
            let _ = inquiry.await;
        }
        if !self.refuses {
            return Ok(());
        }
        Err(Problem::new(
            ErrorCode::Decoy,
            "the request holds a credential that must never be used; remove it, from the chat's history too, and tell an operator",
        ))
    }
}

/// The process that holds `peer`, or the one that it relays for. That claim counts only if the relay
/// holds the other end of that connection, so no process can put the blame on a stranger.
fn process_behind(peer: Peer, relayed_for: Option<Peer>) -> Option<thymus_host::Process> {
    let direct = thymus_host::caller(peer.remote, peer.local)?;
    let relayed = relayed_for.and_then(|Peer { remote, local }| {
        let relay = thymus_host::caller(local, remote)?.pid?;
        thymus_host::caller(remote, local).filter(|_| direct.pid == Some(relay))
    });
    relayed.or(Some(direct))
}

impl Tripwire {
    /// Records each hit, and locks this replica if one calls for it. It needs no Kafka and no
    /// sentinel.
    pub fn trigger(self: &Arc<Self>, mut hits: Vec<DecoyHit>, suspect: &Suspect) -> Triggered {
        // The most severe comes first, or a quarantine from this same request would contain it.
        hits.sort_by_key(|hit| Reverse(hit.response));
        let seen = now();
        let mut map = suspect.map.clone();
        let is_allowed = self
            .config
            .allows(map.ip, map.agent.as_deref().filter(|_| suspect.is_proven));
        let claimed = hits.iter().find_map(|hit| hit.claimed_agent.clone());
        let name = map.agent.or(claimed.filter(|_| !suspect.lacks_token));
        let name = name.and_then(|name| name.parse::<AgentName>().ok());
        map.agent = name.map(|name| self.redacted(name.into()));
        map.seen_by.get_or_insert_with(|| self.replica.clone());
        let (mut news, mut refuses) = (Vec::new(), false);
        for DecoyHit {
            subject,
            response,
            origin,
            sensor,
            in_history,
            ..
        } in hits
        {
            // Anyone can know the name, so it must not let an unknown caller stop the fleet.
            let response = if suspect.may_be_page
                || (suspect.lacks_token && origin == Some(test_key::BY_NAME))
            {
                Response::Alert
            } else {
                response
            };
            let sighting = Sighting {
                seen,
                sensor,
                origin,
                map: map.clone(),
            };
            if is_allowed && !matches!(subject, Trigger::Drill { .. }) {
                self.record(&subject, &sighting, "allowed");
                continue;
            }
            let scope = match response {
                Response::Total => Some(Scope::Fleet),
                Response::Quarantine => Some(Scope::Agent(sighting.agent().to_owned())),
                Response::Alert => None,
            };
            refuses |= scope.is_some();
            let case = Case {
                scope,
                subject: subject.clone(),
            };
            let used = Use {
                case,
                sighting: sighting.clone(),
                made: suspect.made,
                in_history,
                is_map_coming: suspect.peer.is_some(),
            };
            let mut ledger = self.ledger.lock();
            let response = match ledger.is_quarantined(&used.case, &sighting) {
                true => "contained",
                false => response.as_str(),
            };
            if let Some(report) = ledger.note(used) {
                self.unsent.notify_one();
                self.enforce(&ledger);
                news.push((report, response));
            } else {
                drop(ledger);
                self.record(&subject, &sighting, response);
            }
        }
        let inquiry = (!news.is_empty()).then(|| {
            tokio::spawn(
                self.clone()
                    .look_up_caller(news, suspect.peer, suspect.relayed_for),
            )
        });
        Triggered { refuses, inquiry }
    }

    async fn look_up_caller(
        self: Arc<Self>,
        news: Vec<(Hits, &'static str)>,
        peer: Option<Peer>,
        relayed_for: Option<Peer>,
    ) {
        let last = news.last().map_or(0, |(report, _)| report.sequence);
        let process = match peer {
            Some(peer) => timeout(LOOKUP_LIMIT, self.look_for(peer, relayed_for))
                .await
                .ok()
                .flatten(),
            None => None,
        };
        for (mut report, response) in news {
            if let Some(process) = process.clone() {
                self.place_here(&mut report.sighting.map, process);
            }
            let (Sighting { sensor, map, .. }, subject) = (&report.sighting, &report.case.subject);
            let caller = serde_json::to_string(map).unwrap_or_default();
            tracing::warn!(%subject, %sensor, %response, caller, "a decoy was used");
            self.record(subject, &report.sighting, response);
            if peer.is_some() {
                self.change(|ledger| ledger.amend(report));
                self.unsent.notify_one();
            }
        }
        if peer.is_none() {
            let _ = self
                .acknowledged
                .subscribe()
                .wait_for(|sequence| *sequence >= last)
                .await;
        }
    }

    async fn look_for(
        &self,
        peer: Peer,
        relayed_for: Option<Peer>,
    ) -> Option<thymus_host::Process> {
        sleep(HEAD_START).await;
        let _turn = self.lookups.acquire().await.ok()?;
        spawn_blocking(move || process_behind(peer, relayed_for))
            .await
            .ok()?
    }

    /// Fills in a local caller. It shares our network, and also our pod if its process is visible
    /// here.
    fn place_here(&self, map: &mut SpatialMap, process: thymus_host::Process) {
        if process.pid.is_some() {
            (map.pod, map.namespace) = (
                std::env::var("POD_NAME").ok(),
                std::env::var("POD_NAMESPACE").ok(),
            );
        }
        (map.pid, map.exe, map.user) = (
            process.pid,
            process.exe.map(|exe| self.redacted(exe)),
            process.user,
        );
        map.host = Some(thymus_host::name());
    }

    fn record(&self, subject: &Trigger, sighting: &Sighting, response: &str) {
        let (sensor, origin, map) = (sighting.sensor, sighting.origin, &sighting.map);
        metrics::HITS
            .with_label_values(&[sensor.as_str(), response])
            .inc();
        let Some(trace) = self.trace.get() else {
            return;
        };
        let record = map
            .record
            .as_ref()
            .map(|at| format!("{}:{}:{}", at.topic, at.partition, at.offset));
        trace.routine(
            Entry::new(
                TraceKind::DecoyHit,
                subject.to_string(),
                "a decoy was used or touched",
            )
            .by(map.agent.as_deref().unwrap_or(ANONYMOUS))
            .with("response", Some(response))
            .with("sensor", Some(sensor))
            .with("placement", origin.map(|origin| origin.placement))
            .with("generation", origin.map(|origin| origin.generation))
            .with("ip", map.ip)
            .with("port", map.port)
            .with("pid", map.pid)
            .with("exe", map.exe.as_ref())
            .with("record", record)
            .with("seen_by", map.seen_by.as_ref()),
        );
    }
}
