//! The runs' reports, and what replicas say of their hits. Each key has one writer while its run lives.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use thymus_faults::Counts;
use thymus_kafka::{Cluster, Fold, Kafka, StateLog, Topics};

use crate::{Report, Verdict};

pub(crate) fn topic(topics: &Topics) -> String {
    topics.named("internal.chaos.runs")
}

/// The last value of each key of a state topic.
pub(crate) struct Latest<T> {
    pub log: StateLog,
    values: Arc<Values<T>>,
}

struct Values<T>(Mutex<BTreeMap<String, T>>);

impl<T: DeserializeOwned + Send + 'static> Fold for Values<T> {
    fn apply(&self, key: &[u8], value: Option<&[u8]>) {
        match thymus_fleet::read(key, value) {
            Some((key, Some(value))) => _ = self.0.lock().insert(key.to_owned(), value),
            Some((key, None)) => _ = self.0.lock().remove(key),
            None => {}
        }
    }
}

impl<T: Clone + DeserializeOwned + Send + 'static> Latest<T> {
    async fn follow(kafka: &Kafka, cluster: &Cluster, group: &str, topic: String) -> Result<Self> {
        let values = Arc::new(Values(Mutex::default()));
        Ok(Self {
            log: StateLog::follow(kafka, cluster, group, topic, values.clone()).await?,
            values,
        })
    }

    /// Those that pass `test`, with their keys.
    pub fn those(&self, test: impl Fn(&str, &T) -> bool) -> Vec<(String, T)> {
        self.values
            .0
            .lock()
            .iter()
            .filter(|(key, value)| test(key, value))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }
}

pub(crate) struct Journal {
    /// By the run's id.
    pub runs: Latest<Report>,
    /// By `RUN/STEP/REPLICA`.
    pub hits: Latest<Counts>,
}

impl Journal {
    pub async fn follow(kafka: &Kafka, cluster: &Cluster, group: &str) -> Result<Self> {
        let hits = Latest::follow(
            kafka,
            cluster,
            group,
            thymus_fleet::chaos::hits_topic(kafka.topics()),
        );
        let (runs, hits) = tokio::try_join!(
            Latest::follow(kafka, cluster, group, topic(kafka.topics())),
            hits
        )?;
        Ok(Self { runs, hits })
    }

    pub async fn write(&self, report: &Report) -> Result<()> {
        Ok(self
            .runs
            .log
            .write(report.id.as_bytes(), Some(&serde_json::to_vec(report)?))
            .await?)
    }

    pub fn get(&self, id: &str) -> Option<Report> {
        self.runs.values.0.lock().get(id).cloned()
    }

    /// Those that are running, or `all`, oldest first.
    pub fn reports(&self, all: bool) -> Vec<Report> {
        let mut reports: Vec<_> = self
            .runs
            .those(|_, report| all || report.verdict == Verdict::Running)
            .into_iter()
            .map(|(_, report)| report)
            .collect();
        reports.sort_by_key(|report| report.started_at);
        reports
    }

    /// What the lease with this key has done on all replicas together, or `None` if none has taken it up.
    pub fn counts(&self, lease: &str) -> Option<Counts> {
        let of_replicas = self.hits.those(|key, _| {
            key.strip_prefix(lease)
                .is_some_and(|rest| rest.starts_with('/'))
        });
        of_replicas
            .into_iter()
            .map(|(_, counts)| counts)
            .reduce(|mut all, one| {
                all.agents.extend(
                    one.agents
                        .into_iter()
                        .take(64_usize.saturating_sub(all.agents.len())),
                );
                Counts {
                    seen: all.seen.saturating_add(one.seen),
                    hit: all.hit.saturating_add(one.hit),
                    agents: all.agents,
                    ended: all.ended && one.ended,
                }
            })
    }
}
