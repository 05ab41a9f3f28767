//! The shadow verifier: checks critical answers, and holds reviews.
//!
//! `intake` and `api` bring answers in, and `examine` scores each once. What was decided is a small
//! `check` in a store that all replicas share; the content is a `record` in a topic that expires.
//! `reviews` takes people's decisions, and `release` tells whoever waits, unless `lockdown` holds
//! the answer back. `deferred` keeps the answers of an agent that has no room, `sweep` does what
//! falls due, and `notify` tells people.

mod api;
mod autonomy;
pub mod backup;
mod check;
mod config;
mod deferred;
mod edit;
mod examine;
mod intake;
mod lockdown;
mod metrics;
mod notify;
mod record;
mod release;
mod reviews;
mod samples;
#[cfg(test)]
mod stored;
mod sweep;

use std::sync::Arc;

use anyhow::Result;
use arc_swap::ArcSwap;
use thymus_core::Quota;
use thymus_faults::{Faults, OptIn};
use thymus_fleet::tripwire::{self, Link, Tripwire, TripwireConfig};
use thymus_fleet::trust::Trust;
use thymus_fleet::{Startup, Store, call_stats, verification};
use thymus_kafka::Access::{Read, ReadWrite, Write};
use thymus_kafka::{Cluster, Encoder, Kafka, Results, TopicKind, TopicSpec, Topics, TraceLog};
use thymus_messages::Verdict;
use tokio::sync::Semaphore;

use self::check::Check;
use self::config::Scoring;
pub use self::config::{Dependencies, VerifierConfig};

/// The name of the service, of its config section and of its consumer group.
pub const NAME: &str = "verifier";
const FETCHES_AT_ONCE: usize = 8;

/// The state that the handlers share, once the state topics have been read.
struct VerifierState {
    config: VerifierConfig,
    /// How long the topics keep content.
    retention: std::time::Duration,
    scoring: Arc<ArcSwap<Scoring>>,
    /// Calls that wait for a score.
    room: Arc<Semaphore>,
    /// The same calls by agent, from when their agent is known.
    shares: Quota,
    vacancies: deferred::FreedCapacity,
    /// Answers that are being scored.
    turns: Semaphore,
    /// Each fetch of a record is a connection of its own.
    fetches: Semaphore,
    kafka: Kafka,
    cluster: Cluster,
    checks: Store<Check>,
    trust: Trust,
    tripwire: Arc<Tripwire>,
    /// The topics that say what is locked down.
    lockdowns: Arc<Link>,
    verdicts: Encoder<Verdict>,
    results: Results,
    trace: TraceLog,
}

/// Checks the config and opens the ports. The verifier becomes ready once Kafka is there, with or
/// without its models: people must be able to decide reviews, and an answer that cannot be checked
/// pauses.
pub fn start(
    startup: &Startup,
    config: &VerifierConfig,
    dependencies: Dependencies,
) -> Result<Service> {
    let scoring = Arc::new(ArcSwap::from_pointee(config.scoring(&dependencies)?));
    let service = Service(scoring.clone());
    // The verifier only follows lockdowns, so it needs no list of proxies or of allowed callers.
    let tripwire = startup.tripwire(&TripwireConfig {
        has_tokens: startup.runtime.auth.has_tokens(),
        ..TripwireConfig::default()
    })?;
    let notifier = notify::Notifier::new(&startup.notifications)?;
    let api = api::ApiState::new(&startup.runtime.auth);
    startup.bind(config.listen)?.serve(
        api::rest::routes(api.clone()),
        api::grpc::routes(api.clone()),
        api::grpc::NAME,
    )?;
    service.warm(&dependencies);

    let specs = topics(
        &dependencies.reply_topics,
        startup.kafka.topics(),
        &dependencies.chaos,
    );
    let config = config.clone();
    startup.connect("verifier", specs, move |replica| async move {
        let kafka = &replica.kafka;
        let open_verdicts = || kafka.codec().encoder(kafka.topics().verdicts());
        let verdicts = replica.retry(open_verdicts).await;
        let open_results = || Results::open(kafka, &dependencies.reply_topics);
        let results = replica.retry(open_results).await;
        replica.show_progress("reading the state topic");
        let topic = state_topic(kafka.topics());
        let checks = replica.follow_store(topic, |_, _| ()).await;
        let (trust, lockdowns) = tokio::join!(replica.follow_trust(), tripwire.join(&replica));
        replica
            .obey_leases(&Faults::new(NAME, &dependencies.chaos))
            .await;
        replica.send_call_stats(Arc::default());
        let verifier = Arc::new(VerifierState {
            room: Arc::new(Semaphore::new(config.max_calls as usize)),
            shares: Quota::new(config.max_calls as usize),
            vacancies: deferred::FreedCapacity::default(),
            turns: Semaphore::new(config.concurrency as usize),
            fetches: Semaphore::new(FETCHES_AT_ONCE),
            config,
            retention: dependencies.content_retention,
            scoring,
            kafka: kafka.clone(),
            cluster: replica.cluster.clone(),
            checks,
            trust,
            tripwire,
            lockdowns,
            verdicts,
            results,
            trace: replica.trace.clone(),
        });
        verifier.take_in(&replica).await?;
        let lifecycle = kafka.lifecycle();
        lifecycle.background("reviews", verifier.clone().maintain_reviews());
        lifecycle.background("old checks", verifier.clone().forget_old_checks());
        lifecycle.background("notifications", notifier.run(verifier.clone()));
        api.open(verifier);
        Ok(())
    });
    Ok(service)
}

/// A running verifier.
pub struct Service(Arc<ArcSwap<Scoring>>);

impl Service {
    /// Takes up a changed threshold, model, shadow, weights or limits: all of them, or none.
    pub fn reload(&self, config: &VerifierConfig, dependencies: &Dependencies) -> Result<()> {
        let fresh = config.scoring(dependencies)?;
        if !fresh.is_like(&self.0.load()) {
            self.0.store(Arc::new(fresh));
            self.warm(dependencies);
        }
        Ok(())
    }

    fn warm(&self, dependencies: &Dependencies) {
        let scoring = self.0.load_full();
        // `thymus dev` downloads nothing until an answer needs it.
        if !dependencies.is_dev {
            tokio::spawn(async move {
                match scoring.lenses.warm().await {
                    Ok(()) => tracing::info!("loaded the NLI model"),
                    Err(error) => tracing::error!("answers with evidence will pause: {error}"),
                }
            });
        }
    }
}

/// Every topic that the verifier uses. It publishes critical tasks' results, so the router's
/// `reply_topics` are among them.
pub fn topics(reply_topics: &[String], topics: &Topics, chaos: &OptIn) -> Vec<TopicSpec> {
    let mut specs = vec![
        TopicSpec::new(topics.verification_requests(), TopicKind::Work, Read),
        TopicSpec::new(record::topic(topics), TopicKind::Work, ReadWrite),
        TopicSpec::new(deferred::topic(topics), TopicKind::Work, ReadWrite),
        TopicSpec::new(state_topic(topics), TopicKind::State, ReadWrite),
        TopicSpec::new(topics.trace(), TopicKind::Trace, Write),
        call_stats::topic(topics, Write),
    ];
    let written = [topics.verdicts(), topics.results(), topics.dead_letters()];
    for name in written.iter().chain(reply_topics) {
        specs.push(TopicSpec::new(name.clone(), TopicKind::Content, Write));
    }
    specs.extend(thymus_fleet::trust::topics(topics, false));
    specs.extend(verification::topics(topics, false));
    specs.extend(tripwire::topics(topics, false));
    specs.extend(thymus_fleet::chaos::topics(topics, NAME, chaos));
    specs
}

/// Each of its consumer groups, with the topic that it works through.
pub fn queues(topics: &Topics) -> [(String, String); 2] {
    let submissions = verification::submissions_topic(topics);
    [
        (group(topics), topics.verification_requests()),
        (format!("{}.tasks", group(topics)), submissions),
    ]
}

fn state_topic(topics: &Topics) -> String {
    topics.named("internal.verifier.state")
}

fn group(topics: &Topics) -> String {
    topics.named(NAME)
}

impl VerifierState {
    /// `text`, unless it holds a secret.
    fn redacted(&self, text: String) -> String {
        self.scoring.load().scanner.redacted(text)
    }

    /// `text` with its secrets masked. One that holds a decoy is left out whole.
    fn masked(&self, text: String) -> String {
        let masked = self.scoring.load().scanner.mask(&text);
        self.tripwire
            .redacted(masked.map_or(text, |masked| masked.text))
    }
}
