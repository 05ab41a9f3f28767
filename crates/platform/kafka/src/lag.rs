//! How far consumer groups are behind, seen from outside them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use crate::Kafka;
use crate::admin::MAX_WAIT;
use crate::error_log::ErrorLog;

/// The most groups to measure. Each needs a client, with its threads and connections.
pub const MOST_GROUPS: usize = 64;

/// A group's position in one partition.
#[derive(Clone, Debug)]
pub struct GroupPosition {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The first record that it has not committed.
    pub next: i64,
    /// Whether it has ever committed there.
    pub has_committed: bool,
    /// The offset that the next record will get.
    pub end: i64,
}

impl GroupPosition {
    /// How many records the group has yet to commit.
    pub fn lag(&self) -> i64 {
        (self.end - self.next).max(0)
    }
}

/// Reads groups' commits. It joins no group and commits nothing. Every call blocks.
pub struct GroupLags {
    kafka: Kafka,
    clients: HashMap<String, Arc<BaseConsumer<ErrorLog>>>,
}

impl GroupLags {
    /// Creates the reader without connecting.
    pub fn new(kafka: &Kafka) -> Self {
        Self {
            kafka: kafka.clone(),
            clients: HashMap::new(),
        }
    }

    /// The consumer groups that this client may see, by name.
    pub fn groups(&self) -> Result<Vec<String>> {
        self.groups_with(None)
    }

    /// The groups that have a member with `client_id`, or all groups if none is given.
    pub fn groups_with(&self, client_id: Option<&str>) -> Result<Vec<String>> {
        let list = self
            .kafka
            .producer()
            .client()
            .fetch_group_list(None, MAX_WAIT)?;
        let groups = list.groups().iter().filter(|group| {
            client_id.is_none_or(|id| {
                group
                    .members()
                    .iter()
                    .any(|member| member.client_id() == id)
            })
        });
        let mut names: Vec<_> = groups.map(|group| group.name().to_owned()).collect();
        names.sort();
        Ok(names)
    }

    /// The records that each of the first [`MOST_GROUPS`] has yet to commit, in the topics where it
    /// has committed any. A group with no commit, or that cannot be read, is left out.
    pub fn measure(&mut self, groups: &[String]) -> Result<Vec<(String, i64)>> {
        let groups = &groups[..groups.len().min(MOST_GROUPS)];
        self.clients.retain(|group, _| groups.contains(group));
        let (partitions, mut lags) = (self.partitions(None)?, Vec::new());
        for group in groups {
            match self.positions_in(group, partitions.clone(), false) {
                Ok(all) if all.is_empty() => {}
                Ok(all) => lags.push((group.clone(), all.iter().map(GroupPosition::lag).sum())),
                Err(error) => self
                    .kafka
                    .settings
                    .reporter
                    .complain(&format!("cannot read the lag of {group}: {error}")),
            }
        }
        Ok(lags)
    }

    /// The position of `group` in each partition of `topic`, or by default of every topic where it
    /// has committed.
    pub fn positions(&mut self, group: &str, topic: Option<&str>) -> Result<Vec<GroupPosition>> {
        if self.clients.len() >= MOST_GROUPS {
            self.clients.retain(|known, _| known == group);
        }
        self.positions_in(group, self.partitions(topic)?, topic.is_some())
    }

    fn partitions(&self, topic: Option<&str>) -> Result<TopicPartitionList> {
        let mut partitions = TopicPartitionList::new();
        for topic in self
            .kafka
            .producer()
            .client()
            .fetch_metadata(topic, MAX_WAIT)?
            .topics()
        {
            for partition in topic.partitions() {
                partitions.add_partition(topic.name(), partition.id());
            }
        }
        Ok(partitions)
    }

    fn positions_in(
        &mut self,
        group: &str,
        partitions: TopicPartitionList,
        in_all: bool,
    ) -> Result<Vec<GroupPosition>> {
        let settings = &self.kafka.settings;
        if !self.clients.contains_key(group) {
            let client = settings.reader(group, &[])?;
            self.clients.insert(group.to_owned(), client);
        }
        let client = &self.clients[group];
        // Its errors would otherwise pile up unread.
        while client.poll(std::time::Duration::ZERO).is_some() {}
        let committed = client
            .committed_offsets(partitions, MAX_WAIT)?
            .to_topic_map();
        let has_committed = |offset: &Offset| matches!(offset, Offset::Offset(_));
        let used: HashSet<_> = committed
            .iter()
            .filter(|(_, offset)| in_all || has_committed(offset))
            .map(|((topic, _), _)| topic)
            .collect();
        let mut all = Vec::new();
        for ((topic, partition), offset) in committed
            .iter()
            .filter(|((topic, _), _)| used.contains(topic))
        {
            let (low, end) = self
                .kafka
                .producer()
                .watermarks(topic, *partition, MAX_WAIT)?;
            all.push(GroupPosition {
                topic: topic.clone(),
                partition: *partition,
                next: offset.to_raw().unwrap_or(0).max(low),
                has_committed: has_committed(offset),
                end,
            });
        }
        Ok(all)
    }
}
