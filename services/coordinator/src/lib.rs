//! The breaker coordinator: fleet-wide breakers, metric rules and amber alerts.
//!
//! Every replica reads all reports and samples onto its `local_state`, and proposes what `thymus-coordination`
//! decides from them. Kafka's order settles whose proposal stands, and that one's writer sends its
//! alerts. So no replica owns anything, and losing one delays nothing.

mod api;
mod config;
mod deciding;
mod local_state;
mod metrics;
mod notify;
mod samples;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use thymus_core::Sink;
use thymus_faults::OptIn;
use thymus_fleet::chaos::leases_topic;
use thymus_fleet::overrides::{self, Overrides};
use thymus_fleet::{Notifier, Startup, call_stats, reports_topic, state_topic};
use thymus_kafka::Access::{Read, ReadWrite, Write};
use thymus_kafka::{Announcer, Encoder, Kafka, StateLog, TopicKind, TopicSpec, Topics, TraceLog};
use thymus_messages::{Command, MetricSample};
use thymus_privacy::{PrivacyConfig, Scanner};
pub use thymus_runtime::notify::WebhookConfig;

pub use self::config::{ActionConfig, BreakerConfig, RuleConfig};
use self::local_state::{LocalState, ReportFold};
use self::notify::Webhooks;

/// The name of the service, of its config section and of its consumer group.
pub const NAME: &str = "breaker";

/// The configured components and backends, each with the names of its backups.
pub type Known = BTreeMap<String, Vec<String>>;

/// The state that the handlers share, once the state topics have been read.
struct Coordinator {
    name: String,
    kafka: Kafka,
    local: Arc<LocalState>,
    state: StateLog,
    reports: StateLog,
    overrides: Overrides,
    notifier: Notifier,
    commands: Announcer<Command>,
    samples: Encoder<MetricSample>,
    trace: TraceLog,
    settings: Settings,
}

struct Settings {
    quorum: f64,
    known: Known,
    /// Where every alert goes.
    sinks: Vec<Sink>,
    webhooks: Webhooks,
    /// Keeps names and reasons that are secrets out of alerts.
    scanner: Scanner,
}

/// Checks the config and opens the ports. The coordinator becomes ready once Kafka is there.
pub fn start(startup: &Startup, config: &BreakerConfig, known: Known, chaos: &OptIn) -> Result<()> {
    config.tuning()?;
    let (local, webhooks) = (
        LocalState::new(config.rules()?),
        Webhooks::new(config, &startup.notifications)?,
    );
    let settings = Settings {
        quorum: config.quorum,
        known,
        sinks: webhooks.sinks(),
        webhooks,
        scanner: Scanner::new(&PrivacyConfig::default())?,
    };
    let api = api::ApiState::new(&startup.runtime.auth);
    startup.bind(config.listen)?.serve(
        api::rest::routes(api.clone()),
        api::grpc::routes(api.clone()),
        api::grpc::NAME,
    )?;

    let (specs, has_quotas) = (topics(startup.kafka.topics(), chaos), chaos.quotas);
    startup.connect("coordinator", specs, move |replica| async move {
        let kafka = &replica.kafka;
        let (topics, lifecycle) = (kafka.topics(), kafka.lifecycle());
        let notifier = Notifier::open(&replica, Some(metrics::DELIVERIES.clone())).await;
        let commands = replica.open_announcer(topics.commands()).await;
        let open_samples = || kafka.codec().encoder(topics.metrics());
        let samples = replica.retry(open_samples).await;
        replica.show_progress("reading the state topics");
        let (overrides, state, reports) = tokio::join!(
            replica.follow_overrides(),
            replica.follow_log(state_topic(topics), local.clone()),
            replica.follow_log(reports_topic(topics), Arc::new(ReportFold(local.clone()))),
        );
        // A broker's quota cannot end by itself, so it ends here if no injector is left.
        if has_quotas {
            let (leases, trace) = (replica.follow_leases().await, replica.trace.clone());
            lifecycle.background("chaos quotas", async move { leases.reap(&trace).await });
        }
        replica.send_call_stats(Arc::default());
        let coordinator = Arc::new(Coordinator {
            name: replica.trace.replica().to_owned(),
            kafka: kafka.clone(),
            local,
            state,
            reports,
            overrides,
            notifier,
            commands,
            samples,
            trace: replica.trace.clone(),
            settings,
        });
        samples::follow(&coordinator, &replica).await?;
        lifecycle.background("deciding", coordinator.clone().decide());
        lifecycle.background("tidying", coordinator.clone().tidy());
        api.open(coordinator);
        Ok(())
    });
    Ok(())
}

/// Every topic that the coordinator uses.
pub fn topics(topics: &Topics, chaos: &OptIn) -> Vec<TopicSpec> {
    let spec = TopicSpec::new;
    let mut specs = vec![
        spec(topics.amber_alerts(), TopicKind::Trace, ReadWrite),
        spec(topics.metrics(), TopicKind::Trace, ReadWrite),
        spec(topics.commands(), TopicKind::Trace, ReadWrite),
        spec(topics.trace(), TopicKind::Trace, Write),
        spec(topics.dead_letters(), TopicKind::Content, Write),
        call_stats::topic(topics, Write),
        overrides::topic(topics, Read),
        spec(state_topic(topics), TopicKind::State, ReadWrite),
        spec(reports_topic(topics), TopicKind::State, ReadWrite),
    ];
    if chaos.quotas {
        specs.push(spec(leases_topic(topics), TopicKind::State, ReadWrite));
    }
    specs
}
