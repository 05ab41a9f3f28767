//! The tools that an agent may call: real ones, or fixed answers that are served on loopback.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use thymus_pipeline::{Component, ComponentConfig};
use thymus_runtime::Secret;
use url::Url;

use crate::agent::listen::{Listener, listen, respond};

const MOST_TOOLS: usize = 32;
const TOOL_TIMEOUT: Duration = Duration::from_secs(30);

/// One entry of `tools`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolSpec {
    pub(crate) name: String,
    pub(crate) url: Option<Url>,
    /// Other addresses by name, which a playbook can fail over to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) backups: BTreeMap<String, Url>,
    /// Fixed answers by `METHOD /PATH`. A trailing `*` is a wildcard.
    answers: Option<BTreeMap<String, Value>>,
    pub(crate) token_env: Option<String>,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
}

/// Splits `METHOD PLACE`.
pub(crate) fn route(text: &str) -> Option<(Method, &str)> {
    let (method, place) = text.trim().split_once(' ')?;
    let method = method.to_ascii_uppercase();
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]
        .contains(&method.as_str())
        .then(|| Some((method.parse().ok()?, place.trim())))?
}

impl ToolSpec {
    /// Validates `tools`. An error gives the cause and the fix.
    pub fn check_all(tools: &[Self]) -> Result<()> {
        ensure!(tools.len() <= MOST_TOOLS, "`tools` may list {MOST_TOOLS}");
        for (
            index,
            Self {
                name,
                url,
                answers,
                backups,
                ..
            },
        ) in tools.iter().enumerate()
        {
            ensure!(
                thymus_core::is_name(name),
                "a tool's name has up to 64 letters, digits, dots, dashes or underscores"
            );
            ensure!(
                tools[..index].iter().all(|earlier| earlier.name != *name),
                "two tools are called `{name}`; rename one"
            );
            ensure!(
                url.is_some() != answers.is_some(),
                "the tool `{name}` needs either a `url` or `answers`"
            );
            ensure!(
                url.is_some() || backups.is_empty(),
                "the tool `{name}` has `backups` and no `url`; give it one, or remove them"
            );
            ensure!(
                answers.iter().flatten().all(|(key, _)| route(key)
                    .is_some_and(|(_, path)| path.starts_with('/') && !path.contains('?'))),
                "each key in the `answers` of `{name}` is a method and a path with no query, such as `GET /orders/*`"
            );
        }
        Ok(())
    }

    /// Whether it is called `name`, and has somewhere to fail over to.
    pub fn has_backups(&self, name: &str) -> bool {
        self.name == name && !self.backups.is_empty()
    }

    pub(crate) fn open(&self) -> Result<(Remote, Option<Listener>)> {
        let server = self.answers.as_ref().map(serve).transpose()?;
        let url = match &server {
            Some(server) => format!("http://{}", server.address).parse()?,
            None => self.url.clone().context("it has no url")?,
        };
        Ok((
            Remote::with_backups(
                &self.name,
                &url,
                &self.backups,
                Secret::load("token", self.token_env.as_deref(), None)?,
                self.timeout.unwrap_or(TOOL_TIMEOUT),
            )?,
            server,
        ))
    }
}

fn serve(answers: &BTreeMap<String, Value>) -> Result<Listener> {
    let mut routes: Vec<_> = answers
        .iter()
        .filter_map(|(key, answer)| {
            route(key)
                .map(|(method, path)| (method, path.to_owned(), Bytes::from(answer.to_string())))
        })
        .collect();
    routes.sort_by_key(|(_, path, _)| (path.ends_with('*'), std::cmp::Reverse(path.len())));
    let routes = Arc::new(routes);
    listen((Ipv4Addr::LOCALHOST, 0).into(), move |request| {
        let found = routes.iter().find(|(method, path, _)| {
            method == request.method()
                && thymus_core::is_listed(std::slice::from_ref(path), request.uri().path())
        });
        let answer = found.map(|(_, _, answer)| answer.clone());
        async move {
            // A connection with an unread body could not be used again.
            let mut body = request.into_body();
            while let Some(Ok(_)) = body.frame().await {}
            match answer {
                Some(answer) => respond(StatusCode::OK, "application/json", answer),
                None => respond(
                    StatusCode::NOT_FOUND,
                    "text/plain",
                    "the tool's `answers` have nothing for that method and path",
                ),
            }
        }
    })
}

/// Something that calls go to, with its connections.
pub(crate) struct Remote {
    pub component: Component,
    pub bearer: Option<HeaderValue>,
}

pub(crate) type Tools = HashMap<String, Remote>;

impl Remote {
    pub fn new(name: &str, url: &Url, token: Option<Secret>, timeout: Duration) -> Result<Self> {
        Self::with_backups(name, url, &BTreeMap::new(), token, timeout)
    }

    fn with_backups(
        name: &str,
        url: &Url,
        backups: &BTreeMap<String, Url>,
        token: Option<Secret>,
        timeout: Duration,
    ) -> Result<Self> {
        let config: ComponentConfig = serde_json::from_value(
            json!({"name": name, "url": url, "backups": backups, "max_request_bytes": crate::agent::MOST_BYTES}),
        )?;
        let bearer = |token: Secret| {
            let mut value =
                HeaderValue::try_from(format!("Bearer {}", token.expose())).map_err(|_| {
                    anyhow!("the token of `{name}` holds a character that a header cannot carry")
                })?;
            value.set_sensitive(true);
            anyhow::Ok(value)
        };
        Ok(Self {
            component: Component::apart(ComponentConfig {
                timeout: Some(timeout),
                idle_timeout: timeout,
                ..config
            })?,
            bearer: token.map(bearer).transpose()?,
        })
    }
}
