//! A Kafka proxy that injects faults. A client changes only its bootstrap address.
//!
//! Each broker gets a port of its own (`ports`), which takes its place in every reply
//! (`addresses`). A client's `connection` leads to one broker, so a login passes through as it is.
//! The `faults` in force change `requests` and `replies`; all else is copied as it comes.

mod addresses;
mod batch;
mod compression;
mod connection;
mod copy;
mod directory;
mod faults;
mod fetch;
mod frames;
mod head;
mod large_fetch;
mod limits;
mod ports;
mod replies;
mod requests;
#[cfg(target_os = "linux")]
mod splice;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use thymus_faults::{Counts, KafkaFault, Lease};
use thymus_kafka::Kafka;
use thymus_runtime::Tls;
use tokio::sync::Semaphore;

use self::directory::Directory;
use self::faults::Faults;
pub use self::faults::error_code;
use self::ports::Ports;

/// How a proxy is reached.
pub struct Options {
    /// The address that clients begin at. The brokers get the ports above it.
    pub listen: SocketAddr,
    /// How many ports those may be.
    pub broker_ports: u16,
    /// The host that clients are told, in place of the address that they have connected to.
    pub advertise: Option<String>,
    /// The certificate, if clients use TLS.
    pub tls: Option<Tls>,
    /// No fault touches the topics that begin with one of these.
    pub spared_topics: Vec<String>,
}

/// A running proxy in front of the cluster of a [`Kafka`].
pub struct Proxy {
    options: Options,
    kafka: Kafka,
    ports: Ports,
    directory: Directory,
    faults: Faults,
    connections: Arc<Semaphore>,
    /// A permit is a KiB of the large frames that are held in memory.
    memory: Semaphore,
    /// The same for those that a fault may hold for long, so that they stall no bystander.
    memory_of_faults: Semaphore,
}

impl Proxy {
    /// Opens its first port, and serves until the process ends.
    pub fn start(options: Options, kafka: &Kafka) -> Result<Arc<Self>> {
        let listener = ports::bind(options.listen)?;
        let proxy = Arc::new(Self {
            kafka: kafka.clone(),
            ports: Ports::new(options.broker_ports),
            directory: Directory::default(),
            faults: Faults::default(),
            connections: Arc::new(Semaphore::new(limits::CONNECTIONS)),
            memory: Semaphore::new(limits::HELD_BYTES >> 10),
            memory_of_faults: Semaphore::new(limits::HELD_BYTES >> 10),
            options,
        });
        tokio::spawn(proxy.clone().accept(listener, None));
        tokio::spawn(proxy.clone().follow_brokers());
        Ok(proxy)
    }

    /// Applies the Kafka faults among `leases` that `allows` accepts, and ends all others. It
    /// returns what each has done, and what one that has just ended had done.
    pub fn obey(
        &self,
        leases: &BTreeMap<String, Lease>,
        allows: impl Fn(&KafkaFault) -> bool,
    ) -> Vec<(String, Counts)> {
        self.faults.obey(leases, allows)
    }

    /// Whether no fault may touch `topic`.
    pub fn spares(&self, topic: &str) -> bool {
        let mut spared = self.options.spared_topics.iter();
        spared.any(|start| topic.starts_with(start))
    }

    /// The groups of the connected consumers that have `client_id`, or of all.
    pub fn groups(&self, client_id: Option<&str>) -> Vec<String> {
        self.directory.groups(client_id)
    }
}
