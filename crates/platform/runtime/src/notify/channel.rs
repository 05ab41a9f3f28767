//! Writes a notification as Slack, PagerDuty or a plain receiver takes it.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use jiff::Timestamp;
use ring::hmac;
use serde_json::{Value, json};
use url::Url;

use super::{ChannelConfig, ChannelKind, EventKind, Notice, Webhook, WebhookConfig};
use crate::Secret;

const PAGERDUTY_URL: &str = "https://events.pagerduty.com/v2/enqueue";
const PAGERDUTY_SUMMARY_BYTES: usize = 1024;
const LEAST_SECRET_BYTES: usize = 24;
const LINK_TEXT: &str = "Open in thymus";

pub(super) enum Channel {
    Slack(Webhook),
    PagerDuty(Webhook, Secret),
    Signed(Webhook, Box<hmac::Key>),
}

impl Channel {
    /// `key` is its place in the config, for errors.
    pub fn new(config: &ChannelConfig, key: &str) -> Result<Self> {
        let mut address = WebhookConfig {
            url: config.url.clone(),
            url_env: config.url_env.clone(),
            url_file: config.url_file.clone(),
        };
        if config.kind == ChannelKind::PagerDuty && address == WebhookConfig::default() {
            address.url = Some(PAGERDUTY_URL.to_owned());
        }
        let hook = address.load(key)?;
        let secret = Secret::load(
            &format!("{key}.key"),
            config.key_env.as_deref(),
            config.key_file.as_deref(),
        )?;
        Ok(match (config.kind, secret) {
            (ChannelKind::Slack, None) => Self::Slack(hook),
            (ChannelKind::Slack, Some(_)) => {
                bail!("{key} is Slack's, which takes no key; remove it")
            }
            (_, None) => bail!("{key} needs key_env or key_file"),
            (ChannelKind::PagerDuty, Some(secret)) => Self::PagerDuty(hook, secret),
            (ChannelKind::Webhook, Some(secret)) => {
                let key = signing_key(secret.expose()).with_context(|| key.to_owned())?;
                Self::Signed(hook, Box::new(key))
            }
        })
    }

    /// Makes one attempt.
    pub async fn send(&self, notice: &Notice, link: Option<&Url>) -> Result<()> {
        let id = format!("{}-{}", notice.id, notice.state);
        match self {
            Self::Slack(hook) => hook.post(&id, &for_slack(notice, link)).await,
            Self::PagerDuty(hook, key) => hook.post(&id, &for_pagerduty(notice, link, key)).await,
            Self::Signed(hook, key) => {
                let (body, now) = (
                    for_webhook(notice, link).to_string(),
                    Timestamp::now().as_second().to_string(),
                );
                let signature = BASE64_STANDARD
                    .encode(hmac::sign(key, format!("{id}.{now}.{body}").as_bytes()));
                let headers = [
                    ("webhook-id", &*id),
                    ("webhook-timestamp", &now),
                    ("webhook-signature", &format!("v1,{signature}")),
                ];
                hook.post_with(&headers, body).await
            }
        }
    }
}

fn signing_key(secret: &str) -> Result<hmac::Key> {
    let bytes = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret));
    let bytes = bytes.unwrap_or_default();
    ensure!(
        bytes.len() >= LEAST_SECRET_BYTES,
        "its key must be {LEAST_SECRET_BYTES} or more bytes in Base64; make one with `openssl rand -base64 32`"
    );
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

/// Text is escaped, or `<!channel>` would ping everyone.
fn for_slack(notice: &Notice, link: Option<&Url>) -> Value {
    let escaped = notice
        .text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    let link = link.map(|link| format!("<{link}|{LINK_TEXT}>"));
    let parts = [
        notice.emoji.map(|name| format!(":{name}:")),
        Some(escaped),
        link,
    ];
    json!({"text": Vec::from_iter(parts.into_iter().flatten()).join(" ")})
}

fn for_pagerduty(notice: &Notice, link: Option<&Url>, key: &Secret) -> Value {
    let action = if notice.is_open { "trigger" } else { "resolve" };
    let severity = match notice.kind {
        EventKind::Lockdown => "critical",
        EventKind::Amber => "error",
        EventKind::Review | EventKind::Action => "warning",
        EventKind::Drill => "info",
    };
    json!({
        "routing_key": key.expose().trim(),
        "event_action": action,
        "dedup_key": format!("thymus-{}-{}", notice.kind, notice.id),
        "payload": {
            "summary": notice.text[..notice.text.floor_char_boundary(PAGERDUTY_SUMMARY_BYTES)],
            "source": "thymus",
            "severity": severity,
            "timestamp": notice.at,
            "component": notice.subject,
            "class": notice.kind,
        },
        "links": Vec::from_iter(link.map(|link| json!({"href": link, "text": LINK_TEXT}))),
    })
}

fn for_webhook(notice: &Notice, link: Option<&Url>) -> Value {
    json!({
        "type": format!("{}.{}", notice.kind, notice.state),
        "timestamp": notice.at,
        "data": {
            "id": notice.id,
            "subject": notice.subject,
            "open": notice.is_open,
            "text": notice.text,
            "url": link,
        },
    })
}
