//! The registry's address, and the credentials of each call.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::Url;
use reqwest::redirect::Policy;
use schema_registry_converter::async_impl::schema_registry::SrSettings;
use thymus_credentials::Renewed;
use thymus_runtime::Secret;

use super::explain;
use crate::RegistryConfig;
use crate::login::{Token, tokens};

/// What Kafka's login has as extensions, Confluent Cloud's registry takes as headers.
const EXTENSIONS: [(&str, &str); 2] = [
    ("logicalCluster", "target-sr-cluster"),
    ("identityPoolId", "confluent-identity-pool-id"),
];

pub(super) struct Login {
    config: RegistryConfig,
    url: Url,
    tokens: Option<Arc<Renewed<Token>>>,
}

impl Login {
    pub fn new(url: &str, config: &RegistryConfig) -> Result<Self> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("schema_registry.url must be a URL such as http://localhost:8081")?;
        if !url.username().is_empty() || url.password().is_some() {
            bail!(
                "schema_registry.url holds credentials, which would reach logs; use username and password_env"
            );
        }
        let oauth = config.oauth.as_ref();
        let tokens = oauth
            .map(|it| tokens("schema_registry.oauth", it))
            .transpose()?;
        let this = Self {
            config: config.clone(),
            url,
            tokens,
        };
        this.with(None)?;
        Ok(this)
    }

    /// The settings for a call now. Calls are rare, so each reads the secrets' files again.
    pub async fn settings(&self) -> Result<SrSettings> {
        match &self.tokens {
            Some(tokens) => self.with(Some(&tokens.current().await?.value)),
            None => self.with(None),
        }
    }

    fn with(&self, issued: Option<&str>) -> Result<SrSettings> {
        let config = &self.config;
        let mut builder =
            SrSettings::new_builder(self.url.as_str().trim_end_matches('/').to_owned());
        builder.set_timeout(Duration::from_secs(5));
        let password = Secret::load(
            "schema_registry.password",
            config.password_env.as_deref(),
            config.password_file.as_deref(),
        )?;
        let token = Secret::load(
            "schema_registry.token",
            config.token_env.as_deref(),
            config.token_file.as_deref(),
        )?;
        match (&config.username, password, token, &config.oauth) {
            (None, None, None, None) => &mut builder,
            (Some(user), Some(password), None, None) => {
                builder.set_basic_authorization(user, Some(password.expose()))
            }
            (None, None, Some(token), None) => builder.set_token_authorization(token.expose()),
            (None, None, None, Some(oauth)) => {
                for (extension, header) in EXTENSIONS {
                    if let Some(value) = oauth.extensions.get(extension) {
                        builder.add_header(header, value);
                    }
                }
                builder.set_token_authorization(issued.unwrap_or_default())
            }
            _ => bail!(
                "schema_registry needs a username with a password, or a token, or oauth, or none"
            ),
        };
        // A registry may sit behind a gateway that redirects to it.
        let client = thymus_http::client_for([&self.url]).redirect(Policy::default());
        let ca_file = config.ca_file.as_deref();
        let client = thymus_http::with_ca_file(client, "schema_registry.ca_file", ca_file)?;
        builder.build_with(client).map_err(explain)
    }
}
