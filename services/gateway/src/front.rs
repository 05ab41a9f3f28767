//! Sends a request to its component, or to the gateway's own routes.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::Router;
use axum::response::Response;
use http::Request;
use hyper::body::Incoming;
use thymus_pipeline::{Refusal, is_for_proxy, is_grpc};
use tower::{Service, ServiceExt};

use crate::{Gateway, mcp};

/// No component's name can begin with an underscore, and gRPC's services are matched after the components.
const OWN_PATHS: [&str; 4] = [
    "/_thymus/",
    "/thymus.v1.",
    "/grpc.health.",
    "/grpc.reflection.",
];

#[derive(Clone)]
pub(crate) struct Front {
    gateway: Arc<Gateway>,
    /// `None` inside a `CONNECT`, where every request is for a component.
    own: Option<Router>,
}

impl Front {
    pub fn new(gateway: Arc<Gateway>, own: Option<Router>) -> Self {
        Self { gateway, own }
    }
}

impl Service<Request<Incoming>> for Front {
    type Response = Response;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Incoming>) -> Self::Future {
        let components = self.gateway.components.load();
        let (target, path) = (components.target(&request), request.uri().path());
        let site = self.gateway.auth.check_site(&request, |host| {
            is_for_proxy(&request) || components.has_host(host)
        });
        let is_own = match target {
            Ok(None) => OWN_PATHS.iter().any(|own| path.starts_with(own)),
            // A client that has the gateway as its proxy reaches the gateway's own routes through it.
            Err(Refusal::NoSuchHost) => path.starts_with(OWN_PATHS[0]),
            _ => false,
        };
        let own = self.own.as_ref().filter(|_| is_own).cloned();
        let gateway = self.gateway.clone();
        Box::pin(async move {
            let grpc = is_grpc(request.headers());
            let answer = match (site, own) {
                (Err(problem), _) => {
                    Box::pin(gateway.tripwire.screen_stray(request)).await;
                    Err(problem.into())
                }
                (Ok(()), Some(_)) if request.uri().path().trim_end_matches('/') == mcp::PATH => {
                    let answer = Box::pin(mcp::serve_all(&gateway, request)).await;
                    Ok(answer.map(axum::body::Body::new))
                }
                (Ok(()), Some(own)) => Box::pin(answer_itself(&gateway, request, own)).await,
                (Ok(()), None) => {
                    let answer = gateway.forward(request, target).await;
                    Ok(answer.map(axum::body::Body::new))
                }
            };
            Ok(answer.unwrap_or_else(|refusal| refusal.response(grpc).map(axum::body::Body::new)))
        })
    }
}

async fn answer_itself(
    gateway: &Gateway,
    request: Request<Incoming>,
    own: Router,
) -> Result<Response, Refusal> {
    let (request, scan) = gateway
        .tripwire
        .screen(request, false, |head| gateway.suspect(head))
        .await?;
    let Ok(response) = own.oneshot(request).await;
    scan.verdict().await?;
    Ok(response)
}
