//! Who is calling: tokens, their names and their roles.

mod caller;
mod tokens;

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use arc_swap::ArcSwap;
use http::{HeaderMap, header};
use serde::{Deserialize, Serialize};
use thymus_messages::ErrorCode;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;

pub use self::caller::{Caller, Right, Role};
use self::tokens::{Tokens, digest, read};
use crate::{FileWatch, Lifecycle, Problem};

/// The `auth` section.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthConfig {
    /// A YAML list of `name`, `role` and `token`. Changes apply without a restart.
    pub tokens_file: Option<PathBuf>,
}

/// Why a caller was turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denied {
    /// No token, or an unknown one.
    Unauthenticated,
    /// The token's role lacks the right.
    Role,
    /// A web page called a service that has no tokens.
    ForeignPage,
}

impl Denied {
    /// The cause and the fix.
    pub fn message(self) -> &'static str {
        match self {
            Self::Unauthenticated => {
                "the token is missing or unknown; send one from the service's auth.tokens_file"
            }
            Self::Role => "the token may not do this; ask an operator for one that may",
            Self::ForeignPage => "web pages on other hosts need a token; set auth.tokens_file",
        }
    }
}

impl From<Denied> for Problem {
    fn from(denied: Denied) -> Self {
        match denied {
            Denied::Unauthenticated => Self::new(ErrorCode::Unauthenticated, denied.message()),
            Denied::Role | Denied::ForeignPage => Self::new(ErrorCode::Forbidden, denied.message()),
        }
    }
}

/// Checks callers.
#[derive(Clone)]
pub struct Auth(Mode);

#[derive(Clone)]
enum Mode {
    Open(Caller),
    /// Stays closed even if the file is emptied.
    Tokens(Arc<ArcSwap<Tokens>>),
}

impl Auth {
    /// Turns a gRPC call with no token away before its message is read, so that a stranger cannot
    /// make a service buffer it.
    pub fn before_grpc<S>(
        &self,
        server: S,
    ) -> InterceptedService<S, impl Interceptor + Clone + use<S>> {
        let auth = self.clone();
        InterceptedService::new(server, move |request: tonic::Request<()>| {
            auth.check(request.metadata().as_ref(), Right::View)
                .map_err(Problem::from)?;
            Ok(request)
        })
    }

    /// Reads the tokens, and keeps them current for as long as the service runs.
    pub fn start(config: &AuthConfig, lifecycle: &Lifecycle) -> Result<Self> {
        let Some(path) = config.tokens_file.clone() else {
            let name = ["USER", "LOGNAME", "USERNAME"]
                .into_iter()
                .find_map(|name| std::env::var(name).ok());
            let name = name.as_deref().unwrap_or("operator").into();
            return Ok(Self(Mode::Open(Caller {
                name,
                role: Role::Operator,
                proven: false,
                version: None,
                components: None,
                publishes_metrics: true,
            })));
        };
        let mut watch = FileWatch::new(vec![path.clone()]);
        let tokens = Arc::new(ArcSwap::from_pointee(read(&path)?));
        let current = tokens.clone();
        lifecycle.background("token reload", async move {
            loop {
                watch.changed().await;
                match read(&path) {
                    Ok(fresh) => {
                        let count = fresh.len();
                        current.store(Arc::new(fresh));
                        tracing::info!(count, "reloaded the tokens");
                    }
                    Err(error) => tracing::error!("kept the old tokens: {error:#}"),
                }
            }
        });
        Ok(Self(Mode::Tokens(tokens)))
    }

    /// Whether callers need a token.
    pub fn has_tokens(&self) -> bool {
        matches!(self.0, Mode::Tokens(_))
    }

    /// Checks the bearer token in `headers`.
    pub fn check(&self, headers: &HeaderMap, right: Right) -> Result<Caller, Denied> {
        self.check_token(bearer(headers), headers, right)
    }

    /// Checks a token that came with `headers` in some other way.
    pub fn check_token(
        &self,
        token: Option<&str>,
        headers: &HeaderMap,
        right: Right,
    ) -> Result<Caller, Denied> {
        let caller = match &self.0 {
            Mode::Open(_) if from_foreign_page(headers) => return Err(Denied::ForeignPage),
            Mode::Open(caller) => caller.clone(),
            Mode::Tokens(tokens) => token
                .and_then(|token| tokens.load().get(&digest(token)).cloned())
                .ok_or(Denied::Unauthenticated)?,
        };
        if caller.may(right) {
            Ok(caller)
        } else {
            Err(Denied::Role)
        }
    }
}

impl AuthConfig {
    /// How many tokens the file holds, if there is one.
    pub fn count(&self) -> Result<Option<usize>> {
        self.tokens_file
            .as_deref()
            .map(|path| Ok(read(path)?.len()))
            .transpose()
    }
}

/// The token in an `Authorization: Bearer` header.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Any page that the user has open can post to a loopback port, and would spend their money.
fn from_foreign_page(headers: &HeaderMap) -> bool {
    let Some(origin) = headers.get(header::ORIGIN) else {
        return false;
    };
    let origin = http::Uri::try_from(origin.as_bytes()).unwrap_or_default();
    let host = origin.host().unwrap_or_default().trim_matches(['[', ']']);
    host != "localhost"
        && !host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(auth: &Auth, name: &'static str, value: &str) -> Result<Option<String>, Denied> {
        let headers = HeaderMap::from_iter([(
            header::HeaderName::from_static(name),
            value.parse().unwrap(),
        )]);
        auth.check(&headers, Right::Work)
            .map(|caller| caller.agent(Some("claimed".into())))
    }

    fn start(tokens: Option<&str>) -> Result<Auth> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, tokens.unwrap_or_default())?;
        let config = AuthConfig {
            tokens_file: tokens.map(|_| file.path().to_owned()),
        };
        Auth::start(&config, &Lifecycle::new(&Default::default()))
    }

    #[tokio::test]
    async fn a_token_sets_the_agent_and_a_role_bounds_it() {
        let file = "\u{feff}- {name: ledger, role: agent, token: aaaaaaaaaaaaaaaa}\r\n- {name: hud, role: viewer, token: bbbbbbbbbbbbbbbb}\r\n";
        let auth = start(Some(file)).unwrap();
        assert_eq!(
            check(&auth, "authorization", "bearer aaaaaaaaaaaaaaaa"),
            Ok(Some("ledger".into()))
        );
        assert_eq!(
            check(&auth, "authorization", "Bearer bbbbbbbbbbbbbbbb"),
            Err(Denied::Role)
        );
        assert_eq!(
            check(&auth, "authorization", "Bearer cccccccccccccccc"),
            Err(Denied::Unauthenticated)
        );
        assert_eq!(check(&auth, "accept", "*/*"), Err(Denied::Unauthenticated));
    }

    #[tokio::test]
    async fn an_empty_token_file_admits_nobody() {
        assert_eq!(
            check(
                &start(Some("# none yet\n")).unwrap(),
                "authorization",
                "Bearer x"
            ),
            Err(Denied::Unauthenticated)
        );
    }

    #[tokio::test]
    async fn without_tokens_any_bearer_passes_but_no_foreign_web_page() {
        let auth = start(None).unwrap();
        assert_eq!(
            check(&auth, "authorization", "Bearer anything"),
            Ok(Some("claimed".into()))
        );
        assert!(check(&auth, "origin", "http://localhost:3000").is_ok());
        for origin in [
            "https://example.com",
            "http://localhost.example.com",
            "null",
        ] {
            assert_eq!(check(&auth, "origin", origin), Err(Denied::ForeignPage));
        }
    }

    #[tokio::test]
    async fn a_bad_token_file_is_explained_without_its_tokens() {
        for (file, cause) in [
            ("- {name: a, role: agent, token: hunter2}", "16 or more"),
            (
                "- {name: a, role: hunter2, token: aaaaaaaaaaaaaaaa}",
                "`agent`, `viewer`",
            ),
            (
                "- {name: a, role: agent, token:hunter2}",
                "did you mean `token`",
            ),
            ("hunter2", "expected a sequence"),
        ] {
            let error = format!("{:#}", start(Some(file)).err().unwrap());
            assert!(
                error.contains(cause) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
