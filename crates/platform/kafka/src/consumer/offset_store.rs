//! Reads and writes a group's offsets without being a member of it, which librdkafka cannot do.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{
    FindCoordinatorRequest, GroupId, OffsetCommitRequest, OffsetFetchRequest, TopicName,
};
use kafka_protocol::protocol::{Request, StrBytes};

use super::assignment::Partition;
use crate::settings::Settings;
use crate::wire::Wire;

/// A blocking client for a group's offsets.
pub(super) struct OffsetStore {
    settings: Arc<Settings>,
    /// The bootstrap brokers. A hung one still accepts connections, so it is moved to the back.
    brokers: Vec<String>,
    /// A connection to the coordinator of each group that has been used.
    coordinators: HashMap<String, Wire>,
}

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

impl OffsetStore {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            brokers: settings
                .config
                .bootstrap_servers
                .split(',')
                .map(str::to_owned)
                .collect(),
            settings,
            coordinators: HashMap::new(),
        }
    }

    pub fn disconnect(&mut self) {
        self.coordinators.clear();
    }

    /// The group's offset, which is -1 if it has none, and the metadata.
    pub fn fetch(&mut self, group: &str, partition: &Partition) -> Result<(i64, String)> {
        let topic = OffsetFetchRequestTopic::default()
            .with_name(TopicName(text(&partition.topic)))
            .with_partition_indexes(vec![partition.number]);
        let request = OffsetFetchRequest::default()
            .with_group_id(GroupId(text(group)))
            .with_topics(Some(vec![topic]));
        let answer = self.ask(group, &request, 5)?;
        self.check(group, answer.error_code)?;
        let mut all = answer.topics.iter().flat_map(|topic| &topic.partitions);
        let stored = all.next().context("the answer names no partition")?;
        self.check(group, stored.error_code)?;
        let metadata = stored.metadata.as_deref().unwrap_or_default();
        Ok((stored.committed_offset, metadata.to_owned()))
    }

    /// Commits an offset. Kafka accepts this only while the group has no members.
    pub fn commit(
        &mut self,
        group: &str,
        partition: &Partition,
        offset: i64,
        metadata: &str,
    ) -> Result<()> {
        let commit = OffsetCommitRequestPartition::default()
            .with_partition_index(partition.number)
            .with_committed_offset(offset)
            .with_committed_metadata(Some(text(metadata)));
        let topic = OffsetCommitRequestTopic::default()
            .with_name(TopicName(text(&partition.topic)))
            .with_partitions(vec![commit]);
        let request = OffsetCommitRequest::default()
            .with_group_id(GroupId(text(group)))
            .with_topics(vec![topic]);
        let answer = self.ask(group, &request, 7)?;
        let mut all = answer.topics.iter().flat_map(|topic| &topic.partitions);
        all.try_for_each(|stored| self.check(group, stored.error_code))
    }

    /// After any error the coordinator is looked up again, since it may have moved.
    fn check(&mut self, group: &str, code: i16) -> Result<()> {
        let Some(error) = ResponseError::try_from_code(code) else {
            return Ok(());
        };
        self.coordinators.remove(group);
        Err(error).with_context(|| format!("the group {group}"))
    }

    fn ask<R: Request>(&mut self, group: &str, request: &R, version: i16) -> Result<R::Response> {
        let mut wire = match self.coordinators.remove(group) {
            Some(wire) => wire,
            None => self.connect(group)?,
        };
        let answer = wire.ask(request, version)?;
        self.coordinators.insert(group.to_owned(), wire);
        Ok(answer)
    }

    fn connect(&mut self, group: &str) -> Result<Wire> {
        let settings = &self.settings;
        let request = FindCoordinatorRequest::default().with_key(text(group));
        let found = Wire::open(&self.brokers.join(","), settings)
            .and_then(|mut wire| wire.ask(&request, 2))
            .inspect_err(|_| self.brokers.rotate_left(1))?;
        ensure!(
            found.error_code == 0,
            "the group {group} has no coordinator"
        );
        Wire::open(&format!("{}:{}", &*found.host, found.port), settings)
    }
}
