//! How far consumer groups are behind, seen from outside them.

use std::collections::HashMap;

use anyhow::Result;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use crate::Kafka;
use crate::admin::PATIENCE;
use crate::client::{Reporter, creation_error};

/// Each group takes a client, with its threads and connections.
pub const MOST_GROUPS: usize = 64;

/// Reads groups' commits. It joins no group and commits nothing. Every call blocks.
pub struct GroupLags {
    kafka: Kafka,
    clients: HashMap<String, BaseConsumer<Reporter>>,
}

impl GroupLags {
    /// Connects to nothing yet.
    pub fn new(kafka: &Kafka) -> Self {
        Self {
            kafka: kafka.clone(),
            clients: HashMap::new(),
        }
    }

    /// The consumer groups that this client may see, by name.
    pub fn groups(&self) -> Result<Vec<String>> {
        let list = self
            .kafka
            .producer()
            .client()
            .fetch_group_list(None, PATIENCE)?;
        let mut names: Vec<_> = list
            .groups()
            .iter()
            .map(|group| group.name().to_owned())
            .collect();
        names.sort();
        Ok(names)
    }

    /// The records that each of the first [`MOST_GROUPS`] has yet to commit, in the topics where it
    /// has committed any. A group with no commit, or that cannot be read, is left out.
    pub fn measure(&mut self, groups: &[String]) -> Result<Vec<(String, i64)>> {
        let groups = &groups[..groups.len().min(MOST_GROUPS)];
        self.clients.retain(|group, _| groups.contains(group));
        let mut partitions = TopicPartitionList::new();
        for topic in self
            .kafka
            .producer()
            .client()
            .fetch_metadata(None, PATIENCE)?
            .topics()
        {
            for partition in topic.partitions() {
                partitions.add_partition(topic.name(), partition.id());
            }
        }
        let mut lags = Vec::new();
        for group in groups {
            match self.lag(group, partitions.clone()) {
                Ok(lag) => lags.extend(lag.map(|lag| (group.clone(), lag))),
                Err(error) => self
                    .kafka
                    .settings
                    .reporter
                    .complain(&format!("cannot read the lag of {group}: {error}")),
            }
        }
        Ok(lags)
    }

    fn lag(&mut self, group: &str, partitions: TopicPartitionList) -> Result<Option<i64>> {
        let settings = &self.kafka.settings;
        if !self.clients.contains_key(group) {
            let config = settings.consumer(group, false, &[("enable.auto.commit", "false")]);
            let client = config
                .create_with_context(settings.reporter.clone())
                .map_err(creation_error)?;
            self.clients.insert(group.to_owned(), client);
        }
        let client = &self.clients[group];
        // Its errors would otherwise pile up unread.
        while client.poll(std::time::Duration::ZERO).is_some() {}
        let committed = client
            .committed_offsets(partitions, PATIENCE)?
            .to_topic_map();
        let is_used = |topic: &str| {
            committed
                .iter()
                .any(|((name, _), offset)| name == topic && matches!(offset, Offset::Offset(_)))
        };
        let mut lag = None;
        for ((topic, partition), offset) in
            committed.iter().filter(|((topic, _), _)| is_used(topic))
        {
            let (low, high) = self
                .kafka
                .producer()
                .client()
                .fetch_watermarks(topic, *partition, PATIENCE)?;
            *lag.get_or_insert(0) += (high - offset.to_raw().unwrap_or(0).max(low)).max(0);
        }
        Ok(lag)
    }
}
