//! Sends alerts and actions: to Kafka, and to webhooks.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde_json::json;
use thymus_core::{Delivery, Sink};
use thymus_messages::{AmberAlert, Command};
use thymus_runtime::notify::{Channels, EventKind, NotificationsConfig, Webhook};

use crate::{BreakerConfig, Coordinator};

pub(crate) struct Webhooks {
    channels: Channels,
    /// By the rule's name.
    actions: HashMap<String, Webhook>,
}

impl Webhooks {
    pub fn new(config: &BreakerConfig, notifications: &NotificationsConfig) -> Result<Self> {
        let mut actions = HashMap::new();
        for (index, rule) in config.rules.iter().enumerate() {
            if let Some(hook) = &rule.action.webhook {
                actions.insert(
                    rule.name().to_owned(),
                    hook.load(&format!("breaker.rules[{index}].action.webhook"))?,
                );
            }
        }
        Ok(Self {
            channels: notifications.channels_with(
                &[EventKind::Amber],
                "breaker.webhooks",
                &config.webhooks,
            )?,
            actions,
        })
    }

    pub fn sinks(&self) -> Vec<Sink> {
        self.channels.topic_and_sinks(EventKind::Amber)
    }
}

impl Coordinator {
    /// Makes one attempt, and returns true if the delivery was sent or is given up.
    pub(crate) async fn deliver(&self, delivery: &Delivery<AmberAlert>) -> bool {
        let sent = self.attempt(delivery).await;
        self.notifier.finish(delivery, &sent)
    }

    async fn attempt(&self, delivery: &Delivery<AmberAlert>) -> Result<()> {
        let (alert, hooks) = (&delivery.alert, &self.settings.webhooks);
        match &delivery.sink {
            Sink::Topic | Sink::Chat(_) => self.notifier.send(delivery, &hooks.channels).await,
            Sink::Command(name) => {
                let command = Command {
                    id: alert.id.clone(),
                    at: alert.at,
                    command: name.clone(),
                    rule: alert.component.clone(),
                    cause: alert.cause.clone(),
                    affected: alert.affected.clone(),
                };
                let retry = (delivery.tries > 1).then_some(alert.at);
                let is_same = |sent: &Command| *sent == command;
                self.commands.publish(name, &command, retry, is_same).await
            }
            Sink::Action => {
                let hook = hooks.actions.get(&alert.component);
                let hook = hook.context("it is not in this replica's config")?;
                let key = format!("{}-{}", alert.id, alert.state);
                hook.post(&key, &json!(alert)).await
            }
        }
    }
}
