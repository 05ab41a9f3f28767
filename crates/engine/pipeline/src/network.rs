//! The last layer, which makes the call.

use std::task::{Context, Poll};

use http::{Method, Request, Response, Version};
use http_body_util::BodyExt;
use thymus_http::ConnectFailure;

use crate::egress::{self, LateRefusal};
use crate::mcp::AwaitedReply;
use crate::{Answer, Body, Call, Component, McpTransport, Refusal, headers, is_grpc};

/// Sends a call to its component, or to the backup that the fleet has chosen.
#[derive(Clone, Copy, Debug)]
pub struct Network;

impl tower::Service<Call> for Network {
    type Response = Response<Body>;
    type Error = Refusal;
    type Future = Answer;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Refusal>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, call: Call) -> Answer {
        let (mut request, target, agent) = (call.request, call.target, call.agent);
        Box::pin(async move {
            let (component, from_http2) = (&target.component, request.version() == Version::HTTP_2);
            let endpoint = component.endpoint()?;
            headers::for_component(request.headers_mut(), from_http2);
            let late = if endpoint.exposure.is_known_private() {
                LateRefusal::default()
            } else {
                let screen = egress::screen(&mut request, &target.rest, &endpoint.exposure);
                Box::pin(screen).await?
            };
            let awaited = request.extensions().get().map(AwaitedReply::expect);
            let answer = match &component.bridge {
                Some(bridge) if target.rest.is_empty() => {
                    Box::pin(bridge.answer(component, agent, request)).await
                }
                _ => component.send(request, &target.rest).await,
            };
            let mut response = answer.map_err(|refusal| late.take().unwrap_or(refusal))?;
            if let Some(reply) = awaited.filter(|_| response.status().is_success()) {
                return reply.await;
            }
            headers::for_caller(response.headers_mut(), &target);
            Ok(response)
        })
    }
}

impl Component {
    /// Sends `request` to `rest` within the address in use, with the component's credential.
    pub(crate) async fn send(
        &self,
        mut request: Request<Body>,
        rest: &str,
    ) -> Result<Response<Body>, Refusal> {
        let endpoint = self.endpoint()?;
        let is_mcp_endpoint = rest.is_empty() && self.config.mcp == Some(McpTransport::Http);
        let rest = if is_mcp_endpoint {
            &endpoint.tail
        } else {
            rest
        };
        *request.uri_mut() = endpoint.uri(rest).ok_or(Refusal::BadPath)?;
        let http2 = (self.config.http2 && !headers::is_websocket(request.headers()))
            || is_grpc(request.headers());
        *request.version_mut() = if http2 {
            Version::HTTP_2
        } else {
            Version::HTTP_11
        };
        if let Some(credential) = &self.credential {
            if request.method() == Method::TRACE {
                let why = "TRACE would show the component's credential; use another method";
                return Err(Refusal::Withheld("forbidden", 403, why.to_owned()));
            }
            credential.add_to(request.headers_mut());
        }
        let sent = self.clients.get().send(request).await;
        let mut response = sent.map_err(|error| match error.is_connect() {
            true => ConnectFailure::of(&error).into(),
            false => Refusal::Broken,
        })?;
        *response.version_mut() = Version::HTTP_11;
        Ok(response.map(|body| body.map_err(Into::into).boxed_unsync()))
    }
}
