//! One entry of `gateway.components`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thymus_core::{DurationText, is_name};
use url::Url;

use crate::CredentialConfig;

const MOST_TOOLS: usize = 1000;

/// A component is a tool, or another agent, that is called through the gateway.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ComponentConfig {
    /// The name that it is reached by, which is also its breaker's. It has up to 64 letters,
    /// digits, `.`, `_` or `-`, and begins with a letter or a digit. No backend of the router may
    /// share it.
    pub name: String,
    /// Its base URL, with no credentials or query. Nothing outside this path can be reached. A host
    /// that begins with `*.` stands for all its subdomains. Set either this or `command`.
    pub url: Option<Url>,
    /// The transport of an MCP server whose endpoint is `url`. It adds the server's tools to
    /// `/_thymus/mcp`.
    pub mcp: Option<McpTransport>,
    /// The program and the arguments of an MCP server on stdio, which the gateway runs.
    #[serde(default)]
    pub command: Vec<String>,
    /// Variables for the `command`. Put no secret here.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The names of the gateway's own variables that the `command` gets too.
    #[serde(default)]
    pub pass_env: Vec<String>,
    /// The most processes of a `command`, or streams to an `sse` server, on one replica.
    #[serde(default = "default_sessions")]
    pub max_sessions: u32,
    /// Settings for single MCP tools, by name. `*` stands for every tool.
    #[serde(default)]
    pub tools: BTreeMap<String, ToolConfig>,
    /// The credential that the gateway adds to each call.
    pub credential: Option<CredentialConfig>,
    /// The base URLs that it can be failed over to, by name.
    #[serde(default)]
    pub backups: BTreeMap<String, Url>,
    /// The wait for a response's headers, and the longest silence in a body of known length. The
    /// default is 30s, and for an MCP tool's result it is `idle_timeout`.
    #[serde(default, with = "DurationText")]
    #[schemars(with = "Option<DurationText>")]
    pub timeout: Option<Duration>,
    /// The longest silence in a stream, a WebSocket or an MCP session. An idle tunnel is closed
    /// within twice this time.
    #[serde(default = "seconds::<300>", with = "DurationText")]
    pub idle_timeout: Duration,
    /// The wait for a connection.
    #[serde(default = "seconds::<3>", with = "DurationText")]
    pub connect_timeout: Duration,
    /// The most calls at once from one replica, open streams included. One agent can have four
    /// fifths of them.
    #[serde(default = "default_concurrency")]
    pub concurrency: u32,
    /// The size of the largest request body.
    #[serde(default = "default_request_bytes")]
    pub max_request_bytes: u64,
    /// A PEM file of certificate authorities to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// Whether every call uses HTTP/2. gRPC always does, and `https` negotiates it.
    #[serde(default)]
    pub http2: bool,
    /// Whether `CONNECT` opens a blind tunnel to it, in which no call can be seen.
    #[serde(default)]
    pub tunnel: bool,
    /// Whether it is outside your own network, so that no private key, seed phrase or Neo4j
    /// identifier may be sent to it. By default its address decides, and a wildcard or a
    /// `command` counts as outside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public: Option<bool>,
}

/// How an MCP server is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum McpTransport {
    /// Streamable HTTP.
    Http,
    /// The older transport of version 2024-11-05, with `url` as the address of its event stream.
    Sse,
    /// Standard input and output, which a `command` implies.
    Stdio,
}

/// The settings of one MCP tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolConfig {
    /// The wait for its result or its next progress report, in place of the component's `timeout`.
    #[serde(with = "DurationText")]
    #[schemars(with = "Option<DurationText>")]
    pub timeout: Option<Duration>,
    /// Whether an error that it reports itself counts against its breaker. By default it does not.
    pub errors_are_failures: Option<bool>,
}

fn default_sessions() -> u32 {
    64
}

fn seconds<const SECONDS: u64>() -> Duration {
    Duration::from_secs(SECONDS)
}

fn default_concurrency() -> u32 {
    1024
}

fn default_request_bytes() -> u64 {
    64 << 20
}

impl ComponentConfig {
    /// The wait for a response's headers.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(seconds::<30>())
    }

    /// How it is reached, if it is declared as an MCP server.
    pub fn transport(&self) -> Option<McpTransport> {
        let has_command = !self.command.is_empty();
        has_command.then_some(McpTransport::Stdio).or(self.mcp)
    }

    /// Its own URL and its backups'.
    pub fn urls(&self) -> impl Iterator<Item = &Url> {
        self.url.iter().chain(self.backups.values())
    }

    /// Whether its URL stands for many hosts.
    pub fn has_wildcard(&self) -> bool {
        let host = self.url.as_ref().and_then(Url::host_str);
        host.is_some_and(|host| host.starts_with("*."))
    }

    fn check_mcp(&self) -> Result<()> {
        let (name, has_command) = (&self.name, !self.command.is_empty());
        ensure!(
            has_command != self.url.is_some(),
            "`{name}` needs either a `url` or a `command`"
        );
        ensure!(
            self.mcp
                .is_none_or(|mcp| has_command == (mcp == McpTransport::Stdio)),
            "the `mcp` of `{name}` must be http or sse with a `url`, and stdio with a `command`"
        );
        ensure!(
            has_command || (self.env.is_empty() && self.pass_env.is_empty()),
            "`{name}` has no `command`, so it takes no `env` and no `pass_env`"
        );
        ensure!(
            !has_command || (self.backups.is_empty() && !self.tunnel),
            "`{name}` has a `command`, so it takes no `backups` and no `tunnel`"
        );
        ensure!(
            self.mcp.is_none() || !self.has_wildcard(),
            "`{name}` is an MCP server, so its url must name one host"
        );
        ensure!(
            self.tools.len() <= MOST_TOOLS && (1..=10_000).contains(&self.max_sessions),
            "`{name}` may list {MOST_TOOLS} tools, and its max_sessions must be from 1 to 10,000"
        );
        Ok(())
    }

    /// Fails, naming the key and the fix, on a value that cannot be used.
    pub fn check(&self) -> Result<()> {
        const NAME: &str = "a name of up to 64 letters, digits, dots, dashes or underscores, beginning with a letter or a digit";
        let name = &self.name;
        ensure!(is_name(name), "each of gateway.components needs {NAME}");
        ensure!(
            self.backups.keys().all(|backup| is_name(backup)),
            "each backup of `{name}` needs {NAME}"
        );
        self.check_mcp()?;
        if let Some(credential) = &self.credential {
            let checked = credential.check(!self.command.is_empty());
            checked.with_context(|| format!("the credential of `{name}`"))?;
            ensure!(
                !self.tunnel,
                "no credential can be added inside the tunnel of `{name}`; remove one of the two"
            );
        }
        for url in self.urls() {
            let host = url.host_str().unwrap_or_default();
            let domain = host
                .strip_prefix("*.")
                .filter(|_| self.url.as_ref() == Some(url));
            let domain = domain.unwrap_or(host);
            ensure!(
                !domain.is_empty() && !domain.contains('*'),
                "only the `url` of `{name}` may have a wildcard, and only as in https://*.example.com"
            );
            ensure!(
                matches!(url.scheme(), "http" | "https"),
                "the URLs of `{name}` must begin with http:// or https://"
            );
            ensure!(
                url.username().is_empty()
                    && url.password().is_none()
                    && url.query().is_none()
                    && url.fragment().is_none(),
                "the URLs of `{name}` may hold no credentials, query or fragment; callers send their own"
            );
        }
        let own = [
            ("timeout", self.timeout()),
            ("idle_timeout", self.idle_timeout),
            ("connect_timeout", self.connect_timeout),
        ];
        let of_tools = self.tools.values().filter_map(|tool| tool.timeout);
        for (key, time) in of_tools.map(|time| ("tools' timeout", time)).chain(own) {
            let in_range = !time.is_zero() && time <= seconds::<86_400>();
            ensure!(
                in_range,
                "the {key} of `{name}` must be more than 0s and at most 1d"
            );
        }
        ensure!(
            (1..=1_000_000).contains(&self.concurrency),
            "the concurrency of `{name}` must be from 1 to 1,000,000"
        );
        Ok(())
    }
}
