//! Holds a call to the `methods` and the `tools` of its agent's token. A call that cannot be told
//! for certain is refused.

use http::{HeaderMap, HeaderName, Method, header};
use thymus_messages::ErrorCode;
use thymus_pipeline::{Refusal, is_grpc, is_websocket};
use thymus_runtime::Problem;
use thymus_sandbox::{Request, is_match};

use crate::caller::Agent;
use crate::mcp;
use crate::tool_call::ToolCall;

pub(crate) fn are_limited(agent: &Agent) -> bool {
    agent.token.methods.is_some() || agent.token.tools.is_some()
}

fn text(headers: &HeaderMap, name: HeaderName) -> String {
    let value = headers.get(name).map(|value| value.as_bytes());
    String::from_utf8_lossy(value.unwrap_or_default()).to_ascii_lowercase()
}

fn forbidden(why: &str) -> Refusal {
    Problem::new(ErrorCode::Forbidden, why).into()
}

pub(crate) async fn check(call: &mut ToolCall<'_>) -> Result<(), Refusal> {
    let is_declared = call.target.component.config.transport().is_some();
    // A gRPC stream's sender may be waiting for a reply.
    if is_declared || !is_grpc(call.request.headers()) {
        call.ahead.read_all(call.request.body_mut()).await?;
    }
    let (token, headers) = (&call.agent.token, call.request.headers());
    let (server, kind) = (
        &call.target.component.config.name,
        text(headers, header::CONTENT_TYPE),
    );
    let seen = Request {
        method: call.request.method(),
        tool: server,
        rest: &call.target.rest,
        body: call.ahead.if_whole(),
    };
    let coding = text(headers, header::CONTENT_ENCODING);
    let is_unread =
        !call.ahead.is_whole || !["", "identity", "gzip", "deflate"].contains(&&*coding);

    let is_mcp = is_declared && (mcp::is_at_endpoint(call) || seen.method == Method::GET);
    if let Some(patterns) = token.methods.as_deref().filter(|_| !is_mcp) {
        let may_be_any = is_websocket(headers)
            || seen.is_disguised(headers)
            || (is_unread && kind.contains("form"));
        let label = seen.label();
        let permits = |it: &String| is_match(it, &label) && (!may_be_any || it.starts_with("* "));
        if !patterns.iter().any(permits) {
            return Err(forbidden(
                "the token's `methods` do not allow this call; ask an operator to add it",
            ));
        }
    }
    if token.tools.is_some() && !call.message.is_some_and(mcp::Message::is_answer) {
        let may_be_mcp = is_declared || kind.is_empty() || kind.contains("json");
        let is_hidden = is_websocket(headers) || (is_unread && may_be_mcp);
        let called = seen.tools().filter(|_| !is_hidden).ok_or_else(|| {
            forbidden(
                "the token has a list of `tools`, and the gateway cannot tell which tool this would \
                 call; send one plain JSON-RPC message",
            )
        })?;
        if !called.iter().all(|tool| token.may_call_tool(server, tool)) {
            return Err(forbidden(
                "the token's `tools` lack this one; ask an operator to add it",
            ));
        }
    }
    Ok(())
}
