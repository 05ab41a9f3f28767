//! The whole config file.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use thymus_chaos::ChaosConfig;
use thymus_cluster::KubernetesConfig;
use thymus_console::{Configured, ConsoleConfig};
use thymus_coordinator::{BreakerConfig, Known};
use thymus_fleet::playbooks::PlaybooksConfig;
use thymus_gateway::GatewayConfig;
use thymus_kafka::{Access, Kafka, KafkaConfig, RegistryConfig, TopicSpec, Topics};
use thymus_lab::LabConfig;
use thymus_router::RouterConfig;
use thymus_sentinel::SentinelConfig;
use thymus_service::auth::AuthConfig;
use thymus_service::config::Source;
use thymus_service::telemetry::TelemetryConfig;
use thymus_service::{Lifecycle, ShutdownConfig, TlsConfig};
use thymus_verifier::{Surroundings, VerifierConfig};

use crate::cli::Options;
use crate::exit::wrong_call;
use crate::services::Service;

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
        Ok(config)
    }

    /// Whether no file, variable or flag says anything.
    pub fn is_unset(options: &Options) -> bool {
        options.kafka.is_none() && Source::new(options.config.clone()).is_empty()
    }

    /// What `load` gives, except that with no settings at all it is that of a running `thymus dev`.
    pub fn load_for_client(options: &Options) -> Result<Self> {
        match Self::is_unset(options)
            .then(crate::running_dev::find)
            .flatten()
        {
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
        let mut all = Vec::<TopicSpec>::new();
        for spec in Service::ALL
            .iter()
            .flat_map(|service| service.topics(self, &topics))
        {
            match all.iter_mut().find(|known| known.name == spec.name) {
                Some(known) if known.access != spec.access => known.access = Access::ReadWrite,
                Some(_) => {}
                None => all.push(spec),
            }
        }
        Ok(all)
    }

    /// What the verifier needs to know of the other sections.
    pub fn surroundings(&self) -> Surroundings {
        Surroundings {
            privacy: self.router.privacy.clone(),
            primaries: self
                .router
                .backends
                .iter()
                .map(|backend| backend.url.clone())
                .collect(),
            reply_topics: self.router.reply_topics.clone(),
            content_retention: self.kafka.content_retention,
            is_dev: self.is_dev,
            chaos: self.chaos.opt_in(),
        }
    }

    /// What the chaos injector needs to know of the other sections.
    pub fn chaos_surroundings(&self) -> thymus_chaos::Surroundings {
        let components = self
            .gateway
            .components
            .iter()
            .map(|component| (component.name.clone(), "gateway"));
        let backends = self
            .router
            .backends
            .iter()
            .map(|backend| (backend.name.clone(), "router"));
        thymus_chaos::Surroundings {
            callers: components.chain(backends).collect(),
            privacy: self.router.privacy.clone(),
        }
    }

    /// The queue that gateways hand calls off to. It takes a key, except in `thymus dev`.
    pub fn hand_off_queue(&self) -> Option<&str> {
        (self.is_dev || self.playbooks.has_key()).then_some(&self.playbooks.queue)
    }

    /// What the gateway needs to know of the other sections.
    pub fn gateway_surroundings(&self) -> Result<thymus_gateway::Surroundings> {
        Ok(thymus_gateway::Surroundings {
            tuning: self.breaker.tuning()?,
            tripwire: self.sentinel.tripwire(),
            chaos: self.chaos.opt_in(),
            playbooks: self.playbooks.clone(),
            model: crate::embedder::of(&self.playbooks),
            hands_off: self.hand_off_queue().is_some(),
        })
    }

    /// What the lab needs to know of the other sections.
    pub fn lab_surroundings(&self) -> Result<thymus_lab::Surroundings> {
        Ok(thymus_lab::Surroundings {
            router: Service::Router.local_url(self).parse()?,
            evidence_retention: self.kafka.evidence_retention,
            playbooks: self.playbooks.clone(),
            model: crate::embedder::of(&self.playbooks),
            privacy: self.router.privacy.clone(),
            tripwire: self.sentinel.tripwire(),
        })
    }

    /// thymus's consumer groups that work through users' records, each with its service and its topics.
    pub fn queues(&self, names: &Topics) -> Vec<(&'static str, String, Vec<String>)> {
        let routers = thymus_router::queues(&self.router, names, &self.chaos.opt_in())
            .into_iter()
            .map(|(group, topics)| ("router", group, topics));
        routers
            .chain(
                thymus_verifier::queues(names)
                    .map(|(group, topic)| ("verifier", group, vec![topic])),
            )
            .collect()
    }

    /// The topics that users publish work to.
    pub fn inputs(&self, names: &Topics) -> Vec<String> {
        let is_public = |topic: &String| !topic.starts_with(&names.named("internal."));
        self.queues(names)
            .into_iter()
            .flat_map(|(.., topics)| topics)
            .filter(is_public)
            .collect()
    }

    /// What the console needs to know of the other sections.
    pub fn console_surroundings(&self) -> Result<thymus_console::Surroundings> {
        let names = Topics::new(&self.kafka.topic_prefix)?;
        let components = self.gateway.components.iter().map(|component| {
            (
                component.name.clone(),
                Configured {
                    backups: component.backups.keys().cloned().collect(),
                    locality: None,
                },
            )
        });
        let backends = self.router.backends.iter().map(|backend| {
            (
                backend.name.clone(),
                Configured {
                    backups: Vec::new(),
                    locality: Some(backend.locality),
                },
            )
        });
        Ok(thymus_console::Surroundings {
            services: Service::ALL
                .iter()
                .map(|service| Ok((service.name().to_owned(), service.local_url(self).parse()?)))
                .collect::<Result<_>>()?,
            components: components.chain(backends).collect(),
            queues: self.queues(&names),
            inputs: self.inputs(&names),
            rules: self.breaker.rules()?,
            budgets: self
                .router
                .budgets
                .iter()
                .map(|budget| budget.agent.clone())
                .collect(),
            webhooks: self.breaker.webhooks.clone(),
            chaos: self.chaos.opt_in(),
            privacy: self.router.privacy.clone(),
            tripwire: self.sentinel.tripwire(),
            content_retention: self.kafka.content_retention,
        })
    }

    /// Everything that is configured and has a breaker. One name is one breaker, so none may be used twice.
    pub fn breakers(&self) -> Result<Known> {
        let components = self.gateway.components.iter();
        let mut known: Known = components
            .map(|c| (c.name.clone(), c.backups.keys().cloned().collect()))
            .collect();
        for backend in &self.router.backends {
            ensure!(
                self.gateway
                    .components
                    .iter()
                    .all(|component| component.name != backend.name),
                "`{}` is both a backend and a component, which would share a breaker; rename one",
                backend.name
            );
            known.insert(backend.name.clone(), Vec::new());
        }
        Ok(known)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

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
    fn the_charts_schema_takes_exactly_these_sections_and_their_keys() {
        let schema: Value = include_str!("../../../helm/thymus/values.schema.json")
            .parse()
            .unwrap();
        let all = serde_json::to_value(parse("tls: {certificate_file: a, key_file: b}")).unwrap();
        let taken = schema["properties"]["config"]["properties"]
            .as_object()
            .unwrap();
        assert_eq!(
            taken.len(),
            all.as_object().unwrap().len(),
            "add the section to values.schema.json"
        );
        for (section, keys) in all.as_object().unwrap() {
            let pattern = taken[section]["patternProperties"]
                .as_object()
                .unwrap()
                .keys()
                .next()
                .unwrap();
            let taken: BTreeSet<_> = pattern
                .trim_matches(['^', '(', ')', '$'])
                .split('|')
                .collect();
            assert_eq!(
                taken,
                keys.as_object()
                    .unwrap()
                    .keys()
                    .map(String::as_str)
                    .collect(),
                "{section} in values.schema.json"
            );
        }
    }

    #[test]
    fn the_example_config_can_be_routed_by() {
        let config = parse(include_str!("../../../examples/thymus.yaml"));
        thymus_router::Rules::new(&config.router).unwrap();
        assert_eq!(config.router.backends[0].model, "mistral:7b");
        config.gateway.check().unwrap();
        config.verifier.check(&config.surroundings()).unwrap();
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
            let config =
                thymus_service::config::parse(&format!("breaker: {{rules: [{rule}]}}"), "", &[]);
            let error = config
                .and_then(|config: Config| config.breaker.check())
                .unwrap_err();
            let error = format!("{error:#}");
            assert!(error.contains(fix) && !error.contains("hunter2"), "{error}");
        }
    }
}
