//! The layers that a tool call passes. They know nothing of Kafka or of tokens, so anything can embed them.
//!
//! [`Components`] turns a request into a [`Call`]. From there it is a tower stack, which [`stack`]
//! builds: [`Guard`] (breaker, concurrency limit, time-out), [`Inject`] (chaos), then the
//! [`Network`], which lets no private key leave for a public address.
//! [`recover`] goes around that stack, so each of its attempts asks the breaker. A
//! layer inside the guard is judged like the component. [`mcp`] lets all this work on every transport
//! of MCP.

mod clients;
mod components;
mod config;
mod credential;
mod egress;
mod endpoint;
mod guard;
mod headers;
pub mod inject;
mod judge;
pub mod mcp;
mod metrics;
mod network;
mod observer;
pub mod recover;
mod refusal;
mod target;
mod tool;
pub mod tunnel;

use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
pub use components::{Component, Components};
pub use config::{ComponentConfig, McpTransport, ToolConfig};
pub use credential::CredentialConfig;
pub use guard::Guard;
pub use headers::{RUN_HEADER, SESSION_HEADER, is_websocket};
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
pub use inject::Inject;
pub use network::Network;
pub use observer::Observer;
pub use refusal::{FAILURE_HEADER, REFUSAL_HEADER, Refusal, escaped};
pub use target::{Target, Tunnelled, is_for_proxy};
use thymus_faults::Faults;
pub use thymus_runtime::is_grpc;
pub use tool::Tool;
use tower::{BoxError, ServiceBuilder};

/// A request's or a response's body, which is passed on as it comes.
pub type Body = UnsyncBoxBody<Bytes, BoxError>;

/// A body that is all there.
pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into())
        .map_err(|never| match never {})
        .boxed_unsync()
}

/// What each layer returns.
pub type Answer = Pin<Box<dyn Future<Output = Result<Response<Body>, Refusal>> + Send>>;

/// A request on its way to a component.
pub struct Call {
    /// As the caller sent it.
    pub request: Request<Body>,
    /// Where it is going.
    pub target: Target,
    /// The agent that sent it, if it has a name.
    pub agent: Option<Arc<str>>,
    /// The faults that may hit it.
    pub faults: Option<Arc<Faults>>,
    /// Who is told what becomes of it.
    pub observer: Option<Arc<dyn Observer>>,
}

/// The guard, around the faults, around the network.
pub fn stack() -> Guard<Inject<Network>> {
    ServiceBuilder::new()
        .layer_fn(Guard::new)
        .layer_fn(Inject)
        .service(Network)
}
