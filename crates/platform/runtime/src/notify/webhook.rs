//! Webhooks.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Client, Url};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Secret;

/// Shorter than a claim on a delivery lasts.
const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(5);

/// A Slack-compatible webhook. Set one of its keys. The URL is a secret, so prefer a variable or a
/// file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WebhookConfig {
    /// The URL itself.
    pub url: Option<String>,
    /// The environment variable that holds the URL.
    pub url_env: Option<String>,
    /// The file that holds the URL.
    pub url_file: Option<PathBuf>,
}

/// A webhook that can be called.
pub struct Webhook {
    client: Client,
    url: Url,
}

impl WebhookConfig {
    /// Resolves the webhook's URL. `key` is its config key, for errors.
    pub fn load(&self, key: &str) -> Result<Webhook> {
        let secret = Secret::load(
            &format!("{key}.url"),
            self.url_env.as_deref(),
            self.url_file.as_deref(),
        )?;
        let url = match (&self.url, &secret) {
            (Some(url), None) => url,
            (None, Some(secret)) => secret.expose(),
            _ => bail!("{key} needs one of url, url_env and url_file"),
        };
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.with_context(|| format!("{key} needs a URL that begins with http:// or https://"))?;
        Ok(Webhook {
            client: thymus_http::client_for([&url])
                .timeout(WEBHOOK_TIMEOUT)
                .build()?,
            url,
        })
    }
}

impl Webhook {
    /// Makes one attempt. The receiver can drop repeats by `idempotency_key`.
    pub async fn post(&self, idempotency_key: &str, body: &Value) -> Result<()> {
        self.post_with(&[("idempotency-key", idempotency_key)], body.to_string())
            .await
    }

    pub(super) async fn post_with(&self, headers: &[(&str, &str)], json: String) -> Result<()> {
        let request = self
            .client
            .post(self.url.clone())
            .header("content-type", "application/json");
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, *value)
        });
        let response = request.body(json).send().await;
        let status = response
            .map_err(|error| anyhow!(error.without_url()))?
            .status();
        ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }
}
