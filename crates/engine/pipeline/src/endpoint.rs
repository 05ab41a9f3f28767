//! A base URL, taken apart once.

use anyhow::{Context, Result};
use http::Uri;
use http::uri::{Authority, Scheme};
use url::{Position, Url};

use crate::egress::Exposure;
use crate::{ComponentConfig, McpTransport};

#[derive(Clone)]
pub(crate) struct Endpoint {
    scheme: Scheme,
    authority: Authority,
    pub port: u16,
    /// The path that calls must stay under, with no slash at its end.
    pub base: String,
    /// What follows `base` in the configured URL.
    pub tail: String,
    pub exposure: Exposure,
}

impl Endpoint {
    pub fn new(url: &Url, config: &ComponentConfig) -> Result<Self> {
        let parts = Uri::try_from(url.as_str())?.into_parts();
        let (scheme, authority) = parts
            .scheme
            .zip(parts.authority)
            .context("its URL has no host")?;
        let mut base = url.path().trim_end_matches('/');
        // Such a server takes its messages at an address beside its stream's.
        if config.transport() == Some(McpTransport::Sse) {
            base = base.rsplit_once('/').map_or("", |(parent, _)| parent);
        }
        // Where a program sends its arguments is unknown, and a wildcard's hosts are anyone's.
        let is_unknown = !config.command.is_empty() || authority.host().starts_with('*');
        Ok(Self {
            exposure: Exposure::of(
                authority.host(),
                config.public.or(is_unknown.then_some(true)),
            ),
            scheme,
            authority,
            port: url.port_or_known_default().unwrap_or(80),
            tail: url.path()[base.len()..].to_owned(),
            base: base.to_owned(),
        })
    }

    pub fn host(&self) -> &str {
        self.authority.host()
    }

    pub fn is_wildcard(&self) -> bool {
        self.host().starts_with('*')
    }

    /// Whether `host` is its host, or a subdomain that its wildcard stands for.
    pub fn has_host(&self, host: &str) -> bool {
        let Some(suffix) = self.host().strip_prefix('*') else {
            return host.eq_ignore_ascii_case(self.host());
        };
        let is_label = |label: &str| {
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            (1..64).contains(&label.len()) && label.bytes().all(is_allowed)
        };
        host.split_at_checked(host.len().saturating_sub(suffix.len()))
            .is_some_and(|(own, end)| {
                end.eq_ignore_ascii_case(suffix) && own.split('.').all(is_label)
            })
    }

    /// No port also stands for 443, so that a caller can ask for `http://` and leave TLS to the gateway.
    pub fn is_at(&self, authority: &Authority) -> bool {
        let same_port = authority
            .port_u16()
            .map_or(self.authority.port().is_none(), |port| port == self.port);
        same_port && self.has_host(authority.host())
    }

    /// The same, with `host` in its wildcard's place.
    pub fn on(&self, host: &str) -> Option<Self> {
        let authority = self.authority.as_str().replacen(self.host(), host, 1);
        Some(Self {
            authority: authority.to_ascii_lowercase().parse().ok()?,
            ..self.clone()
        })
        .filter(|_| self.has_host(host))
    }

    pub fn uri(&self, rest: &str) -> Option<Uri> {
        let slash = if self.base.is_empty() && !rest.starts_with('/') {
            "/"
        } else {
            ""
        };
        let uri = Uri::builder()
            .scheme(self.scheme.clone())
            .authority(self.authority.clone());
        uri.path_and_query([&self.base, slash, rest].concat())
            .build()
            .ok()
    }

    /// What follows this base URL in `link`, if it is under it. `link` came in the answer to `asked`.
    pub fn rest_of(&self, link: &str, asked: &str) -> Option<String> {
        let asked = Url::parse(&self.uri(asked)?.to_string()).ok()?;
        let link = asked.join(link).ok()?;
        let rest = self.under_base(&link[Position::BeforePath..])?;
        (link.origin() == asked.origin()).then(|| rest.to_owned())
    }

    /// What follows the base in `path`, if it is under it.
    pub fn under_base<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.strip_prefix(&self.base)
            .filter(|rest| rest.is_empty() || rest.starts_with(['/', '?', '#']))
    }
}
