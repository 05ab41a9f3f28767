//! The chaos injector: runs experiments, and reverts them.
//!
//! An `experiment` is read, and each of its `steps` is planned against what has opted in. A `run`
//! then plays them while `probes` watch, and keeps its report in the `journal`. The replica that
//! took an experiment runs it; any other can show, adjust, stop or clean up after it.

mod api;
pub mod bad_records;
mod config;
mod experiment;
mod injector;
mod janitor;
mod journal;
mod probes;
mod proxy;
mod run;
mod shrink;
mod simulation;
mod steps;
mod validate;
mod verify;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use arc_swap::ArcSwap;
use parking_lot::Mutex;
use thymus_fleet::chaos::{hits_topic, leases_topic, runs_topic};
use thymus_fleet::tripwire::{self, TripwireConfig};
use thymus_fleet::{Startup, call_stats, state_topic};
use thymus_kafka::Access::{Read, ReadWrite, Write};
use thymus_kafka::{GroupLags, TopicKind, TopicSpec, Topics};
use thymus_kubernetes::{Cluster, KubernetesConfig};
use thymus_privacy::{PrivacyConfig, Scanner};

pub use self::config::ChaosConfig;
pub use self::experiment::{Experiment, MOST_SAMPLES};
use self::injector::Injector;
pub use self::injector::stop_without_injector;
use self::journal::Journal;

/// The name of the service, of its config section and of its consumer group.
pub const NAME: &str = "chaos";

/// What the injector needs to know of the other sections.
pub struct Dependencies {
    /// Each component and backend, with the service that calls it.
    pub callers: BTreeMap<String, &'static str>,
    /// What counts as a secret, and is never copied into noise.
    pub privacy: PrivacyConfig,
}

/// What can change while it runs.
struct Settings {
    config: ChaosConfig,
    callers: BTreeMap<String, &'static str>,
    scanner: Scanner,
}

impl Settings {
    fn new(config: &ChaosConfig, dependencies: Dependencies) -> Result<Self> {
        config.check()?;
        Ok(Self {
            config: config.clone(),
            callers: dependencies.callers,
            scanner: Scanner::new(&dependencies.privacy)?,
        })
    }
}

/// Checks the config and opens the ports. With chaos off, the injector starts no experiment, and
/// still cleans up after earlier ones.
pub fn start(
    startup: &Startup,
    config: &ChaosConfig,
    dependencies: Dependencies,
    tripwire: &TripwireConfig,
    kubernetes: &KubernetesConfig,
) -> Result<Service> {
    let settings = Arc::new(ArcSwap::from_pointee(Settings::new(config, dependencies)?));
    let service = Service(settings.clone());
    let (tripwire, kubernetes) = (startup.tripwire(tripwire)?, Cluster::new(kubernetes));
    let api = api::ApiState::new(&startup.runtime.auth);
    startup.bind(config.listen)?.serve(
        api::rest::routes(api.clone()),
        api::grpc::routes(api.clone()),
        api::grpc::NAME,
    )?;

    let proxy = config.kafka_proxy.start(&startup.kafka)?;
    let opt_in = config.is_on().then(|| config.kafka_proxy.clone());

    let specs = topics(startup.kafka.topics());
    startup.connect("injector", specs, move |replica| async move {
        let kafka = &replica.kafka;
        replica.show_progress("reading the state topics");
        let (_, store, journal, breakers) = tokio::join!(
            tripwire.join(&replica),
            replica.follow_leases(),
            replica.retry(|| Journal::follow(kafka, &replica.cluster, &replica.group)),
            replica.follow_store(state_topic(kafka.topics()), |_, _| ()),
        );
        if let (Some(proxy), Some(opt_in)) = (proxy.clone(), opt_in) {
            let name = replica.trace.replica();
            thymus_fleet::chaos::apply(kafka, &store, name, NAME, move |leases| {
                proxy.obey(leases, |fault| opt_in.allows(fault).is_ok())
            });
        }
        let injector = Arc::new(Injector {
            proxy,
            kafka: kafka.clone(),
            settings,
            store,
            journal,
            breakers,
            tripwire,
            kubernetes,
            lags: Arc::new(Mutex::new(GroupLags::new(kafka))),
            noise: kafka.gathering_producer()?,
            trace: replica.trace.clone(),
            starting: tokio::sync::Semaphore::new(injector::PLANS_AT_ONCE),
        });
        replica.send_call_stats(Arc::default());
        let lifecycle = kafka.lifecycle();
        lifecycle.background("chaos janitor", injector.clone().clean_up());
        api.open(injector);
        Ok(())
    });
    Ok(service)
}

/// A running injector.
pub struct Service(Arc<ArcSwap<Settings>>);

impl Service {
    /// Takes up changed components, backends and patterns of secrets. What has opted in changes
    /// only with a restart.
    pub fn reload(&self, dependencies: Dependencies) -> Result<()> {
        let settings = Settings::new(&self.0.load().config, dependencies)?;
        self.0.store(Arc::new(settings));
        Ok(())
    }
}

/// Every topic that the injector uses, besides those that experiments name.
pub fn topics(topics: &Topics) -> Vec<TopicSpec> {
    let mut specs = vec![
        TopicSpec::new(leases_topic(topics), TopicKind::State, ReadWrite),
        TopicSpec::new(hits_topic(topics), TopicKind::State, ReadWrite),
        TopicSpec::new(runs_topic(topics), TopicKind::State, ReadWrite),
        TopicSpec::new(topics.trace(), TopicKind::Trace, Write),
        call_stats::topic(topics, Write),
        TopicSpec::new(state_topic(topics), TopicKind::State, Read),
    ];
    specs.extend(tripwire::topics(topics, false));
    specs
}

fn group(topics: &Topics) -> String {
    topics.named(NAME)
}
