//! A broker that hangs, and so closes no connection, is given up on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use thymus_kafka::{Access, Fold, Holds, Kafka, KafkaConfig, RegistryConfig, StateLog, TopicSpec};
use thymus_service::{Lifecycle, ShutdownConfig};
use thymus_testbed::Brokers;
use tokio::sync::watch;

const TOPIC: &str = "thymus.internal.test";
/// Under the minute that librdkafka waits by default, and far above what it takes.
const LIMIT: Duration = Duration::from_secs(55);

struct Latest(watch::Sender<Vec<u8>>);

impl Fold for Latest {
    fn apply(&self, key: &[u8], _: Option<&[u8]>) {
        self.0.send_replace(key.to_vec());
    }
}

#[test]
fn state_is_written_and_read_while_its_former_leader_hangs() {
    let (_turn, cluster) = (crate::turn(), Brokers::start().unwrap());
    let config = KafkaConfig {
        bootstrap_servers: cluster.bootstrap(),
        replication_factor: Some(3),
        ..KafkaConfig::default()
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let is_read = runtime.block_on(async {
        let kafka = Kafka::new(
            &config,
            &RegistryConfig::default(),
            &Lifecycle::new(&ShutdownConfig::default()),
        )
        .unwrap();
        let (fold, mut latest) = watch::channel(Vec::new());
        let (fold, began) = (Arc::new(Latest(fold)), Instant::now());
        let follow = async || {
            let known = kafka
                .prepare(&[TopicSpec::new(
                    TOPIC.to_owned(),
                    Holds::State,
                    Access::ReadWrite,
                )])
                .await?;
            StateLog::follow(&kafka, &known, "tests", TOPIC.to_owned(), fold.clone()).await
        };
        let log = loop {
            match follow().await {
                Ok(log) => break log,
                Err(error) => assert!(began.elapsed() < LIMIT * 3, "{error:#}"),
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        };
        let mut pass = async |key: &[u8]| {
            log.write(key, Some(b"{}")).await.unwrap();
            latest.wait_for(|latest| latest == key).await.unwrap();
        };
        pass(b"before").await;
        cluster.brokers[leader(&cluster) - 1]
            .process()
            .signal("STOP")
            .unwrap();
        tokio::time::timeout(LIMIT, pass(b"after")).await.is_ok()
    });
    runtime.shutdown_background();
    assert!(is_read, "no record got through within {LIMIT:?}");
}

/// The id of the broker that leads the topic, from 1.
fn leader(cluster: &Brokers) -> usize {
    let client: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", cluster.bootstrap())
        .create()
        .unwrap();
    let mut leader = None;
    thymus_testbed::wait_until("the topic's leader", LIMIT, || {
        let metadata = client
            .fetch_metadata(Some(TOPIC), Duration::from_secs(5))
            .ok();
        leader = metadata.and_then(|all| {
            usize::try_from(all.topics().first()?.partitions().first()?.leader()).ok()
        });
        leader.is_some()
    })
    .unwrap();
    leader.unwrap()
}
