//! Checks Kafka, the topics and the schema registry.

use anyhow::Result;
use thymus_kafka::TopicKind;

use super::report::{Level, Report};
use crate::config::Config;
use crate::services::Service;

pub async fn check(report: &mut Report<'_>, config: &Config, only: Option<Service>) -> Result<()> {
    let connect = async {
        let (kafka, all) = (config.connect()?, config.topics()?);
        let specs = only.map_or(all, |only| only.topics(config, kafka.topics()));
        Ok((kafka.cluster().await?, kafka, specs))
    };
    let connected = report.check_with("kafka", connect.await, |(cluster, ..)| {
        let address = &config.kafka.bootstrap_servers;
        if cluster.in_memory {
            format!("the in-memory broker at {address}")
        } else {
            format!("{} broker(s) at {address}", cluster.brokers)
        }
    })?;
    let Some((cluster, kafka, specs)) = connected else {
        return Ok(());
    };
    let protocol = kafka.check_groups().await;
    report.check_with("groups", protocol, |name| {
        format!("consumers will use the {name} protocol")
    })?;
    let (present, missing): (Vec<_>, Vec<_>) = specs
        .into_iter()
        .partition(|spec| cluster.topics.contains_key(&spec.name));
    let (foreign, missing): (Vec<_>, Vec<_>) = missing
        .into_iter()
        .partition(|spec| spec.holds == TopicKind::Foreign);
    for spec in foreign {
        let detail =
            "it is missing or hidden by ACLs, so it can be neither watched nor baited; create it";
        report.say(Level::Warn, &spec.name, detail)?;
    }
    if let Some(first) = missing.first() {
        let level = if config.kafka.create_topics {
            Level::Warn
        } else {
            Level::Fail
        };
        let detail = format!(
            "{} are missing or hidden by ACLs, such as {}; run `thymus topics create`, or let the \
             services create them",
            missing.len(),
            first.name
        );
        report.say(level, "topics", &detail)?;
    }
    let reviews = kafka.review_topics(&present, false).await;
    let reviews = report.check_with("topics", reviews, |all| {
        format!("{} were checked", all.len())
    })?;
    for review in reviews.unwrap_or_default() {
        for fault in &review.faults {
            report.say(Level::Fail, &review.topic, fault)?;
        }
        for warning in &review.warnings {
            report.say(Level::Warn, &review.topic, warning)?;
        }
    }
    if let Some(answered) = kafka.codec().check_registry().await {
        report.check("schema registry", answered, "it answers")?;
    }
    Ok(())
}
