//! Callers with a JWT: people who have signed in, service accounts and other workloads.
//!
//! Keys are fetched in the background, so a call never waits for an issuer, and an issuer's outage
//! locks nobody out.

mod claims;
mod keys;
mod signature;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwapOption;
use jsonwebtoken::{Header, get_current_timestamp};
use parking_lot::RwLock;
use serde_json::Value;
use tokio::sync::Notify;
use url::Url;

use self::claims::Holders;
use self::keys::{KeySource, Keys};
use super::{AuthConfig, Caller, Denied};
use crate::Lifecycle;
use crate::oauth::check_url;

const MOST_ISSUERS: usize = 16;
const TOKEN_BYTES: usize = 32 << 10;
/// Past this many, the tokens that have been verified are forgotten.
const REMEMBERED: usize = 20_000;
/// A key that its issuer has withdrawn is trusted for this long at most, while the issuer answers.
const REFRESH: Duration = Duration::from_secs(300);
/// The least time between two fetches, however many tokens name an unknown key.
const PAUSE: Duration = Duration::from_secs(2);
const EXPIRED: &str = "the token has expired; sign in again, or send a fresh one";
const FORGED: &str = "the token is not signed by a key of its issuer's";

struct Issuer {
    /// Its place in the config.
    key: String,
    audience: String,
    source: KeySource,
    holders: Holders,
    keys: ArcSwapOption<Keys>,
    wake: Notify,
}

pub(super) struct Issuers {
    all: Vec<Issuer>,
    /// Callers by their tokens' digests, each with the second at which the token ends.
    verified: RwLock<HashMap<[u8; 32], (Caller, u64)>>,
}

impl Issuers {
    /// Checks `config`, and fetches nothing.
    pub fn new(config: &AuthConfig) -> Result<Self> {
        ensure!(
            config.issuers.len() <= MOST_ISSUERS,
            "auth.issuers may list at most {MOST_ISSUERS}"
        );
        let mut all = Vec::new();
        if let Some(oidc) = &config.oidc {
            let source = published("auth.oidc", &oidc.issuer, None, &oidc.ca_file)?;
            ensure!(!oidc.client_id.is_empty(), "auth.oidc needs a client_id");
            all.push(Issuer::new(
                "auth.oidc".into(),
                &oidc.client_id,
                source,
                Holders::People(Box::new(oidc.clone())),
            )?);
        }
        if let Some(cluster) = &config.kubernetes {
            let url = cluster.url.clone().or_else(own_api_server);
            let url =
                url.context("this is no pod, so auth.kubernetes needs the API server's `url`")?;
            let source = KeySource::Kubernetes {
                url,
                account_dir: cluster.account_dir.clone(),
            };
            all.push(Issuer::new(
                "auth.kubernetes".into(),
                &cluster.audience,
                source,
                Holders::ServiceAccounts(cluster.callers.clone()),
            )?);
        }
        for (index, it) in config.issuers.iter().enumerate() {
            let key = format!("auth.issuers[{index}]");
            let source = published(&key, &it.issuer, it.jwks_url.as_ref(), &it.ca_file)?;
            all.push(Issuer::new(
                key,
                &it.audience,
                source,
                Holders::Workloads(it.subject_claim.clone(), it.callers.clone()),
            )?);
        }
        Ok(Self {
            all,
            verified: RwLock::default(),
        })
    }

    /// Keeps the keys current for as long as the service runs.
    pub fn follow(self: &Arc<Self>, lifecycle: &Lifecycle) {
        for index in 0..self.all.len() {
            let this = self.clone();
            lifecycle.background("issuer's keys", async move {
                let (issuer, mut is_away) = (&this.all[index], false);
                loop {
                    let fetched = issuer.fetch().await;
                    let was_away = std::mem::replace(&mut is_away, fetched.is_err());
                    match &fetched {
                        Ok(()) => this.verified.write().clear(),
                        Err(error) if !was_away => tracing::error!("{error:#}"),
                        Err(_) => {}
                    }
                    tokio::time::sleep(PAUSE).await;
                    if fetched.is_ok() {
                        let _ = tokio::time::timeout(REFRESH, issuer.wake.notified()).await;
                    }
                }
            });
        }
    }

    /// Fetches each issuer's keys once, and returns the outcomes by their places in the config.
    pub async fn probe(&self) -> Vec<(String, Result<()>)> {
        let probes = self
            .all
            .iter()
            .map(async |it| (it.key.clone(), it.fetch().await));
        futures_util::future::join_all(probes).await
    }

    pub fn may_name(&self, agent: &str) -> bool {
        self.all.iter().any(|it| it.holders.may_be_called(agent))
    }

    /// Fails as `Unauthenticated` unless the token says that it is from one of the issuers.
    pub fn check(&self, token: &str, digest: [u8; 32]) -> Result<Caller, Denied> {
        if self.all.is_empty() || token.len() > TOKEN_BYTES {
            return Err(Denied::Unauthenticated);
        }
        if let Some((caller, end)) = self.verified.read().get(&digest) {
            let is_good = get_current_timestamp() <= *end;
            return is_good
                .then(|| caller.clone())
                .ok_or(Denied::BadJwt(EXPIRED));
        }
        let unverified = jsonwebtoken::dangerous::insecure_decode::<Value>(token);
        let unverified = unverified.map_err(|_| Denied::Unauthenticated)?;
        let (header, claims) = (&unverified.header, &unverified.claims);
        // One provider may serve people and workloads, so the audience says which is meant.
        let audiences = claims["aud"]
            .as_array()
            .map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
        let is_meant = |it: &&Issuer| audiences.iter().any(|audience| *audience == it.audience);
        let named = || {
            self.all
                .iter()
                .filter(|it| it.may_be_called(&claims["iss"]))
        };
        let meant = named()
            .filter(is_meant)
            .chain(named().find(|it| !is_meant(it)));
        let mut refusal = None;
        for issuer in meant {
            match issuer.check(token, header) {
                Ok((caller, end)) => {
                    let mut verified = self.verified.write();
                    if verified.len() >= REMEMBERED {
                        verified.clear();
                    }
                    verified.insert(digest, (caller.clone(), end));
                    return Ok(caller);
                }
                Err(denied) => _ = refusal.get_or_insert(denied),
            }
        }
        Err(refusal.unwrap_or(Denied::Unauthenticated))
    }
}

impl Issuer {
    fn new(key: String, audience: &str, source: KeySource, holders: Holders) -> Result<Self> {
        ensure!(!audience.is_empty(), "{key} needs an audience");
        holders.check(&key)?;
        Ok(Self {
            key,
            audience: audience.to_owned(),
            source,
            holders,
            keys: ArcSwapOption::empty(),
            wake: Notify::new(),
        })
    }

    async fn fetch(&self) -> Result<()> {
        let keys = self.source.fetch().await;
        let keys = keys.with_context(|| format!("cannot get the keys of {}", self.key))?;
        self.keys.store(Some(Arc::new(keys)));
        Ok(())
    }

    /// A cluster's name is not known until it has answered.
    fn may_be_called(&self, name: &Value) -> bool {
        match (&self.source, &*self.keys.load()) {
            (KeySource::Published { issuer, .. }, _) => name == issuer,
            (KeySource::Kubernetes { .. }, keys) => keys.iter().all(|it| *name == it.issuer),
        }
    }

    fn check(&self, token: &str, header: &Header) -> Result<(Caller, u64), Denied> {
        let keys = self.keys.load_full().ok_or(Denied::KeysPending)?;
        let Some(claims) = keys.verify(token, header, &self.audience) else {
            // The issuer may have a new key.
            self.wake.notify_one();
            let is_current = keys.fetched.elapsed() < PAUSE;
            return Err(if is_current {
                Denied::BadJwt(FORGED)
            } else {
                Denied::KeysPending
            });
        };
        let claims = claims?;
        Ok((
            self.holders.caller(&claims)?,
            claims["exp"].as_f64().unwrap_or_default() as u64,
        ))
    }
}

fn published(
    key: &str,
    issuer: &str,
    jwks_url: Option<&Url>,
    ca_file: &Option<std::path::PathBuf>,
) -> Result<KeySource> {
    match (jwks_url, issuer.parse()) {
        (Some(url), _) if !issuer.is_empty() => check_url(&format!("{key}.jwks_url"), url)?,
        (_, Ok(url)) => check_url(&format!("{key}.issuer"), &url)?,
        (_, Err(_)) => anyhow::bail!("{key} needs an issuer, such as https://login.example.com"),
    }
    Ok(KeySource::Published {
        issuer: issuer.to_owned(),
        jwks_url: jwks_url.cloned(),
        ca_file: ca_file.clone(),
    })
}

fn own_api_server() -> Option<Url> {
    let [host, port] = ["HOST", "PORT"].map(|it| std::env::var(format!("KUBERNETES_SERVICE_{it}")));
    let (host, port) = (host.ok()?, port.ok()?);
    match host.contains(':') {
        true => format!("https://[{host}]:{port}").parse().ok(),
        false => format!("https://{host}:{port}").parse().ok(),
    }
}
