//! The file of tokens.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use thymus_core::AgentName;

use super::{Caller, Role};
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

fn index(entries: Vec<Entry>) -> Result<Tokens> {
    let mut tokens = Tokens::new();
    for Entry {
        version,
        name,
        role,
        token,
        components,
        methods,
        tools,
        publish_metrics,
    } in entries
    {
        let name: AgentName = name.parse().context("a token's `name`")?;
        let token = token.expose();
        ensure!(
            token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token of `{name}` needs {SHORTEST_TOKEN} or more printable ASCII characters; make one with `openssl rand -hex 24`"
        );
        let methods = methods.map(|all| all.iter().map(|it| as_pattern(it)).collect());
        let methods = methods
            .transpose()
            .with_context(|| format!("the token of `{name}`"))?;
        ensure!(
            tools
                .iter()
                .flatten()
                .all(|tool| tool.contains('.') || tool == "*"),
            "each of the `tools` of `{name}` is SERVER.TOOL, such as crm.find_order or crm.*"
        );
        let earlier = tokens.insert(
            digest(token),
            Caller {
                name: name.clone().into(),
                role,
                proven: true,
                version: version.map(Into::into),
                components: components.map(Into::into),
                methods,
                tools: tools.map(Into::into),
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
