//! The `breaker` section.

mod rule;

use std::collections::{BTreeMap, HashSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use thymus_breaker::{Overrides, Settings, Tuning};
use thymus_coordination::Rule;
use thymus_core::DurationText;
use thymus_runtime::notify::WebhookConfig;

pub use self::rule::{ActionConfig, RuleConfig};

const MOST_RULES: usize = 256;

/// The circuit breakers and their coordinator. Routers and gateways also read the keys from
/// `cool_down` to `overrides`.
// It has no `Debug`, since a webhook's URL is a secret.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct BreakerConfig {
    /// The address that serves the coordinator's gRPC and HTTP. The next port up serves health and
    /// metrics.
    #[default((Ipv4Addr::LOCALHOST, 7450).into())]
    pub listen: SocketAddr,
    /// How long a breaker stays open before a probe is tried.
    #[serde(with = "DurationText")]
    #[default(Settings::default().cool_down)]
    pub cool_down: Duration,
    /// A breaker trips on this many failures in a row.
    #[default(Settings::default().consecutive_failures)]
    pub consecutive_failures: u32,
    /// A breaker trips when this share of the window has failed.
    #[default(Settings::default().failure_rate)]
    pub failure_rate: f64,
    /// A call is slow if its answer takes this long to begin.
    #[serde(with = "DurationText")]
    #[default(Settings::default().slow_call)]
    pub slow_call: Duration,
    /// A breaker trips when this share of the window is slow.
    #[default(Settings::default().slow_call_rate)]
    pub slow_call_rate: f64,
    /// How many of the latest calls the rates are taken over.
    #[default(Settings::default().window)]
    pub window: u32,
    /// How many calls the window must hold before a rate counts.
    #[default(Settings::default().min_calls)]
    pub min_calls: u32,
    /// The settings that differ for a component or a backend, by its name.
    pub overrides: BTreeMap<String, Overrides>,
    /// A breaker opens for the whole fleet when more than this share of the replicas that use the
    /// component have tripped.
    #[default(0.5)]
    pub quorum: f64,
    /// The rules that watch your own metrics.
    pub rules: Vec<RuleConfig>,
    /// The webhooks that get every alert.
    pub webhooks: Vec<WebhookConfig>,
}

impl BreakerConfig {
    /// The settings of every breaker.
    pub fn tuning(&self) -> Result<Tuning> {
        let Self {
            cool_down,
            consecutive_failures,
            failure_rate,
            slow_call,
            slow_call_rate,
            window,
            min_calls,
            ..
        } = *self;
        let defaults = Settings {
            cool_down,
            consecutive_failures,
            failure_rate,
            slow_call,
            slow_call_rate,
            window,
            min_calls,
            ..Settings::default()
        };
        defaults
            .check()
            .map_err(|fault| anyhow!("breaker.{fault}"))?;
        let tuning = Tuning {
            defaults,
            overrides: self.overrides.clone(),
        };
        for name in self.overrides.keys() {
            tuning
                .of(name)
                .check()
                .map_err(|fault| anyhow!("breaker.overrides.{name}.{fault}"))?;
        }
        Ok(tuning)
    }

    /// Fails if a coordinator could not start with it. It calls nothing.
    pub fn check(&self) -> Result<()> {
        self.tuning()
            .and(self.rules())
            .and(crate::Webhooks::new(self, &Default::default()))
            .map(drop)
    }

    /// The metric rules, with their defaults filled in.
    pub fn rules(&self) -> Result<Vec<Rule>> {
        ensure!(
            (0.0..=1.0).contains(&self.quorum),
            "breaker.quorum must be from 0 to 1"
        );
        ensure!(
            self.rules.len() <= MOST_RULES,
            "breaker.rules may list at most {MOST_RULES}"
        );
        let mut names = HashSet::new();
        let settle = |(index, config): (usize, &RuleConfig)| {
            let rule = config
                .settle()
                .with_context(|| format!("breaker.rules[{index}]"))?;
            ensure!(
                names.insert(rule.name.clone()),
                "two rules are called `{}`; give each a `name`",
                rule.name
            );
            Ok(rule)
        };
        self.rules.iter().enumerate().map(settle).collect()
    }
}
