//! The topics' names, the settings that each must have, and who may use them.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use thymus_messages::limits;

use crate::KafkaConfig;

/// The largest message, with room for its key and headers.
pub(crate) const RECORD_BYTES: usize = limits::MESSAGE_BYTES + (256 << 10);
const TIMESTAMP_TYPE: &str = "message.timestamp.type";
const BROKER_TIME: &str = "LogAppendTime";

/// Names under the configured prefix.
#[derive(Clone, Debug)]
pub struct Topics {
    prefix: String,
}

impl Topics {
    /// Fails if `prefix` cannot start a topic's name.
    pub fn new(prefix: &str) -> Result<Self> {
        ensure!(
            prefix.len() <= 128,
            "kafka.topic_prefix may have at most 128 characters"
        );
        check_topic_name("kafka.topic_prefix", &format!("{prefix}trace"))?;
        Ok(Self {
            prefix: prefix.to_owned(),
        })
    }

    /// The topic or consumer group called `name` after the prefix.
    pub fn named(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Where users publish tasks.
    pub fn tasks(&self) -> String {
        self.named("router.tasks")
    }

    /// Where users read results.
    pub fn results(&self) -> String {
        self.named("router.results")
    }

    /// Where users publish answers to be verified.
    pub fn verification_requests(&self) -> String {
        self.named("verifier.requests")
    }

    /// Where users read verdicts.
    pub fn verdicts(&self) -> String {
        self.named("verifier.verdicts")
    }

    /// The trace log.
    pub fn trace(&self) -> String {
        self.named("trace")
    }

    /// Where users read amber alerts.
    pub fn amber_alerts(&self) -> String {
        self.named("alerts.amber")
    }

    /// Where users read lockdowns.
    pub fn lockdowns(&self) -> String {
        self.named("alerts.lockdown")
    }

    /// Where users publish samples for metric rules.
    pub fn metrics(&self) -> String {
        self.named("metrics")
    }

    /// Where users read the commands of metric rules.
    pub fn commands(&self) -> String {
        self.named("commands")
    }

    /// Where the router takes tasks that chaos has made, if it has opted in.
    pub fn test_tasks(&self) -> String {
        self.named("test.tasks")
    }

    /// Where bad records go.
    pub fn dead_letters(&self) -> String {
        self.named("dead-letters")
    }

    /// Whether `topic` carries models' answers on their way to their callers.
    pub(crate) fn holds_answers(&self, topic: &str) -> bool {
        matches!(
            topic.strip_prefix(&self.prefix),
            Some(
                "router.results"
                    | "verifier.verdicts"
                    | "internal.verifier.submissions"
                    | "internal.verifier.dossiers"
                    | "internal.verifier.deferred"
            )
        )
    }
}

/// Fails, naming the config key `key`, if Kafka would refuse `name`.
pub fn check_topic_name(key: &str, name: &str) -> Result<()> {
    let legal = (1..=249).contains(&name.len())
        && name
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b));
    ensure!(
        legal,
        "{key}: a topic's name has 1 to 249 letters, digits, dots, dashes or underscores"
    );
    Ok(())
}

/// What a topic holds, which determines its settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TopicKind {
    /// Users' content that waits to be worked on.
    Work,
    /// Users' content that has been worked on.
    Content,
    /// Users' content that people are yet to label or review.
    Evidence,
    /// Events with no content: the trace log, alerts, commands and metrics.
    Trace,
    /// Short-lived counts. The broker sets their timestamps, which reveals its clock.
    Brief,
    /// The latest value of each key, for ever.
    State,
    /// Whatever the user keeps there. thymus neither creates nor checks it.
    Foreign,
}

/// What a service does with a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The service consumes it.
    Read,
    /// The service produces to it.
    Write,
    /// The service consumes it and produces to it.
    ReadWrite,
}

/// A topic that a service needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicSpec {
    /// Its full name.
    pub name: String,
    /// What it holds.
    pub holds: TopicKind,
    /// What the service does with it.
    pub access: Access,
}

impl TopicSpec {
    /// The key that says how long its content is kept, and its value.
    fn content_retention(&self, config: &KafkaConfig) -> (&'static str, Duration) {
        match self.holds {
            TopicKind::Evidence => ("evidence_retention", config.evidence_retention),
            _ => ("content_retention", config.content_retention),
        }
    }

    /// Describes a topic.
    pub fn new(name: String, holds: TopicKind, access: Access) -> Self {
        Self {
            name,
            holds,
            access,
        }
    }

    /// How many partitions it is created with. State has one, so that all replicas see one order.
    pub fn partitions(&self, config: &KafkaConfig) -> u16 {
        if self.holds == TopicKind::State {
            1
        } else {
            config.partitions
        }
    }

    /// The settings that it is created with.
    pub fn settings(&self, config: &KafkaConfig) -> BTreeMap<&'static str, String> {
        let ms = |time: Duration| time.as_millis().to_string();
        // Kafka deletes and compacts only closed segments, which by default stay open for a week.
        let expiring = |retention: Duration| {
            let segment = (retention / 12).max(Duration::from_secs(60));
            [
                ("cleanup.policy", "delete".to_owned()),
                ("retention.ms", ms(retention)),
                ("segment.ms", ms(segment)),
            ]
        };
        match self.holds {
            TopicKind::Work | TopicKind::Content | TopicKind::Evidence => {
                expiring(self.content_retention(config).1)
                    .into_iter()
                    .chain([("max.message.bytes", RECORD_BYTES.to_string())])
                    .collect()
            }
            TopicKind::Trace => expiring(config.trace_retention).into(),
            TopicKind::Brief => expiring(Duration::from_secs(3600))
                .into_iter()
                .chain([(TIMESTAMP_TYPE, BROKER_TIME.to_owned())])
                .collect(),
            TopicKind::Foreign => BTreeMap::new(),
            TopicKind::State => [
                ("cleanup.policy", "compact".to_owned()),
                // A start reads the open segment whole. This is the least that Confluent Cloud takes.
                ("segment.bytes", (50 << 20).to_string()),
                ("segment.ms", ms(Duration::from_secs(3600))),
            ]
            .into(),
        }
    }

    /// The least operations that an ACL must allow the service.
    pub fn operations(&self) -> &'static [&'static str] {
        let all: &[_] = match self.access {
            Access::Read => &["Read", "DescribeConfigs"],
            Access::Write => &["Write", "DescribeConfigs"],
            Access::ReadWrite => &["Read", "Write", "DescribeConfigs"],
        };
        &all[..all.len() - usize::from(self.holds == TopicKind::Foreign)]
    }

    /// What is wrong with an existing topic: the faults that could lose data, then lesser ones.
    pub(crate) fn review(
        &self,
        config: &KafkaConfig,
        partitions: usize,
        actual: &BTreeMap<String, String>,
    ) -> (Vec<String>, Vec<String>) {
        let number = |name: &str| {
            actual
                .get(name)
                .and_then(|value| value.parse::<i64>().ok())
                .unwrap_or(-1)
        };
        let policy = actual
            .get("cleanup.policy")
            .map_or("delete", String::as_str);
        let expires = policy.contains("delete")
            && (number("retention.ms") >= 0 || number("retention.bytes") >= 0);
        let (mut faults, mut warnings) = (Vec::new(), Vec::new());
        match self.holds {
            TopicKind::State if expires => {
                faults.push("it would expire state; set cleanup.policy=compact".to_owned())
            }
            TopicKind::State if partitions != 1 => faults
                .push("state needs exactly one partition; create it again with one".to_owned()),
            TopicKind::State if !policy.contains("compact") => {
                warnings.push(
                    "it grows without end, and so does start-up; set cleanup.policy=compact"
                        .to_owned(),
                );
            }
            TopicKind::Work if policy.contains("compact") => {
                faults.push(
                    "compaction would drop waiting records that share a key; set \
                     cleanup.policy=delete"
                        .to_owned(),
                );
            }
            TopicKind::Work | TopicKind::Content | TopicKind::Evidence => {
                let (key, wanted) = self.content_retention(config);
                let wanted = wanted.as_millis() as i64;
                if !policy.contains("delete") || !(0..=wanted).contains(&number("retention.ms")) {
                    warnings.push(format!(
                        "it keeps users' content longer than kafka.{key}; set \
                         cleanup.policy=delete and retention.ms={wanted}"
                    ));
                }
                if self.access != Access::Read
                    && (0..RECORD_BYTES as i64).contains(&number("max.message.bytes"))
                {
                    warnings.push(format!(
                        "it refuses the largest messages; set max.message.bytes={RECORD_BYTES}"
                    ));
                }
            }
            TopicKind::Brief
                if actual
                    .get(TIMESTAMP_TYPE)
                    .is_some_and(|it| it != BROKER_TIME) =>
            {
                warnings.push(format!(
                    "a clock that is behind Kafka's goes unnoticed; set {TIMESTAMP_TYPE}={BROKER_TIME}"
                ));
            }
            TopicKind::State | TopicKind::Trace | TopicKind::Brief | TopicKind::Foreign => {}
        }
        (faults, warnings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn review(holds: TopicKind, partitions: usize, changes: &[(&str, &str)]) -> (usize, usize) {
        let (spec, config) = (
            TopicSpec::new("t".into(), holds, Access::ReadWrite),
            KafkaConfig::default(),
        );
        let mut actual: BTreeMap<_, _> = spec
            .settings(&config)
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        actual.extend(
            changes
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string())),
        );
        let (faults, warnings) = spec.review(&config, partitions, &actual);
        (faults.len(), warnings.len())
    }

    #[test]
    fn settings_that_lose_data_are_faults_and_others_are_warnings() {
        for holds in [
            TopicKind::Work,
            TopicKind::Content,
            TopicKind::Trace,
            TopicKind::Brief,
            TopicKind::State,
        ] {
            assert_eq!(review(holds, 1, &[]), (0, 0));
        }
        assert_eq!(
            review(
                TopicKind::State,
                1,
                &[
                    ("cleanup.policy", "compact,delete"),
                    ("retention.ms", "1000")
                ]
            ),
            (1, 0)
        );
        assert_eq!(
            review(
                TopicKind::State,
                1,
                &[("cleanup.policy", "delete"), ("retention.bytes", "1000")]
            ),
            (1, 0)
        );
        assert_eq!(
            review(
                TopicKind::State,
                1,
                &[("cleanup.policy", "delete"), ("retention.ms", "-1")]
            ),
            (0, 1)
        );
        assert_eq!(review(TopicKind::State, 3, &[]), (1, 0));
        assert_eq!(
            review(TopicKind::Brief, 3, &[(TIMESTAMP_TYPE, "CreateTime")]),
            (0, 1)
        );
        assert_eq!(
            review(TopicKind::Work, 3, &[("cleanup.policy", "compact")]),
            (1, 0)
        );
        assert_eq!(
            review(
                TopicKind::Content,
                3,
                &[("retention.ms", "-1"), ("max.message.bytes", "1000")]
            ),
            (0, 2)
        );
    }
}
