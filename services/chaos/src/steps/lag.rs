//! `lag`: slows a consumer, and measures how far it falls behind and how long it takes to catch up.

use std::time::Duration;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use thymus_api::chaos::report::LagReport;
use thymus_core::is_listed;
use thymus_faults::{Effect, KafkaFault, KafkaFaultKind, KafkaRequest};
use thymus_kafka::{Clients, GroupPosition};
use thymus_runtime::Problem;
use tokio::time::{Instant, sleep, timeout};

use super::{Action, LOOK_EVERY, PlanContext, Planned, kafka};
use crate::config::SLOWABLE;
use crate::injector::{Injector, away, refused};
use crate::probes::{check_group, lag, positions};
use crate::run::{LEASE, StepHandle};
use crate::validate::{ensure, max_wait};

const RECORDS_PER_SECOND: f64 = 10.0;
const BYTES_PER_SECOND: u32 = 1024;
const DRAIN_WITHIN: Duration = Duration::from_secs(120);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Lag {
    service: Option<String>,
    records_per_second: Option<f64>,
    client_id: Option<String>,
    user: Option<String>,
    bytes_per_second: Option<u32>,
    group: Option<String>,
    #[serde(with = "humantime_serde")]
    duration: Option<Duration>,
    #[serde(with = "humantime_serde")]
    within: Option<Duration>,
}

pub(crate) struct Plan {
    slowdown: Slowdown,
    group: String,
    duration: Duration,
    within: Duration,
}

enum Slowdown {
    /// With the config key by which replicas opt in.
    Lease(Effect, &'static str),
    Quota(Clients, f64),
}

impl Lag {
    pub async fn plan(
        self,
        PlanContext { injector, .. }: &PlanContext<'_>,
    ) -> Result<Planned, Problem> {
        let duration = super::duration(self.duration)?;
        let within = max_wait(self.within, DRAIN_WITHIN, "within")?;
        self.group.as_deref().map_or(Ok(()), check_group)?;
        let is_quota = self.client_id.is_some() || self.user.is_some();
        let proxied = match is_quota || self.group.is_some() {
            true => self.proxied_groups(injector),
            false => Vec::new(),
        };
        ensure(
            self.service.is_some() != is_quota || !proxied.is_empty(),
            "`lag` needs a `service` of thymus's, or else a consumer's `client_id` or `user`, or a `group` that uses the Kafka proxy",
        )?;
        let wrong_unit = if is_quota {
            self.records_per_second.is_some()
        } else {
            self.bytes_per_second.is_some()
        };
        ensure(
            !wrong_unit || !proxied.is_empty(),
            "a `service` is slowed by `records_per_second`, and any other consumer by `bytes_per_second`, unless it uses the Kafka proxy",
        )?;
        let (what, target, slowdown, group) = match self.service.clone() {
            Some(service) => self.by_lease(injector, service.to_ascii_lowercase())?,
            None if proxied.is_empty() => self.by_quota(injector).await?,
            None => self.by_proxy(injector, proxied)?,
        };
        let behind = lag(&positions(injector, &group)
            .await
            .map_err(|error| refused(format!("{error:#}")))?);
        Ok(Planned {
            title: format!("{what}, for {duration:?}; the group {group} is {behind} behind now"),
            targets: vec![target],
            lasts: duration,
            action: Action::Lag(Plan {
                slowdown,
                group,
                duration,
                within,
            }),
        })
    }

    fn by_lease(
        self,
        injector: &Injector,
        service: String,
    ) -> Result<(String, String, Slowdown, String), Problem> {
        let records_per_second = self.records_per_second.unwrap_or(RECORDS_PER_SECOND);
        ensure(
            SLOWABLE.contains(&service.as_str()),
            "`service` must be router or verifier",
        )?;
        ensure(
            (0.0..=1e9).contains(&records_per_second),
            "`records_per_second` must be from 0 to 1,000,000,000",
        )?;
        if !is_listed(&injector.settings.load().config.services, &service) {
            return Err(refused(format!(
                "the {service} has not opted in; add it to chaos.services"
            )));
        }
        let group = self
            .group
            .unwrap_or_else(|| injector.kafka.topics().named(&service));
        Ok((
            format!("slow each {service} to {records_per_second} records a second"),
            format!("service {service}"),
            Slowdown::Lease(
                Effect::Throttle {
                    service,
                    records_per_second,
                },
                "chaos.services",
            ),
            group,
        ))
    }

    /// The chosen consumer's groups, if it is connected to the Kafka proxy.
    fn proxied_groups(&self, injector: &Injector) -> Vec<String> {
        let proxy = injector
            .proxy
            .iter()
            .filter(|_| self.service.is_none() && self.user.is_none());
        let groups = proxy.flat_map(|proxy| proxy.groups(self.client_id.as_deref()));
        groups
            .filter(|group| self.group.as_ref().is_none_or(|it| it == group))
            .collect()
    }

    fn by_proxy(
        self,
        injector: &Injector,
        groups: Vec<String>,
    ) -> Result<(String, String, Slowdown, String), Problem> {
        let Ok([group]) = <[_; 1]>::try_from(groups) else {
            return Err(refused(
                "several groups have that client id; name the `group`",
            ));
        };
        let fault = KafkaFault {
            group: self.group,
            client_id: self.client_id,
            requests: Some(KafkaRequest::Fetch),
            records_per_second: self.records_per_second,
            bytes_per_second: self.bytes_per_second,
            ..KafkaFault::new(KafkaFaultKind::Throttle)
        };
        let (what, target) = (fault.to_string(), kafka::target(injector, &fault)?);
        let effect = Effect::Kafka {
            seed: 0,
            fault: Box::new(fault),
        };
        Ok((what, target, Slowdown::Lease(effect, kafka::OPT_IN), group))
    }

    async fn by_quota(
        self,
        injector: &Injector,
    ) -> Result<(String, String, Slowdown, String), Problem> {
        let clients = Clients {
            user: self.user,
            client_id: self.client_id,
        };
        let rate = f64::from(self.bytes_per_second.unwrap_or(BYTES_PER_SECOND));
        ensure(rate > 0.0, "`bytes_per_second` must be 1 or more")?;
        ensure(
            [&clients.user, &clients.client_id]
                .into_iter()
                .flatten()
                .all(|name| (1..=255).contains(&name.len())),
            "`client_id` and `user` may have 1 to 255 bytes",
        )?;
        injector
            .settings
            .load()
            .config
            .allows_quota(&clients, injector.kafka.user())
            .map_err(refused)?;
        if injector.kafka.cluster().await.map_err(away)?.in_memory {
            return Err(refused(
                "the in-memory broker has no quotas; start `thymus dev --kafka HOST:PORT`, or slow a `service`",
            ));
        }
        let earlier = async {
            injector
                .kafka
                .set_quota(&clients, Some(rate), true)
                .await
                .and(injector.kafka.quota(&clients).await)
        };
        let earlier = earlier
            .await
            .map_err(|error| refused(format!("{error:#}")))?
            .map_or_else(|| "none".to_owned(), |rate| rate.to_string());
        let group = match (self.group, clients.client_id.clone()) {
            (Some(group), _) => group,
            (None, id) => match <[_; 1]>::try_from(
                injector
                    .lags(move |lags| lags.groups_with(Some(&id.unwrap_or_default())))
                    .await
                    .map_err(away)?,
            ) {
                Ok([only]) => only,
                Err(_) => {
                    return Err(refused(format!(
                        "no one consumer group is seen to have the {clients}; name its `group`"
                    )));
                }
            },
        };
        Ok((
            format!("give the {clients} a quota of {rate} bytes a second in place of {earlier}"),
            clients.to_string(),
            Slowdown::Quota(clients, rate),
            group,
        ))
    }
}

impl Plan {
    pub async fn play(&self, handle: &StepHandle<'_>) -> Result<String> {
        let before = lag(&positions(handle.injector, &self.group).await?);
        handle.update(|step| {
            step.lag = Some(LagReport {
                group: self.group.clone(),
                before,
                peak: before,
                after: before,
                ..LagReport::default()
            })
        });
        match &self.slowdown {
            Slowdown::Lease(effect, opt_in) => {
                handle
                    .publish_lease(effect.clone(), self.duration, opt_in)
                    .await?
            }
            Slowdown::Quota(clients, rate) => self.set_quota(handle, clients, *rate).await?,
        }
        let _ = timeout(self.duration, self.measure_until(handle, |_, _| false)).await;
        handle.release().await?;
        let (lifted, mut backlog) = (handle.lifted(), None);
        // Under steady traffic a lag never stays at one value, so it need only be back to within a
        // tenth of its rise.
        let is_drained = |now: &[GroupPosition], figures: &LagReport| {
            let is_past = |then: &GroupPosition| {
                now.iter().any(|now| {
                    (&now.topic, now.partition) == (&then.topic, then.partition)
                        && now.next >= then.end
                })
            };
            backlog
                .get_or_insert_with(|| now.to_vec())
                .iter()
                .all(is_past)
                && figures.after <= figures.before + figures.rise / 10
                || figures.rise == 0
        };
        let drained = timeout(self.within, self.measure_until(handle, is_drained)).await;
        let LagReport {
            group,
            before,
            peak,
            after,
            ..
        } = handle.update(|step| step.lag.clone().unwrap_or_default());
        if drained.is_err() {
            bail!(
                "the lag of {group} rose from {before} to {peak}, and is still {after} after {:?}",
                self.within
            );
        }
        let took = handle.recovered(lifted);
        handle.update(|step| step.lag.get_or_insert_default().drain_seconds = Some(took));
        Ok(match peak > before {
            true => {
                format!("the lag of {group} rose from {before} to {peak}, and drained in {took} s")
            }
            false => format!(
                "the lag of {group} did not rise: too little was published, or a quota on its user comes first"
            ),
        })
    }

    async fn set_quota(&self, handle: &StepHandle<'_>, clients: &Clients, set: f64) -> Result<()> {
        let Injector {
            store,
            kafka,
            trace,
            ..
        } = handle.injector;
        // A quota left by an earlier run would be mistaken for the one to restore.
        store.log.sync().await?;
        for (key, lease) in store.leases(|lease| matches!(&lease.effect, Effect::Quota { user, client_id, .. } if (user, client_id) == (&clients.user, &clients.client_id))) {
            store.revert(&key, &lease, trace).await?;
        }
        let Clients { user, client_id } = clients.clone();
        let effect = Effect::Quota {
            user,
            client_id,
            set,
            earlier: kafka.quota(clients).await?,
        };
        handle.hold(effect, self.duration + LEASE).await?;
        kafka.set_quota(clients, Some(set), false).await?;
        handle.begun_for(self.duration).await
    }

    /// A failed reading is skipped, so that a broker's restart does not end the step.
    async fn measure_until(
        &self,
        handle: &StepHandle<'_>,
        mut is_done: impl FnMut(&[GroupPosition], &LagReport) -> bool,
    ) {
        loop {
            let began = Instant::now();
            if let Ok(now) = positions(handle.injector, &self.group).await {
                let figures = handle.update(|step| {
                    let figures = step.lag.get_or_insert_default();
                    (figures.after, figures.peak) = (lag(&now), figures.peak.max(lag(&now)));
                    figures.rise = figures.peak - figures.before;
                    figures.clone()
                });
                if is_done(&now, &figures) {
                    return;
                }
            }
            sleep(LOOK_EVERY.max(began.elapsed())).await;
        }
    }
}
