//! Sends alerts and actions: to Kafka, and to webhooks.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Url;
use serde_json::{Value, json};
use thymus_control::{Delivery, Sink};
use thymus_kafka::{Cluster, Encoder, Kafka, Outgoing, Start, Tail, Tailed};
use thymus_messages::{AlertState, AmberAlert, Command, Message, MetricSample};

use crate::{BreakerConfig, metrics};

/// Shorter than a claim on a delivery lasts.
const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(5);
const CLOCK_SKEW_MS: i64 = 60_000;

#[derive(Clone)]
pub(crate) struct Webhooks {
    client: reqwest::Client,
    chats: Vec<Url>,
    /// By the rule's name.
    actions: HashMap<String, Url>,
}

impl Webhooks {
    pub fn new(config: &BreakerConfig) -> Result<Self> {
        let chats = config
            .webhooks
            .iter()
            .enumerate()
            .map(|(index, hook)| hook.load(&format!("breaker.webhooks[{index}]")));
        let chats: Vec<_> = chats.collect::<Result<_>>()?;
        let mut actions = HashMap::new();
        for (index, rule) in config.rules.iter().enumerate() {
            if let Some(hook) = &rule.action.webhook {
                actions.insert(
                    rule.name().to_owned(),
                    hook.load(&format!("breaker.rules[{index}].action.webhook"))?,
                );
            }
        }
        thymus_service::install_crypto();
        let mut client = reqwest::Client::builder()
            .timeout(WEBHOOK_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none());
        if chats
            .iter()
            .chain(actions.values())
            .all(|url| url.scheme() == "http")
        {
            // Spares a machine with no root store a failure that does not concern it.
            client = client.tls_certs_only([]);
        }
        Ok(Self {
            client: client.build()?,
            chats,
            actions,
        })
    }

    pub fn sinks(&self) -> Vec<Sink> {
        let chats = (0..self.chats.len()).map(|index| Sink::Chat(index.to_string()));
        [Sink::Topic].into_iter().chain(chats).collect()
    }

    async fn post(&self, url: Option<&Url>, alert: &AmberAlert, body: Value) -> Result<()> {
        let request = self.client.post(
            url.context("it is not in this coordinator's config")?
                .clone(),
        );
        let request = request.header("idempotency-key", format!("{}-{}", alert.id, alert.state));
        let response = request
            .json(&body)
            .send()
            .await
            .map_err(|error| anyhow!(error.without_url()))?;
        ensure!(
            response.status().is_success(),
            "it answered {}",
            response.status()
        );
        Ok(())
    }
}

pub(crate) struct Courier {
    pub kafka: Kafka,
    pub cluster: Cluster,
    pub samples: Encoder<MetricSample>,
    alerts: Encoder<AmberAlert>,
    commands: Encoder<Command>,
    webhooks: Webhooks,
}

impl Courier {
    pub async fn open(kafka: &Kafka, cluster: &Cluster, webhooks: Webhooks) -> Result<Self> {
        Ok(Self {
            alerts: kafka.codec().encoder(kafka.topics().amber_alerts()).await?,
            commands: kafka.codec().encoder(kafka.topics().commands()).await?,
            samples: kafka.codec().encoder(kafka.topics().metrics()).await?,
            kafka: kafka.clone(),
            cluster: cluster.clone(),
            webhooks,
        })
    }

    /// Makes one attempt, and says whether the delivery is done with.
    pub async fn deliver(&self, delivery: &Delivery) -> bool {
        let (alert, hooks) = (&delivery.alert, &self.webhooks);
        let (sink, sent) = match &delivery.sink {
            Sink::Topic => (
                "topic",
                self.publish(&self.alerts, &alert.component, alert, delivery)
                    .await,
            ),
            Sink::Command(name) => {
                let AmberAlert {
                    id,
                    at,
                    component: rule,
                    cause,
                    affected,
                    ..
                } = alert.clone();
                let command = Command {
                    id,
                    at,
                    command: name.clone(),
                    rule,
                    cause,
                    affected,
                };
                (
                    "command",
                    self.publish(&self.commands, name, &command, delivery).await,
                )
            }
            Sink::Chat(index) => {
                let url = index
                    .parse()
                    .ok()
                    .and_then(|index: usize| hooks.chats.get(index));
                (
                    "chat",
                    hooks
                        .post(url, alert, json!({"text": chat_text(alert)}))
                        .await,
                )
            }
            Sink::Action => (
                "action",
                hooks
                    .post(hooks.actions.get(&alert.component), alert, json!(alert))
                    .await,
            ),
        };
        let outcome = match &sent {
            Ok(()) => "sent",
            // Kafka's outages are waited out, so its refusal is for good.
            Err(_) if delivery.is_last_try() || !delivery.sink.is_webhook() => "given_up",
            Err(_) => "failed",
        };
        if let Err(error) = sent {
            tracing::error!(
                sink,
                alert = alert.id,
                outcome,
                "cannot deliver an alert: {error:#}"
            );
        }
        metrics::DELIVERIES
            .with_label_values(&[sink, outcome])
            .inc();
        outcome != "failed"
    }

    async fn publish<M: Message + PartialEq>(
        &self,
        encoder: &Encoder<M>,
        key: &str,
        message: &M,
        delivery: &Delivery,
    ) -> Result<()> {
        let since = delivery.alert.at.as_millisecond() - CLOCK_SKEW_MS;
        // An earlier sender may have died between sending it and saying so. In doubt, it is sent again.
        if delivery.tries > 1
            && self
                .is_in(encoder.topic(), message, since)
                .await
                .unwrap_or(false)
        {
            return Ok(());
        }
        let value = encoder.encode(message)?;
        Ok(self
            .kafka
            .producer()
            .publish(Outgoing::new(
                encoder.topic(),
                Some(key.as_bytes()),
                Some(&value),
            ))
            .await?)
    }

    async fn is_in<M: Message + PartialEq>(
        &self,
        topic: &str,
        message: &M,
        since: i64,
    ) -> Result<bool> {
        let (kafka, group) = (&self.kafka, crate::group(self.kafka.topics()));
        let mut tail = Tail::open(
            kafka,
            &self.cluster,
            &group,
            vec![topic.to_owned()],
            Start::Since(since),
        )
        .await?;
        loop {
            match tail.next().await? {
                Tailed::Record(record)
                    if kafka
                        .codec()
                        .decode::<M>(record.value.as_deref())
                        .await
                        .as_ref()
                        == Ok(message) =>
                {
                    return Ok(true);
                }
                Tailed::CaughtUp => return Ok(false),
                _ => {}
            }
        }
    }
}

/// Users' text stays text: in Slack, `<!channel>` would call everyone.
fn chat_text(alert: &AmberAlert) -> String {
    let head = match alert.state {
        AlertState::Raised => ":warning: Amber alert",
        AlertState::Cleared => ":white_check_mark: Cleared",
    };
    let text = format!("{head} for {}. {}", alert.component, alert.narrative);
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
