//! Calls to an OAuth or OpenID Connect provider.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::body::{Body, to_bytes};
use http::{Method, header};
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Url, form_urlencoded};

use crate::Secret;

const TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_BYTES: usize = 1 << 20;

/// Why a call gave nothing. It quotes no secret.
#[derive(Debug, derive_more::Display)]
pub enum OAuthError {
    /// An outage, which may pass.
    #[display("{_0}")]
    Unavailable(String),
    /// The provider's error code, such as `invalid_client`, or else what is wrong with its answer.
    #[display("it answered {_0}")]
    Refused(String),
}

impl std::error::Error for OAuthError {}

/// What a provider says of itself.
#[derive(Clone, Deserialize)]
#[allow(missing_docs, reason = "OpenID Connect Discovery names these")]
pub struct Discovery {
    pub issuer: String,
    pub jwks_uri: Url,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Option<Url>,
    pub device_authorization_endpoint: Option<Url>,
}

/// Fails unless `url`, which the config has at `key`, is fit for secrets and keys.
pub fn check_url(key: &str, url: &Url) -> Result<()> {
    let is_private = url.scheme() == "http" && !thymus_http::looks_public(url);
    ensure!(
        (url.scheme() == "https" || is_private) && url.password().is_none(),
        "{key} must begin with https://, unless it is on a private network, and hold no password"
    );
    Ok(())
}

/// Calls a provider.
#[derive(Clone, Copy)]
pub struct Provider<'a> {
    /// Further certificate authorities to trust.
    pub ca_file: Option<&'a Path>,
    /// Whether it is reached past any proxy, as a cluster's own API server is.
    pub is_direct: bool,
}

impl Provider<'_> {
    /// Reads what the provider with the name `issuer` says of itself.
    pub async fn discover(self, issuer: &str) -> Result<Discovery> {
        let base = issuer.trim_end_matches('/');
        let url = format!("{base}/.well-known/openid-configuration").parse()?;
        let found: Discovery = self.get(&url, None).await?;
        ensure!(
            found.issuer == issuer,
            "it calls itself {:?}; set `issuer` to just that",
            found.issuer
        );
        Ok(found)
    }

    /// Reads a document.
    pub async fn get<T: DeserializeOwned>(
        self,
        url: &Url,
        token: Option<&Secret>,
    ) -> Result<T, OAuthError> {
        let authorize = |request: RequestBuilder| match token {
            Some(token) => request.bearer_auth(token.expose()),
            None => request,
        };
        self.call(Method::GET, url, authorize).await
    }

    /// Posts `form`. `login` is a client's id and secret, for the header.
    pub async fn post<T: DeserializeOwned>(
        self,
        url: &Url,
        login: Option<(&str, &Secret)>,
        form: &[(&str, &str)],
    ) -> Result<T, OAuthError> {
        let encoded =
            |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form)
            .finish();
        let fill = |mut request: RequestBuilder| {
            if let Some((id, secret)) = login {
                request = request.basic_auth(encoded(id), Some(encoded(secret.expose())));
            }
            request
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(body)
        };
        self.call(Method::POST, url, fill).await
    }

    async fn call<T: DeserializeOwned>(
        self,
        method: Method,
        url: &Url,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, OAuthError> {
        #[derive(Deserialize)]
        struct Refusal {
            error: String,
        }
        let exchange = async {
            check_url("its address", url)?;
            let mut client = thymus_http::client_for([url]).timeout(TIMEOUT);
            if self.is_direct {
                client = client.no_proxy();
            }
            let client = thymus_http::with_ca_file(client, "ca_file", self.ca_file)?.build()?;
            let response = fill(client.request(method, url.clone())).send().await;
            let response = http::Response::<reqwest::Body>::from(
                response.map_err(reqwest::Error::without_url)?,
            );
            anyhow::Ok((
                response.status(),
                to_bytes(Body::new(response.into_body()), ANSWER_BYTES).await?,
            ))
        };
        let unreachable =
            |error| OAuthError::Unavailable(format!("it cannot be reached: {error:#}"));
        let (status, body) = exchange.await.map_err(unreachable)?;
        if status.is_success() {
            let unreadable = |_| OAuthError::Refused("something other than OAuth's JSON".into());
            return serde_json::from_slice(&body).map_err(unreadable);
        }
        if status.is_server_error() || status == 429 {
            return Err(OAuthError::Unavailable(format!(
                "it answered HTTP {status}"
            )));
        }
        let is_code = |it: &String| {
            it.len() <= 40 && it.bytes().all(|it| it.is_ascii_lowercase() || it == b'_')
        };
        let code = serde_json::from_slice(&body)
            .ok()
            .map(|it: Refusal| it.error);
        Err(OAuthError::Refused(
            code.filter(is_code).unwrap_or(format!("HTTP {status}")),
        ))
    }
}
