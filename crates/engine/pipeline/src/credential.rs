//! The credential that the gateway adds to a component's calls, so that agents need not hold it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thymus_runtime::Secret;

/// How long a rotated file may go unnoticed.
const READ_EVERY: Duration = Duration::from_secs(1);

/// A credential is sent with each call to its component, in place of whatever the agent sent. Set
/// `value_env` or `value_file`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CredentialConfig {
    /// The gateway's environment variable that holds it.
    pub value_env: Option<String>,
    /// The file that holds it. A change is taken up within a second.
    pub value_file: Option<PathBuf>,
    /// The header that carries it. The default is `Authorization`.
    pub header: Option<String>,
    /// What comes before it in the header. The default is `Bearer ` in `Authorization`, and
    /// otherwise nothing.
    pub prefix: Option<String>,
    /// Makes it the password of this user, in Basic authentication.
    pub username: Option<String>,
    /// The variable that holds it for a server that is started by a `command`.
    pub variable: Option<String>,
}

impl CredentialConfig {
    pub(crate) fn check(&self, has_command: bool) -> Result<()> {
        ensure!(
            self.value_env.is_some() != self.value_file.is_some(),
            "set one of value_env and value_file"
        );
        let is_for_http = self.header.is_some() || self.prefix.is_some() || self.username.is_some();
        ensure!(
            has_command == self.variable.is_some() && !(has_command && is_for_http),
            "with a `command` it takes `variable`, and with a `url` it takes `header`, `prefix` or `username`"
        );
        ensure!(
            self.prefix.is_none() || self.username.is_none(),
            "set only one of `prefix` and `username`"
        );
        self.header_name().map(drop)
    }

    pub(crate) fn secret(&self) -> Result<Secret> {
        let (variable, file) = (self.value_env.as_deref(), self.value_file.as_deref());
        Secret::load("credential.value", variable, file)?.context("the credential has no value")
    }

    fn header_name(&self) -> Result<HeaderName> {
        let name = self.header.as_deref().unwrap_or("authorization");
        HeaderName::try_from(name).context("`header` must be a header's name, such as x-api-key")
    }

    fn header_value(&self) -> Result<HeaderValue> {
        let secret = self.secret()?;
        let secret = secret.expose().trim();
        let text = match (&self.username, &self.prefix) {
            (Some(user), _) => format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{user}:{secret}"))
            ),
            (_, Some(prefix)) => format!("{prefix}{secret}"),
            _ if self.header_name()? == header::AUTHORIZATION && !secret.contains(' ') => {
                format!("Bearer {secret}")
            }
            _ => secret.to_owned(),
        };
        let mut value = HeaderValue::try_from(text)
            .context("the credential must be one line of text that a header can carry")?;
        value.set_sensitive(true);
        Ok(value)
    }
}

/// A credential that has been read.
pub(crate) struct Credential {
    config: CredentialConfig,
    name: HeaderName,
    /// The header's value, and when it was last read.
    current: RwLock<(HeaderValue, Instant)>,
}

impl Credential {
    pub fn read(config: &CredentialConfig) -> Result<Self> {
        Ok(Self {
            name: config.header_name()?,
            current: RwLock::new((config.header_value()?, Instant::now())),
            config: config.clone(),
        })
    }

    /// A file that cannot be read, as in the middle of its rotation, leaves the last value in use.
    pub fn add_to(&self, headers: &mut HeaderMap) {
        let (mut value, read_at) = self.current.read().clone();
        if self.config.value_file.is_some() && read_at.elapsed() >= READ_EVERY {
            value = self.config.header_value().unwrap_or(value);
            *self.current.write() = (value.clone(), Instant::now());
        }
        headers.insert(&self.name, value);
    }
}
