//! The injector's Kafka proxy: its settings, and what has opted in to its faults.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use thymus_core::is_listed;
use thymus_faults::KafkaFault;
use thymus_kafka::{Kafka, Topics};
use thymus_kafka_proxy::{Options, Proxy};
use thymus_runtime::TlsConfig;

const DEV_PORT: u16 = 9192;
const MOST_BROKER_PORTS: u16 = 256;

/// A proxy in front of the Kafka cluster, which breaks its clients' requests on purpose.
#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KafkaProxyConfig {
    /// The address that clients take as their bootstrap server. Without it there is no proxy,
    /// except in `thymus dev`, which opens 127.0.0.1:9192.
    pub listen: Option<SocketAddr>,
    /// How many of the ports above `listen` may be opened. Each broker takes one.
    #[default(16)]
    pub broker_ports: u16,
    /// The host that clients are told to reach brokers at. By default it is the address that they
    /// have connected to.
    pub advertise: Option<String>,
    /// The certificate that the proxy shows to its clients. Without it they use no TLS.
    pub tls: Option<TlsConfig>,
    /// The topics that a fault may name.
    pub topics: Vec<String>,
    /// The consumer groups that a fault may name.
    pub groups: Vec<String>,
    /// The client ids that a fault may name.
    pub client_ids: Vec<String>,
    /// Whether nobody has asked for it, so that a port in use is no reason to fail.
    #[serde(skip)]
    is_optional: bool,
}

/// Faults in these would delay lockdowns, or spoil what thymus has stored.
fn spared_topics(names: &Topics) -> Vec<String> {
    vec![names.named("internal."), names.lockdowns()]
}

impl KafkaProxyConfig {
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            (1..=MOST_BROKER_PORTS).contains(&self.broker_ports),
            "chaos.kafka_proxy.broker_ports must be from 1 to {MOST_BROKER_PORTS}"
        );
        let has_room =
            |it: SocketAddr| it.port() > 0 && it.port().checked_add(self.broker_ports).is_some();
        ensure!(
            self.listen.is_none_or(has_room),
            "chaos.kafka_proxy.listen needs a port, with {} more above it",
            self.broker_ports
        );
        let is_host =
            |host: &str| host.parse::<std::net::IpAddr>().is_ok() || url::Host::parse(host).is_ok();
        ensure!(
            self.advertise.as_deref().is_none_or(is_host),
            "chaos.kafka_proxy.advertise must be a host's name or address, with no port"
        );
        Ok(())
    }

    pub(crate) fn open_for_dev(&mut self) {
        self.is_optional = self.listen.is_none();
        self.listen
            .get_or_insert((Ipv4Addr::LOCALHOST, DEV_PORT).into());
    }

    /// Fails with the fix unless one of the selectors of `fault` has opted in. The others can only
    /// narrow it.
    pub(crate) fn allows(&self, fault: &KafkaFault) -> Result<(), String> {
        let selectors = [
            (&fault.topic, "topics", &self.topics),
            (&fault.group, "groups", &self.groups),
            (&fault.client_id, "client_ids", &self.client_ids),
        ];
        let mut fixes = Vec::new();
        for (name, key, list) in selectors {
            match name {
                Some(name) if is_listed(list, name) => return Ok(()),
                Some(name) => fixes.push(format!("{name} to chaos.kafka_proxy.{key}")),
                None => {}
            }
        }
        Err(format!(
            "its target has not opted in; add {}",
            fixes.join(", or ")
        ))
    }

    pub(crate) fn start(&self, kafka: &Kafka) -> Result<Option<Arc<Proxy>>> {
        let Some(listen) = self.listen else {
            return Ok(None);
        };
        ensure!(
            self.tls.is_some() || listen.ip().is_loopback() || !kafka.uses_tls(),
            "Kafka uses TLS, so the proxy would put passwords and records on the network in the \
             clear; set chaos.kafka_proxy.tls, or let it listen on 127.0.0.1"
        );
        let tls = self.tls.as_ref().map(|tls| tls.start(kafka.lifecycle()));
        let options = Options {
            listen,
            broker_ports: self.broker_ports,
            advertise: self.advertise.clone(),
            tls: tls.transpose()?,
            spared_topics: spared_topics(kafka.topics()),
        };
        match Proxy::start(options, kafka) {
            Err(error) if self.is_optional => {
                tracing::warn!("{error:#}; to have one, set chaos.kafka_proxy.listen");
                Ok(None)
            }
            started => started.map(Some),
        }
    }
}
