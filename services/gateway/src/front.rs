//! Sends a request to its component, or to the gateway's own routes.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::Router;
use axum::response::Response;
use http::{HeaderValue, Method, Request};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use thymus_pipeline::{Body, Call, Refusal, Target, is_grpc, tunnel};
use thymus_service::auth::Right;
use thymus_service::{Trace, TraceParent};
use tower::{Service, ServiceExt};

use crate::Gateway;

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
    own: Router,
}

impl Front {
    pub fn new(gateway: Arc<Gateway>, own: Router) -> Self {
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
        let target = self.gateway.components.load().target(&request);
        if matches!(target, Ok(None))
            && OWN_PATHS
                .iter()
                .any(|own| request.uri().path().starts_with(own))
        {
            return Box::pin(self.own.clone().oneshot(request));
        }
        let gateway = self.gateway.clone();
        Box::pin(async move {
            let grpc = is_grpc(request.headers());
            let answer = forward(&gateway, request, target).await;
            Ok(answer
                .unwrap_or_else(|refusal| refusal.response(grpc))
                .map(axum::body::Body::new))
        })
    }
}

/// The token is checked first, so that a stranger learns nothing of the components.
async fn forward(
    gateway: &Gateway,
    mut request: Request<Incoming>,
    target: Result<Option<Target>, Refusal>,
) -> Result<http::Response<Body>, Refusal> {
    let agent = gateway.let_in(request.headers(), Right::Work)?;
    if let Some(reason) = agent.halted {
        return Err(Refusal::Halted(reason));
    }
    if request.method() == Method::CONNECT {
        return Box::pin(tunnel::open(
            &gateway.components.load_full(),
            request,
            agent.name.as_ref(),
        ))
        .await;
    }
    let target = target?.ok_or(Refusal::NoSuchComponent)?;
    let trace = begin_span(&mut request, &target);
    trace.set("gen_ai.agent.name", || {
        agent.name.as_deref().unwrap_or_default().to_owned()
    });
    let request = request.map(|body| body.map_err(Into::into).boxed_unsync());
    let answer = thymus_pipeline::stack()
        .call(Call {
            request,
            target,
            agent: agent.name,
        })
        .await;
    match &answer {
        Ok(response) => trace.set("http.response.status_code", || {
            i64::from(response.status().as_u16())
        }),
        Err(refusal) => trace.fail(refusal.code()),
    }
    answer
}

/// The span has no path, which may hold anything.
fn begin_span(request: &mut Request<Incoming>, target: &Target) -> Trace {
    let component = target.component.config.name.as_str();
    let span = tracing::info_span!(
        "gateway.call",
        otel.kind = "server",
        thymus.component = component
    );
    let parent = TraceParent::of(request.headers());
    let trace = Trace::new(span, parent);
    if let Some(own) = trace.onward().filter(|own| Some(*own) != parent)
        && let Ok(header) = HeaderValue::try_from(own.to_string())
    {
        request.headers_mut().insert(TraceParent::HEADER, header);
    }
    trace
}
