//! Who is calling: tokens, their names and their roles.

mod caller;
mod claim;
mod config;
mod jwt;
mod site;
mod tokens;

use std::sync::Arc;

use anyhow::Result;
use arc_swap::ArcSwap;
use http::{HeaderMap, header};
use thymus_core::is_same_agent;
use thymus_messages::ErrorCode;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;

pub use self::caller::{Caller, Right, Role};
pub use self::claim::{claimed_agent, proxy_login};
pub use self::config::{AuthConfig, CallerConfig, IssuerConfig, OidcConfig, ServiceAccountsConfig};
use self::jwt::Issuers;
pub use self::site::{Hosts, Stray};
use self::tokens::{Tokens, digest, read};
use crate::{FileWatch, Lifecycle, Problem};

/// Why a caller was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denied {
    /// No token, or an unknown one.
    Unauthenticated,
    /// The token's role lacks the right.
    Role,
    /// A JWT that names a known issuer is not good, for this reason.
    BadJwt(&'static str),
    /// A JWT is good, and its holder has no role, for this reason.
    NoRole(&'static str),
    /// A JWT cannot be checked until its issuer's keys have been fetched.
    KeysPending,
}

impl Denied {
    /// The cause and the fix.
    pub fn message(self) -> &'static str {
        match self {
            Self::Unauthenticated => {
                "the token is missing or unknown; send one from the service's auth.tokens_file, or from an issuer in its auth section"
            }
            Self::Role => "the token may not do this; ask an operator for one that may",
            Self::BadJwt(why) | Self::NoRole(why) => why,
            Self::KeysPending => {
                "thymus does not have the key that signed the token; try again in a moment"
            }
        }
    }
}

impl From<Denied> for Problem {
    fn from(denied: Denied) -> Self {
        let code = match denied {
            Denied::Unauthenticated | Denied::BadJwt(_) => ErrorCode::Unauthenticated,
            Denied::Role | Denied::NoRole(_) => ErrorCode::Forbidden,
            Denied::KeysPending => ErrorCode::Unavailable,
        };
        Self::new(code, denied.message())
    }
}

/// Authenticates and authorizes callers.
#[derive(Clone)]
pub struct Auth {
    mode: Mode,
    /// The headers that may hold a token, beside `Authorization`.
    key_headers: &'static [&'static str],
}

#[derive(Clone)]
enum Mode {
    Open(Caller, Arc<Hosts>),
    /// Tokens stay required even if the file is emptied.
    Tokens(Arc<ArcSwap<Tokens>>, Arc<Issuers>),
}

impl Auth {
    fn new(mode: Mode) -> Self {
        Self {
            mode,
            key_headers: &[],
        }
    }

    /// Also takes a token where Anthropic's and Azure's clients put their key. Only a service that
    /// stands in for a provider may: at the gateway, those headers belong to the tool.
    #[must_use]
    pub fn with_api_key_headers(self) -> Self {
        Self {
            key_headers: &["x-api-key", "api-key"],
            ..self
        }
    }

    /// Refuses a gRPC call with no token before its message is read, so that an unknown caller
    /// cannot make a service buffer it.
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
        let hosts = Arc::new(Hosts::new("auth.hosts", &config.hosts)?);
        if !config.has_tokens() {
            let name = ["USER", "LOGNAME", "USERNAME"]
                .into_iter()
                .find_map(|name| std::env::var(name).ok());
            let name = name.as_deref().unwrap_or("operator").into();
            return Ok(Self::new(Mode::Open(
                Caller {
                    name,
                    role: Role::Operator,
                    proven: false,
                    version: None,
                    components: None,
                    methods: None,
                    tools: None,
                    publishes_metrics: true,
                },
                hosts,
            )));
        }
        let issuers = Arc::new(Issuers::new(config)?);
        issuers.follow(lifecycle);
        let Some(path) = config.tokens_file.clone() else {
            return Ok(Self::new(Mode::Tokens(Arc::default(), issuers)));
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
        Ok(Self::new(Mode::Tokens(tokens, issuers)))
    }

    /// Whether callers need a token.
    pub fn has_tokens(&self) -> bool {
        matches!(self.mode, Mode::Tokens(..))
    }

    /// Whether some token that may work has the name `agent`.
    pub fn has_token_for(&self, agent: &str) -> bool {
        let Mode::Tokens(tokens, issuers) = &self.mode else {
            return false;
        };
        let is_it = |caller: &Caller| caller.may(Right::Work) && is_same_agent(&caller.name, agent);
        tokens.load().values().any(is_it) || issuers.may_name(agent)
    }

    /// Without tokens, refuses a request that a web page may have sent. With tokens, a page has
    /// none and is refused anyway. `is_also_ours` is asked about a host that is not listed.
    pub fn check_site<B>(
        &self,
        request: &http::Request<B>,
        is_also_ours: impl FnOnce(&str) -> bool,
    ) -> Result<(), Problem> {
        let Mode::Open(_, hosts) = &self.mode else {
            return Ok(());
        };
        hosts.check(request, is_also_ours).map_err(|stray| {
            let why = match stray {
                Stray::Host => {
                    "with no tokens, thymus does not answer to that host; call 127.0.0.1, or add \
                     the name to auth.hosts"
                }
                Stray::Page => {
                    "with no tokens, pages of other sites may not call thymus; set auth.tokens_file"
                }
            };
            Problem::new(ErrorCode::Forbidden, why)
        })
    }

    /// Checks the token in `headers`. A client may send a placeholder in one header and the token in
    /// another, so the first token that is known decides.
    pub fn check(&self, headers: &HeaderMap, right: Right) -> Result<Caller, Denied> {
        let key = |name: &&str| Some(headers.get(*name)?.to_str().ok()?.trim());
        std::iter::once(bearer(headers))
            .chain(self.key_headers.iter().map(key))
            .map(|token| self.check_token(token, right))
            .find(|outcome| !matches!(outcome, Err(Denied::Unauthenticated)))
            .unwrap_or(Err(Denied::Unauthenticated))
    }

    /// Checks a token that came in some other way.
    pub fn check_token(&self, token: Option<&str>, right: Right) -> Result<Caller, Denied> {
        let caller = match &self.mode {
            Mode::Open(caller, _) => caller.clone(),
            Mode::Tokens(tokens, issuers) => {
                let token = token.ok_or(Denied::Unauthenticated)?;
                let digest = digest(token);
                match tokens.load().get(&digest) {
                    Some(caller) => caller.clone(),
                    None => issuers.check(token, digest)?,
                }
            }
        };
        if caller.may(right) {
            Ok(caller)
        } else {
            Err(Denied::Role)
        }
    }
}

impl AuthConfig {
    /// How many tokens the file holds, if there is one. It fails if a service could not start.
    pub fn count(&self) -> Result<Option<usize>> {
        Hosts::new("auth.hosts", &self.hosts)?;
        Issuers::new(self)?;
        self.tokens_file
            .as_deref()
            .map(|path| Ok(read(path)?.len()))
            .transpose()
    }

    /// Fetches each issuer's keys once, and returns the outcomes by their places in the config.
    pub async fn probe(&self) -> Result<Vec<(String, Result<()>)>> {
        Ok(Issuers::new(self)?.probe().await)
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
            ..AuthConfig::default()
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
        assert_eq!(
            ["Ledger", "hud", "billing"].map(|name| auth.has_token_for(name)),
            [true, false, false]
        );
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
        for origin in [
            "https://example.com",
            "http://localhost.example.com",
            "http://localhost:3000",
            "null",
        ] {
            let request = http::Request::get("http://localhost:7410/").header("origin", origin);
            let refusal = auth.check_site(&request.body(()).unwrap(), |_| false);
            assert_eq!(refusal.unwrap_err().code, ErrorCode::Forbidden);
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
            (
                "- {name: ' ', role: agent, token: hunter2hunter2hunter2}",
                "may not be blank",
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
