//! MCP as a proxy needs it. Messages are passed on as their senders wrote them, with every field
//! that a typed model such as `rmcp`'s would drop.
//!
//! The layers above the network see only streamable HTTP. `bridge` serves that for a server on stdio
//! or on the older SSE transport, and an [`AwaitedReply`] does so for a client on the older transport.

mod awaited;
pub(crate) mod bridge;
mod events;
mod object;
mod session_id;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http::{HeaderMap, HeaderValue, Response, header};
use http_body_util::BodyExt;
use serde_json::json;
use serde_json::value::RawValue;
use tower::BoxError;

pub use self::awaited::{AwaitedReply, Replies};
pub use self::events::{Event, Events, event_stream, streamed};
pub use self::object::Object;
pub use self::session_id::SessionId;
use crate::{Body, Refusal, whole};

/// The header that names a session, in the versions up to 2025-11-25.
pub const SESSION_HEADER: &str = "mcp-session-id";
/// The header that names the protocol's version.
pub const VERSION_HEADER: &str = "mcp-protocol-version";
/// The size of the largest message from a server that the gateway has to read whole.
pub const REPLY_BYTES: usize = 32 << 20;
/// JSON-RPC's code for a message that is no valid request.
pub const INVALID_REQUEST: i64 = -32600;
/// JSON-RPC's code for an unknown method.
pub const METHOD_NOT_FOUND: i64 = -32601;

/// The response to the request `id`.
pub fn result(id: Option<&RawValue>, result: impl serde::Serialize) -> Object {
    let message = Object::default().with("jsonrpc", "2.0").with("id", id);
    message.with("result", result)
}

/// The error that answers the request `id`.
pub fn error(id: Option<&RawValue>, code: i64, text: &str) -> Object {
    let message = Object::default().with("jsonrpc", "2.0").with("id", id);
    message.with("error", json!({"code": code, "message": text}))
}

/// A 200 that holds `message`.
pub fn json_response(message: &Object) -> Response<Body> {
    let mut response = Response::new(whole(message.to_bytes()));
    let kind = HeaderValue::from_static("application/json");
    response.headers_mut().insert(header::CONTENT_TYPE, kind);
    response
}

/// Whether the body is an event stream that can be read as it is.
pub fn is_event_stream(headers: &HeaderMap) -> bool {
    let kind = headers.get(header::CONTENT_TYPE);
    let start = kind.and_then(|kind| kind.as_bytes().first_chunk::<17>());
    start.is_some_and(|start| start.eq_ignore_ascii_case(b"text/event-stream"))
        && !headers.contains_key(header::CONTENT_ENCODING)
}

/// `response`, with `edit` applied to its JSON object, or to that of each of its events.
pub async fn edit_messages(
    response: Response<Body>,
    mut edit: impl FnMut(&mut Object) + Send + 'static,
) -> Result<Response<Body>, Refusal> {
    let (mut head, body) = response.into_parts();
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::ETAG);
    let mut edited = move |json: &[u8]| {
        let mut message = Object::parse(json)?;
        edit(&mut message);
        Some(message.to_bytes())
    };
    let body = if is_event_stream(&head.headers) {
        streamed(Events::new(body).into_stream().map(move |event| {
            let event = event?;
            Ok(edited(&event.data()).map_or(event.bytes(), |data| event.with_data(&data)))
        }))
    } else {
        let all = read_reply(body).await?;
        whole(edited(&all).unwrap_or(all))
    };
    Ok(Response::from_parts(head, body))
}

/// The messages of a response, which is one JSON object or an event stream.
pub fn messages(response: Response<Body>) -> impl Stream<Item = Result<Object, BoxError>> + Send {
    let texts = if is_event_stream(response.headers()) {
        let events = Events::new(response.into_body()).into_stream();
        events.map(|event| Ok(event?.data())).left_stream()
    } else {
        let all = async { Ok(read_reply(response.into_body()).await?.into()) };
        futures_util::stream::once(all).right_stream()
    };
    texts.filter_map(async |text: Result<Vec<u8>, BoxError>| {
        text.map(|text| Object::parse(&text)).transpose()
    })
}

async fn read_reply(body: Body) -> Result<Bytes, Refusal> {
    read_up_to(body, REPLY_BYTES).await?.ok_or(Refusal::Broken)
}

/// All of `body`, or `None` if it has more than `most` bytes.
async fn read_up_to(mut body: Body, most: usize) -> Result<Option<Bytes>, Refusal> {
    let mut all = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(Refusal::of_broken_body)?;
        all.extend_from_slice(&frame.into_data().unwrap_or_default());
        if all.len() > most {
            return Ok(None);
        }
    }
    Ok(Some(all.into()))
}
