//! Who is calling: tokens, their names and their roles.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwap;
use http::{HeaderMap, header};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use thymus_messages::ErrorCode;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;

use crate::{FileWatch, Lifecycle, Problem, Secret, config};

const SHORTEST_TOKEN: usize = 16;

/// The `auth` section.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthConfig {
    /// A YAML list of `name`, `role` and `token`. Changes apply without a restart.
    pub tokens_file: Option<PathBuf>,
}

/// What a token's holder is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Sends tasks and calls tools.
    Agent,
    /// Reads the fleet's state, and no task's content.
    Viewer,
    /// An agent that may also act on components.
    Responder,
    /// May do everything.
    Operator,
}

/// What a call needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    /// To send tasks and call tools.
    Work,
    /// To read what is configured and how it fares.
    View,
    /// To read about other agents, decoy hits and incidents. No agent may, since one may be the intruder.
    Oversee,
    /// To open, close and fail over components. See [`Caller::may_act_on`].
    Respond,
    /// To publish samples for metric rules, which can halt the fleet.
    PublishMetrics,
    /// To handle decoys, to engage and lift lockdowns, and to read and decide reviews.
    Operate,
}

/// Someone whose token was accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// The token's name, or the OS user's when there are no tokens.
    pub name: Arc<str>,
    /// The token's role.
    pub role: Role,
    /// Whether a token proved the name.
    pub proven: bool,
    /// The version of the agent that holds the token, if that says.
    pub version: Option<Arc<str>>,
    components: Option<Arc<[String]>>,
    publishes_metrics: bool,
}

impl Caller {
    /// The agent that this caller acts as. A token overrules what the caller claims.
    pub fn agent(&self, claimed: Option<String>) -> Option<String> {
        if self.proven {
            Some(self.name.to_string())
        } else {
            claimed
        }
    }

    /// Whether its token leaves `component` open to it.
    pub fn may_act_on(&self, component: &str) -> bool {
        self.components
            .as_ref()
            .is_none_or(|names| names.iter().any(|name| name == component))
    }

    /// Refuses it unless it does.
    pub fn check_component(&self, component: &str) -> Result<(), Problem> {
        let fix = "the token's `components` lacks this one; ask an operator to add it";
        self.may_act_on(component)
            .then_some(())
            .ok_or_else(|| Problem::new(ErrorCode::Forbidden, fix))
    }

    /// Whether its token gives it `right`.
    pub fn may(&self, right: Right) -> bool {
        match right {
            Right::Work => self.role != Role::Viewer,
            Right::View => true,
            Right::Oversee => matches!(self.role, Role::Viewer | Role::Operator),
            Right::Respond => matches!(self.role, Role::Responder | Role::Operator),
            Right::PublishMetrics => self.publishes_metrics || self.role == Role::Operator,
            Right::Operate => self.role == Role::Operator,
        }
    }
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    role: Role,
    token: Secret,
    version: Option<String>,
    components: Option<Vec<String>>,
    #[serde(default)]
    publish_metrics: bool,
}

/// Keyed by digest, so that the time a lookup takes says nothing about a token.
type Tokens = HashMap<[u8; 32], Caller>;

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

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

fn read(path: &std::path::Path) -> Result<Tokens> {
    let origin = path.display().to_string();
    let text = config::read_text(path)?;
    let blank = text
        .lines()
        .all(|line| line.trim().is_empty() || line.trim().starts_with('#'));
    let entries = if blank {
        Vec::new()
    } else {
        config::parse(&text, &origin, &[])?
    };
    index(entries).context(origin)
}

fn index(entries: Vec<Entry>) -> Result<Tokens> {
    let mut tokens = Tokens::new();
    for Entry {
        version,
        name,
        role,
        token,
        components,
        publish_metrics,
    } in entries
    {
        let longest = thymus_messages::limits::NAME_BYTES;
        ensure!(
            (1..=longest).contains(&name.len()),
            "a token's name must have 1 to {longest} bytes"
        );
        let token = token.expose();
        ensure!(
            token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token of `{name}` needs {SHORTEST_TOKEN} or more printable ASCII characters; make one with `openssl rand -hex 24`"
        );
        let earlier = tokens.insert(
            digest(token),
            Caller {
                name: name.as_str().into(),
                role,
                proven: true,
                version: version.map(Into::into),
                components: components.map(Into::into),
                publishes_metrics: publish_metrics,
            },
        );
        ensure!(
            earlier.is_none(),
            "`{name}` shares its token with another entry; give each its own"
        );
    }
    Ok(tokens)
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
