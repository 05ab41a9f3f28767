//! The honey sentinel: mints, plants and rotates decoys, and announces lockdowns.
//!
//! `vault` holds the decoys, and `planter` keeps their values in place. `ghost`, `touches` and
//! `topics` notice hits, as routers and gateways do. `lockdowns` turns everyone's hits into incidents,
//! `orders` engages and lifts those, and `notify` tells users of them. `changed_tools` raises the
//! alerts for MCP tools that change.
//! Any replica may do any of it, and Kafka's order settles races.

mod api;
pub mod backup;
mod changed_tools;
mod config;
mod drill;
mod ghost;
mod lockdowns;
mod narrative;
mod notify;
mod orders;
mod planter;
mod topics;
mod touches;
mod vault;

use std::sync::Arc;

use anyhow::Result;
use thymus_decoys::Seal;
use thymus_fleet::known_tools::{self, KnownTools};
use thymus_fleet::tripwire::{self, Link, Tripwire};
use thymus_fleet::{Notifier, Startup, Store, call_stats};
use thymus_kafka::Access::{Read, ReadWrite, Write};
use thymus_kafka::{Announcer, Cluster, Kafka, TopicKind, TopicSpec, Topics, TraceLog};
use thymus_kubernetes::KubernetesConfig;
use thymus_messages::Lockdown;
use thymus_runtime::auth::Auth;
use thymus_runtime::notify::Channels;

pub use self::config::{DecoyConfig, GhostConfig, Naming, PlaceConfig, SentinelConfig};
use self::vault::Decoy;

/// The name of the service, of its config section and of its consumer group.
pub const NAME: &str = "sentinel";

/// The state that the handlers share, once the state topics have been read.
struct Sentinel {
    settings: Settings,
    kafka: Kafka,
    cluster: Cluster,
    link: Arc<Link>,
    vault: Store<Decoy>,
    known_tools: Store<KnownTools>,
    notifier: Notifier,
    lockdowns: Announcer<Lockdown>,
    trace: TraceLog,
    /// Held while values are put in place, so that a command waits for what the schedule has begun.
    planting: tokio::sync::Mutex<()>,
}

/// What is known before Kafka answers.
struct Settings {
    config: SentinelConfig,
    name: String,
    auth: Auth,
    tripwire: Arc<Tripwire>,
    seal: Seal,
    channels: Channels,
    kubernetes: Option<thymus_kubernetes::Cluster>,
}

/// Checks the config and opens the ports. The sentinel becomes ready once Kafka is there and, if it
/// has a key, `HONEY_TEST_KEY` is armed.
pub fn start(
    startup: &Startup,
    config: &SentinelConfig,
    kubernetes: &KubernetesConfig,
) -> Result<()> {
    config.check(startup.kafka.topics())?;
    let settings = Settings {
        config: config.clone(),
        name: startup.replica_name.clone(),
        auth: startup.runtime.auth.clone(),
        tripwire: startup.tripwire(&config.tripwire())?,
        seal: config.seal()?,
        channels: config.channels(&startup.notifications)?,
        kubernetes: thymus_kubernetes::Cluster::new(kubernetes),
    };
    let api = api::ApiState::new(&startup.runtime.auth);
    let ports = startup.bind(config.listen)?;
    let listen = |address| startup.runtime.listen("sentinel.ghost.listen", address);
    let ghost = config.ghost_address().map(listen).transpose()?;
    ports.serve(
        api::rest::routes(api.clone()),
        api::grpc::routes(api.clone()),
        api::grpc::NAME,
    )?;

    let specs = topics(config, startup.kafka.topics());
    startup.connect("sentinel", specs, move |replica| async move {
        let (topics, lifecycle) = (replica.kafka.topics(), replica.kafka.lifecycle());
        let lockdowns = replica.open_announcer(topics.lockdowns()).await;
        let notifier = Notifier::open(&replica, Some(notify::DELIVERIES.clone())).await;
        replica.show_progress("reading the state topics");
        let (link, vault, known_tools) = tokio::join!(
            settings.tripwire.join(&replica),
            replica.follow_store(vault_topic(topics), |_, _| ()),
            replica.follow_store(known_tools::topic(topics).name, |_, _| ()),
        );
        replica.send_call_stats(Arc::default());
        let sentinel = Arc::new(Sentinel {
            settings,
            kafka: replica.kafka.clone(),
            cluster: replica.cluster.clone(),
            link,
            vault,
            known_tools,
            notifier,
            lockdowns,
            trace: replica.trace.clone(),
            planting: tokio::sync::Mutex::default(),
        });
        lifecycle.background("lockdowns", sentinel.clone().maintain_states());
        lifecycle.background("tidying", sentinel.clone().tidy());
        lifecycle.background("changed tools", sentinel.clone().announce_changed_tools());
        replica.retry(|| sentinel.define_decoys()).await;
        lifecycle.background("planter", sentinel.clone().keep_planted());
        if let Some(listener) = ghost {
            lifecycle.background("ghost assets", sentinel.clone().serve_connections(listener));
        }
        sentinel.watch_topics()?;
        api.open(sentinel);
        Ok(())
    });
    Ok(())
}

/// Every topic that the sentinel uses.
pub fn topics(config: &SentinelConfig, topics: &Topics) -> Vec<TopicSpec> {
    let mut specs = vec![
        TopicSpec::new(topics.lockdowns(), TopicKind::Trace, ReadWrite),
        TopicSpec::new(topics.amber_alerts(), TopicKind::Trace, ReadWrite),
        TopicSpec::new(topics.trace(), TopicKind::Trace, Write),
        TopicSpec::new(topics.dead_letters(), TopicKind::Content, Write),
        TopicSpec::new(vault_topic(topics), TopicKind::State, ReadWrite),
        known_tools::topic(topics),
        call_stats::topic(topics, ReadWrite),
    ];
    specs.extend(tripwire::topics(topics, true));
    for watched in &config.watch_topics {
        specs.push(TopicSpec::new(watched.clone(), TopicKind::Foreign, Read));
    }
    let places = config.decoys.iter().flat_map(|decoy| &decoy.plant);
    for baited in places.filter_map(|place| place.topic.clone()) {
        specs.push(TopicSpec::new(baited, TopicKind::Foreign, Write));
    }
    specs
}

fn vault_topic(topics: &Topics) -> String {
    topics.named("internal.honey.vault")
}

fn group(topics: &Topics) -> String {
    topics.named(NAME)
}

impl Sentinel {
    fn tripwire(&self) -> &Arc<Tripwire> {
        &self.settings.tripwire
    }

    /// Deletes the records that no longer matter, so that start-up time does not grow with history.
    async fn tidy(self: Arc<Self>) -> Result<()> {
        const HEARD_IS_KEPT: u64 = 120_000;
        loop {
            tokio::time::sleep(std::time::Duration::from_secs(5)).await;
            let now = thymus_core::now();
            let mut keys: Vec<_> = self
                .tripwire()
                .ledger(|ledger| ledger.spent().cloned().collect());
            let mut heard = self.link.heard();
            heard.retain(|_, ack| ack.at + HEARD_IS_KEPT < now);
            keys.extend(heard.into_keys());
            keys.extend(self.restore_lost().await);
            self.link.reports.delete(&keys).await?;
            self.link
                .case_states
                .tidy(|state| state.is_over(now))
                .await?;
            self.vault.tidy(|_| false).await?;
            self.known_tools.tidy(|_| false).await?;
        }
    }
}
