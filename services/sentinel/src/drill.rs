//! A drill arms a test value, uses it, and checks each step of the response.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use thymus_api::lockdowns::{Confirmation, DrillReport};
use thymus_core::now;
use thymus_decoys::lockdown::{Case, CaseState, OperatorCommand, Scope, Trigger};
use thymus_decoys::{Credential, Kind, Mark, Origin, Policy};
use thymus_fleet::tripwire::Suspect;
use thymus_kafka::{Start, Tail, Tailed};
use thymus_messages::{Lockdown, LockdownState, Sensor};
use thymus_runtime::Problem;
use tokio::time::{Instant, sleep, timeout};

use crate::Sentinel;

pub(crate) const LONGEST_STOP: Duration = Duration::from_secs(60);
const STEP_LIMIT: Duration = Duration::from_secs(10);
/// How long further replicas are waited for, once enough have answered.
const LATE_REPLICA_WAIT: Duration = Duration::from_millis(500);

pub(crate) struct Drill {
    /// For how long work is refused, if it is.
    pub stop_traffic: Option<Duration>,
    /// How many routers and gateways must confirm it.
    pub expect: usize,
    pub by: String,
}

async fn step<T>(fault: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(STEP_LIMIT, work)
        .await
        .context("it did not happen within 10 s")
        .flatten()
        .with_context(|| fault.to_owned())
}

async fn until(check: impl Fn() -> bool) -> Result<()> {
    while !check() {
        sleep(Duration::from_millis(5)).await;
    }
    Ok(())
}

impl Sentinel {
    /// Runs a drill in a case of its own, so it can lift no real lockdown. That case is always
    /// lifted.
    pub(crate) async fn drill(self: Arc<Self>, drill: Drill) -> Result<DrillReport, Problem> {
        let made = || {
            Ok((
                thymus_decoys::random_id()?,
                Credential::mint(Kind::Bearer, &[])?,
            ))
        };
        let (id, value) = made().map_err(crate::vault::cannot)?;
        let stops_traffic = drill.stop_traffic.is_some();
        let case = Case {
            scope: Some(Scope::Fleet),
            subject: Trigger::Drill { id, stops_traffic },
        };
        let mut marks = vec![Mark::Policy {
            decoy: id,
            policy: Policy::Drill { stops_traffic },
        }];
        let origin = Origin {
            decoy: id,
            placement: 1,
            generation: 1,
        };
        marks.extend(Mark::of(&value, origin));

        let (mut report, mut events) = (DrillReport::default(), None);
        let engaged = async {
            let group = crate::group(self.kafka.topics());
            let topic = self.kafka.topics().lockdowns();
            let open = Tail::open(&self.kafka, &self.cluster, &group, vec![topic], Start::End);
            let tail = events.insert(step("cannot read the lockdown topic", open).await?);
            step("the value was not armed", async {
                self.link
                    .arm(&marks)
                    .await
                    .and(until(|| self.tripwire().holds_decoy(value.expose())).await)
            })
            .await?;
            self.rehearse(&drill, (id, &case, &value), tail, &mut report)
                .await
        }
        .await;
        let lift = |state: &mut CaseState| {
            let (id, order) = (
                state.incident.as_ref().map(|incident| incident.id.clone()),
                OperatorCommand {
                    by: drill.by.clone(),
                    reason: "the drill is over".to_owned(),
                },
            );
            Ok(id.filter(|id| state.lift(id, order, &self.sinks(&case), now())))
        };
        let lifted = step("the drill was not lifted", async {
            let lifted = self
                .decide(&case, lift)
                .await
                .map_err(|problem| anyhow::anyhow!(problem.message))?;
            // The value first: with no policy, it would be taken for a real decoy.
            self.link
                .marks
                .delete(&marks.iter().rev().map(Mark::key).collect::<Vec<_>>())
                .await?;
            match lifted.zip(events.as_mut()) {
                Some((id, tail)) => self.until_event(tail, &id, LockdownState::Lifted).await,
                None => Ok(()),
            }
        })
        .await;
        report.problem = engaged.and(lifted).err().map(|error| format!("{error:#}"));
        Ok(DrillReport {
            passed: report.problem.is_none(),
            ..report
        })
    }

    async fn rehearse(
        &self,
        drill: &Drill,
        (id, case, value): (u64, &Case, &Credential),
        events: &mut Tail,
        report: &mut DrillReport,
    ) -> Result<()> {
        let (began, used) = (Instant::now(), now());
        step("the value could not be used", self.use_value(value)).await?;
        let incident = || {
            self.link
                .case_states
                .read(|all| Some(all.get(case)?.incident.as_ref()?.id.clone()))
        };
        step("its use made no lockdown", until(|| incident().is_some())).await?;
        report.id = incident();
        let incident_id = report.id.as_deref().unwrap_or_default();
        let event = self.until_event(events, incident_id, LockdownState::Engaged);
        step("no event came", event).await?;
        report.event_ms = Some(began.elapsed().as_millis() as u64);

        let heard = || {
            self.link.heard().into_values().filter(|heard| {
                heard.drill == id
                    && ["router-", "gateway-"]
                        .iter()
                        .any(|service| heard.replica.starts_with(service))
            })
        };
        let _ = timeout(STEP_LIMIT, until(|| heard().count() >= drill.expect)).await;
        let stop = drill.stop_traffic.unwrap_or_default();
        sleep(LATE_REPLICA_WAIT.max(stop.saturating_sub(began.elapsed()))).await;
        report.replicas = heard()
            .map(|ack| Confirmation {
                replica: ack.replica,
                armed: ack.armed,
                ms: ack.at.saturating_sub(used),
            })
            .collect();
        let (count, expect) = (report.replicas.len(), drill.expect);
        ensure!(
            count >= expect,
            "{count} routers and gateways confirmed it, and {expect} should; check that they run, and can use the honey topics"
        );
        ensure!(
            report.replicas.iter().all(|replica| replica.armed),
            "a replica heard of the drill, and did not know its value; check that it can read the marks topic"
        );
        Ok(())
    }

    /// Uses the value at the ghost API as an intruder would, or else on this replica's tripwire.
    async fn use_value(&self, value: &Credential) -> Result<()> {
        let Some(mut address) = self.settings.config.ghost_address() else {
            let hits =
                self.tripwire()
                    .search_message(value.expose().as_bytes(), Sensor::Body, || None);
            let _ = self.tripwire().weigh(hits, Suspect::default).await;
            return Ok(());
        };
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        let url = format!("http://{address}/").parse()?;
        let client = thymus_runtime::client_for([&url]).no_proxy().build()?;
        client.get(url).bearer_auth(value.expose()).send().await?;
        Ok(())
    }

    async fn until_event(&self, events: &mut Tail, id: &str, state: LockdownState) -> Result<()> {
        loop {
            if let Tailed::Record(record) = events.next().await?
                && let Ok(event) = self.kafka.codec().decode::<Lockdown>(&record).await
                && (event.id.as_str(), event.state, event.drill) == (id, state, true)
            {
                return Ok(());
            }
        }
    }
}
