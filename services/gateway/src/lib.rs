//! The gateway: a proxy that puts a breaker around every tool call.
//!
//! `front` tells a tool call from a call to the gateway itself, and hands it to the pipeline.
//! `ask` serves breakers to callers whose calls cannot pass through here.
//! `sandbox` answers an agent that has not been promoted, and `autonomy` holds back or reports what an enrolled one does.

mod ask;
mod autonomy;
mod caller;
mod config;
mod cut;
mod front;
mod grpc;
mod rest;
mod sandbox;

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use arc_swap::ArcSwap;
use thymus_breaker::{Breakers, Tuning};
use thymus_faults::{Faults, OptIn};
use thymus_kafka::{Access, Holds, Kafka, TopicSpec, Topics, TraceLog, until_ready};
use thymus_pipeline::Components;
use thymus_pulse::Tally;
use thymus_service::auth::Auth;
use thymus_service::{Gate, Health, Runtime};
use thymus_tripwire::{Tripwire, TripwireConfig};

pub use self::config::GatewayConfig;
use self::config::Restraints;
use thymus_fleet::trust::Trust;

/// What the doors share.
struct Gateway {
    auth: Auth,
    components: ArcSwap<Components>,
    breakers: Arc<Breakers>,
    tuning: Tuning,
    tripwire: Arc<Tripwire>,
    faults: Arc<Faults>,
    tally: Arc<Tally>,
    restraints: ArcSwap<Restraints>,
    /// Set before `trace`.
    trust: OnceLock<Trust>,
    /// Set once the fleet's state is read. Until then an open breaker, a halt or a lockdown could be missed, so nothing passes.
    trace: OnceLock<TraceLog>,
}

/// A running gateway.
#[derive(Clone)]
pub struct Service {
    /// Whether it is ready.
    pub health: Health,
    gateway: Arc<Gateway>,
}

/// The consumer group that ACLs must allow it. It never joins it.
pub fn group(topics: &Topics) -> String {
    topics.named("gateway")
}

/// Every topic that the gateway uses.
pub fn topics(topics: &Topics, chaos: &OptIn) -> Vec<TopicSpec> {
    let trace = TopicSpec::new(topics.trace(), Holds::Trace, Access::Write);
    [trace, thymus_fleet::pulse::topic(topics, Access::Write)]
        .into_iter()
        .chain(thymus_fleet::topics(topics))
        .chain(thymus_fleet::trust::topics(topics, false))
        .chain(thymus_tripwire::topics(topics, false))
        .chain(thymus_fleet::chaos::topics(topics, "gateway", chaos))
        .collect()
}

impl Service {
    /// Checks the config and opens the ports. The gateway becomes ready once Kafka is there.
    pub fn start(
        runtime: &Runtime,
        kafka: &Kafka,
        config: &GatewayConfig,
        tuning: Tuning,
        tripwire: &TripwireConfig,
        chaos: &OptIn,
    ) -> Result<Self> {
        let replica = thymus_kafka::replica_name("gateway");
        let gateway = Arc::new(Gateway {
            auth: runtime.auth.clone(),
            components: ArcSwap::default(),
            breakers: Breakers::new(&replica),
            tuning,
            tripwire: Tripwire::new("gateway", &replica, tripwire)?,
            faults: Faults::new("gateway", chaos),
            tally: Arc::default(),
            restraints: ArcSwap::default(),
            trust: OnceLock::new(),
            trace: OnceLock::new(),
        });
        let this = Self {
            health: Health::default(),
            gateway: gateway.clone(),
        };
        this.reload(config)?;
        let started = this.health.gate("start", "connecting to Kafka");
        runtime
            .bind("gateway.listen", config.listen)?
            .serve_behind(
                &this.health,
                rest::routes(gateway.clone()),
                grpc::routes(gateway.clone()),
                grpc::NAME,
                |own| front::Front::new(gateway.clone(), own),
            )?;
        let kafka = kafka.clone();
        runtime.lifecycle.starter("gateway", async move {
            gateway.connect(&kafka, &started).await;
            Ok(())
        });
        Ok(this)
    }

    /// Takes up changed components: all of them, or none. Calls in flight finish as they began.
    pub fn reload(&self, config: &GatewayConfig) -> Result<()> {
        let Gateway {
            components,
            breakers,
            tuning,
            ..
        } = &*self.gateway;
        let restraints = Restraints::new(config)?;
        let fresh = Components::new(&config.components, breakers, tuning, &components.load())?;
        self.gateway.restraints.store(Arc::new(restraints));
        components.store(Arc::new(fresh));
        Ok(())
    }

    /// Its way into the trace log, once it has one.
    pub fn trace(&self) -> Option<&TraceLog> {
        self.gateway.trace.get()
    }
}

impl Gateway {
    async fn connect(&self, kafka: &Kafka, started: &Gate) {
        let (specs, group) = (
            topics(kafka.topics(), self.faults.opt_in()),
            group(kafka.topics()),
        );
        let cluster = until_ready(started, || kafka.prepare(&specs)).await;
        let trace = until_ready(started, || {
            TraceLog::open(kafka, "gateway", self.breakers.replica())
        })
        .await;
        started.close("reading the state topics");
        let (trust, ..) = tokio::join!(
            until_ready(started, || Trust::follow(kafka, &cluster, &group, &trace)),
            until_ready(started, || thymus_fleet::join(
                kafka,
                &cluster,
                &group,
                &self.breakers,
                &self.faults,
                &trace
            )),
            until_ready(started, || thymus_fleet::chaos::obey(
                kafka,
                &cluster,
                &group,
                self.breakers.replica(),
                &self.faults
            )),
            self.tripwire.join(kafka, &cluster, &group, &trace, started),
        );
        thymus_fleet::pulse::beat(kafka, &trace, self.tally.clone());
        let _ = self.trust.set(trust);
        let _ = self.trace.set(trace);
        started.open();
    }
}
