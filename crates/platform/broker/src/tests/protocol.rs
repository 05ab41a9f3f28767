use std::time::Duration;

use kafka_protocol::ResponseError::*;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use tokio::time::{Instant, timeout};

use super::*;
use crate::connection::read_request;

/// A request of every kind, in every version that is served.
fn samples() -> Vec<Vec<u8>> {
    let (mut frames, name) = (Vec::new(), || TopicName(text("tasks")));
    let (group, one) = (|| GroupId(text("g")), || Some(text("one")));
    // Each version gets those of the requests that it can hold.
    macro_rules! add {
        ($($key:ident: $($request:expr),+;)+) => {$(
            let mut served = api::SERVED.into_iter();
            for version in served.find(|(key, _)| *key == ApiKey::$key).unwrap().1 {
                let before = frames.len();
                $(frames.extend(frame(&$request, version));)+
                assert!(frames.len() > before, "{:?} {version}", ApiKey::$key);
            }
        )+};
    }
    add! {
        Produce: produce_request("tasks", batch([record("a", Some(b"value"))])),
            produce_request("missing", Bytes::new());
        Fetch: fetch_request("tasks", 0, 10), fetch_request("missing", 0, 10);
        ListOffsets: ListOffsetsRequest::default().with_topics(vec![
            list_offsets_request::ListOffsetsTopic::default()
                .with_name(name())
                .with_partitions(vec![Default::default()])
        ]);
        Metadata: MetadataRequest::default().with_topics(Some(vec![
            MetadataRequestTopic::default().with_name(Some(name())),
            MetadataRequestTopic::default(),
        ]));
        OffsetCommit: commit_request("tasks", 1, "metadata");
        OffsetFetch: OffsetFetchRequest::default().with_group_id(group()).with_topics(Some(vec![
            offset_fetch_request::OffsetFetchRequestTopic::default()
                .with_name(name())
                .with_partition_indexes(vec![0, 1])
        ]));
        FindCoordinator: FindCoordinatorRequest::default(),
            FindCoordinatorRequest::default().with_key_type(1),
            FindCoordinatorRequest::default().with_coordinator_keys(vec![text("g")]);
        JoinGroup: join_request(""), join_request("unknown"),
            join_request("").with_group_instance_id(one());
        Heartbeat: HeartbeatRequest::default().with_group_id(group());
        SyncGroup: SyncGroupRequest::default().with_group_id(group());
        DescribeGroups: DescribeGroupsRequest::default()
            .with_groups(vec![group(), GroupId::default()]);
        ListGroups: ListGroupsRequest::default();
        LeaveGroup: LeaveGroupRequest::default().with_group_id(group()),
            LeaveGroupRequest::default().with_group_id(group()).with_members(vec![
                leave_group_request::MemberIdentity::default().with_group_instance_id(one())
            ]);
        ApiVersions: ApiVersionsRequest::default();
        CreateTopics: CreateTopicsRequest::default().with_topics(vec![
            create_topics_request::CreatableTopic::default()
                .with_name(text("new").into())
                .with_num_partitions(2)
                .with_configs(vec![Default::default()])
        ]);
        DeleteRecords: DeleteRecordsRequest::default().with_topics(vec![
            delete_records_request::DeleteRecordsTopic::default()
                .with_name(name())
                .with_partitions(vec![Default::default()])
        ]);
        InitProducerId: InitProducerIdRequest::default(),
            InitProducerIdRequest::default().with_transactional_id(None);
        DescribeConfigs: DescribeConfigsRequest::default().with_resources(vec![
            describe_configs_request::DescribeConfigsResource::default()
                .with_resource_type(2)
                .with_resource_name(text("tasks"))
        ]);
        IncrementalAlterConfigs: IncrementalAlterConfigsRequest::default().with_resources(vec![
            incremental_alter_configs_request::AlterConfigsResource::default()
                .with_resource_type(2)
                .with_resource_name(text("tasks"))
                .with_configs(vec![Default::default()])
        ]);
        CreatePartitions: CreatePartitionsRequest::default().with_topics(vec![
            create_partitions_request::CreatePartitionsTopic::default()
                .with_name(name())
                .with_count(2)
        ]);
        DeleteGroups: DeleteGroupsRequest::default().with_groups_names(vec![group()]);
        DescribeCluster: DescribeClusterRequest::default();
        DeleteTopics: DeleteTopicsRequest::default().with_topic_names(vec![name()]),
            DeleteTopicsRequest::default().with_topics(vec![Default::default()]);
    }
    frames
}

#[tokio::test(start_paused = true)]
async fn every_version_that_is_offered_is_answered() {
    let (broker, mut keys) = (broker(SMALL), std::collections::BTreeSet::new());
    for sample in samples() {
        let start = sample[..4].to_vec();
        let answer = tokio::select! {
            answer = api::answer(&broker, PEER, sample.into()) => answer,
            () = broker.keep_time() => unreachable!(),
        };
        assert!(matches!(answer, Ok(Some(_))), "{start:?}: {answer:?}");
        keys.insert(start[1]);
    }
    assert_eq!(keys.len(), api::SERVED.len());
}

#[tokio::test]
async fn a_client_that_is_too_new_is_told_the_versions_in_the_oldest_form() {
    let request = Bytes::from_static(b"\0\x12\0\x63\0\0\0\x07 the rest has an unknown form");
    let answer = api::answer(&broker(SMALL), PEER, request).await;
    let answer: ApiVersionsResponse = unframe(answer.unwrap().unwrap(), 0);
    assert_eq!(answer.error_code, UnsupportedVersion.code());
    assert_eq!(answer.api_keys.len(), api::SERVED.len());
}

#[tokio::test]
async fn a_topic_is_made_on_first_use_only_if_the_client_allows_it() {
    let broker = broker(SMALL);
    for (name, allows, error, partitions) in [
        ("orders", false, UnknownTopicOrPartition.code(), 0),
        ("orders", true, 0, 4),
        ("a b", true, InvalidTopicException.code(), 0),
    ] {
        let topic = MetadataRequestTopic::default().with_name(Some(text(name).into()));
        let request = MetadataRequest::default()
            .with_topics(Some(vec![topic]))
            .with_allow_auto_topic_creation(allows);
        let topic = &ask(&broker, request).await.topics[0];
        assert_eq!(
            (topic.error_code, topic.partitions.len()),
            (error, partitions)
        );
        assert_eq!(topic.topic_id.is_nil(), error != 0);
    }
}

#[tokio::test]
async fn a_request_over_its_limit_is_refused_before_it_is_read() {
    let start = |length: u32, key: u8| [&length.to_be_bytes()[..], &[0, key]].concat();
    for (sent, is_refused) in [
        (start(16 << 20, 0), false),
        (start((16 << 20) + 1, 0), true),
        (start(1 << 20, 3), false),
        (start((1 << 20) + 1, 3), true),
        (start(1, 3), true),
        (b"POST / HTTP/1.1".to_vec(), true),
    ] {
        let error = read_request(&mut &sent[..]).await.unwrap_err();
        assert_eq!(error.to_string().contains("limit"), is_refused, "{error}");
    }
}

#[test]
fn damaged_requests_never_panic_or_stop_the_broker() {
    let samples = samples();
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0x7f), Just(0x80), Just(0xff)];
    let damage = vec((any::<Index>(), byte, 1..6usize), 0..3);
    let requests = vec((any::<Index>(), damage, any::<Option<Index>>()), 1..60);
    proptest!(thymus_seeded::config(2), |(requests in requests)| {
        paused().block_on(async {
            let broker = broker(SMALL);
            for (sample, damage, cut) in requests {
                let mut request = sample.get(&samples).clone();
                for (at, byte, run) in damage {
                    let at = at.index(request.len());
                    request.iter_mut().skip(at).take(run).for_each(|old| *old = byte);
                }
                // Few are cut short, since none of those gets far.
                let cut = cut.map(|cut| cut.index(request.len() * 4));
                request.truncate(cut.unwrap_or(usize::MAX));
                let answer = api::answer(&broker, PEER, request.into());
                let _ = timeout(Duration::from_secs(20), answer).await;
                broker.state.lock().groups.expire(Instant::now());
            }
            assert_eq!(produce(&broker, "parked", batch([record("a", None)])).await, Ok(0));
        });
    });
}

proptest! {
    #![proptest_config(thymus_seeded::config_for(2000, 3))]

    /// A damaged batch with a checksum that fits gets past the header's check.
    #[test]
    fn a_damaged_batch_is_refused_or_takes_the_offsets_that_it_claims(
        damage in vec((any::<Index>(), any::<u8>()), 1..4),
    ) {
        let mut sent = batch([record("a", Some(b"value")), record("b", None)]).to_vec();
        for (at, byte) in damage {
            *at.get_mut(&mut sent) = byte;
        }
thymus_record_batch::set_checksum(&mut sent);
        paused().block_on(async {
            let broker = broker(SMALL);
            let stored = produce(&broker, "state", sent.into()).await;
            let next = produce(&broker, "state", batch([record("a", None)])).await;
            assert_eq!(next, Ok(if stored.is_ok() { 2 } else { 0 }));
        });
    }
}
