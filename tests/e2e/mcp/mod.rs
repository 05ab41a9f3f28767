//! MCP servers behind the gateway. The official clients and servers are in `agents`.

mod controls;
mod decoys;
mod servers;

use std::cell::Cell;

use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};
use thymus_testbed::Thymus;

use crate::harness::*;

/// The server of `orders_server.py`, as a component.
pub fn orders(changes: Value) -> Value {
    let command = json!([
        "python3",
        in_repository("tests/e2e/python/orders_server.py")
    ]);
    with(json!({"name": "orders", "command": command}), changes)
}

fn gateway_with(bus: &Bus, changes: Value) -> Thymus {
    bus.start(
        "gateway",
        json!({"gateway": {"components": [orders(changes)]}}),
    )
}

/// A client's session on streamable HTTP.
struct Session {
    url: String,
    identity: (&'static str, String),
    id: String,
    last_id: Cell<u32>,
}

impl Session {
    fn open(gateway: &Thymus, path: &str, agent: &str) -> Self {
        Self::open_as(gateway, path, ("x-thymus-agent", agent.to_owned()))
    }

    #[track_caller]
    fn open_as(gateway: &Thymus, path: &str, identity: (&'static str, String)) -> Self {
        let mut this = Self {
            url: gateway.url(path),
            identity,
            id: String::new(),
            last_id: Cell::new(0),
        };
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let greeted = this.ask("initialize", params);
        assert!(
            greeted.json["result"]["protocolVersion"].is_string(),
            "{greeted:?}"
        );
        this.id = greeted.header("mcp-session-id").to_owned();
        let done = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        assert_eq!(Answer::to(this.post().json(&done)).status, 202);
        this
    }

    fn with_headers(&self, request: RequestBuilder) -> RequestBuilder {
        let request = request.header(self.identity.0, &self.identity.1);
        match self.id.is_empty() {
            true => request,
            false => request.header("mcp-session-id", &self.id),
        }
    }

    fn post(&self) -> RequestBuilder {
        self.with_headers(post(&self.url))
    }

    /// Each request has a new id. Of a stream, `json` is the last event.
    #[track_caller]
    fn ask(&self, method: &str, params: Value) -> Answer {
        let id = self.last_id.replace(self.last_id.get() + 1);
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        let mut answer = Answer::to(self.post().json(&request));
        if let Some((_, last)) = answer.text.rsplit_once("\ndata: ") {
            answer.json = last.parse().unwrap();
        }
        assert_eq!(
            (answer.status, &answer.json["id"]),
            (200, &json!(id)),
            "{answer:?}"
        );
        answer
    }

    /// The result's text, or the code of thymus's refusal, or the error's message.
    #[track_caller]
    fn call(&self, tool: &str, arguments: Value) -> String {
        let params = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": "p"}});
        let reply = self.ask("tools/call", params).json;
        let (result, code) = (
            &reply["result"],
            &reply["result"]["_meta"]["thymus"]["code"],
        );
        let text = &result["content"][0]["text"];
        if let Some(code) = code.as_str() {
            assert!(
                result["isError"] == true && text.text().contains(code),
                "{reply}"
            );
        }
        [code, text, &reply["error"]["message"]]
            .into_iter()
            .find_map(Value::as_str)
            .unwrap()
            .to_owned()
    }

    fn find(&self) -> String {
        self.call("find", json!({"order": 7}))
    }

    fn about(&self) -> Value {
        self.call("about", json!({})).parse().unwrap()
    }

    fn tools(&self) -> Vec<String> {
        let listed = self.ask("tools/list", json!({})).json;
        listed["result"]["tools"]
            .list()
            .iter()
            .map(|tool| tool["name"].string())
            .collect()
    }
}
