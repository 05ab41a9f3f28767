//! The gateway as a client of one MCP server, on behalf of a client of its own. Each message is a tool
//! call of that client's agent, and passes every layer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use base64::prelude::*;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response, header};
use parking_lot::Mutex;
use serde_json::{Value, json};
use thymus_fleet::tripwire::ScanResult;
use thymus_pipeline::mcp::{Object, SESSION_HEADER, SessionId, VERSION_HEADER};
use thymus_pipeline::{Body, Component, Target, whole};
use thymus_runtime::TraceParent;
use tokio::sync::OnceCell;

use super::Message;
use crate::Gateway;
use crate::caller::Agent;
use crate::inbound::{Ahead, Inbound};

/// The version that has no handshake and no sessions.
pub(super) const STATELESS_VERSION: &str = "2026-07-28";
/// The versions that begin with `initialize`, the latest first.
pub(super) const SESSION_VERSIONS: [&str; 4] =
    ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub(super) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const MOST_SESSIONS: usize = 10_000;
const MOST_LISTS: usize = 256;

/// How a server is spoken to.
#[derive(Clone)]
enum Mode {
    Stateless,
    Session {
        id: Option<HeaderValue>,
        version: String,
    },
}

/// An agent, its session with the gateway, and a server.
type Key = (Option<Arc<str>>, Option<SessionId>, String);
type Handshake = Arc<OnceCell<Mode>>;
/// An agent and a server, with the tools that were last listed to it.
type Lists = HashMap<(Option<Arc<str>>, String), Vec<Object>>;

/// What this replica remembers of the servers behind the combined endpoint.
#[derive(Default)]
pub(crate) struct Upstreams {
    handshakes: Mutex<HashMap<Key, (Instant, Handshake)>>,
    lists: Mutex<Lists>,
}

impl Upstreams {
    /// For room it forgets the one that was used the longest ago, which is then made again if need be.
    fn handshake(&self, key: &Key) -> Handshake {
        let mut all = self.handshakes.lock();
        if all.len() >= MOST_SESSIONS && !all.contains_key(key) {
            let oldest = all.values().map(|(used, _)| *used).min();
            all.retain(|_, (used, _)| Some(*used) != oldest);
        }
        let fresh = || (Instant::now(), Arc::default());
        let (used, handshake) = all.entry(key.clone()).or_insert_with(fresh);
        *used = Instant::now();
        handshake.clone()
    }
}

/// A request of a client of the combined endpoint.
pub(super) struct Client {
    pub gateway: Arc<Gateway>,
    pub agent: Agent,
    pub head: Parts,
    /// `None` for a client of the stateless version.
    pub session: Option<SessionId>,
}

/// One server, as one client reaches it.
pub(super) struct Upstream<'a> {
    pub client: &'a Client,
    pub server: &'a Arc<Component>,
}

pub(super) fn request(method: &str, params: impl serde::Serialize) -> Object {
    let message = Object::default()
        .with("jsonrpc", "2.0")
        .with("id", own_id());
    message.with("method", method).with("params", params)
}

/// An id that no other request in any session has.
pub(super) fn own_id() -> String {
    format!("thymus-{:016x}", fastrand::u64(..))
}

pub(super) fn own_info() -> Value {
    json!({"name": "thymus", "version": env!("CARGO_PKG_VERSION")})
}

/// A value as the stateless version puts it in a header.
fn in_header(text: &str) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic()) && !text.starts_with("=?");
    let encoded = || format!("=?base64?{}?=", BASE64_STANDARD.encode(text));
    HeaderValue::try_from(if is_plain { text.to_owned() } else { encoded() }).ok()
}

impl Upstream<'_> {
    fn key(&self) -> Key {
        let (client, server) = (self.client, self.server.config.name.clone());
        (client.agent.name.clone(), client.session.clone(), server)
    }

    fn upstreams(&self) -> &Upstreams {
        &self.client.gateway.upstreams
    }

    fn target(&self) -> Result<Target, thymus_pipeline::Refusal> {
        Target::within(self.server.clone(), "")
    }

    /// Sends a request, after the handshake if there has been none. A session that the server has
    /// forgotten is begun again. The error is the reply that ended the handshake.
    pub async fn send(&self, message: &Object) -> Result<Response<Body>, Object> {
        let tool = message.child("params").text("name");
        let gateway = &self.client.gateway;
        if self
            .target()
            .is_ok_and(|it| gateway.decoy_tool(&it, &tool).is_some())
        {
            return Ok(self.post(&Mode::Stateless, message).await);
        }
        let mut is_repeat = false;
        loop {
            let handshake = self.upstreams().handshake(&self.key());
            let mode = handshake.get_or_try_init(|| self.greet()).await?;
            let response = self.post(mode, message).await;
            // The specification says 404, and servers that follow the SDKs' examples say 400.
            let is_forgotten = matches!(mode, Mode::Session { id: Some(_), .. })
                && matches!(response.status().as_u16(), 400 | 404);
            if !is_forgotten || std::mem::replace(&mut is_repeat, true) {
                return Ok(response);
            }
            self.upstreams().handshakes.lock().remove(&self.key());
        }
    }

    /// Sends a request of the gateway's own, and returns its reply.
    pub async fn ask(&self, message: &Object) -> Object {
        match self.send(message).await {
            Ok(response) => reply(message, response).await,
            Err(reply) => reply,
        }
    }

    /// Sends a notification or an answer, if the client has a session with this server.
    pub async fn tell(&self, message: &Object) {
        let known = self.upstreams().handshakes.lock().get(&self.key()).cloned();
        if let Some(mode @ Mode::Session { .. }) = known.as_ref().and_then(|(_, it)| it.get()) {
            self.post(mode, message).await;
        }
    }

    pub async fn end(&self) {
        let known = self.upstreams().handshakes.lock().remove(&self.key());
        if let Some(mode @ Mode::Session { id: Some(_), .. }) =
            known.as_ref().and_then(|(_, it)| it.get())
        {
            self.call(Method::DELETE, self.headers(mode), Default::default())
                .await;
        }
    }

    pub fn remember(&self, tools: &[Object]) {
        let (key, mut lists) = (self.list_key(), self.upstreams().lists.lock());
        if lists.len() >= MOST_LISTS && !lists.contains_key(&key) {
            lists.extract_if(|_, _| true).next();
        }
        lists.insert(key, tools.to_vec());
    }

    /// The tools that were last listed to this agent.
    pub fn remembered(&self) -> Vec<Object> {
        let lists = self.upstreams().lists.lock();
        lists.get(&self.list_key()).cloned().unwrap_or_default()
    }

    fn list_key(&self) -> (Option<Arc<str>>, String) {
        (
            self.client.agent.name.clone(),
            self.server.config.name.clone(),
        )
    }

    /// Tries the client's own kind of version first, since a server can then ask the client things.
    async fn greet(&self) -> Result<Mode, Object> {
        if self.client.session.is_none() && self.is_stateless().await? {
            return Ok(Mode::Stateless);
        }
        let mut params = self
            .client
            .session
            .as_ref()
            .and_then(SessionId::params)
            .unwrap_or_else(|| {
                let params = Object::default().with("protocolVersion", SESSION_VERSIONS[0]);
                params.with("clientInfo", own_info())
            });
        // Only questions that come during a call can be carried to the client.
        let (offered, mut carried) = (params.child("capabilities"), Object::default());
        for name in ["sampling", "elicitation"] {
            offered.raw(name).inspect(|it| carried.set(name, it));
        }
        params.set("capabilities", carried);
        let greeting = request("initialize", params);
        let before = Mode::Session {
            id: None,
            version: String::new(),
        };
        let response = self.post(&before, &greeting).await;
        let id = response
            .headers()
            .get(SESSION_HEADER)
            .map(HeaderValue::as_bytes);
        let id = id.and_then(|id| HeaderValue::from_bytes(id).ok());
        let greeted = reply(&greeting, response).await;
        let Some(version) = greeted.child("result").get("protocolVersion") else {
            let may_be_newer = self.client.session.is_some() && !is_ours(&greeted);
            return match may_be_newer && self.is_stateless().await? {
                true => Ok(Mode::Stateless),
                false => Err(greeted),
            };
        };
        let (mode, mut done) = (
            Mode::Session { id, version },
            request("notifications/initialized", json!({})),
        );
        done.remove("id");
        self.post(&mode, &done).await;
        Ok(mode)
    }

    async fn is_stateless(&self) -> Result<bool, Object> {
        let probe = request("server/discover", json!({}));
        let found = reply(&probe, self.post(&Mode::Stateless, &probe).await).await;
        let versions = found
            .child("result")
            .get::<Vec<String>>("supportedVersions");
        match is_ours(&found) {
            true => Err(found),
            false => Ok(versions.is_some_and(|all| all.iter().any(|it| it == STATELESS_VERSION))),
        }
    }

    /// The client's `Authorization` is its token for thymus, and so goes no further.
    fn headers(&self, mode: &Mode) -> HeaderMap {
        let own = &self.client.head.headers;
        let mut headers = crate::connect::identity(own);
        for (name, value) in own {
            if name == TraceParent::HEADER || name.as_str().starts_with("mcp-param-") {
                headers.append(name, value.clone());
            }
        }
        for (name, value) in [
            (header::CONTENT_TYPE, "application/json"),
            (header::ACCEPT, "application/json, text/event-stream"),
        ] {
            headers.insert(name, HeaderValue::from_static(value));
        }
        let (id, version) = match mode {
            Mode::Stateless => (None, STATELESS_VERSION),
            Mode::Session { id, version } => (id.clone(), version.as_str()),
        };
        let version = in_header(version).filter(|it| !it.is_empty());
        for (name, value) in [(SESSION_HEADER, id), (VERSION_HEADER, version)] {
            value.map(|value| headers.insert(name, value));
        }
        headers
    }

    async fn post(&self, mode: &Mode, message: &Object) -> Response<Body> {
        let mut headers = self.headers(mode);
        let Mode::Stateless = mode else {
            return self.call(Method::POST, headers, message.to_bytes()).await;
        };
        let params = message.child("params");
        let mut meta = params.child("_meta").with(VERSION_KEY, STATELESS_VERSION);
        for (key, ours) in [
            ("clientCapabilities", json!({})),
            ("clientInfo", own_info()),
        ] {
            let key = format!("io.modelcontextprotocol/{key}");
            if meta.raw(&key).is_none() {
                meta.set(&key, ours);
            }
        }
        for (name, text) in [
            ("mcp-method", message.get::<String>("method")),
            ("mcp-name", params.get("name")),
        ] {
            text.and_then(|text| in_header(&text))
                .map(|value| headers.insert(name, value));
        }
        let message = message.clone().with("params", params.with("_meta", meta));
        self.call(Method::POST, headers, message.to_bytes()).await
    }

    /// The client's own request has been searched for decoys, and this holds nothing else of its.
    async fn call(&self, method: Method, headers: HeaderMap, body: bytes::Bytes) -> Response<Body> {
        let mut request = Request::new(whole(body.clone()));
        (*request.method_mut(), *request.headers_mut()) = (method, headers);
        *request.extensions_mut() = self.client.head.extensions.clone();
        let call = Inbound {
            request,
            message: Message::read(&body, true).map(Arc::new),
            ahead: Ahead::whole(body),
            scan: Ok(ScanResult::default()),
        };
        let (gateway, agent) = (&self.client.gateway, self.client.agent.clone());
        Box::pin(gateway.answer(Ok(agent), call, self.target())).await
    }
}

async fn reply(request: &Object, response: Response<Body>) -> Object {
    match Message::read(&request.to_bytes(), true) {
        Some(asked) => asked.reply_in(response).await,
        None => Object::default(),
    }
}

/// Whether the gateway has answered in the server's place, so that nothing is learnt of the server.
fn is_ours(reply: &Object) -> bool {
    let facts = reply.child("error").child("data");
    let is_clients_error = facts
        .get::<u16>("status")
        .is_some_and(|it| it < 500 && it != 429);
    let is_refusal = reply.child("error").get("code") == Some(super::message::REFUSED);
    // A mock that lacks a stub for the probe may have one for the handshake.
    is_refusal && !is_clients_error && facts.text("code") != "unmatched"
}
