//! An issuer's public keys: where they are, and what they prove of a token.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{DecodingKey, Header, Validation};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::Secret;
use crate::auth::Denied;
use crate::oauth::{Discovery, Provider};

/// By how much the issuer's clock may be ahead. An expired token gets no such allowance.
const CLOCK_SKEW_SECONDS: u64 = 60;
const MOST_KEYS: usize = 64;

pub(super) enum KeySource {
    Published {
        issuer: String,
        jwks_url: Option<Url>,
        ca_file: Option<PathBuf>,
    },
    /// An API server, which says what it is called, and answers only a caller with a token.
    Kubernetes { url: Url, account_dir: PathBuf },
}

pub(super) struct Keys {
    pub issuer: String,
    /// Each with its id.
    keys: Vec<(Option<String>, DecodingKey)>,
    pub fetched: Instant,
}

#[derive(Deserialize)]
pub(super) struct KeySet {
    keys: Vec<Value>,
}

impl KeySource {
    pub async fn fetch(&self) -> Result<Keys> {
        let (issuer, set) = match self {
            Self::Published {
                issuer,
                jwks_url,
                ca_file,
            } => {
                let provider = Provider {
                    ca_file: ca_file.as_deref(),
                    is_direct: false,
                };
                let url = match jwks_url {
                    Some(url) => url.clone(),
                    None => provider.discover(issuer).await?.jwks_uri,
                };
                (issuer.clone(), provider.get(&url, None).await?)
            }
            Self::Kubernetes { url, account_dir } => {
                let token = Secret::load(
                    "the account's token",
                    None,
                    Some(&account_dir.join("token")),
                )?;
                let provider = Provider {
                    ca_file: Some(&account_dir.join("ca.crt")),
                    is_direct: true,
                };
                let own = url.join("/.well-known/openid-configuration")?;
                let own: Discovery = provider.get(&own, token.as_ref()).await?;
                // The address in its document may be one that a pod cannot reach.
                let set = provider
                    .get(&url.join("/openid/v1/jwks")?, token.as_ref())
                    .await?;
                (own.issuer, set)
            }
        };
        Keys::new(issuer, set).context("its keys cannot be used")
    }
}

impl Keys {
    /// A key of a kind that is not known here is passed over.
    pub fn new(issuer: String, set: KeySet) -> Result<Self> {
        super::signature::install();
        let usable = |key: Value| {
            let key: Jwk = serde_json::from_value(key).ok()?;
            let is_for_signing = key.common.public_key_use != Some(PublicKeyUse::Encryption);
            is_for_signing.then_some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?))
        };
        let keys = Vec::from_iter(set.keys.into_iter().filter_map(usable));
        ensure!(
            (1..=MOST_KEYS).contains(&keys.len()),
            "it must have 1 to {MOST_KEYS} for signing"
        );
        Ok(Self {
            issuer,
            keys,
            fetched: Instant::now(),
        })
    }

    /// The claims of `token`, if it is good now. It is None if no key has the id that it names.
    pub fn verify(
        &self,
        token: &str,
        header: &Header,
        audience: &str,
    ) -> Option<Result<Value, Denied>> {
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["exp", "aud", "iss"]);
        rules.set_issuer(&[&self.issuer]);
        rules.set_audience(&[audience]);
        (rules.validate_nbf, rules.leeway) = (true, CLOCK_SKEW_SECONDS);
        rules.reject_tokens_expiring_in_less_than = CLOCK_SKEW_SECONDS;
        let named = self
            .keys
            .iter()
            .filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        let outcomes = named.map(|(_, key)| jsonwebtoken::decode(token, key, &rules));
        let is_forged = |it: &jsonwebtoken::errors::Result<_>| {
            it.as_ref()
                .is_err_and(|it| *it.kind() == ErrorKind::InvalidSignature)
        };
        let outcome = outcomes.min_by_key(is_forged)?;
        Some(outcome.map(|it| it.claims).map_err(|error| {
            Denied::BadJwt(match error.kind() {
                ErrorKind::ExpiredSignature => super::EXPIRED,
                ErrorKind::ImmatureSignature => "the token is not valid yet; check the clocks",
                ErrorKind::InvalidAudience => "the token was made for another audience; get one for the audience in thymus's auth section",
                ErrorKind::MissingRequiredClaim(_) | ErrorKind::InvalidClaimFormat(_) => "the token needs the claims exp, aud and iss",
                _ => super::FORGED,
            })
        }))
    }
}
