//! Gets an OAuth token: from a provider, from a file, or by AWS's credentials.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use thymus_credentials::{CredentialError, Issued, Renewed, TokenClient, aws};
use thymus_runtime::Secret;
use thymus_runtime::oauth::{OAuthError, Provider, check_url};
use url::Url;

use crate::OAuthConfig;
use crate::admin::MAX_WAIT;

/// A token that does not say when it ends is fetched again within this time.
const UNDATED_LIFE: Duration = Duration::from_secs(120);
const JWT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

pub(crate) struct Token {
    pub value: String,
    pub end: SystemTime,
}

enum Origin {
    Provider(Url, String),
    File(PathBuf),
    Aws(String),
}

struct Source {
    /// The section's name in the config.
    key: &'static str,
    config: OAuthConfig,
    origin: Origin,
}

/// Checks `config`, which is the section `key`. It asks for no token yet.
pub(crate) fn tokens(key: &'static str, config: &OAuthConfig) -> Result<Arc<Renewed<Token>>> {
    let origin = match config.clone() {
        OAuthConfig {
            token_url: Some(url),
            client_id: Some(id),
            aws_region: None,
            ..
        } => Origin::Provider(url, id),
        OAuthConfig {
            token_url: None,
            token_file: Some(path),
            aws_region: None,
            ..
        } => Origin::File(path),
        OAuthConfig {
            token_url: None,
            token_file: None,
            aws_region: Some(region),
            ..
        } => Origin::Aws(region),
        _ => bail!("{key} needs one of these: token_url with client_id, token_file, or aws_region"),
    };
    let is_extension = |(name, value): (&String, &String)| {
        !["", "auth"].contains(&name.as_str())
            && name.bytes().all(|byte| byte.is_ascii_alphabetic())
            && value
                .bytes()
                .all(|byte| byte.is_ascii_graphic() || byte == b' ')
    };
    ensure!(
        config.extensions.iter().all(is_extension),
        "{key}.extensions takes names of letters alone, other than `auth`, and values in ASCII"
    );
    let source = Arc::new(Source {
        key,
        config: config.clone(),
        origin,
    });
    if let Origin::Provider(url, _) = &source.origin {
        check_url(&format!("{key}.token_url"), url)?;
        ensure!(
            source.secret()?.is_some() != config.token_file.is_some(),
            "{key}.token_url needs one of client_secret_env, client_secret_file and token_file"
        );
    }
    Ok(Renewed::new(key, move || source.clone().issue()))
}

impl Source {
    async fn issue(self: Arc<Self>) -> Issued<Token> {
        let (value, end) = match &self.origin {
            Origin::Provider(url, id) => self.ask(url, id).await?,
            Origin::File(path) => (self.read(path)?, None),
            Origin::Aws(region) => {
                let client = TokenClient {
                    ca_file: self.config.ca_file.clone(),
                    connect_timeout: MAX_WAIT,
                };
                aws::msk_token(&client, region).await?
            }
        };
        let end = end.or_else(|| expiry_of(&value));
        let end = end.unwrap_or_else(|| SystemTime::now() + UNDATED_LIFE);
        if end <= SystemTime::now() {
            let key = self.key;
            let why = format!(
                "the token for {key} has expired; renew it, and check this machine's clock"
            );
            return Err(CredentialError::lasting(why));
        }
        Ok((Token { value, end }, Some(end)))
    }

    fn secret(&self) -> Result<Option<Secret>> {
        let OAuthConfig {
            client_secret_env: variable,
            client_secret_file: file,
            ..
        } = &self.config;
        Secret::load(
            &format!("{}.client_secret", self.key),
            variable.as_deref(),
            file.as_deref(),
        )
    }

    fn read(&self, path: &Path) -> Result<String, CredentialError> {
        let token =
            Secret::load(&format!("{}.token", self.key), None, Some(path)).map_err(lasting)?;
        Ok(token.iter().map(|token| token.expose().trim()).collect())
    }

    async fn ask(&self, url: &Url, id: &str) -> Issued<String> {
        #[derive(Deserialize)]
        struct Answer {
            access_token: String,
            /// Some providers write it as text.
            #[serde(default)]
            expires_in: Value,
        }
        let (config, secret) = (&self.config, self.secret().map_err(lasting)?);
        let assertion = config
            .token_file
            .as_ref()
            .map(|path| self.read(path))
            .transpose()?;
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(config.scope.as_deref().map(|it| ("scope", it)));
        form.extend(config.audience.as_deref().map(|it| ("audience", it)));
        if let Some(token) = &assertion {
            form.extend([
                ("client_id", id),
                ("client_assertion_type", JWT_ASSERTION),
                ("client_assertion", token),
            ]);
        }
        let provider = Provider {
            ca_file: config.ca_file.as_deref(),
            is_direct: false,
        };
        let (login, asked_at) = (
            secret.as_ref().map(|secret| (id, secret)),
            SystemTime::now(),
        );
        let answer = provider.post(url, login, &form).await;
        let answer: Answer = answer.map_err(|error| CredentialError {
            message: format!("cannot get a token from {}.token_url: {error}; check it, the client's id and its secret", self.key),
            may_pass: matches!(error, OAuthError::Unavailable(_)),
        })?;
        let seconds = answer
            .expires_in
            .as_u64()
            .or_else(|| answer.expires_in.as_str()?.parse().ok());
        let end = seconds.and_then(|seconds| asked_at.checked_add(Duration::from_secs(seconds)));
        Ok((answer.access_token, end))
    }
}

fn lasting(error: anyhow::Error) -> CredentialError {
    CredentialError::lasting(format!("{error:#}"))
}

/// When a JWT says that it ends. It is the broker that checks its signature.
fn expiry_of(token: &str) -> Option<SystemTime> {
    let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(token).ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(claims["exp"].as_f64()?).ok()?)
}
