//! What proves to a backend who is calling: a key, custom headers, or a cloud's short-lived
//! credentials.

mod aws;
mod config;
mod entra;
mod google;
mod headers;
mod redactor;
mod tokens;

use std::sync::Arc;

use http::{HeaderMap, HeaderName};
use thymus_credentials::Renewed;

pub use self::config::{Credentials, HeaderSource};
pub(crate) use self::config::{is_variable_name, validate_headers};
use self::headers::Headers;
pub(crate) use self::redactor::Redactor;
use self::tokens::Token;
use crate::{BackendConfig, ConfigError, ModelError};

/// Gives each call to one backend its headers.
pub(crate) struct Authenticator {
    headers: Arc<Headers>,
    tokens: Option<Arc<Renewed<Token>>>,
}

/// The headers and the token with which one request is sent.
pub(crate) struct Proof {
    headers: Arc<HeaderMap>,
    token: Option<Arc<Token>>,
}

impl Authenticator {
    /// Reads variables and files, and does not touch the network. Every call gets the `fixed`
    /// headers, and the key in the header `key_name`.
    pub fn new(
        config: &BackendConfig,
        fixed: HeaderMap,
        key_name: HeaderName,
        redactor: &Redactor,
    ) -> Result<Self, ConfigError> {
        let tokens = config
            .credentials
            .map(|kind| tokens::renewed(config, kind, redactor.clone()));
        Ok(Self {
            headers: Headers::new(config, fixed, key_name, redactor.clone())
                .map_err(|problem| config.error(problem))?,
            tokens: tokens
                .transpose()
                .map_err(|problem| config.error(problem))?,
        })
    }

    /// Whether a refused call could be worth sending again.
    pub fn can_renew(&self) -> bool {
        self.tokens.is_some() || self.headers.can_change()
    }

    pub async fn proof(&self) -> Result<Proof, ModelError> {
        let token = match &self.tokens {
            Some(tokens) => Some(tokens.current().await?),
            None => None,
        };
        let headers = self.headers.current().await;
        Ok(Proof { headers, token })
    }

    /// Another proof to try after the server has refused `used`, if there is one.
    pub async fn renew(&self, used: &Proof) -> Result<Option<Proof>, ModelError> {
        let token = match self.tokens.as_ref().zip(used.token.as_ref()) {
            Some((tokens, token)) => tokens.after_refusal(token).await?,
            None => None,
        };
        let headers = self.headers.after_refusal(&used.headers).await;
        Ok((token.is_some() || headers.is_some()).then(|| Proof {
            headers: headers.unwrap_or_else(|| used.headers.clone()),
            token: token.or_else(|| used.token.clone()),
        }))
    }

    pub fn note_accepted(&self, used: &Proof) {
        self.headers.note_accepted(&used.headers);
    }
}

impl Proof {
    /// `request` with the backend's headers, which replace any of the same name that it has.
    pub async fn attach(
        &self,
        mut request: http::Request<Vec<u8>>,
    ) -> Result<http::Request<Vec<u8>>, ModelError> {
        for (name, value) in self.headers.iter() {
            request.headers_mut().insert(name, value.clone());
        }
        match &self.token {
            Some(token) => token.attach(request).await,
            None => Ok(request),
        }
    }
}
