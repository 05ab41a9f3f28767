//! The lab: spreads the gym's trials and `backtests` over its replicas, keeps the registry of
//! `playbooks`, and decides what `agents` may do.
//!
//! A `run` is kept on the `run_store`, which every replica folds from one topic. Each replica's `worker`
//! joins the run's `workers`, does its share of the jobs, and takes over those of a member that falls silent.

mod agents;
mod api;
mod backtests;
mod config;
mod lab;
mod playbooks;
mod problems;
mod run_store;
mod worker;
mod workers;

use std::sync::Arc;

use anyhow::{Context, Result};
use arc_swap::ArcSwap;
use thymus_evaluation::agent;
use thymus_fleet::playbooks::{InForce, PlaybooksConfig};
use thymus_fleet::tripwire::{self, TripwireConfig};
use thymus_fleet::{KnownAgents, Startup, call_stats};
use thymus_kafka::Access::{Read, ReadWrite, Write};
use thymus_kafka::{TopicKind, TopicSpec, Topics};
use thymus_playbook::Embed;
use thymus_privacy::{PrivacyConfig, Scanner};
use url::Url;

use self::backtests::Backtests;
pub use self::config::LabConfig;
use self::lab::Lab;
use self::playbooks::Registry;
use self::run_store::Shared;

/// The name of the service, of its config section and of its consumer group.
pub const NAME: &str = "lab";

/// What the lab needs to know of the other sections.
pub struct Dependencies {
    /// Where the router is, unless `lab.router_url` says.
    pub router: Url,
    /// What counts as a secret, and is kept out of reports.
    pub privacy: PrivacyConfig,
    /// The agents that have a task topic of their own.
    pub bound_agents: Vec<String>,
    /// How it hears of lockdowns.
    pub tripwire: TripwireConfig,
    /// How long a backtest's cases are kept.
    pub evidence_retention: std::time::Duration,
    /// Which playbooks its advice follows.
    pub playbooks: PlaybooksConfig,
    /// What helps to match their rules.
    pub model: Option<Arc<dyn Embed>>,
}

/// Checks the config and opens the ports. The lab becomes ready once Kafka is there.
pub fn start(startup: &Startup, config: &LabConfig, dependencies: Dependencies) -> Result<Service> {
    config.check(startup.kafka.topics())?;
    let channels = config.channels(&startup.notifications)?;
    let tripwire = startup.tripwire(&dependencies.tripwire)?;
    let scanner = Arc::new(ArcSwap::from_pointee(Scanner::new(&dependencies.privacy)?));
    let in_force = InForce::new(&dependencies.playbooks, dependencies.model.clone())?;
    let service = Service {
        scanner: scanner.clone(),
        in_force: in_force.clone(),
    };
    let tools =
        Arc::new(agent::ToolListener::open(config.tools_listen).context("lab.tools_listen")?);
    let known_agents = KnownAgents::new(&startup.runtime.auth, dependencies.bound_agents);
    let api = api::ApiState::new(&startup.runtime.auth);
    startup.bind(config.listen)?.serve(
        api::rest::routes(api.clone()),
        api::grpc::routes(api.clone()),
        api::grpc::NAME,
    )?;

    let (specs, config) = (topics(config, startup.kafka.topics()), config.clone());
    startup.connect("lab", specs, move |replica| async move {
        let (kafka, cluster) = (&replica.kafka, &replica.cluster);
        let run_store = Arc::<Shared>::default();
        replica.show_progress("reading the state topics");
        let (registry, trust, incidents, backtests, _, log) = tokio::join!(
            replica.retry(|| Registry::follow(kafka, cluster, &replica.group, &in_force)),
            replica.follow_trust(),
            replica.follow_store(kafka.topics().named(thymus_incidents::TOPIC), |_, _| ()),
            replica.retry(|| Backtests::follow(kafka, cluster, dependencies.evidence_retention)),
            tripwire.join(&replica),
            replica.follow_log(runs_topic(kafka.topics()), run_store.clone()),
        );
        replica.send_call_stats(Arc::default());
        let lab = Arc::new(Lab {
            router: config.router_url.clone().unwrap_or(dependencies.router),
            config,
            kafka: replica.kafka,
            cluster: replica.cluster,
            log,
            run_store,
            tools,
            scanner,
            tripwire,
            trace: replica.trace,
            trust,
            known_agents,
            incidents,
            backtests,
            registry,
            model: dependencies.model,
            reading: tokio::sync::Semaphore::new(lab::READS_AT_ONCE),
        });
        let lifecycle = lab.kafka.lifecycle();
        lifecycle.worker("lab worker", lab.clone().work());
        lifecycle.background("lab janitor", lab.clone().clean_up());
        lifecycle.background("agents", lab.clone().maintain_agents(channels));
        lab.take_cases(&replica.health)?;
        api.open(lab);
        Ok(())
    });
    Ok(service)
}

/// A running replica.
pub struct Service {
    scanner: Arc<ArcSwap<Scanner>>,
    in_force: Arc<InForce>,
}

impl Service {
    /// Takes up changed playbooks, and patterns of secrets for the runs that it joins from now on.
    /// What is allowed changes only with a restart.
    pub fn reload(&self, privacy: &PrivacyConfig, playbooks: &PlaybooksConfig) -> Result<()> {
        let scanner = Scanner::new(privacy)?;
        self.in_force.reload(playbooks)?;
        self.scanner.store(Arc::new(scanner));
        Ok(())
    }
}

/// Every topic that the lab uses.
pub fn topics(config: &LabConfig, topics: &Topics) -> Vec<TopicSpec> {
    let mut specs = vec![
        TopicSpec::new(runs_topic(topics), TopicKind::State, ReadWrite),
        TopicSpec::new(content_topic(topics), TopicKind::Content, ReadWrite),
        TopicSpec::new(topics.trace(), TopicKind::Trace, Write),
        call_stats::topic(topics, ReadWrite),
    ];
    specs.extend(tripwire::topics(topics, false));
    for name in &config.allow.topics {
        specs.push(TopicSpec::new(name.clone(), TopicKind::Foreign, ReadWrite));
    }
    specs.extend(playbooks::topics(topics));
    specs.extend(backtests::topics(config, topics));
    specs.extend(thymus_fleet::trust::topics(topics, true));
    let incidents = topics.named(thymus_incidents::TOPIC);
    specs.push(TopicSpec::new(incidents, TopicKind::State, Read));
    specs
}

fn runs_topic(topics: &Topics) -> String {
    topics.named("internal.lab.runs")
}

/// Plans and whole reports hold users' text, so they expire.
fn content_topic(topics: &Topics) -> String {
    topics.named("internal.lab.content")
}

fn group(topics: &Topics) -> String {
    topics.named(NAME)
}
