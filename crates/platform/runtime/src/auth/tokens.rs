//! The file of tokens.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use thymus_core::AgentName;

use super::{Caller, CallerConfig, Role};
use crate::Secret;

const SHORTEST_TOKEN: usize = 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    role: Role,
    token: Secret,
    version: Option<String>,
    components: Option<Vec<String>>,
    methods: Option<Vec<String>>,
    tools: Option<Vec<String>>,
    #[serde(default)]
    publish_metrics: bool,
}

/// Keyed by digest, so that the time a lookup takes says nothing about a token.
pub(super) type Tokens = HashMap<[u8; 32], Caller>;

pub(super) fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

pub(super) fn read(path: &std::path::Path) -> Result<Tokens> {
    let origin = path.display().to_string();
    let text = thymus_config::read_text(path)?;
    let blank = text
        .lines()
        .all(|line| line.trim().is_empty() || line.trim().starts_with('#'));
    let entries = if blank {
        Vec::new()
    } else {
        thymus_config::parse(&text, &origin, &[])?
    };
    index(entries).context(origin)
}

/// An entry of `methods` as a pattern of calls. A bare method holds for every path.
fn as_pattern(entry: &str) -> Result<String> {
    let words = Vec::from_iter(entry.split_whitespace());
    let is_method = |word: &str| word == "*" || word.bytes().all(|it| it.is_ascii_alphabetic());
    match words[..] {
        [method] if is_method(method) => Ok(format!("{method} *")),
        [method, place] if is_method(method) && !place.starts_with('/') => Ok(words.join(" ")),
        _ => bail!(
            "each of `methods` is a method such as GET, or a pattern such as `POST ledger/refunds`"
        ),
    }
}

impl CallerConfig {
    /// A caller with these rights, who goes by `name`.
    pub(super) fn caller(&self, name: AgentName) -> Result<Caller> {
        let methods = self
            .methods
            .as_ref()
            .map(|all| all.iter().map(|it| as_pattern(it)).collect());
        let methods = methods
            .transpose()
            .with_context(|| format!("the token of `{name}`"))?;
        ensure!(
            self.tools
                .iter()
                .flatten()
                .all(|tool| tool.contains('.') || tool == "*"),
            "each of the `tools` of `{name}` is SERVER.TOOL, such as crm.find_order or crm.*"
        );
        Ok(Caller {
            name: name.into(),
            role: self.role,
            proven: true,
            version: self.version.as_deref().map(Into::into),
            components: self.components.as_deref().map(Into::into),
            methods,
            tools: self.tools.as_deref().map(Into::into),
            publishes_metrics: self.publish_metrics,
        })
    }
}

fn index(entries: Vec<Entry>) -> Result<Tokens> {
    let mut tokens = Tokens::new();
    for entry in entries {
        let name: AgentName = entry.name.parse().context("a token's `name`")?;
        let token = entry.token.expose();
        ensure!(
            token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token of `{name}` needs {SHORTEST_TOKEN} or more printable ASCII characters; make one with `openssl rand -hex 24`"
        );
        let rights = CallerConfig {
            role: entry.role,
            version: entry.version,
            components: entry.components,
            methods: entry.methods,
            tools: entry.tools,
            publish_metrics: entry.publish_metrics,
            ..CallerConfig::default()
        };
        ensure!(
            tokens
                .insert(digest(token), rights.caller(name.clone())?)
                .is_none(),
            "`{name}` shares its token with another entry; give each its own"
        );
    }
    Ok(tokens)
}
