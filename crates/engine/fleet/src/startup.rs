//! How every service starts.
//!
//! A service first checks its config and opens its ports, so that a mistake fails at once and
//! `/readyz` can say what it waits for. All that needs Kafka follows in [`Startup::connect`].

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use thymus_kafka::{Kafka, TopicSpec, TraceLog, until_ready};
use thymus_runtime::notify::NotificationsConfig;
use thymus_runtime::{Gate, Health, Ports, Runtime};

use crate::Replica;
use crate::tripwire::{Tripwire, TripwireConfig};

/// What a service has before Kafka has answered.
#[derive(Clone)]
pub struct Startup {
    /// What it shares with the other services in its process.
    pub runtime: Runtime,
    /// Its own connection.
    pub kafka: Kafka,
    /// Whether it is ready.
    pub health: Health,
    /// The service's name, which is also that of its config section and its consumer group.
    pub service: &'static str,
    /// The name of this replica, which is new at each start.
    pub replica_name: String,
    /// Where people are told of its events.
    pub notifications: NotificationsConfig,
    gate: Gate,
    trace: Arc<OnceLock<TraceLog>>,
}

impl Startup {
    /// Begins a replica of `service`, which is not ready until [`Self::connect`] has finished.
    pub fn new(runtime: &Runtime, kafka: &Kafka, service: &'static str) -> Self {
        let health = Health::default();
        kafka.report_to(&health);
        Self {
            runtime: runtime.clone(),
            kafka: kafka.clone(),
            gate: health.gate("start", "connecting to Kafka"),
            health,
            service,
            replica_name: thymus_kafka::replica_name(service),
            notifications: NotificationsConfig::default(),
            trace: Arc::default(),
        }
    }

    /// Binds `address` for the service's API, and the next port up for its health.
    pub fn bind(&self, address: SocketAddr) -> Result<Ports> {
        let key = format!("{}.listen", self.service);
        self.runtime.bind(&key, address, &self.health)
    }

    /// This replica's tripwire, which knows no decoy until it has joined the fleet.
    pub fn tripwire(&self, config: &TripwireConfig) -> Result<Arc<Tripwire>> {
        Tripwire::new(self.service, &self.replica_name, config)
    }

    /// In the background, waits for Kafka, prepares `topics`, opens the trace log and runs `rest`.
    /// An error from `rest` stops the process, and is reported under the name `task`.
    pub fn connect<F>(
        &self,
        task: &'static str,
        topics: Vec<TopicSpec>,
        rest: impl FnOnce(Replica) -> F + Send + 'static,
    ) where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let this = self.clone();
        self.runtime.lifecycle.starter(task, async move {
            let (kafka, gate) = (&this.kafka, &this.gate);
            let cluster = until_ready(gate, || kafka.prepare(&topics)).await;
            let open_trace = || TraceLog::open(kafka, this.service, &this.replica_name);
            let trace = until_ready(gate, open_trace).await;
            let replica = Replica {
                kafka: kafka.clone(),
                cluster,
                group: kafka.topics().named(this.service),
                trace: trace.clone(),
                health: this.health.clone(),
                gate: gate.clone(),
            };
            rest(replica).await?;
            let _ = this.trace.set(trace);
            gate.open();
            Ok(())
        });
    }

    /// The trace log, or `None` until the service has started.
    pub fn trace(&self) -> Option<&TraceLog> {
        self.trace.get()
    }
}
