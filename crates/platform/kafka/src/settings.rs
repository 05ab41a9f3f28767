//! The settings and state that all of a process's Kafka clients share.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::BaseConsumer;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};
use thymus_runtime::{Lifecycle, Secret};

use crate::error_log::ErrorLog;
use crate::login::{Client, Login};
use crate::write_health::WriteHealth;
use crate::{KafkaConfig, Throttle, Topics, tls_files, wire};

/// Delivery guarantees rest on these, so `kafka.properties` may not change them.
const RESERVED: &[&str] = &[
    "acks",
    "auto.offset.reset",
    "bootstrap.servers",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "request.required.acks",
    "transactional.id",
];

pub(crate) const BEARER: &str = "OAUTHBEARER";
const GROUP_PROTOCOL: &str = "group.protocol";

pub(crate) struct Settings {
    pub config: KafkaConfig,
    pub topics: Topics,
    pub reporter: ErrorLog,
    pub properties: BTreeMap<String, String>,
    pub login: Option<Arc<Login>>,
    pub throttle: Throttle,
    pub writes: Arc<WriteHealth>,
}

fn properties(config: &KafkaConfig) -> Result<BTreeMap<String, String>> {
    // A variable's name cannot hold a dot.
    let spell = |name: &str| name.replace('_', ".");
    let mut properties: BTreeMap<_, _> = config
        .properties
        .iter()
        .map(|(name, value)| (spell(name), value.clone()))
        .collect();
    for (name, path) in &config.property_files {
        let secret = Secret::load(&format!("kafka.property_files.{name}"), None, Some(path))?;
        properties.extend(secret.map(|secret| (spell(name), secret.expose().to_owned())));
    }
    if let Some(name) = RESERVED.iter().find(|name| properties.contains_key(**name)) {
        bail!("kafka.properties sets `{name}`, which thymus manages itself; remove it");
    }
    ensure!(
        !properties.contains_key("sasl.oauthbearer.token.endpoint.url"),
        "kafka.properties names a token endpoint, which thymus calls itself; put it in \
         kafka.oauth.token_url, with client_id and client_secret_file, and remove the \
         sasl.oauthbearer properties"
    );
    if config.oauth.is_some() {
        let mechanism = properties.remove("sasl.mechanisms");
        let mechanism = properties
            .insert("sasl.mechanism".into(), BEARER.into())
            .or(mechanism);
        properties
            .entry("security.protocol".into())
            .or_insert("SASL_SSL".into());
        ensure!(
            mechanism.is_none_or(|name| name.eq_ignore_ascii_case(BEARER))
                && wire::protocol(&properties).starts_with("sasl"),
            "kafka.oauth logs in by {BEARER} over SASL; remove sasl.mechanism and \
             security.protocol from kafka.properties"
        );
    }
    tls_files::prepare(&mut properties)?;
    Ok(properties)
}

impl Settings {
    pub fn new(config: &KafkaConfig, lifecycle: &Lifecycle) -> Result<Self> {
        ensure!(config.partitions > 0, "kafka.partitions must be 1 or more");
        let (reporter, oauth) = (ErrorLog::new(lifecycle), config.oauth.as_ref());
        Ok(Self {
            config: config.clone(),
            topics: Topics::new(&config.topic_prefix)?,
            properties: properties(config)?,
            login: oauth.map(|it| Login::start(it, &reporter)).transpose()?,
            reporter,
            throttle: Throttle::default(),
            writes: Arc::new(WriteHealth::new()),
        })
    }

    /// A client config with `defaults`, overridden by the operator's properties.
    pub fn client(&self, role: &str, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut client = ClientConfig::new();
        client
            .set("bootstrap.servers", &self.config.bootstrap_servers)
            // The default, `rdkafka`, would share quotas with unrelated clients.
            .set("client.id", format!("thymus-{role}"))
            .set("socket.nagle.disable", "true")
            .set("socket.keepalive.enable", "true")
            .set("reconnect.backoff.max.ms", "1000")
            // A broker that hangs closes no connection. By default a client would wait a minute
            // before it asks who leads now.
            .set("socket.timeout.ms", "10000")
            .set("enable.metrics.push", "false")
            // A topic that the broker makes on first use would have the wrong retention.
            .set("allow.auto.create.topics", "false")
            .set_log_level(RDKafkaLogLevel::Warning);
        for (name, value) in defaults {
            client.set(*name, *value);
        }
        client.extend(self.properties.clone());
        client
    }

    /// Makes a client that stays logged in.
    pub fn create<T, C>(&self, config: &ClientConfig, context: C) -> Result<Arc<T>>
    where
        T: FromClientConfigAndContext<C> + Client,
        C: ClientContext,
    {
        let client = Arc::new(
            config
                .create_with_context::<C, T>(context)
                .map_err(creation_error)?,
        );
        if let Some(login) = &self.login {
            login.add(client.clone());
        }
        Ok(client)
    }

    /// A consumer that names `group`, and never joins it.
    pub fn reader(
        &self,
        group: &str,
        more: &[(&str, &str)],
    ) -> Result<Arc<BaseConsumer<ErrorLog>>> {
        let mut config = self.consumer(group, more);
        config
            .remove(GROUP_PROTOCOL)
            .remove("group.remote.assignor");
        self.create(&config, self.reporter.clone())
    }

    /// Whether groups use the protocol in which the broker assigns partitions and sets the times.
    pub fn has_consumer_protocol(&self) -> bool {
        let protocol = self.properties.get(GROUP_PROTOCOL);
        protocol.is_some_and(|name| name.eq_ignore_ascii_case("consumer"))
    }

    /// Settings for a member of `group`.
    pub fn member(&self, group: &str) -> ClientConfig {
        let mut settings = vec![("topic.metadata.refresh.interval.ms", "30000")];
        if !self.has_consumer_protocol() {
            settings.extend([
                ("partition.assignment.strategy", "cooperative-sticky"),
                // How long a killed replica's partitions go unread.
                ("session.timeout.ms", "10000"),
                ("heartbeat.interval.ms", "500"),
            ]);
        }
        self.consumer(group, &settings)
    }

    fn consumer(&self, group: &str, more: &[(&str, &str)]) -> ClientConfig {
        let defaults = [
            ("group.id", group),
            ("auto.offset.reset", "earliest"),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            // The default queues hold hundreds of megabytes, and a fetch grows when it is decompressed.
            ("queued.max.messages.kbytes", "4096"),
            ("queued.min.messages", "2000"),
            ("fetch.max.bytes", "1048576"),
            ("message.max.bytes", "1000000"),
            ("max.partition.fetch.bytes", "262144"),
            // With queues so short, the default pause of a second would starve the consumer.
            ("fetch.queue.backoff.ms", "10"),
        ];
        self.client("consumer", &[&defaults, more].concat())
    }
}

/// The library's own error would quote the value, which may be a password.
fn creation_error(error: KafkaError) -> anyhow::Error {
    match error {
        KafkaError::ClientConfig(_, why, name, value) if !value.is_empty() => {
            anyhow!(
                "kafka.properties: `{name}`: {}",
                why.replace(&format!("\"{value}\""), "given")
            )
        }
        other => anyhow!("kafka.properties: {other}"),
    }
}
