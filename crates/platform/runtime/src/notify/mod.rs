//! Tells people of events: in Slack, in PagerDuty or by a signed webhook.
//!
//! A service puts each event in an outbox, once for each of its [`Channels::sinks`], so that a
//! replica's death loses none.

mod channel;
mod config;
mod webhook;

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use thymus_core::{Delivery, Sink};
use url::{Url, form_urlencoded};

use self::channel::Channel;
pub use self::config::{ChannelConfig, ChannelKind, EventKind, NotificationsConfig};
pub use self::webhook::{Webhook, WebhookConfig};
use crate::metrics::{IntCounterVec, counter};

const MOST_CHANNELS: usize = 8;
const NAME_BYTES: usize = 64;

static ATTEMPTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter(
        "thymus_notifications_total",
        "Attempts to notify people.",
        &["channel", "outcome"],
    )
});

/// One event, as people are told of it. It holds no task's content.
pub struct Notice {
    /// What has happened.
    pub kind: EventKind,
    /// The same for all notices of one alert, lockdown, review or action.
    pub id: String,
    /// What has become of that, in a word.
    pub state: String,
    /// Whether it still needs someone.
    pub is_open: bool,
    /// When it happened.
    pub at: Timestamp,
    /// The component, scope or agent.
    pub subject: String,
    /// What people read.
    pub text: String,
    /// The name of an emoji that goes before the text in Slack.
    pub emoji: Option<&'static str>,
    /// The HUD's page, and the id there if it takes one.
    pub page: (&'static str, Option<String>),
}

/// The channels that one service sends to.
pub struct Channels {
    /// Each with its name and its events.
    all: Vec<(String, Vec<EventKind>, Channel)>,
    hud_url: Option<Url>,
}

impl NotificationsConfig {
    /// The channels that get any of `events`. Only their secrets are read.
    pub fn channels(&self, events: &[EventKind]) -> Result<Channels> {
        ensure!(
            self.channels.len() <= MOST_CHANNELS,
            "notifications.channels may list at most {MOST_CHANNELS}"
        );
        ensure!(
            self.hud_url
                .iter()
                .all(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none()),
            "notifications.hud_url must be a URL such as https://thymus.example.com"
        );
        let mut all = Vec::new();
        for (index, channel) in self.channels.iter().enumerate() {
            let (key, name) = (format!("notifications.channels[{index}]"), &channel.name);
            ensure!(
                name.starts_with(|it: char| it.is_ascii_alphabetic())
                    && name.len() <= NAME_BYTES
                    && name.bytes().all(|it| it.is_ascii_graphic())
                    && self.channels[..index].iter().all(|it| it.name != *name),
                "{key} needs a name of its own that begins with a letter, and has no spaces"
            );
            let is_wanted = |event: &EventKind| match &channel.events {
                Some(chosen) => chosen.contains(event),
                None => *event != EventKind::Drill,
            };
            let wanted = Vec::from_iter(events.iter().copied().filter(is_wanted));
            if !wanted.is_empty() {
                all.push((name.clone(), wanted, Channel::new(channel, &key)?));
            }
        }
        Ok(Channels {
            all,
            hud_url: self.hud_url.clone(),
        })
    }

    /// Those, and a service's own `webhooks`, which the config has at `key`. They are Slack channels
    /// for all of `events`, and are named by their place in the list.
    pub fn channels_with(
        &self,
        events: &[EventKind],
        key: &str,
        webhooks: &[WebhookConfig],
    ) -> Result<Channels> {
        ensure!(
            webhooks.len() <= MOST_CHANNELS,
            "{key} may list at most {MOST_CHANNELS}"
        );
        let mut channels = self.channels(events)?;
        for (index, hook) in webhooks.iter().enumerate() {
            let channel = Channel::Slack(hook.load(&format!("{key}[{index}]"))?);
            channels
                .all
                .push((index.to_string(), events.to_vec(), channel));
        }
        Ok(channels)
    }
}

impl Channels {
    /// The channels that get `event`.
    pub fn sinks(&self, event: EventKind) -> Vec<Sink> {
        let wanting = self
            .all
            .iter()
            .filter(|(_, events, _)| events.contains(&event));
        wanting.map(|(name, ..)| Sink::Chat(name.clone())).collect()
    }

    /// Those, after the event's own topic.
    pub fn topic_and_sinks(&self, event: EventKind) -> Vec<Sink> {
        [vec![Sink::Topic], self.sinks(event)].concat()
    }

    /// Makes one attempt.
    pub async fn send(&self, sink: &Sink, notice: &Notice) -> Result<()> {
        let found = self
            .all
            .iter()
            .find(|(name, ..)| matches!(sink, Sink::Chat(it) if it == name));
        let (name, _, channel) = found.context("it is not in this replica's config")?;
        let sent = channel.send(notice, self.link(notice).as_ref()).await;
        let outcome = if sent.is_ok() { "sent" } else { "failed" };
        ATTEMPTS.with_label_values(&[name, outcome]).inc();
        sent.with_context(|| format!("channel {name}"))
    }

    /// Makes one attempt, and logs its failure. Returns true if the delivery should leave its
    /// outbox, because it was sent or is given up.
    pub async fn deliver<A: PartialEq>(&self, delivery: &Delivery<A>, notice: &Notice) -> bool {
        let sent = self.send(&delivery.sink, notice).await;
        let outcome = delivery.outcome(sent.is_ok());
        if let Err(error) = sent {
            tracing::error!(
                id = notice.id,
                outcome,
                "cannot send a notification: {error:#}"
            );
        }
        outcome != "failed"
    }

    fn link(
        &self,
        Notice {
            page: (page, id), ..
        }: &Notice,
    ) -> Option<Url> {
        let id = id
            .iter()
            .flat_map(|id| form_urlencoded::byte_serialize(id.as_bytes()));
        let mut link = self.hud_url.clone()?;
        link.set_fragment(Some(
            format!("/{page}/{}", String::from_iter(id)).trim_end_matches('/'),
        ));
        Some(link)
    }
}
