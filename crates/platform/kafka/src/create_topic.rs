//! Creates a topic. A managed cluster refuses some settings, so only those that keep records
//! right are insisted on.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rdkafka::admin::{AdminClient, NewTopic, TopicReplication};
use rdkafka::error::RDKafkaErrorCode::{self, InvalidConfig, PolicyViolation};

use crate::admin::options;
use crate::error_log::ErrorLog;
use crate::{Kafka, TopicReport, TopicSpec};

/// Without these, Kafka could delete state, or keep content for longer than was asked.
const REQUIRED: [&str; 2] = ["cleanup.policy", "retention.ms"];

type Settings = BTreeMap<&'static str, String>;

struct Request<'a> {
    admin: &'a AdminClient<ErrorLog>,
    topic: &'a str,
    partitions: i32,
    copies: i32,
}

impl Request<'_> {
    /// The cluster's refusal, if any.
    async fn send(&self, settings: &Settings, is_trial: bool) -> Result<Option<RDKafkaErrorCode>> {
        let topic = NewTopic::new(
            self.topic,
            self.partitions,
            TopicReplication::Fixed(self.copies),
        );
        let topic = settings
            .iter()
            .fold(topic, |topic, (name, value)| topic.set(name, value));
        let options = options().validate_only(is_trial);
        let outcome = self.admin.create_topics([&topic], &options).await;
        let outcome = outcome.with_context(|| format!("cannot create {}", self.topic))?;
        Ok(outcome
            .into_iter()
            .find_map(Result::err)
            .map(|(_, code)| code))
    }

    /// The settings that the cluster refuses, each by itself.
    async fn refused(&self, settings: &Settings) -> Result<Settings> {
        let mut refused = Settings::new();
        for (name, value) in settings {
            let one = Settings::from([(*name, value.clone())]);
            if self.send(&one, true).await?.is_some() {
                refused.extend(one);
            }
        }
        Ok(refused)
    }
}

fn listed(settings: &Settings) -> String {
    Vec::from_iter(
        settings
            .iter()
            .map(|(name, value)| format!("{name}={value}")),
    )
    .join(" and ")
}

impl Kafka {
    pub(crate) async fn create_topic(
        &self,
        admin: &AdminClient<ErrorLog>,
        spec: &TopicSpec,
        brokers: usize,
    ) -> Result<TopicReport> {
        let config = &self.settings.config;
        let request = Request {
            admin,
            topic: &spec.name,
            partitions: spec.partitions(config).into(),
            copies: config
                .replication_factor
                .map_or(brokers.min(3) as i32, i32::from),
        };
        let mut settings = spec.settings(config);
        if request.copies >= 3 {
            // Otherwise an acknowledgement may come from one copy alone.
            settings.insert("min.insync.replicas", "2".to_owned());
        }
        let (mut refusal, mut refused) = (request.send(&settings, false).await?, Settings::new());
        if matches!(refusal, Some(PolicyViolation | InvalidConfig)) {
            refused = request.refused(&settings).await?;
            if refused.is_empty() {
                // This cluster does not judge a trial, so all that can be spared is.
                refused.clone_from(&settings);
                refused.retain(|name, _| !REQUIRED.contains(name));
            }
            settings.retain(|name, _| REQUIRED.contains(name) || !refused.contains_key(name));
            refusal = request.send(&settings, false).await?;
        }
        let fault = match refusal {
            None => None,
            Some(RDKafkaErrorCode::TopicAlreadyExists) => Some("it is being created by someone else, or hidden by ACLs; try again, or allow Describe on it".to_owned()),
            Some(PolicyViolation | InvalidConfig) if request.send(&Settings::new(), true).await?.is_none() => {
                refused.retain(|name, _| settings.contains_key(name));
                Some(format!(
                    "the cluster refuses {}; change the retentions in the kafka section, or have the topic made as `thymus topics` prints it",
                    listed(if refused.is_empty() { &settings } else { &refused })
                ))
            }
            Some(code @ (PolicyViolation | InvalidConfig | RDKafkaErrorCode::InvalidReplicationFactor | RDKafkaErrorCode::InvalidPartitions)) => Some(format!(
                "the cluster refuses {} partition(s) with {} replica(s) ({code}); set kafka.partitions and kafka.replication_factor to what it allows",
                request.partitions, request.copies
            )),
            Some(code) => Some(format!(
                "it is missing and cannot be created ({code}); run `thymus topics create` as a user who may, and see `thymus topics acls`"
            )),
        };
        let spared = (fault.is_none() && !refused.is_empty()).then(|| {
            format!(
                "the cluster refuses {}, so it has the cluster's own",
                listed(&refused)
            )
        });
        Ok(TopicReport {
            topic: spec.name.clone(),
            created: fault.is_none(),
            faults: Vec::from_iter(fault),
            warnings: Vec::from_iter(spared),
        })
    }
}
