//! A client's MCP message, and the answers that the gateway gives to it in a server's place.

use std::sync::{Arc, LazyLock};

use futures_util::StreamExt;
use http::{Response, header};
use memchr::memmem::Finder;
use serde_json::{Value, json};
use thymus_breaker::Outcome;
use thymus_pipeline::mcp::{self, Event, Events, Object};
use thymus_pipeline::{Body, Refusal, recover};

static MARK: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("\"jsonrpc\""));
/// How the methods begin that tell MCP from other uses of JSON-RPC, such as A2A.
const METHODS: [&str; 10] = [
    "tools/",
    "prompts/",
    "resources/",
    "notifications/",
    "subscriptions/",
    "completion/",
    "logging/",
    "server/",
    "initialize",
    "ping",
];
/// The methods that change nothing but what their session is told.
const SETTINGS: [&str; 4] = [
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
    "subscriptions/listen",
];
const FIELDS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
/// The code of thymus's own errors, in the range that JSON-RPC leaves to servers.
pub(super) const REFUSED: i64 = -32050;

pub(crate) struct Message {
    /// Set only in a request.
    pub id: Option<Value>,
    /// It is empty in the client's answer to a request of the server's.
    pub method: String,
    /// The tool that it calls.
    pub tool: Option<String>,
    /// Whether it asks for a later page of a list.
    pub has_cursor: bool,
    /// Whether it has no field but JSON-RPC's own, so that no server can read another call into it.
    is_plain: bool,
}

impl Message {
    /// Where MCP `is_expected`, any method counts as one of its own.
    pub fn read(body: &[u8], is_expected: bool) -> Option<Self> {
        MARK.find(body)?;
        let json = thymus_messages::json::parse(body).ok()?;
        let (fields, method) = (
            json.as_object()?,
            json["method"].as_str().unwrap_or_default(),
        );
        let is_answer = !fields.contains_key("method") && fields.contains_key("id");
        let is_mcp = is_answer || METHODS.iter().any(|start| method.starts_with(start));
        let tool = json["params"]["name"]
            .as_str()
            .filter(|_| method == "tools/call");
        // A2A's clients send the same `Accept`.
        let is_a2a = method.starts_with(char::is_uppercase) || method.starts_with("message/");
        let is_one = json["jsonrpc"].is_string() && (is_answer || !method.is_empty());
        (is_one && (is_mcp || (is_expected && !is_a2a))).then(|| Self {
            id: json
                .get("id")
                .filter(|id| !id.is_null() && !is_answer)
                .cloned(),
            method: method.to_owned(),
            tool: tool.map(str::to_owned),
            has_cursor: !json["params"]["cursor"].is_null(),
            is_plain: fields.keys().all(|key| FIELDS.contains(&key.as_str())),
        })
    }

    /// Whether it answers a request of the server's.
    pub fn is_answer(&self) -> bool {
        self.is_plain && self.method.is_empty()
    }

    /// Whether it can make no tool do anything.
    pub fn is_upkeep(&self) -> bool {
        let method = self.method.as_str();
        self.is_plain
            && (method.is_empty()
                || method.starts_with("notifications/")
                || SETTINGS.contains(&method)
                || recover::only_reads(method))
    }

    /// The reply that tells of a failure. For a tool it is a result, since clients show those to
    /// their model and raise an exception for an error.
    pub fn failure(&self, text: &str, facts: &Value) -> Object {
        let reply = Object::default()
            .with("jsonrpc", "2.0")
            .with("id", &self.id);
        if self.method != "tools/call" {
            return reply.with(
                "error",
                json!({"code": REFUSED, "message": text, "data": facts}),
            );
        }
        let result = json!({
            "resultType": "complete", "isError": true, "content": [{"type": "text", "text": text}],
            "_meta": {"thymus": facts},
        });
        reply.with("result", result)
    }

    fn reply_to(&self, refusal: &Refusal, wait: Option<u64>) -> Object {
        let (code, why) = (refusal.code(), refusal.message());
        let text = match refusal.outcome() {
            Outcome::Ignored => format!("The gateway has stopped this call ({code}): {why}."),
            Outcome::Unreachable => format!("The call was not made ({code}): {why}."),
            _ => format!(
                "The call has failed, and may or may not have taken effect ({code}): {why}."
            ),
        };
        self.failure(&text, &json!({"code": code, "retry_after_seconds": wait}))
    }

    /// A 200 with the refusal as JSON-RPC, and with the headers of any other refusal.
    pub fn refusal(&self, refusal: &Refusal) -> Response<Body> {
        let (mut head, _) = refusal.response(false).into_parts();
        let wait = head.headers.get(header::RETRY_AFTER);
        let wait = wait.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let mut response = mcp::json_response(&self.reply_to(refusal, wait));
        *response.headers_mut() = std::mem::take(&mut head.headers);
        response
    }

    /// If the response is a stream that breaks off, its last event says why. A client would
    /// otherwise wait for the reply until its own time-out.
    pub fn end_with_any_error(self: Arc<Self>, response: Response<Body>) -> Response<Body> {
        if !mcp::is_event_stream(response.headers()) {
            return response;
        }
        let (mut head, body) = response.into_parts();
        head.headers.remove(header::CONTENT_LENGTH);
        let events = Events::new(body).into_stream().map(move |event| {
            Ok(match event {
                Ok(event) => event.bytes(),
                Err(error) => Event::of(&self.reply_to(&Refusal::of_broken_body(error), None)),
            })
        });
        Response::from_parts(head, mcp::streamed(events))
    }

    /// The reply in `response`, or else one that says what went wrong. Earlier messages are dropped.
    pub async fn reply_in(&self, response: Response<Body>) -> Object {
        let status = response.status();
        let mut messages = Box::pin(mcp::messages(response));
        while let Some(Ok(message)) = messages.next().await {
            if message.is_response() && message.raw("jsonrpc").is_some() {
                return message.with("id", &self.id);
            }
        }
        let text = format!("The server gave no reply, with the HTTP status {status}.");
        self.failure(
            &text,
            &json!({"code": "no_reply", "status": status.as_u16()}),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_message_that_calls_no_tool_is_upkeep() {
        for (fields, expected) in [
            (r#""id":1,"method":"initialize""#, Some(true)),
            (r#""method":"notifications/initialized""#, Some(true)),
            (r#""id":1,"method":"tools/list""#, Some(true)),
            (r#""id":1,"result":{}"#, Some(true)),
            (
                r#""id":1,"method":"tools/call","params":{"name":"a"}"#,
                Some(false),
            ),
            (
                r#""id":1,"method":"ping","Method":"tools/call""#,
                Some(false),
            ),
            (
                r#""id":1,"Method":"tools/call","params":{"name":"a"}"#,
                Some(false),
            ),
            (r#""id":1,"method":"ping","amount":5"#, Some(false)),
            (r#""id":1,"method":"vendor/delete""#, Some(false)),
            (r#""id":1,"method":"ping","method":"tools/call""#, None),
            (r#""id":1,"method":"SendMessage""#, None),
            (r#""id":1,"method":7"#, None),
        ] {
            let message =
                Message::read(format!(r#"{{"jsonrpc":"2.0",{fields}}}"#).as_bytes(), true);
            assert_eq!(message.map(|it| it.is_upkeep()), expected, "{fields}");
        }
    }
}
