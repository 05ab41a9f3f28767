//! The in-memory broker of `thymus dev`: librdkafka's mock cluster, behind a fixed port.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use rdkafka::mocking::MockCluster;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use crate::{KafkaConfig, TopicSpec};

/// Past this, the in-memory broker drops a partition's oldest records.
pub const IN_MEMORY_PARTITION_BYTES: usize = 5 << 20;

/// Starts a broker that has `topics`, for clients that bootstrap from `address`. It is for trying
/// things: it keeps nothing on disk, and lasts as long as the process.
pub async fn start_in_memory_broker(
    address: SocketAddr,
    config: &KafkaConfig,
    topics: &[TopicSpec],
) -> Result<()> {
    ensure!(
        address.ip().is_loopback(),
        "the in-memory broker has no authentication, so it listens on loopback only"
    );
    let listener = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}; if Kafka runs there, use it with `--kafka {address}`, or else move this broker with --broker-listen")
        })?;
    let topics: Vec<_> = topics
        .iter()
        .map(|spec| (spec.name.clone(), spec.partitions(config)))
        .collect();
    let (report, started) = oneshot::channel();
    // The mock cannot move between threads.
    std::thread::spawn(move || {
        let cluster = MockCluster::new(1).and_then(|cluster| {
            topics.iter().try_for_each(|(name, partitions)| {
                cluster.create_topic(name, (*partitions).into(), 1)
            })?;
            Ok(cluster)
        });
        let _ = report.send(
            cluster
                .as_ref()
                .map(MockCluster::bootstrap_servers)
                .map_err(Clone::clone),
        );
        // Its clients are still connected when the process ends, so it is never taken down.
        std::mem::forget(cluster);
    });
    tokio::spawn(forward(
        listener,
        started
            .await?
            .context("cannot start the in-memory broker")?,
    ));
    Ok(())
}

/// The mock picks its own port. Clients need this only to learn it.
async fn forward(listener: TcpListener, broker: String) {
    while let Ok((mut client, _)) = listener.accept().await {
        let broker = broker.clone();
        tokio::spawn(async move {
            let mut broker = TcpStream::connect(broker).await?;
            client.set_nodelay(true)?;
            broker.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut client, &mut broker).await
        });
    }
}
