//! Looks at the cluster, and creates and checks topics.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::error::RDKafkaErrorCode;
use serde::Serialize;
use thymus_broker::CLUSTER_ID_PREFIX;

use crate::error_log::ErrorLog;
use crate::{Access, Kafka, TopicKind, TopicSpec};

pub(crate) const MAX_WAIT: Duration = Duration::from_secs(5);

/// A cluster that answered.
#[derive(Clone, Debug)]
pub struct Cluster {
    /// How many brokers it has.
    pub brokers: usize,
    /// Whether it is the in-memory broker of `thymus dev`.
    pub in_memory: bool,
    /// The topics that this client may see, with their partition counts.
    pub topics: BTreeMap<String, usize>,
}

impl Cluster {
    /// How many partitions `topic` has. It fails if there is no such topic.
    pub fn partitions(&self, topic: &str) -> Result<usize> {
        let missing = || {
            format!(
                "there is no topic {topic}; start `thymus dev` or a service, or run `thymus topics create`"
            )
        };
        self.topics.get(topic).copied().with_context(missing)
    }
}

/// The result of checking one topic.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TopicReport {
    /// The topic's name.
    pub topic: String,
    /// Whether it was created just now.
    pub created: bool,
    /// The problems that keep a service from starting, each with its fix.
    pub faults: Vec<String>,
    /// The risky settings, each with its fix.
    pub warnings: Vec<String>,
}

impl Kafka {
    /// Asks a broker about the cluster.
    pub async fn cluster(&self) -> Result<Cluster> {
        if let Some(login) = &self.settings.login {
            login.refresh().await?;
        }
        let this = self.clone();
        tokio::task::spawn_blocking(move || {
            let client = this.producer().client();
            let metadata = client.fetch_metadata(None, MAX_WAIT).map_err(|error| {
                anyhow!(
                    "no Kafka broker answers at {} ({}); start `thymus dev`, or check kafka.bootstrap_servers and kafka.properties",
                    this.settings.config.bootstrap_servers,
                    this.settings.reporter.latest().unwrap_or_else(|| error.to_string()),
                )
            })?;
            let usable = metadata.topics().iter().filter(|topic| !topic.partitions().is_empty());
            Ok(Cluster {
                brokers: metadata.brokers().len(),
                in_memory: client.fetch_cluster_id(Duration::ZERO).is_some_and(|id| id.starts_with(CLUSTER_ID_PREFIX)),
                topics: usable.map(|topic| (topic.name().to_owned(), topic.partitions().len())).collect(),
            })
        })
        .await?
    }

    /// Whether `topic` is known not to exist. [`Cluster::topics`] also lacks those that ACLs hide.
    pub async fn is_missing(&self, topic: &str) -> Result<bool> {
        let (producer, topic) = (self.producer().clone(), topic.to_owned());
        let metadata = tokio::task::spawn_blocking(move || {
            producer.client().fetch_metadata(Some(&topic), MAX_WAIT)
        })
        .await??;
        let error = metadata.topics().first().and_then(|topic| topic.error());
        Ok(error.map(RDKafkaErrorCode::from) == Some(RDKafkaErrorCode::UnknownTopicOrPartition))
    }

    /// Makes the topics ready for a service: creates them if the config allows, and fails on any fault.
    pub async fn prepare(&self, specs: &[TopicSpec]) -> Result<Cluster> {
        let reports = self
            .review_topics(specs, self.settings.config.create_topics)
            .await?;
        if let Some((topic, fault)) = reports
            .iter()
            .find_map(|report| Some((&report.topic, report.faults.first()?)))
        {
            bail!("topic {topic}: {fault}");
        }
        for TopicReport {
            topic,
            created,
            warnings,
            ..
        } in reports
        {
            if created {
                tracing::info!(topic, "created a topic");
            }
            for warning in warnings {
                tracing::warn!(topic, "{warning}");
            }
        }
        self.cluster().await
    }

    /// Makes a topic for test data, if the config lets services create topics.
    pub async fn create_test_topic(&self, name: &str) -> Result<()> {
        let spec = TopicSpec::new(name.to_owned(), TopicKind::Content, Access::Write);
        self.prepare(&[spec]).await.map(drop)
    }

    /// Checks each topic, and with `create` makes those that are missing.
    pub async fn review_topics(
        &self,
        specs: &[TopicSpec],
        create: bool,
    ) -> Result<Vec<TopicReport>> {
        let cluster = self.cluster().await?;
        let settings = &self.settings;
        let admin = settings.create(&settings.client("admin", &[]), settings.reporter.clone())?;
        let mut reports = Vec::new();
        for spec in specs.iter().filter(|spec| spec.holds != TopicKind::Foreign) {
            let mut report = TopicReport {
                topic: spec.name.clone(),
                ..TopicReport::default()
            };
            match cluster.topics.get(&spec.name) {
                Some(&partitions) => {
                    (report.faults, report.warnings) =
                        self.review_topic(&admin, spec, partitions).await?
                }
                None if create => report = self.create_topic(&admin, spec, cluster.brokers).await?,
                None => report.faults.push(
                    "it is missing, or hidden by ACLs; run `thymus topics create`".to_owned(),
                ),
            }
            reports.push(report);
        }
        for report in reports.iter().filter(|report| report.created) {
            self.until_led(report.topic.clone()).await?;
        }
        // Dropping a client blocks until its threads have ended.
        tokio::task::spawn_blocking(move || drop(admin));
        Ok(reports)
    }

    async fn review_topic(
        &self,
        admin: &AdminClient<ErrorLog>,
        spec: &TopicSpec,
        partitions: usize,
    ) -> Result<(Vec<String>, Vec<String>)> {
        let described = admin
            .describe_configs(&[ResourceSpecifier::Topic(&spec.name)], &options())
            .await;
        let described =
            described.with_context(|| format!("cannot read the settings of {}", spec.name))?;
        let entries = described
            .into_iter()
            .flatten()
            .flat_map(|resource| resource.entries);
        let actual: BTreeMap<_, _> = entries
            .filter_map(|entry| Some((entry.name, entry.value?)))
            .collect();
        if !actual.is_empty() {
            return Ok(spec.review(&self.settings.config, partitions, &actual));
        }
        let hidden = vec![
            "its settings cannot be read; allow DescribeConfigs on it (see `thymus topics acls`)"
                .to_owned(),
        ];
        Ok(if spec.holds == TopicKind::State {
            (hidden, Vec::new())
        } else {
            (Vec::new(), hidden)
        })
    }

    /// A new topic shows in a broker's metadata a moment after its creation is confirmed.
    async fn until_led(&self, topic: String) -> Result<()> {
        let producer = self.producer().clone();
        tokio::task::spawn_blocking(move || {
            for _ in 0..50 {
                let metadata = producer.client().fetch_metadata(Some(&topic), MAX_WAIT)?;
                if metadata
                    .topics()
                    .iter()
                    .all(|t| t.error().is_none() && t.partitions().iter().all(|p| p.leader() >= 0))
                {
                    return Ok(());
                }
                std::thread::sleep(Duration::from_millis(100));
            }
            bail!("the new topic {topic} has no leader yet; try again")
        })
        .await?
    }
}

pub(crate) fn options() -> AdminOptions {
    AdminOptions::new()
        .request_timeout(Some(MAX_WAIT * 3))
        .operation_timeout(Some(MAX_WAIT * 2))
}
