//! The whole config file.

mod dependencies;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thymus_chaos::ChaosConfig;
use thymus_config::Source;
use thymus_console::ConsoleConfig;
use thymus_coordinator::BreakerConfig;
use thymus_fleet::playbooks::PlaybooksConfig;
use thymus_gateway::GatewayConfig;
use thymus_kafka::{Access, Kafka, KafkaConfig, RegistryConfig, TopicSpec, Topics};
use thymus_kubernetes::KubernetesConfig;
use thymus_lab::LabConfig;
use thymus_router::RouterConfig;
use thymus_runtime::auth::AuthConfig;
use thymus_runtime::notify::NotificationsConfig;
use thymus_runtime::telemetry::TelemetryConfig;
use thymus_runtime::{Lifecycle, ShutdownConfig, TlsConfig};
use thymus_sentinel::SentinelConfig;
use thymus_verifier::VerifierConfig;

use crate::cli::Options;
use crate::exit::wrong_call;
use crate::services::Service;

/// thymus's config file. Every section is optional.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub kafka: KafkaConfig,
    pub schema_registry: RegistryConfig,
    pub auth: AuthConfig,
    pub notifications: NotificationsConfig,
    pub tls: Option<TlsConfig>,
    pub telemetry: TelemetryConfig,
    pub shutdown: ShutdownConfig,
    pub kubernetes: KubernetesConfig,
    pub router: RouterConfig,
    pub verifier: VerifierConfig,
    pub gateway: GatewayConfig,
    pub playbooks: PlaybooksConfig,
    pub breaker: BreakerConfig,
    pub sentinel: SentinelConfig,
    pub chaos: ChaosConfig,
    pub console: ConsoleConfig,
    pub lab: LabConfig,
    /// Set by `thymus dev`, and by no key.
    #[serde(skip)]
    pub is_dev: bool,
}

impl Config {
    /// The file, the variables over it, and the flags over those.
    pub fn load(options: &Options) -> Result<Self> {
        let mut config: Self = Source::new(options.config.clone())
            .load()
            .map_err(wrong_call)?;
        if let Some(brokers) = &options.kafka {
            config.kafka.bootstrap_servers.clone_from(brokers);
        }
        config.sentinel.naming = thymus_sentinel::Naming {
            has_tokens: config.auth.has_tokens(),
            agent_topics: config.router.agent_topics.clone(),
        };
        Ok(config)
    }

    /// Whether no file, variable or flag says anything.
    pub fn is_unset(options: &Options) -> bool {
        options.kafka.is_none() && Source::new(options.config.clone()).is_empty()
    }

    /// What `load` gives, except that with no settings at all it is that of a running `thymus dev`.
    pub fn load_for_client(options: &Options) -> Result<Self> {
        let dev = Self::is_unset(options).then(crate::running_dev::find);
        let Some(dev) = dev.flatten() else {
            return Self::load(options);
        };
        let config = Self::load(&Options {
            config: dev.config,
            kafka: Some(dev.kafka),
            json: options.json,
        })?;
        if dev.in_memory {
            return Ok(config.without_kafka_security());
        }
        Ok(config)
    }

    /// The in-memory broker speaks neither TLS nor SASL.
    pub fn without_kafka_security(mut self) -> Self {
        self.kafka.properties.clear();
        self.kafka.property_files.clear();
        self.kafka.oauth = None;
        self
    }

    /// A connection for a command, which has no services to supervise.
    pub fn connect(&self) -> Result<Kafka> {
        let lifecycle = Lifecycle::new(&self.shutdown);
        Kafka::new(&self.kafka, &self.schema_registry, &lifecycle).map_err(wrong_call)
    }

    /// Every topic that any service uses.
    pub fn topics(&self) -> Result<Vec<TopicSpec>> {
        let topics = Topics::new(&self.kafka.topic_prefix).map_err(wrong_call)?;
        self.router.check_topics(&topics).map_err(wrong_call)?;
        let mut all = Vec::<TopicSpec>::new();
        for spec in Service::all().flat_map(|service| service.topics(self, &topics)) {
            match all.iter_mut().find(|known| known.name == spec.name) {
                Some(known) if known.access != spec.access => known.access = Access::ReadWrite,
                Some(_) => {}
                None => all.push(spec),
            }
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(yaml: &str) -> Config {
        thymus_config::parse(yaml, "the config", &[]).unwrap()
    }

    /// The reference shows each default in the form that it is written out in.
    #[test]
    fn the_defaults_read_back_as_they_are_written() {
        let written = serde_norway::to_string(&Config::default()).unwrap();
        assert!(parse(&written) == Config::default());
    }

    #[test]
    fn the_example_config_can_be_routed_by() {
        let config = parse(include_str!("../../../../examples/thymus.yaml"));
        thymus_router::Rules::new(&config.router).unwrap();
        assert_eq!(config.router.backends[0].model, "mistral:7b");
        config.gateway.check().unwrap();
        config.verifier.check(&config.dependencies()).unwrap();
        config
            .sentinel
            .check(&Topics::new("thymus.").unwrap())
            .unwrap();
    }

    #[test]
    fn a_rule_that_cannot_work_is_refused_with_its_fix() {
        for (rule, fix) in [
            (
                "{metric: m, threshold: 1, action: halt}",
                "expected `alert`, or a section",
            ),
            (
                "{metric: m, threshold: 1, action: {comand: c}}",
                "did you mean `command`",
            ),
            (
                "{metric: m, threshold: 1, clear_below: 2}",
                "at most `threshold`",
            ),
            ("{metric: m, threshold: .nan}", "must be a number"),
            (
                "{metric: m, threshold: 1}, {metric: m, threshold: 2}",
                "give each a `name`",
            ),
            (
                "{metric: m, threshold: 1, action: {webhook: {url: hunter2}}}",
                "http:// or https://",
            ),
        ] {
            let config = thymus_config::parse(&format!("breaker: {{rules: [{rule}]}}"), "", &[]);
            let error = config
                .and_then(|config: Config| config.breaker.check())
                .unwrap_err();
            let error = format!("{error:#}");
            assert!(error.contains(fix) && !error.contains("hunter2"), "{error}");
        }
    }
}
