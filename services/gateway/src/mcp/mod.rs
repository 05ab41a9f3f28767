//! What the gateway does about MCP, above the pipeline.
//!
//! `message` recognises a message and words its refusals. `listing` edits and watches lists of tools,
//! and `decoy` catches a call to a decoy tool. `sse` follows a session on the older transport.
//! `combined` offers all servers' tools at one endpoint, and reaches each server through `upstream`.

mod combined;
mod decoy;
mod listing;
mod message;
mod sse;
mod upstream;

use http::{HeaderMap, Method, Request, header};
use thymus_pipeline::Target;
use thymus_pipeline::mcp::{SESSION_HEADER, VERSION_HEADER};

pub(crate) use self::combined::{PATH, serve_all};
pub(crate) use self::message::Message;
pub(crate) use self::sse::{SseSessions, follow_session};
pub(crate) use self::upstream::Upstreams;
use crate::tool_call::ToolCall;

/// Whether the config says that MCP is spoken there.
pub(crate) fn is_declared_endpoint(target: &Target) -> bool {
    target.rest.is_empty() && target.component.config.transport().is_some()
}

/// Whether the headers are those of a client on streamable HTTP.
pub(crate) fn has_its_headers(headers: &HeaderMap) -> bool {
    let accepted = headers.get(header::ACCEPT).and_then(|it| it.to_str().ok());
    headers.contains_key(SESSION_HEADER)
        || headers.contains_key(VERSION_HEADER)
        || accepted.is_some_and(|it| it.contains("application/json, text/event-stream"))
}

/// Whether a message in the response would reach the client. On the older transport it does not if
/// another replica holds the session's stream, and then only a status can tell of a refusal.
pub(crate) fn reads_response<B>(request: &Request<B>) -> bool {
    let names_session = |query: &str| query.starts_with("session");
    !request.uri().query().is_some_and(names_session) || sse::is_attached(request)
}

/// Whether the call goes to where the config, or a server's own stream, says that MCP is spoken.
pub(crate) fn is_at_endpoint(call: &ToolCall<'_>) -> bool {
    is_declared_endpoint(&call.target) || sse::is_attached(&call.request)
}

/// Whether the call only opens, keeps or ends a session, or reads from it, and so needs no approval.
/// Any API could be sent such a body and ignore it, so the address must be an MCP endpoint too.
pub(crate) fn is_upkeep(call: &ToolCall<'_>) -> bool {
    let path = call.target.whole_path();
    let path = path.trim_end_matches('/');
    match call.message {
        Some(message) => message.is_upkeep() && (is_at_endpoint(call) || path.ends_with("/mcp")),
        None => {
            call.request.method() == Method::DELETE
                && call.request.headers().contains_key(SESSION_HEADER)
                && (is_at_endpoint(call) || path == "/mcp")
        }
    }
}
