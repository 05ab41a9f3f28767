//! `kafka`: faults in the requests of the Kafka proxy's clients.

use std::time::Duration;

use anyhow::{Result, ensure};
use thymus_faults::{Effect, KafkaFault, KafkaFaultKind};
use thymus_kafka::GroupLags;
use thymus_runtime::Problem;

use super::{Action, PlanContext, Planned};
use crate::injector::{Injector, away, refused};
use crate::proxy::spared_topics;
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
    if injector.proxy.is_none() {
        return Err(refused(
            "the injector has no Kafka proxy; set chaos.kafka_proxy.listen",
        ));
    }
    let spared = spared_topics(injector.kafka.topics());
    if fault
        .topic
        .iter()
        .any(|topic| spared.iter().any(|start| topic.starts_with(start)))
    {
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
    let mut named = named
        .into_iter()
        .filter_map(|(what, name)| Some((what, name.as_ref()?)));
    let (what, name) = named.next().unwrap_or(("topic", const { &String::new() }));
    Ok(format!("{} of the {what} {name}", fault.fault.name()))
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
        // A heartbeat names no topic.
        if fault.fault == KafkaFaultKind::Rebalance && fault.group.is_none() {
            fault.group = Some(only_reader(injector, topic, fault.client_id.as_deref()).await?);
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

/// The one group that reads `topic` through the proxy.
async fn only_reader(
    injector: &Injector,
    topic: &str,
    client_id: Option<&str>,
) -> Result<String, Problem> {
    let mut groups = Vec::from_iter(injector.proxy.iter().flat_map(|it| it.groups(client_id)));
    let name = topic.to_owned();
    let readers = move |lags: &mut GroupLags| {
        let reads = |at: Vec<thymus_kafka::GroupPosition>| at.iter().any(|it| it.topic == name);
        groups.retain(|group| lags.positions(group, None).is_ok_and(reads));
        Ok(groups)
    };
    match <[_; 1]>::try_from(injector.lags(readers).await.map_err(away)?) {
        Ok([only]) => Ok(only),
        Err(_) => Err(refused(format!(
            "no one group is seen to read {topic} through the proxy; name its `group`"
        ))),
    }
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
