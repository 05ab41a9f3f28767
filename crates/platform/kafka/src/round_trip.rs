//! Proves that consumers can work on this cluster.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest};
use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};

use crate::error_log::ErrorLog;
use crate::wire::Wire;
use crate::{Access, Kafka, Outgoing, TopicKind, TopicSpec};

const LIMIT: Duration = Duration::from_secs(30);

impl Kafka {
    /// Checks the settings of a group's members, and returns the name of their protocol. It joins
    /// no group.
    pub async fn check_groups(&self) -> Result<&'static str> {
        let settings = self.settings.clone();
        tokio::task::spawn_blocking(move || {
            let config = settings.member(&settings.topics.named("doctor"));
            let _member =
                settings.create::<BaseConsumer<ErrorLog>, _>(&config, settings.reporter.clone())?;
            if !settings.has_consumer_protocol() {
                return Ok("classic");
            }
            let mut wire = Wire::open(&settings.config.bootstrap_servers, &settings)?;
            let offered = wire.ask(&ApiVersionsRequest::default(), 0)?.api_keys;
            let heartbeat = ApiKey::ConsumerGroupHeartbeat as i16;
            ensure!(
                offered
                    .iter()
                    .any(|it| it.api_key == heartbeat && it.max_version > 0),
                "group.protocol is consumer, which needs Kafka 4; remove it from kafka.properties"
            );
            Ok("consumer")
        })
        .await?
    }

    /// Writes a record to the test topic `test.doctor`, and reads and commits it as a member of
    /// `GROUP.doctor`.
    pub async fn round_trip(&self, group: &str) -> Result<()> {
        let (topic, group) = (
            self.topics().named("test.doctor"),
            format!("{group}.doctor"),
        );
        let spec = TopicSpec::new(topic.clone(), TopicKind::Trace, Access::ReadWrite);
        let reports = self.review_topics(&[spec], true).await?;
        if let Some(fault) = reports.iter().find_map(|report| report.faults.first()) {
            bail!("topic {topic}: {fault}");
        }
        let value = format!(r#"{{"doctor":{}}}"#, fastrand::u32(..));
        let written = self
            .producer()
            .publish(Outgoing::new(&topic, None, Some(value.as_bytes())));
        let settings = self.settings.clone();
        let trouble = move || settings.reporter.latest().unwrap_or("no answer".into());
        let late = |_| anyhow!("cannot write to {topic}: {}", trouble());
        tokio::time::timeout(LIMIT, written).await.map_err(late)??;
        let settings = &self.settings;
        let member = settings.create::<BaseConsumer<ErrorLog>, _>(
            &settings.member(&group),
            settings.reporter.clone(),
        )?;
        tokio::task::spawn_blocking(move || {
            member.subscribe(&[&topic])?;
            let began = Instant::now();
            while began.elapsed() < LIMIT {
                if let Some(Ok(record)) = member.poll(Duration::from_millis(100))
                    && record.payload() == Some(value.as_bytes())
                {
                    return Ok(member.commit_message(&record, CommitMode::Sync)?);
                }
            }
            bail!("the group {group} could not read {topic}: {}", trouble())
        })
        .await?
    }
}
