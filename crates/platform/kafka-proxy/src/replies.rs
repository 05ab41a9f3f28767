//! Changes the replies that name a broker, and those that a fault touches.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{
    ApiKey, ApiVersionsResponse, BrokerId, ConsumerGroupHeartbeatResponse, DescribeClusterResponse,
    FetchResponse, FindCoordinatorResponse, HeartbeatResponse, MetadataResponse,
    OffsetCommitResponse, ProduceResponse, ResponseHeader, ShareAcknowledgeResponse,
    ShareFetchResponse, TopicName,
};
use kafka_protocol::protocol::{Decodable, Encodable, StrBytes};
use thymus_faults::KafkaRequest;
use tokio::time::Instant;
use uuid::Uuid;

use crate::addresses::{self, Addresses};
use crate::connection::broken;
use crate::directory::Client;
use crate::faults::{Decision, Fault, Partition};
use crate::fetch::Fetches;
use crate::frames::{PREFIX, encode};
use crate::{Proxy, limits};

/// The requests that faults read. A client is offered no version of them that this build lacks.
const FAULTED: [ApiKey; 3] = [
    ApiKey::OffsetCommit,
    ApiKey::Heartbeat,
    ApiKey::ConsumerGroupHeartbeat,
];

/// A request that awaits its reply.
pub struct Asked {
    pub key: Option<ApiKey>,
    pub version: i16,
    pub id: i32,
    pub client: Client,
    pub is_java: bool,
    pub is_answered: bool,
    pub at: Instant,
    pub faults: Vec<Arc<Fault>>,
    pub decision: Decision,
    /// What the reply must say of the partitions that were taken out of the request.
    pub answers: Vec<Answer>,
    /// The offsets that a fetch asks for.
    pub positions: Vec<(Partition, i64)>,
    /// Whether the request was made into one to leave the group.
    pub is_evicted: bool,
}

pub struct Answer {
    pub name: TopicName,
    pub id: Uuid,
    pub partition: i32,
    pub code: i16,
}

pub enum Handling {
    Copy,
    /// It is copied, with the addresses hidden.
    CopyFetch,
    /// It is read whole, and may be changed.
    Open,
}

pub struct Replies<'a> {
    proxy: &'a Arc<Proxy>,
    /// The proxy, as this client knows it.
    host: StrBytes,
    fetches: Fetches,
}

/// The answers, by their topics.
fn by_topic(answers: &[Answer]) -> HashMap<(&TopicName, Uuid), Vec<&Answer>> {
    let mut topics = HashMap::<_, Vec<_>>::new();
    answers
        .iter()
        .for_each(|it| topics.entry((&it.name, it.id)).or_default().push(it));
    topics
}

/// Adds `$answers` to the `$topics` of a reply.
macro_rules! answer {
    ($answers:expr, $topics:expr, $topic:ident, $partitions:ident, $make:expr) => {
        for ((name, id), answers) in by_topic($answers) {
            let at = $topics
                .iter()
                .position(|it| (&it.name, it.topic_id) == (name, id));
            let at = at.unwrap_or_else(|| {
                $topics.push($topic::default().with_name(name.clone()).with_topic_id(id));
                $topics.len() - 1
            });
            $topics[at]
                .$partitions
                .extend(answers.into_iter().map($make));
        }
    };
}

impl<'a> Replies<'a> {
    pub fn new(proxy: &'a Arc<Proxy>, host: StrBytes) -> Self {
        Self {
            proxy,
            host,
            fetches: Fetches::default(),
        }
    }

    /// What to do with the reply to `asked`, which has begun to arrive.
    pub fn handling(&mut self, asked: &mut Asked, length: usize) -> Handling {
        // A fetch may have waited at the broker since before a fault began or ended.
        if asked.key == Some(ApiKey::Fetch) {
            asked.faults = self
                .proxy
                .faults_for(KafkaRequest::Fetch, &asked.client, None);
            self.fetches.note(asked);
        }
        match asked.key {
            _ if !asked.faults.is_empty() => Handling::Open,
            Some(ApiKey::ApiVersions) => Handling::Open,
            Some(key) if addresses::may_be_in(key, asked.version) => match key {
                ApiKey::Fetch if length > limits::OPENED_FETCH_BYTES => Handling::CopyFetch,
                _ => Handling::Open,
            },
            _ => Handling::Copy,
        }
    }

    /// The frame to send in place of `frame`.
    pub async fn change(&mut self, mut asked: Asked, frame: Bytes) -> Result<Bytes> {
        let (key, version) = (
            asked.key.context("a reply of no known kind")?,
            asked.version,
        );
        if asked.is_evicted {
            return eviction(&asked, key);
        }
        let body = &mut frame.slice(PREFIX..);
        ResponseHeader::decode(body, key.response_header_version(version))?;
        let header = &frame[PREFIX..frame.len() - body.len()];
        let is_faulted = !asked.faults.is_empty();
        macro_rules! readdressed {
            ($reply:expr, $is_changed:expr) => {{
                let mut reply = $reply;
                let is_changed = reply.readdress(self.proxy, &self.host)? || $is_changed;
                is_changed
                    .then(|| encode(header, &reply, version))
                    .transpose()?
            }};
        }
        let changed = match key {
            // A refusal has the form of version 0, and the client then asks again.
            ApiKey::ApiVersions
                if body.starts_with(&[0, 0]) && version <= key.valid_versions().max =>
            {
                Some(encode(header, &known_versions(body, version)?, version)?)
            }
            ApiKey::Metadata => readdressed!(self.metadata(&asked, body)?, true),
            ApiKey::FindCoordinator => {
                readdressed!(FindCoordinatorResponse::decode(body, version)?, false)
            }
            ApiKey::DescribeCluster => {
                readdressed!(DescribeClusterResponse::decode(body, version)?, false)
            }
            ApiKey::ShareFetch => readdressed!(ShareFetchResponse::decode(body, version)?, false),
            ApiKey::ShareAcknowledge => {
                readdressed!(ShareAcknowledgeResponse::decode(body, version)?, false)
            }
            ApiKey::Fetch => {
                let mut reply = FetchResponse::decode(body, version)?;
                if is_faulted {
                    self.fetches
                        .change(self.proxy, &mut asked, &mut reply)
                        .await?;
                }
                readdressed!(reply, is_faulted)
            }
            ApiKey::Produce => {
                let mut reply = ProduceResponse::decode(body, version)?;
                answer!(
                    &asked.answers,
                    reply.responses,
                    TopicProduceResponse,
                    partition_responses,
                    |it| {
                        let refusal = PartitionProduceResponse::default().with_base_offset(-1);
                        refusal.with_index(it.partition).with_error_code(it.code)
                    }
                );
                readdressed!(reply, is_faulted)
            }
            ApiKey::OffsetCommit => {
                let mut reply = OffsetCommitResponse::decode(body, version)?;
                answer!(
                    &asked.answers,
                    reply.topics,
                    OffsetCommitResponseTopic,
                    partitions,
                    |it| {
                        let answer = OffsetCommitResponsePartition::default();
                        answer
                            .with_partition_index(it.partition)
                            .with_error_code(it.code)
                    }
                );
                Some(encode(header, &reply, version)?)
            }
            _ => None,
        };
        // Counted from the request, so that the delays of requests in flight do not add up.
        for (fault, delay) in &asked.decision.delays {
            fault.hold(delay.saturating_sub(asked.at.elapsed())).await;
        }
        match asked.decision.breaks_after {
            true => Err(broken()),
            false => Ok(changed.unwrap_or(frame)),
        }
    }

    fn metadata(&self, asked: &Asked, body: &mut Bytes) -> Result<MetadataResponse> {
        let mut reply = MetadataResponse::decode(body, asked.version)?;
        self.proxy.directory.learn(&reply);
        for (name, number) in self.proxy.leaderless(&asked.client) {
            let topics = reply.topics.iter_mut();
            let topics =
                topics.filter(|it| it.name.as_ref().is_some_and(|it| it.as_str() == &*name));
            for partition in topics.flat_map(|topic| &mut topic.partitions) {
                if partition.partition_index == number {
                    partition.error_code = ResponseError::LeaderNotAvailable.code();
                    partition.leader_id = BrokerId(-1);
                }
            }
        }
        Ok(reply)
    }
}

/// A broker's versions, without those that the proxy would have to read and cannot.
fn known_versions(body: &mut Bytes, version: i16) -> Result<ApiVersionsResponse> {
    let mut reply = ApiVersionsResponse::decode(body, version)?;
    for offer in &mut reply.api_keys {
        if let Ok(key) = ApiKey::try_from(offer.api_key)
            && (FAULTED.contains(&key) || addresses::may_be_in(key, i16::MAX))
        {
            offer.max_version = offer.max_version.min(key.valid_versions().max);
        }
    }
    Ok(reply)
}

/// The reply to the heartbeat of a member that its group no longer knows.
fn eviction(asked: &Asked, key: ApiKey) -> Result<Bytes> {
    let (code, version, mut header) = (
        ResponseError::UnknownMemberId.code(),
        asked.version,
        Vec::new(),
    );
    ResponseHeader::default()
        .with_correlation_id(asked.id)
        .encode(&mut header, key.response_header_version(version))?;
    match key {
        ApiKey::Heartbeat => encode(
            &header,
            &HeartbeatResponse::default().with_error_code(code),
            version,
        ),
        _ => encode(
            &header,
            &ConsumerGroupHeartbeatResponse::default().with_error_code(code),
            version,
        ),
    }
}
