//! Which component a request is for, and what it asks of it.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use http::uri::Authority;
use http::{Request, Uri, Version};

use crate::{Component, Components, McpTransport, Refusal, Tool, is_grpc};

/// Names the component when the path cannot, as in gRPC.
const COMPONENT_HEADER: &str = "x-thymus-component";

/// The extension of a request that came inside a `CONNECT`, whose host has been put into its URI.
#[derive(Clone, Copy)]
pub struct Tunnelled;

/// Whether the request names the host that it wants, as a client does that is told to use a proxy.
pub fn is_for_proxy<B>(request: &Request<B>) -> bool {
    request.uri().authority().is_some()
        && (request.version() < Version::HTTP_2
            || request.extensions().get::<Tunnelled>().is_some())
}

/// A component, and a path within it.
#[derive(Clone)]
pub struct Target {
    /// The component.
    pub component: Arc<Component>,
    /// The path and query that follow its base URL.
    pub rest: String,
    /// Whether the caller put the component's name before the path.
    pub by_prefix: bool,
    /// The MCP tool that is called, if one is.
    pub tool: Option<Box<Tool>>,
}

impl Target {
    /// `rest` within `component`, unless it climbs out. A server on stdio has no paths.
    pub fn within(component: Arc<Component>, rest: &str) -> Result<Self, Refusal> {
        if climbs(rest) {
            return Err(Refusal::BadPath);
        }
        if component.own.is_wildcard() {
            let why = "the component's url has a wildcard, so only a request to a proxy can say which host is meant";
            return Err(Refusal::Withheld("unknown_host", 403, why.to_owned()));
        }
        let is_endpoint = match component.config.transport() {
            Some(McpTransport::Stdio) => true,
            Some(_) => rest == "/" && component.own.tail != "/",
            None => false,
        };
        Ok(Self {
            component,
            rest: if is_endpoint { "" } else { rest }.to_owned(),
            by_prefix: false,
            tool: None,
        })
    }

    /// The path and the query as the component gets them.
    pub fn whole_path(&self) -> String {
        [&self.component.own.base, self.rest.as_str()].concat()
    }

    /// The wait for the call's response.
    pub(crate) fn timeout(&self) -> Duration {
        let tool = self.tool.as_ref();
        tool.map_or(self.component.config.timeout(), |tool| tool.timeout)
    }
}

impl Components {
    /// The target of a request, or `None` if nothing in it names a component, so that it may be for
    /// the server itself.
    pub fn target<B>(&self, request: &Request<B>) -> Result<Option<Target>, Refusal> {
        let uri = request.uri();
        let whole = uri.path_and_query().map_or("/", |whole| whole.as_str());
        let found = if let Some(name) = request.headers().get(COMPONENT_HEADER) {
            let component = name.to_str().ok().and_then(|name| self.get(name));
            Some((component.ok_or(Refusal::NoSuchComponent)?, whole, false))
        } else if let Some((component, rest)) = uri
            .authority()
            .and_then(|host| self.by_address(host, uri, whole))
        {
            Some((component, rest, false))
        } else if is_for_proxy(request) {
            return Err(Refusal::NoSuchHost);
        } else {
            let path = whole.strip_prefix('/').unwrap_or_default();
            let (name, rest) = path.split_at(path.find(['/', '?']).unwrap_or(path.len()));
            // A component that is named after a gRPC service gets that service's calls as they are.
            let is_service = is_grpc(request.headers()) && rest.matches('/').count() == 1;
            self.get(name).map(|component| {
                (
                    component,
                    if is_service { whole } else { rest },
                    !is_service,
                )
            })
        };
        let Some((component, rest, by_prefix)) = found else {
            return Ok(None);
        };
        let on_host = component.on_host(uri.host().unwrap_or_default());
        Ok(Some(Target {
            by_prefix,
            ..Target::within(on_host.unwrap_or_else(|| component.clone()), rest)?
        }))
    }

    /// The component that listens at `authority`, or has it as its name. An exact host comes before
    /// a wildcard, and then one that allows tunnels.
    pub fn at(&self, authority: &Authority) -> Option<Arc<Component>> {
        let there = self.iter().filter(|it| it.own.is_at(authority));
        there
            .max_by_key(|it| (it.exactness(), it.config.tunnel, &it.config.name))
            .or_else(|| self.get(authority.host()))?
            .on_host(authority.host())
    }

    /// Whether `host` is a component's name, or the host in its URL.
    pub fn has_host(&self, host: &str) -> bool {
        self.0
            .iter()
            .any(|(name, it)| name.eq_ignore_ascii_case(host) || it.own.has_host(host))
    }

    /// A request to a proxy names the component's own URL, or its name as the host.
    fn by_address<'a>(
        &self,
        authority: &Authority,
        uri: &Uri,
        whole: &'a str,
    ) -> Option<(&Arc<Component>, &'a str)> {
        let there = self.iter().filter(|it| it.own.is_at(authority));
        let within = there.filter_map(|it| Some((it, it.own.under_base(whole)?)));
        let closest =
            within.min_by_key(|(it, rest)| (Reverse(it.exactness()), rest.len(), &it.config.name));
        closest.or_else(|| {
            // A `CONNECT` always has a port.
            let has_no_port = matches!(uri.port_u16(), None | Some(80));
            Some((self.get(uri.host()?).filter(|_| has_no_port)?, whole))
        })
    }
}

impl Component {
    /// Of two components that have a host, the one with the greater value is meant.
    fn exactness(&self) -> (bool, usize) {
        (!self.own.is_wildcard(), self.own.host().len())
    }
}

/// Whether a server could read the path as leaving the base URL's.
fn climbs(rest: &str) -> bool {
    let path = rest.split('?').next().unwrap_or_default();
    if !path.contains("..") && !path.contains('%') {
        return false;
    }
    let mut plain = path.to_ascii_lowercase();
    for (escape, sign) in [
        ("%25", "%"),
        ("%2e", "."),
        ("%2f", "/"),
        ("%5c", "/"),
        ("%3b", ";"),
        ("\\", "/"),
    ] {
        plain = plain.replace(escape, sign);
    }
    plain
        .split('/')
        .any(|segment| segment.split(';').next() == Some(".."))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;
    use thymus_breaker::{Breakers, Tuning};

    use super::*;

    fn components() -> Components {
        let configs = json!([
            {"name": "ledger", "url": "http://ledger.test:8080"},
            {"name": "search", "url": "http://api.test/v2/search/"},
            {"name": "api", "url": "http://api.test/v2"},
            {"name": "files", "url": "https://*.files.test"},
            {"name": "eu", "url": "https://*.eu.files.test/eu"},
            {"name": "events", "url": "http://events.test/v1/sse", "mcp": "sse"},
        ]);
        let configs: Vec<_> = serde_json::from_value(configs).unwrap();
        Components::new(
            &configs,
            &Breakers::new("me"),
            &Tuning::default(),
            &Components::default(),
        )
        .unwrap()
    }

    fn route(components: &Components, uri: &str) -> String {
        match components.target(&Request::get(uri).body(()).unwrap()) {
            Ok(Some(Target {
                component, rest, ..
            })) => component.own.uri(&rest).unwrap().to_string(),
            Ok(None) => "nothing".to_owned(),
            Err(refusal) => refusal.code().to_owned(),
        }
    }

    #[test]
    fn a_request_reaches_only_what_is_under_a_configured_url() {
        let components = components();
        for (uri, expected) in [
            ("/ledger/a/b?c=../d", "http://ledger.test:8080/a/b?c=../d"),
            ("/ledger", "http://ledger.test:8080/"),
            ("/ledger?x", "http://ledger.test:8080/?x"),
            (
                "/ledger//other.test/",
                "http://ledger.test:8080//other.test/",
            ),
            ("/search", "http://api.test/v2/search"),
            ("/search/a..b", "http://api.test/v2/search/a..b"),
            ("/ledgers/a", "nothing"),
            ("/search/../admin", "bad_path"),
            ("/search/%2E%2e%2fadmin", "bad_path"),
            ("/search/..;/admin", "bad_path"),
            ("http://LEDGER.test:8080/a", "http://ledger.test:8080/a"),
            ("http://ledger/a", "http://ledger.test:8080/a"),
            ("http://api.test/v2/search/x", "http://api.test/v2/search/x"),
            ("http://api.test/v2x", "unknown_host"),
            ("http://ledger.test:9090/", "unknown_host"),
            ("http://other.test/ledger/a", "unknown_host"),
            ("https://A.b.files.test:443/x", "https://a.b.files.test/x"),
            (
                "https://a.eu.files.test/eu/x",
                "https://a.eu.files.test/eu/x",
            ),
            ("https://me:x@a.files.test/x", "https://a.files.test/x"),
            ("https://files.test/x", "unknown_host"),
            ("https://.files.test/x", "unknown_host"),
            ("https://*.files.test/x", "unknown_host"),
            ("https://myfiles.test/x", "unknown_host"),
            ("https://a.files.test.evil.test/x", "unknown_host"),
            ("https://a.files.test:8443/x", "unknown_host"),
            ("/files/x", "unknown_host"),
            ("/events/messages?s=1", "http://events.test/v1/messages?s=1"),
        ] {
            assert_eq!(route(&components, uri), expected, "{uri}");
        }
    }

    proptest! {
        #![proptest_config(thymus_seeded::config_for(2000, 10))]

        #[test]
        fn no_path_leaves_the_base_url(rest in r"(/|\.|\.\.|%2e|%2E|%2f|@|:|a|\?|;){0,10}") {
            let routed = route(&components(), &format!("/search{rest}"));
            if let Ok(url) = url::Url::parse(&routed) {
                prop_assert!(
                    url.host_str() == Some("api.test") && url.path().starts_with("/v2/search"),
                    "{}",
                    url
                );
            }
        }
    }
}
