//! The `chaos` section.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use thymus_core::{DurationText, is_listed};
use thymus_faults::OptIn;
use thymus_kafka::{Clients, Topics};

use crate::proxy::KafkaProxyConfig;

pub(crate) const SLOWABLE: [&str; 2] = ["router", "verifier"];
const MOST_LISTED: usize = 1000;

/// What chaos experiments may break. In each list, an entry that ends in `*` stands for all names
/// that begin like it.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChaosConfig {
    /// Whether anything may be broken. It is off unless set, except in `thymus dev`.
    pub enabled: Option<bool>,
    /// The address that serves gRPC and HTTP. The next port up serves health and metrics.
    #[default((Ipv4Addr::LOCALHOST, 7460).into())]
    pub listen: SocketAddr,
    /// The topics that noise may go to, besides `thymus.test.*`.
    pub topics: Vec<String>,
    /// The components and backends whose calls may fail.
    pub components: Vec<String>,
    /// Which of `router` and `verifier` may be slowed.
    pub services: Vec<String>,
    /// The client ids of the Kafka consumers that may be slowed by a quota.
    pub client_ids: Vec<String>,
    /// The Kafka users that may be slowed by a quota.
    pub users: Vec<String>,
    /// The proxy through which any Kafka client can be given faults.
    pub kafka_proxy: KafkaProxyConfig,
    /// The socket of the Docker engine whose labelled containers may be killed, such as
    /// `/var/run/docker.sock`.
    pub docker_socket: Option<PathBuf>,
    /// The longest that an experiment's steps may be planned to take together.
    #[serde(with = "DurationText")]
    #[default(Duration::from_secs(3600))]
    pub max_duration: Duration,
}

impl ChaosConfig {
    /// Fails, naming the key and the fix, on a value that cannot be used.
    pub fn check(&self) -> Result<()> {
        for (key, list) in [
            ("topics", &self.topics),
            ("components", &self.components),
            ("services", &self.services),
            ("client_ids", &self.client_ids),
            ("users", &self.users),
            ("kafka_proxy.topics", &self.kafka_proxy.topics),
            ("kafka_proxy.groups", &self.kafka_proxy.groups),
            ("kafka_proxy.client_ids", &self.kafka_proxy.client_ids),
        ] {
            let is_sound = |entry: &String| {
                !entry.is_empty() && !entry.strip_suffix('*').unwrap_or(entry).contains('*')
            };
            ensure!(
                list.len() <= MOST_LISTED && list.iter().all(is_sound),
                "chaos.{key} may list {MOST_LISTED} names, each with a `*` at its end at most"
            );
        }
        let is_known = |entry| {
            SLOWABLE
                .iter()
                .any(|service| is_listed(std::slice::from_ref(entry), service))
        };
        ensure!(
            self.services.iter().all(is_known),
            "chaos.services may list only router and verifier"
        );
        ensure!(
            self.max_duration <= Duration::from_secs(7 * 86_400),
            "chaos.max_duration may be 7d at most"
        );
        self.kafka_proxy.check()
    }

    /// Whether anything may be broken.
    pub fn is_on(&self) -> bool {
        self.enabled == Some(true)
    }

    /// As `thymus dev` has it: on, and with everything but further topics opted in, where the
    /// config is silent.
    #[must_use]
    pub fn for_dev(mut self) -> Self {
        self.enabled.get_or_insert(true);
        if self.is_on() {
            self.kafka_proxy.open_for_dev();
        }
        for list in [
            &mut self.components,
            &mut self.services,
            &mut self.client_ids,
            &mut self.users,
            &mut self.kafka_proxy.topics,
            &mut self.kafka_proxy.groups,
            &mut self.kafka_proxy.client_ids,
        ] {
            if list.is_empty() {
                list.push("*".to_owned());
            }
        }
        self
    }

    /// What the other services let chaos do to them.
    pub fn opt_in(&self) -> OptIn {
        let opt_in = OptIn {
            components: self.components.clone(),
            services: self.services.clone(),
            quotas: !self.client_ids.is_empty() || !self.users.is_empty(),
        };
        if self.is_on() {
            opt_in
        } else {
            OptIn::default()
        }
    }

    /// Fails with the fix unless noise may go to `topic`.
    pub(crate) fn allows_topic(&self, topic: &str, names: &Topics) -> Result<(), String> {
        let own = [
            names.tasks(),
            names.results(),
            names.verification_requests(),
            names.verdicts(),
            names.trace(),
            names.amber_alerts(),
            names.lockdowns(),
            names.metrics(),
            names.commands(),
            names.dead_letters(),
        ];
        let is_allowed = match own.iter().any(|own| own == topic) {
            true => self.topics.iter().any(|listed| listed == topic),
            false => topic.starts_with(&names.named("test.")) || is_listed(&self.topics, topic),
        };
        match (topic.starts_with(&names.named("internal.")), is_allowed) {
            (true, _) => Err(format!(
                "{topic} holds thymus's own state, and never gets noise"
            )),
            (_, false) => Err(format!(
                "{topic} has not opted in to noise; use a topic that begins with {}, or add its name to chaos.topics",
                names.named("test.")
            )),
            _ => Ok(()),
        }
    }

    /// Fails with the fix unless `clients` may get a quota. `own_user` is the one that thymus logs in as.
    pub(crate) fn allows_quota(
        &self,
        Clients { user, client_id }: &Clients,
        own_user: Option<&str>,
    ) -> Result<(), String> {
        let is_ours = match client_id {
            Some(id) => id.starts_with("thymus-"),
            None => user
                .as_deref()
                .is_some_and(|user| Some(user) == own_user || user.starts_with("thymus-")),
        };
        if is_ours {
            return Err("a quota on thymus's own clients would delay lockdowns too; name the `service` instead".to_owned());
        }
        // Unrelated clients share these, so no `*` takes them in.
        for (name, shared, key, list) in [
            (client_id, "rdkafka", "client_ids", &self.client_ids),
            (user, "ANONYMOUS", "users", &self.users),
        ] {
            match name {
                Some(name) if name == shared && !list.contains(name) => {
                    return Err(format!(
                        "unrelated clients share {name}; give the consumer a name of its own, or add this one to chaos.{key}"
                    ));
                }
                Some(name) if !is_listed(list, name) => {
                    return Err(format!("{name} has not opted in; add it to chaos.{key}"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_has_opted_in_while_chaos_is_off() {
        for enabled in [Some(false), None] {
            let off = ChaosConfig {
                enabled,
                ..ChaosConfig::default().for_dev()
            };
            assert_eq!(off.opt_in(), OptIn::default());
        }
        let off = ChaosConfig {
            enabled: Some(false),
            ..ChaosConfig::default()
        };
        assert_eq!(off.for_dev().opt_in(), OptIn::default());
    }

    #[test]
    fn a_wildcard_takes_in_nothing_that_others_depend_on() {
        let names = Topics::new("thymus.").unwrap();
        let dev = ChaosConfig::default().for_dev();
        let wide = ChaosConfig {
            topics: ["*", "thymus.router.tasks", "thymus.internal.honey.state"]
                .map(String::from)
                .into(),
            ..dev.clone()
        };
        for (topic, by_default, when_listed) in [
            ("thymus.test.a", true, true),
            ("thymus.testing", false, true),
            ("thymus.router.tasks", false, true),
            ("thymus.alerts.lockdown", false, false),
            ("thymus.internal.honey.state", false, false),
        ] {
            assert_eq!(
                [&dev, &wide].map(|config| config.allows_topic(topic, &names).is_ok()),
                [by_default, when_listed],
                "{topic}"
            );
        }
        for (user, client_id, is_allowed) in [
            (None, Some("billing"), true),
            (None, Some("rdkafka"), false),
            (None, Some("thymus-consumer"), false),
            (Some("ANONYMOUS"), None, false),
            (Some("us"), None, false),
            (Some("us"), Some("billing"), true),
        ] {
            let clients = Clients {
                user: user.map(String::from),
                client_id: client_id.map(String::from),
            };
            assert_eq!(
                dev.allows_quota(&clients, Some("us")).is_ok(),
                is_allowed,
                "{clients}"
            );
            assert!(ChaosConfig::default().allows_quota(&clients, None).is_err());
        }
    }
}
