//! The `sentinel` section.

use std::collections::{BTreeMap, HashSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use thymus_api::decoys::{Place, Plant, check_period};
use thymus_core::DurationText;
use thymus_decoys::{Kind, Seal};
use thymus_fleet::tripwire::{Allow, Network, TripwireConfig};
use thymus_kafka::{Topics, check_topic_name};
use thymus_messages::Response;
use thymus_runtime::Secret;
use thymus_runtime::notify::{Channels, EventKind, NotificationsConfig, WebhookConfig};

use crate::vault::MOST_DECOYS;

const MOST_WATCHED: usize = 256;
const SHORTEST_KEY: usize = 32;
const ONE_PLACE: &str = "a place is one of file, secret, topic, tool and by_hand; list each apart";

/// The sentinel keeps decoy credentials, and announces lockdowns.
// It has no `Debug`, since a webhook's URL is a secret.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct SentinelConfig {
    /// The address that serves gRPC and HTTP. The next port up serves health and metrics.
    #[default((Ipv4Addr::LOCALHOST, 7440).into())]
    pub listen: SocketAddr,
    /// The environment variable that holds the key which encrypts the decoys' stored values. With
    /// no key, no value is made. Make one with `openssl rand -hex 32`.
    pub key_env: Option<String>,
    /// The file that holds that key.
    pub key_file: Option<PathBuf>,
    /// How often a decoy gets new values, give or take a quarter. With `0s`, it gets them only on
    /// command.
    #[serde(with = "DurationText")]
    #[default(Duration::from_secs(86_400))]
    pub rotate_every: Duration,
    /// The decoys to make and to keep planted.
    pub decoys: Vec<DecoyConfig>,
    /// The whole names of topics whose records are searched for decoys. A new consumer group reads
    /// them from their beginning.
    pub watch_topics: Vec<String>,
    /// The ghost assets, which are a decoy HTTP API and a decoy PostgreSQL login.
    pub ghost: GhostConfig,
    /// The callers whose hits are only recorded. Routers and gateways read this key too.
    pub allow: Vec<Allow>,
    /// The addresses or ranges of the proxies whose `X-Forwarded-For` is believed. Routers and
    /// gateways read this key too.
    pub trusted_proxies: Vec<Network>,
    /// An alert that stopped nothing is cleared after this long with no further hit.
    #[serde(with = "DurationText")]
    #[default(Duration::from_secs(3600))]
    pub quiet_after: Duration,
    /// The webhooks that get every lockdown and every alert of the sentinel's.
    pub webhooks: Vec<WebhookConfig>,
    /// Taken from other sections, and set by no key of this one.
    #[serde(skip)]
    pub naming: Naming,
}

/// How the rest of the config gives callers their names.
#[derive(Clone, Default, PartialEq)]
pub struct Naming {
    /// Whether callers need tokens.
    pub has_tokens: bool,
    /// The task topics that are bound to one agent each.
    pub agent_topics: BTreeMap<String, String>,
}

/// The `sentinel.ghost` section.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct GhostConfig {
    /// Whether the ghost assets are served.
    #[default(true)]
    pub enabled: bool,
    /// The address that serves them. The default is two ports above `sentinel.listen`.
    pub listen: Option<SocketAddr>,
    /// The hosts that decoy database URLs show, as `HOST:PORT`. They should lead to `listen`.
    pub advertise: Vec<String>,
    /// What a login with a credential that is no decoy sets off.
    #[default(Response::Alert)]
    pub response: Response,
}

/// A decoy that the sentinel makes or changes at each start. Taking its entry out does not retire
/// it.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DecoyConfig {
    /// The decoy's name.
    pub name: String,
    /// What it looks like. A new decoy is by default `bearer`.
    pub kind: Option<Kind>,
    /// What its use sets off. For a new decoy, the default is `total`, or `quarantine` if its first
    /// place is a tool.
    pub response: Option<Response>,
    /// It replaces `sentinel.rotate_every`.
    #[serde(default, with = "DurationText")]
    #[schemars(with = "Option<DurationText>")]
    pub rotate_every: Option<Duration>,
    /// The places that each get a value of their own.
    #[serde(default)]
    pub plant: Vec<PlaceConfig>,
}

/// A place for a decoy's value. Set one of the first five keys.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlaceConfig {
    /// A `.env` or credentials file on this host.
    pub file: Option<PathBuf>,
    /// A Kubernetes Secret, as `NAMESPACE/NAME`.
    pub secret: Option<String>,
    /// A Kafka topic, which gets a bait record.
    pub topic: Option<String>,
    /// An MCP server of the gateway's, which then seems to offer a decoy tool.
    pub tool: Option<String>,
    /// A label for a place where you will put the value yourself.
    pub by_hand: Option<String>,
    /// The name that the value goes by there. The default is the decoy's name.
    pub key: Option<String>,
    /// A bait record's text, in which `{value}` stands for the value.
    pub template: Option<String>,
}

impl DecoyConfig {
    /// One request for each place, or one with no place.
    pub fn requests(&self) -> Result<Vec<Plant>> {
        let request = |at: &PlaceConfig| {
            let place = match (&at.file, &at.secret, &at.topic, &at.by_hand) {
                (None, None, None, None) => at.tool.clone().map(Place::Tool),
                _ if at.tool.is_some() => bail!(ONE_PLACE),
                (Some(path), None, None, None) => Some(Place::file(path)?),
                (None, Some(secret), None, None) => {
                    let (namespace, name) = secret
                        .split_once('/')
                        .context("a Secret is named as NAMESPACE/NAME")?;
                    Some(Place::Secret {
                        namespace: namespace.to_owned(),
                        name: name.to_owned(),
                    })
                }
                (None, None, Some(topic), None) => Some(Place::Topic(topic.clone())),
                (None, None, None, Some(label)) => Some(Place::Hand(label.clone())),
                _ => bail!(ONE_PLACE),
            };
            let Self {
                name,
                kind,
                response,
                rotate_every,
                ..
            } = self.clone();
            Ok(Plant {
                name,
                kind,
                response,
                rotate_every,
                place,
                key: at.key.clone(),
                template: at.template.clone(),
            })
        };
        let nowhere = self.plant.is_empty().then(PlaceConfig::default);
        self.plant.iter().chain(&nowhere).map(request).collect()
    }
}

impl SentinelConfig {
    /// The keys that routers and gateways read.
    pub fn tripwire(&self) -> TripwireConfig {
        TripwireConfig {
            allow: self.allow.clone(),
            trusted_proxies: self.trusted_proxies.clone(),
            has_tokens: self.naming.has_tokens,
        }
    }

    /// Where the ghost assets listen, if there are any.
    pub fn ghost_address(&self) -> Option<SocketAddr> {
        let beside = SocketAddr::new(self.listen.ip(), self.listen.port().saturating_add(2));
        self.ghost
            .enabled
            .then(|| self.ghost.listen.unwrap_or(beside))
    }

    /// Fails if a sentinel could not start with it. It calls nothing.
    pub fn check(&self, topics: &Topics) -> Result<()> {
        self.tripwire().check()?;
        self.seal()
            .and(self.channels(&NotificationsConfig::default()))?;
        check_period(self.rotate_every)
            .map_err(|problem| anyhow!("sentinel: {}", problem.message))?;
        ensure!(
            self.watch_topics.len() <= MOST_WATCHED,
            "sentinel.watch_topics may list at most {MOST_WATCHED}"
        );
        self.watch_topics
            .iter()
            .try_for_each(|topic| check_topic_name("sentinel.watch_topics", topic))?;
        let is_host = |host: &String| {
            host.len() <= 260 && host.parse::<http::uri::Authority>().is_ok() && !host.contains('@')
        };
        ensure!(
            self.ghost.advertise.iter().all(is_host),
            "each of sentinel.ghost.advertise must be a host, such as reports-db.internal:5432"
        );
        ensure!(
            self.decoys.len() < MOST_DECOYS,
            "sentinel.decoys must list fewer than {MOST_DECOYS}"
        );
        let mut names = HashSet::new();
        for (index, decoy) in self.decoys.iter().enumerate() {
            let check = |plant: &Plant| {
                plant
                    .check(topics)
                    .map_err(|problem| anyhow!(problem.message))
            };
            decoy
                .requests()
                .and_then(|all| all.iter().try_for_each(check))
                .with_context(|| format!("sentinel.decoys[{index}]"))?;
            ensure!(
                names.insert(&decoy.name),
                "two decoys are called `{}`; list both places under one",
                decoy.name
            );
        }
        Ok(())
    }

    pub(crate) fn seal(&self) -> Result<Seal> {
        let key = Secret::load(
            "sentinel.key",
            self.key_env.as_deref(),
            self.key_file.as_deref(),
        )?;
        let key = key.as_ref().map(Secret::expose);
        ensure!(
            key.is_none_or(|key| key.len() >= SHORTEST_KEY),
            "sentinel's key needs {SHORTEST_KEY} or more characters; make one with `openssl rand -hex 32`"
        );
        Seal::new(key)
    }

    pub(crate) fn channels(&self, notifications: &NotificationsConfig) -> Result<Channels> {
        let events = [EventKind::Amber, EventKind::Lockdown, EventKind::Drill];
        notifications.channels_with(&events, "sentinel.webhooks", &self.webhooks)
    }
}
