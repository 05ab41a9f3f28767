//! The gateway: a proxy that puts a breaker around every tool call.
//!
//! `front` tells a tool call from a call to the gateway itself, and `tool_call` takes it through the
//! steps that lead to the pipeline. `connect` serves the requests inside a `CONNECT`, with a
//! certificate from `authority`. `mcp` and `websocket` add what those protocols need, and `links`
//! points a response's addresses back at the gateway. `ask` serves breakers to callers whose calls
//! cannot pass through here.
//!
//! `permissions` hold a call to its token. `sandbox` answers an agent that has not been promoted, and
//! `autonomy` holds back or reports what an enrolled one does. `privacy` refuses or redacts what a
//! call holds. `playbooks` recover a call that fails, and may `hand_off` it to a queue. `record` notes
//! how it ended.

mod ask;
mod authority;
mod authority_key;
mod autonomy;
mod body;
mod call_log;
mod caller;
mod config;
mod connect;
mod cut;
mod fingerprint;
mod front;
mod grpc;
mod hand_off;
mod inbound;
mod links;
mod mcp;
mod permissions;
mod playbooks;
mod privacy;
mod record;
mod rest;
mod runs;
mod sandbox;
mod tool_call;
mod unknown_host;
mod websocket;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use arc_swap::{ArcSwap, ArcSwapOption};
use parking_lot::Mutex;
use thymus_breaker::{Breakers, Tuning};
use thymus_faults::{Faults, OptIn};
use thymus_fleet::known_tools::{self, KnownTools};
use thymus_fleet::playbooks::{InForce, PlaybooksConfig, escalations_topic, stages_topic};
use thymus_fleet::tripwire::{self, Tripwire, TripwireConfig};
use thymus_fleet::trust::Trust;
use thymus_fleet::{Replica, Startup, Store, call_stats};
use thymus_kafka::Access::{Read, Write};
use thymus_kafka::{TopicKind, TopicSpec, Topics, TraceLog};
use thymus_pipeline::Components;
pub use thymus_pipeline::{REFUSAL_HEADER, RUN_HEADER};
use thymus_playbook::{Embed, PlaybookStages};
use thymus_runtime::auth::Auth;
use thymus_runtime::call_stats::CallCounter;

use self::authority::Authority;
pub use self::authority::{AuthorityConfig, new_authority_key};
use self::call_log::CallLog;
use self::config::AgentPolicy;
pub use self::config::GatewayConfig;
use self::hand_off::Queue;
use self::playbooks::Escalations;
use self::runs::Runs;
pub use self::runs::{REPLICA_HEADER, RunCalls, RunReport};
pub use self::unknown_host::{component_entry, origin_of};

/// The name of the service, of its config section and of its consumer group.
pub const NAME: &str = "gateway";
/// How soon a renewed certificate or key of the authority is taken up.
const READ_AUTHORITY_EVERY: Duration = Duration::from_secs(2);

/// What the gateway needs to know of the other sections.
pub struct Dependencies {
    /// The breakers' settings.
    pub tuning: Tuning,
    /// How it looks for decoys.
    pub tripwire: TripwireConfig,
    /// What chaos may hit.
    pub chaos: OptIn,
    /// Which playbooks it applies.
    pub playbooks: PlaybooksConfig,
    /// What helps to match their rules.
    pub model: Option<Arc<dyn Embed>>,
    /// Whether calls can be handed off.
    pub hands_off: bool,
}

/// The state that the proxy and the breaker API share.
struct Gateway {
    auth: Auth,
    has_tls: bool,
    /// The section in force. It is locked while anything is made from it.
    config: Mutex<GatewayConfig>,
    authority: ArcSwapOption<Authority>,
    components: ArcSwap<Components>,
    sse_sessions: mcp::SseSessions,
    upstreams: mcp::Upstreams,
    call_log: CallLog,
    runs: Runs,
    breakers: Arc<Breakers>,
    tuning: Tuning,
    tripwire: Arc<Tripwire>,
    faults: Arc<Faults>,
    tally: Arc<CallCounter>,
    policy: ArcSwap<AgentPolicy>,
    playbooks: Arc<InForce>,
    escalations: Escalations,
    /// Set before `trace`, like the next three.
    trust: OnceLock<Trust>,
    known_tools: OnceLock<Store<KnownTools>>,
    /// Keeps `playbooks` in step.
    registry: OnceLock<Store<PlaybookStages>>,
    /// Never set if calls are not handed off.
    queue: OnceLock<Queue>,
    /// Set once the fleet's state is read. Until then an open breaker, a halt or a lockdown could
    /// be missed, so nothing passes.
    trace: OnceLock<TraceLog>,
}

/// Checks the config and opens the ports. The gateway becomes ready once Kafka is there.
pub fn start(
    startup: &Startup,
    config: &GatewayConfig,
    dependencies: Dependencies,
) -> Result<Service> {
    let read_hand_offs = || hand_off::Settings::new(&dependencies.playbooks);
    let hand_offs = dependencies.hands_off.then(read_hand_offs).transpose()?;
    let gateway = Arc::new(Gateway {
        auth: startup.runtime.auth.clone(),
        has_tls: startup.runtime.has_tls(),
        config: Mutex::default(),
        authority: ArcSwapOption::empty(),
        components: ArcSwap::default(),
        sse_sessions: mcp::SseSessions::default(),
        upstreams: mcp::Upstreams::default(),
        call_log: CallLog::default(),
        runs: Runs::default(),
        known_tools: OnceLock::new(),
        breakers: Breakers::new(&startup.replica_name),
        tuning: dependencies.tuning,
        tripwire: startup.tripwire(&dependencies.tripwire)?,
        faults: Faults::new(NAME, &dependencies.chaos),
        playbooks: InForce::new(&dependencies.playbooks, dependencies.model)?,
        escalations: Escalations::new(&startup.kafka),
        registry: OnceLock::new(),
        queue: OnceLock::new(),
        tally: Arc::default(),
        policy: ArcSwap::default(),
        trust: OnceLock::new(),
        trace: OnceLock::new(),
    });
    let service = Service(gateway.clone());
    service.reload(config, &dependencies.playbooks)?;
    startup.bind(config.listen)?.serve_behind(
        rest::routes(gateway.clone()),
        grpc::routes(gateway.clone()),
        grpc::NAME,
        |own| front::Front::new(gateway.clone(), Some(own)),
    )?;
    let lifecycle = &startup.runtime.lifecycle;
    lifecycle.background("authority reload", gateway.clone().keep_authority_current());

    let queue = hand_offs.as_ref().map(|settings| settings.queue.as_str());
    let specs = topics(startup.kafka.topics(), &dependencies.chaos, queue);
    startup.connect(NAME, specs, |replica| connect(replica, gateway, hand_offs));
    Ok(service)
}

async fn connect(
    replica: Replica,
    gateway: Arc<Gateway>,
    hand_offs: Option<hand_off::Settings>,
) -> Result<()> {
    let (kafka, cluster) = (&replica.kafka, &replica.cluster);
    replica.show_progress("reading the state topics");
    let follow_queue = async {
        let settings = hand_offs.as_ref()?;
        let follow = || Queue::follow(kafka, cluster, settings);
        Some(replica.retry(follow).await)
    };
    let (trust, known_tools, registry, queue, ..) = tokio::join!(
        replica.follow_trust(),
        replica.follow_store(known_tools::topic(kafka.topics()).name, |_, _| ()),
        replica.retry(|| gateway.playbooks.follow(kafka, cluster, &replica.group)),
        follow_queue,
        replica.join_breakers(&gateway.breakers, &gateway.faults),
        replica.obey_leases(&gateway.faults),
        gateway.tripwire.join(&replica),
    );
    replica.send_call_stats(gateway.tally.clone());
    let _ = gateway.trust.set(trust);
    let _ = gateway.known_tools.set(known_tools);
    let _ = gateway.registry.set(registry);
    gateway.playbooks.tell(&replica.trace);
    if let Some(queue) = queue {
        let queue = gateway.queue.get_or_init(|| queue);
        queue.work(gateway.clone(), replica.trace.clone())?;
    }
    let (flushed, trace) = (gateway.clone(), replica.trace.clone());
    let flushing = async move { flushed.call_log.keep_flushing(&trace).await };
    kafka.lifecycle().background("call log", flushing);
    let _ = gateway.trace.set(replica.trace);
    Ok(())
}

impl Gateway {
    /// The authority that `config` describes, which is the one in use if nothing has changed.
    fn authority_for(&self, config: &GatewayConfig) -> Result<Option<Arc<Authority>>> {
        let Some(source) = config.authority_source()? else {
            return Ok(None);
        };
        let same = self.authority.load_full().filter(|it| it.source == source);
        same.map_or_else(|| Authority::new(source).map(Arc::new), Ok)
            .map(Some)
    }

    async fn keep_authority_current(self: Arc<Self>) -> Result<()> {
        let mut has_failed = false;
        loop {
            tokio::time::sleep(READ_AUTHORITY_EVERY).await;
            let config = self.config.lock();
            let stored = self
                .authority_for(&config)
                .map(|it| self.authority.store(it));
            if let (Err(error), false) = (&stored, has_failed) {
                tracing::error!("kept the old authority: {error:#}");
            }
            has_failed = stored.is_err();
        }
    }
}

/// A running gateway.
pub struct Service(Arc<Gateway>);

impl Service {
    /// Takes up changed components and playbooks: all of them, or none. Calls in flight finish as
    /// they began.
    pub fn reload(&self, config: &GatewayConfig, playbooks: &PlaybooksConfig) -> Result<()> {
        let Self(gateway) = self;
        let policy = AgentPolicy::new(config)?;
        playbooks.check()?;
        let mut in_force = gateway.config.lock();
        let authority = gateway.authority_for(config)?;
        let (breakers, old) = (&gateway.breakers, gateway.components.load());
        let fresh = Components::new(&config.components, breakers, &gateway.tuning, &old)?;
        thymus_fleet::privacy::warm_up(&config.privacy);
        in_force.clone_from(config);
        gateway.authority.store(authority);
        gateway.policy.store(Arc::new(policy));
        gateway.components.store(Arc::new(fresh));
        gateway.playbooks.reload(playbooks)
    }
}

/// Every topic that the gateway uses, given the `queue` that it hands calls off to.
pub fn topics(topics: &Topics, chaos: &OptIn, queue: Option<&str>) -> Vec<TopicSpec> {
    let mut specs = vec![
        TopicSpec::new(topics.trace(), TopicKind::Trace, Write),
        call_stats::topic(topics, Write),
        known_tools::topic(topics),
        stages_topic(topics, Read),
        escalations_topic(topics, Write),
    ];
    if let Some(queue) = queue {
        specs.extend(hand_off::topics(topics, queue));
    }
    specs.extend(thymus_fleet::topics(topics));
    specs.extend(thymus_fleet::trust::topics(topics, false));
    specs.extend(tripwire::topics(topics, false));
    specs.extend(thymus_fleet::chaos::topics(topics, NAME, chaos));
    specs
}

fn group(topics: &Topics) -> String {
    topics.named(NAME)
}
