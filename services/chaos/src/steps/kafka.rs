//! `kafka`: faults in the requests of the Kafka proxy's clients.

use std::time::Duration;

use anyhow::{Result, ensure};
use thymus_faults::{Effect, KafkaFault, KafkaFaultKind};
use thymus_kafka::GroupLags;
use thymus_runtime::Problem;

use super::{Action, PlanContext, Planned};
use crate::injector::{Injector, away, refused};
use crate::run::{StepHandle, eventually};
use crate::validate;

pub(super) const OPT_IN: &str = "chaos.kafka_proxy";
const OVERTIME: Duration = Duration::from_secs(10);

pub(crate) struct Plan {
    effect: Effect,
    duration: Duration,
    /// How much longer it may last, until it has hit something. Only a verdict depends on that.
    overtime: Duration,
}

/// Checks that `fault` may be injected, and returns the target that it reserves.
pub(super) fn target(injector: &Injector, fault: &KafkaFault) -> Result<String, Problem> {
    fault.check().map_err(Problem::invalid)?;
    let proxy = injector
        .proxy
        .as_ref()
        .ok_or_else(|| refused("the injector has no Kafka proxy; set chaos.kafka_proxy.listen"))?;
    if fault.topic.iter().any(|topic| proxy.spares(topic)) {
        return Err(refused(
            "no fault touches thymus's own state or its lockdowns",
        ));
    }
    let config = &injector.settings.load().config.kafka_proxy;
    config.allows(fault).map_err(refused)?;
    let named = [
        ("topic", &fault.topic),
        ("group", &fault.group),
        ("client", &fault.client_id),
    ];
    let widest = named
        .into_iter()
        .find_map(|(what, name)| Some(format!(" of the {what} {}", name.as_ref()?)));
    Ok(fault.fault.name().to_owned() + &widest.unwrap_or_default())
}

pub(super) async fn plan(
    mut fault: KafkaFault,
    context: &PlanContext<'_>,
) -> Result<Planned, Problem> {
    let injector = context.injector;
    let target = target(injector, &fault)?;
    validate::ensure(
        fault
            .error
            .as_deref()
            .is_none_or(|name| thymus_kafka_proxy::error_code(name).is_some()),
        "`error` must be an error of Kafka's protocol, such as NOT_ENOUGH_REPLICAS",
    )?;
    if let Some(topic) = &fault.topic {
        let cluster = injector.kafka.cluster().await.map_err(away)?;
        // ACLs may hide a topic from the injector that the proxy's clients can use.
        let partitions = cluster.topics.get(topic).copied().unwrap_or(usize::MAX);
        validate::ensure(
            fault
                .partition
                .is_none_or(|number| usize::from(number) < partitions),
            "the topic has no such `partition`",
        )?;
        if fault.fault == KafkaFaultKind::Rebalance {
            fault.group = Some(group_to_rebalance(injector, &fault, topic).await?);
        }
    }
    let duration = super::duration(fault.duration)?;
    let overtime = OVERTIME * u32::from(context.is_verified);
    Ok(Planned {
        title: format!("{fault}, for {duration:?}"),
        targets: vec![target],
        lasts: duration + overtime,
        action: Action::Kafka(Plan {
            effect: Effect::Kafka {
                seed: context.seed,
                fault: Box::new(fault),
            },
            duration,
            overtime,
        }),
    })
}

/// A heartbeat names no topic. So a topic's opt-in covers only the groups that are seen to read it.
async fn group_to_rebalance(
    injector: &Injector,
    fault: &KafkaFault,
    topic: &str,
) -> Result<String, Problem> {
    let Some(group) = &fault.group else {
        let connected = injector.proxy.iter();
        let connected = connected.flat_map(|it| it.groups(fault.client_id.as_deref()));
        return match <[_; 1]>::try_from(readers(injector, connected.collect(), topic).await?) {
            Ok([only]) => Ok(only),
            Err(_) => Err(refused(format!(
                "no one group is seen to read {topic} through the proxy; name its `group`"
            ))),
        };
    };
    let without_topic = KafkaFault {
        topic: None,
        ..fault.clone()
    };
    let opted_in = injector
        .settings
        .load()
        .config
        .kafka_proxy
        .allows(&without_topic);
    if let Err(fix) = opted_in
        && readers(injector, vec![group.clone()], topic)
            .await?
            .is_empty()
    {
        return Err(refused(format!(
            "{group} has no commit in {topic}, so {fix}"
        )));
    }
    Ok(group.clone())
}

/// Those of `groups` that have committed in `topic`.
async fn readers(
    injector: &Injector,
    mut groups: Vec<String>,
    topic: &str,
) -> Result<Vec<String>, Problem> {
    let topic = topic.to_owned();
    let readers = move |lags: &mut GroupLags| {
        let reads = |at: Vec<thymus_kafka::GroupPosition>| at.iter().any(|it| it.topic == topic);
        groups.retain(|group| lags.positions(group, None).is_ok_and(reads));
        Ok(groups)
    };
    injector.lags(readers).await.map_err(away)
}

impl Plan {
    pub async fn play(&self, handle: &StepHandle<'_>) -> Result<String> {
        handle
            .publish_lease(self.effect.clone(), self.duration + self.overtime, OPT_IN)
            .await?;
        tokio::time::sleep(self.duration).await;
        eventually(self.overtime, || (handle.calls().1 > 0).then_some(())).await;
        handle.release().await?;
        let (seen, hit) = handle.calls();
        let outcome = match seen {
            0 => "nothing came through the proxy that it could hit; check the client's bootstrap \
                  server, and that a group's members have a client id of their own"
                .to_owned(),
            _ => format!("{hit} of {seen} records or requests were hit"),
        };
        ensure!(
            hit > 0 || self.overtime.is_zero(),
            "nothing is proven: {outcome}"
        );
        Ok(outcome)
    }
}
