//! Signs people in through the OpenID Connect provider. The console keeps nothing of it, so any
//! replica can take any step, and only it knows the client's secret.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::*;
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use thymus_api::Answer;
use thymus_api::sign_in::{
    self as api, BrowserStart, DeviceStart, Grant, Progress, Redirect, SignedIn,
};
use thymus_messages::ErrorCode;
use thymus_runtime::auth::{Auth, Denied, OidcConfig, Right};
use thymus_runtime::oauth::{Discovery, OAuthError, Provider};
use thymus_runtime::{Problem, Secret, read_at_most};
use tokio::sync::{Semaphore, SemaphorePermit};
use url::Url;

/// Anyone may call these routes, and each call is one to the provider.
const CALLS_AT_ONCE: usize = 16;
const BODY_BYTES: usize = 64 << 10;
const KEY_TRIES: usize = 20;
const KEY_PAUSE: Duration = Duration::from_millis(250);
const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

struct SignIn {
    config: OidcConfig,
    auth: Auth,
    calls: Semaphore,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: Option<String>,
    refresh_token: Option<String>,
}

pub(crate) fn routes(config: Option<&OidcConfig>, auth: &Auth) -> Result<Router> {
    let is_offered = config.is_some();
    let offer = Router::new().route(
        api::OFFER_PATH,
        get(move || async move { Json(is_offered) }),
    );
    let Some(config) = config else {
        return Ok(offer);
    };
    config.client_secret()?;
    let state = SignIn {
        config: config.clone(),
        auth: auth.clone(),
        calls: Semaphore::new(CALLS_AT_ONCE),
    };
    let steps = Router::new()
        .route(api::BROWSER_PATH, post(browser))
        .route(api::DEVICE_PATH, post(device))
        .route(api::TOKEN_PATH, post(token));
    Ok(offer.merge(steps.with_state(Arc::new(state))))
}

async fn browser(State(this): State<Arc<SignIn>>, body: Body) -> Answer<Json<BrowserStart>> {
    let Redirect { redirect_uri } = read(body).await?;
    let (found, _turn) = this.discover().await?;
    let mut url = offered(found.authorization_endpoint, "sign-in in a browser")?;
    thymus_runtime::oauth::check_url("the provider's page", &url).map_err(unavailable)?;
    let (state, verifier) = (random()?, random()?);
    url.query_pairs_mut()
        .extend_pairs([
            ("response_type", "code"),
            ("client_id", &this.config.client_id),
            ("redirect_uri", redirect_uri.as_str()),
            ("state", &state),
        ])
        .extend_pairs(this.request(&challenge(&verifier)));
    Ok(Json(BrowserStart {
        url,
        state,
        verifier,
    }))
}

async fn device(State(this): State<Arc<SignIn>>) -> Answer<Json<DeviceStart>> {
    let ((found, _turn), verifier) = (this.discover().await?, random()?);
    let url = offered(found.device_authorization_endpoint, "device authorization")?;
    let started = this.post(&url, &this.request(&challenge(&verifier))).await;
    Ok(Json(DeviceStart {
        verifier,
        ..started.map_err(refusal)?
    }))
}

async fn token(State(this): State<Arc<SignIn>>, body: Body) -> Answer<Json<Progress>> {
    let grant: Grant = read(body).await?;
    let (found, _turn) = this.discover().await?;
    let (form, old): (&[_], _) = match &grant {
        Grant::Code {
            code,
            verifier,
            redirect_uri,
        } => (
            &[
                ("grant_type", "authorization_code"),
                ("code", code),
                ("code_verifier", verifier),
                ("redirect_uri", redirect_uri.as_str()),
            ],
            None,
        ),
        Grant::Device {
            device_code,
            verifier,
        } => (
            &[
                ("grant_type", DEVICE_GRANT),
                ("device_code", device_code),
                ("code_verifier", verifier),
            ],
            None,
        ),
        Grant::Refresh { refresh_token } => (
            &[
                ("grant_type", "refresh_token"),
                ("refresh_token", refresh_token),
            ],
            Some(refresh_token),
        ),
    };
    let url = offered(found.token_endpoint, "token endpoint")?;
    Ok(Json(match this.post::<Tokens>(&url, form).await {
        Ok(tokens) => Progress::SignedIn(this.admit(tokens, old).await?),
        Err(OAuthError::Refused(code)) if code == "authorization_pending" => Progress::Pending,
        Err(OAuthError::Refused(code)) if code == "slow_down" => Progress::SlowDown,
        Err(error) => return Err(refusal(error)),
    }))
}

impl SignIn {
    fn provider(&self) -> Provider<'_> {
        Provider {
            ca_file: self.config.ca_file.as_deref(),
            is_direct: false,
        }
    }

    async fn discover(&self) -> Answer<(Discovery, SemaphorePermit<'_>)> {
        let busy = |_| {
            Problem::new(
                ErrorCode::Overloaded,
                "too many people are signing in; try again",
            )
        };
        let turn = self.calls.try_acquire().map_err(busy)?;
        let found = self.provider().discover(&self.config.issuer).await;
        Ok((found.map_err(unavailable)?, turn))
    }

    /// What begins a sign-in of either kind.
    fn request<'a>(&'a self, challenge: &'a str) -> [(&'a str, &'a str); 3] {
        [
            ("scope", &self.config.scope),
            ("code_challenge", challenge),
            ("code_challenge_method", "S256"),
        ]
    }

    async fn post<T: DeserializeOwned>(
        &self,
        url: &Url,
        form: &[(&str, &str)],
    ) -> Result<T, OAuthError> {
        let secret = self.config.client_secret();
        let secret = secret.map_err(|error| OAuthError::Unavailable(format!("{error:#}")))?;
        let mut form = [form, &[("client_id", &self.config.client_id)]].concat();
        form.extend(
            secret
                .as_ref()
                .map(Secret::expose)
                .map(|it| ("client_secret", it)),
        );
        self.provider().post(url, None, &form).await
    }

    /// Checks the token now, so that a person with no role is told why. A provider that sends no
    /// new refresh token goes on taking the `old` one.
    async fn admit(&self, tokens: Tokens, old: Option<&String>) -> Answer<SignedIn> {
        let none = "the provider gave no ID token; sign in again, and check that auth.oidc.scope has openid";
        let token = tokens
            .id_token
            .ok_or_else(|| Problem::new(ErrorCode::Unauthenticated, none))?;
        let check = || self.auth.check_token(Some(&token), Right::View);
        for _ in 0..KEY_TRIES {
            if check() != Err(Denied::KeysPending) {
                break;
            }
            tokio::time::sleep(KEY_PAUSE).await;
        }
        let claims = jsonwebtoken::dangerous::insecure_decode_claims::<Value>(&token);
        Ok(SignedIn {
            name: check()?.name.to_string(),
            expires_at: claims
                .ok()
                .and_then(|it| it["exp"].as_i64())
                .unwrap_or_default(),
            refresh_token: tokens.refresh_token.or(old.cloned()),
            token,
        })
    }
}

async fn read<T: DeserializeOwned>(body: Body) -> Answer<T> {
    let too_large = || Problem::new(ErrorCode::TooLarge, "a step of a sign-in may have 64 KiB");
    // serde's own error could quote a token.
    let unreadable =
        |_| Problem::invalid("that is no step of a sign-in; use the HUD or `thymus login`");
    serde_json::from_slice(&read_at_most(body, BODY_BYTES, too_large).await?).map_err(unreadable)
}

fn offered(endpoint: Option<Url>, what: &str) -> Answer<Url> {
    endpoint.ok_or_else(|| Problem::invalid(format!("the provider in auth.oidc offers no {what}")))
}

fn unavailable(error: anyhow::Error) -> Problem {
    Problem::new(
        ErrorCode::Unavailable,
        format!("the provider in auth.oidc cannot be used: {error:#}"),
    )
}

fn refusal(error: OAuthError) -> Problem {
    match error {
        OAuthError::Refused(code) => Problem::new(
            ErrorCode::Unauthenticated,
            format!(
                "the provider refused with {code}; sign in again, and if that fails, check the client in auth.oidc"
            ),
        ),
        away => unavailable(away.into()),
    }
}

fn random() -> Answer<String> {
    let bytes = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
    let bytes =
        bytes.map_err(|_| Problem::new(ErrorCode::Internal, "the system gives no random bytes"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes.expose()))
}

fn challenge(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))
}
