//! The whole config file.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use thymus_kafka::{Kafka, KafkaConfig, RegistryConfig, TopicSpec, Topics};
use thymus_router::RouterConfig;
use thymus_service::auth::AuthConfig;
use thymus_service::config::Source;
use thymus_service::telemetry::TelemetryConfig;
use thymus_service::{Lifecycle, ShutdownConfig, TlsConfig};

use crate::cli::Options;
use crate::exit::wrong_call;

/// Every section is optional.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub kafka: KafkaConfig,
    pub schema_registry: RegistryConfig,
    pub auth: AuthConfig,
    pub tls: Option<TlsConfig>,
    pub telemetry: TelemetryConfig,
    pub shutdown: ShutdownConfig,
    pub router: RouterConfig,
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
        Ok(config)
    }

    /// The same, except that with no settings at all it is that of a running `thymus dev`.
    pub fn load_for_client(options: &Options) -> Result<Self> {
        let unset = options.kafka.is_none() && Source::new(options.config.clone()).is_empty();
        match unset.then(crate::running_dev::find).flatten() {
            Some(dev) => {
                let config = Self::load(&Options {
                    config: dev.config,
                    kafka: Some(dev.kafka),
                    json: options.json,
                })?;
                Ok(if dev.in_memory {
                    config.without_kafka_security()
                } else {
                    config
                })
            }
            None => Self::load(options),
        }
    }

    /// The in-memory broker speaks neither TLS nor SASL.
    pub fn without_kafka_security(mut self) -> Self {
        self.kafka.properties.clear();
        self.kafka.property_files.clear();
        self
    }

    /// A connection for a command, which has no services to supervise.
    pub fn connect(&self) -> Result<Kafka> {
        Kafka::new(
            &self.kafka,
            &self.schema_registry,
            &Lifecycle::new(&self.shutdown),
        )
        .map_err(wrong_call)
    }

    /// Every topic that any service uses.
    pub fn topics(&self) -> Result<Vec<TopicSpec>> {
        let topics = Topics::new(&self.kafka.topic_prefix).map_err(wrong_call)?;
        self.router.check_topics(&topics).map_err(wrong_call)?;
        Ok(thymus_router::topics(&self.router, &topics))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn parse(yaml: &str) -> Config {
        thymus_service::config::parse(yaml, "the manual", &[]).unwrap()
    }

    /// The manual's first YAML block is the reference.
    #[test]
    fn the_manual_shows_every_key_with_its_default() {
        let manual = include_str!("../../../docs/configuration.md");
        let reference = manual
            .split("```yaml")
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap();
        assert!(parse(reference) == Config::default());

        let shown: Value = thymus_service::config::parse(reference, "the manual", &[]).unwrap();
        let all = serde_json::to_value(Config::default()).unwrap();
        let mut pairs = vec![(&all, &shown)];
        while let Some((all, shown)) = pairs.pop() {
            for (key, value) in all.as_object().into_iter().flatten() {
                pairs.push((
                    value,
                    shown
                        .get(key)
                        .unwrap_or_else(|| panic!("the manual lacks {key}")),
                ));
            }
        }
    }

    #[test]
    fn the_example_config_can_be_routed_by() {
        let config = parse(include_str!("../../../examples/thymus.yaml"));
        thymus_router::Rules::new(&config.router).unwrap();
        assert_eq!(config.router.backends[0].model, "mistral:7b");
    }
}
