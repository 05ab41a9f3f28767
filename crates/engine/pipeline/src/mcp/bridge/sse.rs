//! Connects to an MCP server on the older SSE transport.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, header};
use thymus_http::ConnectFailure;
use tokio::sync::mpsc;

use super::{QUEUED, Transport};
use crate::mcp::{Events, Object, is_event_stream};
use crate::{Component, Refusal, whole};

fn unusable(why: &'static str) -> Refusal {
    Refusal::Unreachable(ConnectFailure::Other, why)
}

/// Opens the stream, and learns from it where messages go. `login` is the caller's `Authorization`.
pub(super) async fn connect(
    component: &Arc<Component>,
    login: Option<&HeaderValue>,
) -> Result<Transport, Refusal> {
    let (component, login) = (component.clone(), login.cloned());
    let request = move |method, (name, kind), body: Bytes| {
        let mut request = Request::new(whole(body));
        *request.method_mut() = method;
        let headers = request.headers_mut();
        headers.insert(name, HeaderValue::from_static(kind));
        headers.extend(login.clone().map(|login| (header::AUTHORIZATION, login)));
        request
    };
    let endpoint = component.endpoint()?;
    let accept = (header::ACCEPT, "text/event-stream");
    let opening = request(Method::GET, accept, Bytes::new());
    let stream = component.send(opening, &endpoint.tail).await?;
    if !stream.status().is_success() || !is_event_stream(stream.headers()) {
        return Err(unusable(
            "its url gave no event stream; check it, and the component's credential",
        ));
    }
    let mut events = Events::new(stream.into_body());
    let address = loop {
        let event = events.next().await.ok().flatten().ok_or(Refusal::Broken)?;
        if event.is_endpoint() {
            break event.data();
        }
    };
    let rest = endpoint.rest_of(&String::from_utf8_lossy(&address), &endpoint.tail);
    let rest = rest.ok_or(unusable(
        "it takes its messages at an address that is not beside its url",
    ))?;

    let (outgoing, mut unsent) = mpsc::channel(QUEUED);
    let (received, incoming) = mpsc::channel(QUEUED);
    tokio::spawn(async move {
        let read = async {
            while let Some(event) = events.next().await.ok()? {
                if let Some(message) = Object::parse(&event.data()) {
                    received.send(message).await.ok()?;
                }
            }
            Some(())
        };
        let write = async {
            while let Some(message) = unsent.recv().await {
                let kind = (header::CONTENT_TYPE, "application/json");
                let sent = component.send(request(Method::POST, kind, message), &rest);
                sent.await.ok()?.status().is_success().then_some(())?;
            }
            Some(())
        };
        tokio::select! {
            _ = read => {}
            _ = write => {}
            () = received.closed() => {}
        }
    });
    Ok(Transport { outgoing, incoming })
}
