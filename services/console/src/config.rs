//! The `console` section, and what the console needs to know of the others.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use thymus_coordination::Rule;
use thymus_core::DurationText;
use thymus_faults::OptIn;
use thymus_fleet::tripwire::TripwireConfig;
use thymus_incidents::Duty;
use thymus_llm::{Backend, BackendConfig, LocalBackend};
use thymus_messages::{Locality, limits};
use thymus_privacy::{PrivacyConfig, Scanner};
use thymus_runtime::auth::{Hosts, OidcConfig};
use thymus_runtime::notify::{Channels, EventKind, NotificationsConfig, WebhookConfig};
use url::Url;

use crate::feeds::MOST_LETTERS;

const MOST_LISTED: usize = 32;

/// The console serves the HUD, the REST API and MCP, and keeps incidents.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct ConsoleConfig {
    /// The address that serves the HUD, REST and MCP. The next port up serves health and metrics.
    #[default((Ipv4Addr::LOCALHOST, 7400).into())]
    pub listen: SocketAddr,
    /// The host names that it answers to, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
    /// The URL of each service that is on another host, such as `{ router: "http://router:7410" }`.
    pub services: BTreeMap<String, Url>,
    /// A PEM file with a further authority for those services' certificates.
    pub ca_file: Option<PathBuf>,
    /// Your consumer groups, whose lag is shown beside thymus's own.
    pub groups: Vec<String>,
    /// A cause joins an incident that recovered within this time.
    #[serde(with = "DurationText")]
    #[default(Duration::from_secs(600))]
    pub join_within: Duration,
    /// This many dead letters from one topic in a minute are an incident.
    #[default(20)]
    pub dead_letter_burst: usize,
    /// The first owner of each duty in an incident's checklist, by the duty's name.
    #[schemars(with = "BTreeMap<String, String>", extend("propertyNames" = {"enum": Duty::WORDS}))]
    pub owners: BTreeMap<Duty, String>,
    /// A local model that rewords incidents' narratives.
    pub narrator: Option<BackendConfig>,
}

/// A component or a backend in the config.
#[derive(Clone, Default)]
pub struct Configured {
    /// A component's backups.
    pub backups: Vec<String>,
    /// Where a backend is. A component has none.
    pub locality: Option<Locality>,
}

/// What the console needs to know of the other sections.
pub struct Dependencies {
    /// Each service, and where it is if it runs on this host.
    pub services: BTreeMap<String, Url>,
    /// The components and the backends.
    pub components: BTreeMap<String, Configured>,
    /// thymus's consumer groups, each with its service and its topics.
    pub queues: Vec<(&'static str, String, Vec<String>)>,
    /// The topics of tasks and of answers to be verified.
    pub inputs: Vec<String>,
    /// The topics of tasks, each with the topics that its tasks may name in `reply_to`.
    pub task_topics: BTreeMap<String, Vec<String>>,
    /// The metric rules.
    pub rules: Vec<Rule>,
    /// The agents that have a budget. `*` stands for all.
    pub budgets: Vec<String>,
    /// The agents that have a task topic of their own.
    pub bound_agents: Vec<String>,
    /// Those that get every amber alert.
    pub webhooks: Vec<WebhookConfig>,
    /// Where else people are told of them.
    pub notifications: NotificationsConfig,
    /// The provider through which people sign in.
    pub oidc: Option<OidcConfig>,
    /// What chaos may hit.
    pub chaos: OptIn,
    /// What counts as a secret.
    pub privacy: PrivacyConfig,
    /// How callers are told apart.
    pub tripwire: TripwireConfig,
    /// How long a task can wait in Kafka.
    pub content_retention: Duration,
}

/// The config, ready for use.
pub(crate) struct Settings {
    pub config: ConsoleConfig,
    pub dependencies: Dependencies,
    pub scanner: Scanner,
    pub channels: Channels,
    pub narrator: Option<LocalBackend>,
}

impl ConsoleConfig {
    /// Fails if a console could not start with it. It calls nothing.
    pub fn check(&self, dependencies: Dependencies) -> Result<()> {
        crate::api::Relay::new(&Settings::new(self, dependencies)?).map(drop)
    }
}

impl Settings {
    pub fn new(config: &ConsoleConfig, dependencies: Dependencies) -> Result<Self> {
        Hosts::new("console.hosts", &config.hosts)?;
        ensure!(
            config.groups.len() <= MOST_LISTED,
            "console.groups may list at most {MOST_LISTED}"
        );
        for (name, url) in &config.services {
            ensure!(
                dependencies.services.contains_key(name),
                "console.services takes the keys {}",
                Vec::from_iter(dependencies.services.keys().map(String::as_str)).join(", ")
            );
            ensure!(
                matches!(url.scheme(), "http" | "https")
                    && url.path() == "/"
                    && url.username().is_empty()
                    && url.password().is_none(),
                "console.services.{name} must be a URL such as http://HOST:PORT, with no path and no password"
            );
        }
        ensure!(
            (1..=MOST_LETTERS).contains(&config.dead_letter_burst),
            "console.dead_letter_burst must be from 1 to {MOST_LETTERS}"
        );
        ensure!(
            config.join_within <= Duration::from_secs(86_400),
            "console.join_within may be 1d at most"
        );
        let fits = |owner: &String| (1..=limits::NAME_BYTES).contains(&owner.len());
        ensure!(
            config.owners.values().all(fits),
            "each of console.owners must have 1 to {} bytes",
            limits::NAME_BYTES
        );
        let narrator = config.narrator.as_ref().map(Backend::new).transpose();
        let narrator = match narrator.context("console.narrator")? {
            Some(Backend::Local(model)) => Some(model),
            Some(Backend::Cloud(_)) => bail!(
                "console.narrator reads about the fleet's troubles, so it cannot be in the cloud; name a local model"
            ),
            None => None,
        };
        Ok(Self {
            config: config.clone(),
            scanner: Scanner::new(&dependencies.privacy)?,
            channels: dependencies.notifications.channels_with(
                &[EventKind::Amber],
                "breaker.webhooks",
                &dependencies.webhooks,
            )?,
            narrator,
            dependencies,
        })
    }
}
