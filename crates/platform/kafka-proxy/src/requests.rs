//! Notes each request, and applies the faults that act before a broker sees it.

use std::net::IpAddr;

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::messages::{
    ApiKey, ConsumerGroupHeartbeatRequest, FetchRequest, HeartbeatRequest, LeaveGroupRequest,
    OffsetCommitRequest, ProduceRequest, RequestHeader,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};
use thymus_faults::{KafkaFaultKind, KafkaRequest};
use tokio::time::Instant;

use crate::batch::Batch;
use crate::connection::broken;
use crate::directory::Client;
use crate::faults::{Decision, Partition};
use crate::frames::{PREFIX, encode};
use crate::head::Head;
use crate::replies::{Answer, Asked};
use crate::{Proxy, limits};

/// The last version that names one member, which every broker has.
const LEAVE_GROUP_VERSION: i16 = 1;
const LEAVING_EPOCH: i32 = -1;

/// What one connection's requests have said so far.
pub struct Requests<'a> {
    proxy: &'a Proxy,
    client: Client,
    is_java: bool,
    groups: Vec<(Client, String)>,
    bare_frames: u8,
    header_bytes: usize,
}

/// Takes the partitions that the proxy answers for out of a request's `$topics`.
macro_rules! withhold {
    ($this:ident, $asked:ident, $topics:expr, $partitions:ident, $index:ident) => {
        for topic in &mut $topics {
            let name = $this.proxy.directory.topic(&topic.name, topic.topic_id);
            topic.$partitions.retain(|it| {
                let code = $asked.decision.answers.get(&(name.clone(), it.$index));
                $asked.answers.extend(code.map(|&code| Answer {
                    name: topic.name.clone(),
                    id: topic.topic_id,
                    partition: it.$index,
                    code,
                }));
                code.is_none()
            });
        }
        $topics.retain(|topic| !topic.$partitions.is_empty());
    };
}

impl<'a> Requests<'a> {
    pub fn new(proxy: &'a Proxy, host: IpAddr) -> Self {
        Self {
            proxy,
            client: Client {
                host,
                id: "".into(),
            },
            is_java: false,
            groups: Vec::new(),
            bare_frames: 0,
            header_bytes: 0,
        }
    }

    /// Reads the start of a frame. It is None for a login's frame that has no header.
    pub fn note(&mut self, head: &[u8]) -> Result<Option<Asked>> {
        if let Some(left) = self.bare_frames.checked_sub(1) {
            self.bare_frames = left;
            return Ok(None);
        }
        let head = Head::parse(head)?;
        let id = head.header.client_id.as_deref().unwrap_or_default();
        if *self.client.id != *id {
            self.client.id = id.into();
        }
        self.is_java |= head.is_java();
        (self.bare_frames, self.header_bytes) = (head.bare_frames(), head.header_bytes);
        if let Some(group) = head.group()
            && self.groups.len() < limits::GROUPS
            && !self.groups.iter().any(|(_, known)| known == group)
        {
            self.proxy.directory.join(&self.client, group);
            self.groups.push((self.client.clone(), group.to_owned()));
        }
        let request = match head.key {
            Some(ApiKey::Produce) => Some(KafkaRequest::Produce),
            Some(ApiKey::Fetch) => Some(KafkaRequest::Fetch),
            Some(ApiKey::OffsetCommit) => Some(KafkaRequest::Commit),
            Some(ApiKey::Heartbeat | ApiKey::ConsumerGroupHeartbeat) => {
                Some(KafkaRequest::Heartbeat)
            }
            _ => None,
        };
        let faults = request.map(|it| self.proxy.faults_for(it, &self.client, head.group()));
        Ok(Some(Asked {
            key: head.key,
            version: head.header.request_api_version,
            id: head.header.correlation_id,
            client: self.client.clone(),
            is_java: self.is_java,
            is_answered: head.is_answered(),
            at: Instant::now(),
            faults: faults.unwrap_or_default(),
            decision: Decision::default(),
            answers: Vec::new(),
            positions: Vec::new(),
            is_evicted: false,
        }))
    }

    /// The frame to send in place of `frame`, which is the one that was noted last.
    pub async fn change(&self, asked: &mut Asked, frame: Bytes) -> Result<Bytes> {
        let start = PREFIX + self.header_bytes;
        let (header, body) = (&frame[PREFIX..start], &mut frame.slice(start..));
        let (key, version, directory) = (asked.key, asked.version, &self.proxy.directory);
        match key {
            Some(ApiKey::Produce) => {
                let mut request = ProduceRequest::decode(body, version)?;
                let mut written = Vec::new();
                for topic in &request.topic_data {
                    let name = directory.topic(&topic.name, topic.topic_id);
                    let partitions = topic.partition_data.iter();
                    written.extend(
                        partitions.map(|it| ((name.clone(), it.index), it.records.clone())),
                    );
                }
                self.throttle(asked, &written).await;
                self.decide(
                    asked,
                    KafkaRequest::Produce,
                    written.into_iter().map(|it| it.0),
                )?;
                withhold!(self, asked, request.topic_data, partition_data, index);
                encode(header, &request, version)
            }
            Some(ApiKey::OffsetCommit) => {
                let mut request = OffsetCommitRequest::decode(body, version)?;
                let committed = request.topics.iter().flat_map(|topic| {
                    let name = directory.topic(&topic.name, topic.topic_id);
                    topic
                        .partitions
                        .iter()
                        .map(move |it| (name.clone(), it.partition_index))
                });
                self.decide(asked, KafkaRequest::Commit, committed)?;
                withhold!(self, asked, request.topics, partitions, partition_index);
                encode(header, &request, version)
            }
            Some(ApiKey::Fetch) => {
                for topic in FetchRequest::decode(body, version)?.topics {
                    let name = directory.topic(&topic.topic, topic.topic_id);
                    let positions = topic.partitions.iter();
                    let positions =
                        positions.map(|it| ((name.clone(), it.partition), it.fetch_offset));
                    asked.positions.extend(positions);
                }
                Ok(frame)
            }
            // The member really leaves, since its group would otherwise wait for it to time out.
            Some(ApiKey::Heartbeat) if evicts(asked) => {
                let beat = HeartbeatRequest::decode(body, version)?;
                let mut header = Vec::new();
                RequestHeader::default()
                    .with_request_api_key(ApiKey::LeaveGroup as i16)
                    .with_request_api_version(LEAVE_GROUP_VERSION)
                    .with_correlation_id(asked.id)
                    .encode(
                        &mut header,
                        LeaveGroupRequest::header_version(LEAVE_GROUP_VERSION),
                    )?;
                let leave = LeaveGroupRequest::default().with_group_id(beat.group_id);
                encode(
                    &header,
                    &leave.with_member_id(beat.member_id),
                    LEAVE_GROUP_VERSION,
                )
            }
            Some(ApiKey::ConsumerGroupHeartbeat) => {
                let mut beat = ConsumerGroupHeartbeatRequest::decode(body, version)?;
                if beat.member_epoch > 0 && evicts(asked) {
                    beat.member_epoch = LEAVING_EPOCH;
                }
                encode(header, &beat, version)
            }
            _ => Ok(frame),
        }
    }

    fn decide(
        &self,
        asked: &mut Asked,
        request: KafkaRequest,
        partitions: impl Iterator<Item = Partition>,
    ) -> Result<()> {
        asked.decision = self
            .proxy
            .decide(&asked.faults, request, &Vec::from_iter(partitions));
        match asked.decision.breaks_before {
            true => Err(broken()),
            false => Ok(()),
        }
    }

    /// Waits until the writes before this one are paid for.
    async fn throttle(&self, asked: &Asked, written: &[(Partition, Option<Bytes>)]) {
        for fault in asked
            .faults
            .iter()
            .filter(|it| it.spec.fault == KafkaFaultKind::Throttle)
        {
            let covered = written
                .iter()
                .filter(|(it, _)| self.proxy.covers(fault, it));
            for batch in covered
                .flat_map(|(_, batches)| batches)
                .flat_map(|it| Batch::all(it))
            {
                while let debt = fault.debt(KafkaRequest::Produce)
                    && !debt.is_zero()
                    && !fault.has_ended()
                {
                    fault.hold(debt).await;
                }
                let bytes = fault
                    .spec
                    .bytes_per_second
                    .and_then(|_| batch.payload_bytes());
                fault.charge(
                    KafkaRequest::Produce,
                    batch.count(),
                    bytes.unwrap_or_default(),
                );
            }
        }
    }
}

fn evicts(asked: &mut Asked) -> bool {
    let member = (asked.client.id.clone(), 0);
    let mut faults = asked.faults.iter();
    asked.is_evicted =
        faults.any(|it| it.picks_request(KafkaRequest::Heartbeat, &member).is_some());
    asked.is_evicted
}

impl Drop for Requests<'_> {
    fn drop(&mut self) {
        for (client, group) in &self.groups {
            self.proxy.directory.leave(client, group);
        }
    }
}
