//! The console: shows the fleet, and carries a person's or an MCP client's commands.
//!
//! It reads how things stand from Kafka (`feeds`), so its `views` hold also while a service is
//! down. What belongs to another service is passed on to that with the caller's own token.
//! `incidents`, `overrides` and `spend` are its own.

mod api;
mod config;
mod feeds;
mod filter;
mod incidents;
mod letters;
pub mod mcp;
mod overrides;
mod replay;
mod search;
mod spend;
mod views;
mod wording;

use std::sync::Arc;

use anyhow::Result;
use arc_swap::ArcSwap;
use thymus_coordination::Entry;
use thymus_fleet::chaos::{LeaseStore, leases_topic, runs_topic};
use thymus_fleet::overrides::Overrides;
use thymus_fleet::tripwire::{self, Tripwire};
use thymus_fleet::{KnownAgents, Startup, Store, call_stats, state_topic};
use thymus_kafka::Access::{Read, ReadWrite, Write};
use thymus_kafka::{Cluster, Kafka, TopicKind, TopicSpec, Topics, TraceLog};
use tokio::sync::watch;

use self::config::Settings;
pub use self::config::{Configured, ConsoleConfig, Dependencies};
use self::feeds::Feeds;
use self::incidents::Incidents;
pub use self::spend::DaySpend;
use self::spend::SpendHistory;

/// The name of the service, of its config section and of its consumer group.
pub const NAME: &str = "console";

/// The state that the handlers share, once the state topics have been read.
struct Console {
    settings: Arc<ArcSwap<Settings>>,
    kafka: Kafka,
    cluster: Cluster,
    trace: TraceLog,
    tripwire: Arc<Tripwire>,
    known_agents: KnownAgents,
    breakers: Store<Entry>,
    leases: LeaseStore,
    overrides: Overrides,
    incidents: Incidents,
    spend: SpendHistory,
    feeds: Feeds,
    /// Counts the changes that an open page should show at once.
    changes: watch::Sender<u64>,
}

/// Checks the config and opens the ports. Calls are passed on to the other services even before the
/// console is ready.
pub fn start(
    startup: &Startup,
    config: &ConsoleConfig,
    dependencies: Dependencies,
) -> Result<Service> {
    let tripwire = startup.tripwire(&dependencies.tripwire)?;
    let known_agents = KnownAgents::new(&startup.runtime.auth, dependencies.bound_agents.clone());
    let specs = topics(startup.kafka.topics(), &dependencies.inputs);
    let rules = dependencies.rules.clone();
    let settings = Arc::new(ArcSwap::from_pointee(Settings::new(config, dependencies)?));
    let service = Service(settings.clone());
    let state = Arc::new(api::ApiState::new(&startup.runtime, &settings.load())?);
    let oidc = settings.load().dependencies.oidc.clone();
    let sign_in = api::sign_in::routes(oidc.as_ref(), &startup.runtime.auth)?;
    startup.bind(config.listen)?.serve_behind(
        api::routes(&state)?.merge(sign_in),
        tonic::service::Routes::default(),
        "grpc.health.v1.Health",
        |routes| api::guarded(routes, &state),
    )?;

    startup.connect("console", specs, move |replica| async move {
        let changes = watch::Sender::new(0);
        replica.show_progress("reading the state topics");
        let (_, breakers, leases, overrides, incidents, spend) = tokio::join!(
            tripwire.join(&replica),
            replica.follow_store(state_topic(replica.kafka.topics()), counting(&changes)),
            replica.follow_leases(),
            replica.follow_overrides(),
            Incidents::follow(&replica, &changes),
            SpendHistory::follow(&replica),
        );
        replica.send_call_stats(Arc::default());
        let console = Arc::new(Console {
            settings,
            kafka: replica.kafka,
            cluster: replica.cluster,
            trace: replica.trace,
            tripwire,
            known_agents,
            breakers,
            leases,
            overrides,
            incidents,
            spend,
            feeds: Feeds::new(&rules),
            changes,
        });
        console.follow_feeds();
        console.spawn_incident_tasks();
        let lifecycle = console.kafka.lifecycle();
        lifecycle.background("overrides", console.clone().tidy_overrides());
        lifecycle.background("spend", console.clone().keep_saving_spend());
        let _ = state.console.set(console);
        Ok(())
    });
    Ok(service)
}

/// A running console.
pub struct Service(Arc<ArcSwap<Settings>>);

impl Service {
    /// Takes up changed components, backends, budgets and patterns of secrets. Its own section
    /// needs a restart.
    pub fn reload(&self, dependencies: Dependencies) -> Result<()> {
        let settings = Settings::new(&self.0.load().config, dependencies)?;
        self.0.store(Arc::new(settings));
        Ok(())
    }
}

/// Every topic that the console uses. It replays dead letters into `inputs`.
pub fn topics(topics: &Topics, inputs: &[String]) -> Vec<TopicSpec> {
    let mut specs = vec![
        TopicSpec::new(incidents::topic(topics), TopicKind::State, ReadWrite),
        TopicSpec::new(spend::topic(topics), TopicKind::State, ReadWrite),
        thymus_fleet::overrides::topic(topics, ReadWrite),
        call_stats::topic(topics, ReadWrite),
        thymus_fleet::playbooks::escalations_topic(topics, Read),
        TopicSpec::new(topics.lockdowns(), TopicKind::Trace, Read),
        TopicSpec::new(topics.dead_letters(), TopicKind::Content, Read),
        TopicSpec::new(topics.trace(), TopicKind::Trace, ReadWrite),
        TopicSpec::new(topics.amber_alerts(), TopicKind::Trace, ReadWrite),
        TopicSpec::new(topics.metrics(), TopicKind::Trace, ReadWrite),
        TopicSpec::new(state_topic(topics), TopicKind::State, Read),
        TopicSpec::new(leases_topic(topics), TopicKind::State, Read),
        TopicSpec::new(runs_topic(topics), TopicKind::State, Read),
    ];
    for input in inputs {
        specs.push(TopicSpec::new(input.clone(), TopicKind::Work, Write));
    }
    specs.extend(tripwire::topics(topics, false));
    specs
}

fn group(topics: &Topics) -> String {
    topics.named(NAME)
}

/// A store's listener that counts each change.
fn counting<N, E>(changes: &watch::Sender<u64>) -> impl Fn(&N, Option<&E>) + Clone + use<N, E> {
    let changes = changes.clone();
    move |_, _| changes.send_modify(|count| *count += 1)
}

impl Console {
    fn note_change(&self) {
        self.changes.send_modify(|count| *count += 1);
    }

    fn holds_secret(&self, text: &str) -> bool {
        self.tripwire.holds_decoy(text) || self.settings.load().scanner.holds_secret(text)
    }

    /// `text`, unless it holds a secret.
    fn redacted(&self, text: String) -> String {
        if self.holds_secret(&text) {
            "[redacted]".to_owned()
        } else {
            text
        }
    }
}
