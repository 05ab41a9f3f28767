//! One MCP endpoint with the tools of every server that an agent may use, each as `SERVER__TOOL`.

use std::sync::Arc;

use futures_util::future::join_all;
use http::{Method, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use thymus_pipeline::mcp::{self, INVALID_REQUEST, METHOD_NOT_FOUND, Object, SessionId};
use thymus_pipeline::{Body, Component, Refusal};
use thymus_runtime::auth::Right;

use super::Message;
use super::upstream::{
    Client, SESSION_VERSIONS, STATELESS_VERSION, Upstream, VERSION_KEY, own_id, own_info, request,
};
use crate::Gateway;

pub(crate) const PATH: &str = "/_thymus/mcp";
const MOST_PAGES: usize = 100;
const INVALID_PARAMS: i64 = -32602;
const UNSUPPORTED_VERSION: i64 = -32022;

/// How the names of a server's tools begin. Model providers allow no dot in one.
fn prefix(server: &Component) -> String {
    format!("{}__", server.config.name.replace('.', "-"))
}

fn with_status(status: StatusCode, message: Option<Object>) -> Response<Body> {
    let mut response = message.as_ref().map(mcp::json_response).unwrap_or_default();
    *response.status_mut() = status;
    response
}

pub(crate) async fn serve_all(
    gateway: &Arc<Gateway>,
    mut request: Request<Incoming>,
) -> Response<Body> {
    // This endpoint is thymus's own, so a token may come where MCP's clients put one.
    let login = request.headers().get(header::AUTHORIZATION);
    let token = login.and_then(|it| it.to_str().ok()?.split_once(' ')?.1.trim().parse().ok());
    let is_by_proxy = request.headers().contains_key(header::PROXY_AUTHORIZATION);
    if let Some(token) = token.filter(|_| !is_by_proxy) {
        request
            .headers_mut()
            .entry("x-thymus-token")
            .or_insert(token);
    }
    let agent = gateway.let_in(request.headers(), Right::Work);
    let mut call = gateway.screen(request, agent.is_err()).await;
    call.identify(None, agent.is_ok()).await;
    if let Ok(scan) = call.scan.as_ref().cloned() {
        call.scan = scan
            .verdict()
            .await
            .map(|()| Default::default())
            .map_err(Refusal::from);
    }
    let agent = match agent {
        Ok(agent) if call.scan.is_ok() => agent,
        agent => {
            return gateway
                .answer(agent, call, Err(Refusal::NoSuchComponent))
                .await;
        }
    };
    let (head, _) = call.request.into_parts();
    let client = Client {
        gateway: gateway.clone(),
        agent,
        session: SessionId::of(&head.headers),
        head,
    };
    let invalid = |status, why| with_status(status, Some(mcp::error(None, INVALID_REQUEST, why)));
    if client
        .session
        .as_ref()
        .is_some_and(|id| id.params().is_none())
    {
        return invalid(
            StatusCode::NOT_FOUND,
            "there is no such session; send `initialize` with no session id",
        );
    }
    match (
        &client.head.method,
        call.message.zip(Object::parse(&call.ahead.bytes)),
    ) {
        (&Method::POST, Some((message, whole))) => client.answer(&message, whole).await,
        (&Method::POST, None) => invalid(
            StatusCode::BAD_REQUEST,
            "send one JSON-RPC message in each request",
        ),
        (&Method::DELETE, _) if client.session.is_some() => {
            let servers = client.servers();
            join_all(
                servers
                    .iter()
                    .map(async |server| client.at(server).end().await),
            )
            .await;
            Response::default()
        }
        _ => invalid(
            StatusCode::METHOD_NOT_ALLOWED,
            "this is an MCP endpoint for streamable HTTP; POST `initialize` to it",
        ),
    }
}

impl Client {
    /// The MCP servers that its token allows, by name.
    fn servers(&self) -> Vec<Arc<Component>> {
        let all = self.gateway.components.load();
        let servers = all.iter().filter(|it| it.config.transport().is_some());
        let mut own = Vec::from_iter(
            servers
                .filter(|it| self.agent.token.may_act_on(&it.config.name))
                .cloned(),
        );
        own.sort_by(|a, b| a.config.name.cmp(&b.config.name));
        own
    }

    fn at<'a>(&'a self, server: &'a Arc<Component>) -> Upstream<'a> {
        Upstream {
            client: self,
            server,
        }
    }

    /// The server whose prefix `name` has, and the rest of the name.
    fn split<'a>(&self, name: &'a str) -> Option<(Arc<Component>, &'a str)> {
        let all = self.gateway.components.load();
        let servers = all.iter().filter(|it| it.config.transport().is_some());
        let found = servers.filter_map(|it| Some((it.clone(), name.strip_prefix(&prefix(it))?)));
        found.min_by_key(|(_, rest)| rest.len())
    }

    async fn answer(&self, message: &Message, whole: Object) -> Response<Body> {
        if message.id.is_none() {
            self.pass_on(message, whole).await;
            return with_status(StatusCode::ACCEPTED, None);
        }
        let (id, params) = (whole.raw("id"), whole.child("params"));
        let version = params.child("_meta").get::<String>(VERSION_KEY);
        if let Some(version) = version.filter(|it| it != STATELESS_VERSION) {
            let data = json!({"supported": [STATELESS_VERSION], "requested": version});
            let error = json!({"code": UNSUPPORTED_VERSION, "message": "Unsupported protocol version", "data": data});
            let reply = mcp::error(id, UNSUPPORTED_VERSION, "").with("error", error);
            return with_status(StatusCode::BAD_REQUEST, Some(reply));
        }
        let complete = |result: Object| {
            let result = result.with("resultType", "complete").with("ttlMs", 0);
            mcp::result(id, result.with("cacheScope", "private"))
        };
        let offer = Object::default().with("capabilities", json!({"tools": {}}));
        let reply = match message.method.as_str() {
            "tools/call" => return self.call(message, whole).await,
            "initialize" => return greet(id, params, offer),
            "ping" => mcp::result(id, json!({})),
            "server/discover" => {
                complete(offer.with("supportedVersions", [STATELESS_VERSION]).with(
                    "_meta",
                    json!({"io.modelcontextprotocol/serverInfo": own_info()}),
                ))
            }
            "tools/list" => {
                let servers = self.servers();
                let lists = join_all(servers.iter().map(|server| self.tools_of(server))).await;
                complete(Object::default().with("tools", lists.concat()))
            }
            _ => mcp::error(
                id,
                METHOD_NOT_FOUND,
                "this endpoint has only tools; for anything else, call /SERVER on the gateway",
            ),
        };
        mcp::json_response(&reply)
    }

    /// While a server gives no list, its last one stands. A model that calls one of those tools is
    /// then told what is wrong, where a tool that had vanished would end its agent's run.
    async fn tools_of(&self, server: &Arc<Component>) -> Vec<Object> {
        let (upstream, mut tools, mut params) = (self.at(server), Vec::new(), Object::default());
        for _ in 0..MOST_PAGES {
            let result = upstream
                .ask(&request("tools/list", &params))
                .await
                .child("result");
            let Some(page) = result.get::<Vec<Object>>("tools") else {
                return upstream.remembered();
            };
            tools.extend(page.into_iter().map(|tool| {
                let name = prefix(server) + &tool.text("name");
                tool.with("name", name)
            }));
            match result.raw("nextCursor") {
                Some(cursor) => params.set("cursor", cursor),
                None => break,
            }
        }
        upstream.remember(&tools);
        tools
    }

    async fn call(&self, message: &Message, mut whole: Object) -> Response<Body> {
        let Some((server, tool)) = self.split(message.tool.as_deref().unwrap_or_default()) else {
            let why = "there is no such tool; use a name from tools/list, such as SERVER__TOOL";
            return mcp::json_response(&mcp::error(whole.raw("id"), INVALID_PARAMS, why));
        };
        whole.replace(&["params", "name"], |_| Some(tool));
        // The clients with no session share the server's, and may choose the same ids.
        if self.session.is_none() {
            whole.set("id", own_id());
        }
        let response = match self.at(&server).send(&whole).await {
            Ok(response) if response.status().is_success() => response,
            Ok(response) => mcp::json_response(&message.reply_in(response).await),
            Err(greeted) => {
                let error = greeted.child("error");
                let facts = error.get("data").unwrap_or(Value::Null);
                mcp::json_response(&message.failure(&error.text("message"), &facts))
            }
        };
        let (id, prefix) = (message.id.clone(), prefix(&server));
        let edit = move |sent: &mut Object| {
            if !sent.is_response() {
                // The client's answer to this question must find its way to the same server.
                sent.replace(&["id"], |id| Some(format!("{prefix}{id}")));
                return;
            }
            sent.set("id", &id);
            sent.replace(&["result"], |result| {
                let result = Object::parse(result.get().as_bytes())?;
                result
                    .raw("resultType")
                    .is_none()
                    .then(|| result.with("resultType", "complete"))
            });
        };
        let edited = mcp::edit_messages(response, edit).await;
        let mut response = edited.unwrap_or_else(|refusal| message.refusal(&refusal));
        response.headers_mut().remove(mcp::SESSION_HEADER);
        response
    }

    /// Passes on a cancellation, or an answer to a server's question.
    async fn pass_on(&self, message: &Message, whole: Object) {
        let id = whole.text("id");
        if let Some((server, id)) = self.split(&id).filter(|_| message.is_answer()) {
            let id = serde_json::from_str::<&RawValue>(id).ok();
            self.at(&server).tell(&whole.with("id", id)).await;
        } else if message.method == "notifications/cancelled" && self.session.is_some() {
            let servers = self.servers();
            join_all(
                servers
                    .iter()
                    .map(async |server| self.at(server).tell(&whole).await),
            )
            .await;
        }
    }
}

fn greet(id: Option<&RawValue>, params: Object, offer: Object) -> Response<Body> {
    let asked = params.text("protocolVersion");
    let known = SESSION_VERSIONS.into_iter().find(|it| *it == asked);
    let version = known.unwrap_or(SESSION_VERSIONS[0]);
    let result = offer
        .with("protocolVersion", version)
        .with("serverInfo", own_info());
    let mut response = mcp::json_response(&mcp::result(id, result));
    if let Some(session) = SessionId::new(&params.with("protocolVersion", version)) {
        session.add_to(response.headers_mut());
    }
    response
}
