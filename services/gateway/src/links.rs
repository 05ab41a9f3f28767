//! Points the addresses in a response back at the gateway, for a caller that uses a prefix and so has
//! no proxy to send them through.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, header};
use thymus_pipeline::mcp::{self, Object};
use thymus_pipeline::{Body, Component, Components, Refusal};
use url::{Position, Url};

use crate::Gateway;
use crate::tool_call::ToolCall;

/// The headers that hold one address, beside `Location`, which the pipeline sees to.
const ADDRESSES: [&str; 3] = [
    "content-location",
    "operation-location",
    "azure-asyncoperation",
];
/// Where A2A agents serve their cards, and the methods that ask for one.
const CARD_PATHS: [&str; 4] = [
    "/.well-known/agent-card.json",
    "/.well-known/agent.json",
    "/extendedAgentCard",
    "/v1/card",
];
const CARD_METHOD: &[u8] = b"ExtendedCard\"";
const EXTENDED_CARD_METHOD: &[u8] = b"\"GetExtendedAgentCard\"";

/// What it takes to rewrite one call's response.
pub(crate) struct Links {
    pub component: Arc<Component>,
    pub agent: Option<Arc<str>>,
    /// What the call asked of the component.
    pub asked: String,
    /// The name by which the caller reached the gateway, if it used a prefix.
    host: Option<HeaderValue>,
    has_tls: bool,
    is_card: bool,
    /// Whether the response may be the stream of MCP's older transport.
    may_be_session: bool,
}

impl Links {
    /// Returns `None` for a call whose response is surely left as it is.
    pub fn of(gateway: &Gateway, call: &mut ToolCall<'_>) -> Option<Self> {
        let (target, uri) = (&call.target, call.request.uri());
        let is_get = call.request.method() == Method::GET;
        let may_be_session = is_get && !call.request.headers().contains_key(mcp::SESSION_HEADER);
        if !target.by_prefix && !may_be_session {
            return None;
        }
        let body = Some(call.ahead.if_whole()).filter(|body| body.len() < 1024);
        let holds = |word| body.is_some_and(|body| memchr::memmem::find(body, word).is_some());
        let is_card = target.by_prefix
            && match is_get {
                true => CARD_PATHS.iter().any(|it| uri.path().ends_with(it)),
                false => holds(CARD_METHOD) || holds(EXTENDED_CARD_METHOD),
            };
        let in_uri = || HeaderValue::from_str(uri.authority()?.as_str()).ok();
        let host = call
            .request
            .headers()
            .get(header::HOST)
            .cloned()
            .or_else(in_uri);
        let headers = call.request.headers_mut();
        if is_card {
            headers.remove(header::ACCEPT_ENCODING);
        }
        Some(Self {
            component: target.component.clone(),
            agent: call.agent.name.clone(),
            asked: target.rest.clone(),
            host: host.filter(|_| target.by_prefix),
            has_tls: headers
                .get("x-forwarded-proto")
                .map_or(gateway.has_tls, |it| it == "https"),
            is_card,
            may_be_session,
        })
    }

    pub fn concern(&self, response: &Response<Body>) -> bool {
        let is_address =
            |name: &HeaderName| name == header::LINK || ADDRESSES.contains(&name.as_str());
        self.is_card
            || (self.may_be_session && mcp::is_event_stream(response.headers()))
            || (self.host.is_some() && response.headers().keys().any(is_address))
    }

    pub async fn lead_back(
        self,
        gateway: &Arc<Gateway>,
        mut response: Response<Body>,
    ) -> Result<Response<Body>, Refusal> {
        let components = gateway.components.load_full();
        self.in_headers(&components, response.headers_mut());
        if !response.status().is_success() {
            return Ok(response);
        }
        if self.may_be_session && mcp::is_event_stream(response.headers()) {
            return Ok(crate::mcp::follow_session(gateway, self, response));
        }
        if !self.is_card {
            return Ok(response);
        }
        let edit = move |message: &mut Object| match message.get("result") {
            Some(mut card) => {
                self.in_card(&components, &mut card);
                message.set("result", card);
            }
            None => self.in_card(&components, message),
        };
        mcp::edit_messages(response, edit).await
    }

    /// The gateway's address for `rest` within `component`, if the caller uses prefixes.
    pub fn on_gateway(&self, component: &Component, rest: &str) -> Option<String> {
        let scheme = if self.has_tls { "https" } else { "http" };
        let host = self.host.as_ref()?.to_str().ok()?;
        Some(format!("{scheme}://{host}/{}{rest}", component.config.name))
    }

    /// The gateway's address for `link`, if that is within any component.
    fn rewritten(&self, components: &Components, link: &str) -> Option<String> {
        if let Some(rest) = self.component.rest_of(link, &self.asked) {
            return self.on_gateway(&self.component, &rest);
        }
        Url::parse(link).ok()?;
        let all = components.iter().filter(|it| !it.config.has_wildcard());
        let within = all.filter_map(|it| Some((it, it.rest_of(link, "")?)));
        let (component, rest) = within.min_by_key(|(it, rest)| (rest.len(), &it.config.name))?;
        self.on_gateway(component, &rest)
    }

    fn in_headers(&self, components: &Components, headers: &mut HeaderMap) {
        for (name, value) in headers.iter_mut() {
            let Ok(text) = value.to_str() else { continue };
            let rewritten = match name.as_str() {
                "link" => Some(in_brackets(text, |link| self.rewritten(components, link))),
                name if ADDRESSES.contains(&name) => self.rewritten(components, text),
                _ => None,
            };
            if let Some(fresh) = rewritten.and_then(|text| text.try_into().ok()) {
                *value = fresh;
            }
        }
    }

    /// A card often names its agent by another address than the configured one, such as `0.0.0.0`.
    /// An interface that no prefix can lead to, such as one for gRPC, is left out.
    fn in_card(&self, components: &Components, card: &mut Object) {
        let address = |link: &str| {
            self.rewritten(components, link).or_else(|| {
                let url = Url::parse(link)
                    .ok()
                    .filter(|it| it.scheme().starts_with("http"))?;
                let rest = self.component.under_base(&url[Position::BeforePath..])?;
                self.on_gateway(&self.component, rest)
            })
        };
        let interface = |it: Object| {
            let is_grpc = ["protocolBinding", "transport"]
                .iter()
                .any(|key| it.text(key) == "GRPC");
            let url = address(&it.text("url")).filter(|_| !is_grpc)?;
            Some(it.with("url", url))
        };
        for key in [
            "supportedInterfaces",
            "supported_interfaces",
            "additionalInterfaces",
        ] {
            if let Some(all) = card.get::<Vec<Object>>(key) {
                card.set(key, Vec::from_iter(all.into_iter().filter_map(interface)));
            }
        }
        if let Some(main) = card.get::<String>("url") {
            card.set(
                "url",
                address(&main).or_else(|| self.on_gateway(&self.component, "")),
            );
        }
        // They sign the addresses that were there.
        card.remove("signatures");
    }
}

/// `text`, with what `change` gives for each `<address>` in it.
fn in_brackets(text: &str, change: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = text.split('<');
    let mut all = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let changed = piece
            .split_once('>')
            .and_then(|(link, after)| Some(format!("{}>{after}", change(link)?)));
        all.extend(["<", changed.as_deref().unwrap_or(piece)]);
    }
    all
}
