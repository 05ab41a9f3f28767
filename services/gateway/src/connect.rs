//! Answers `CONNECT`. The gateway itself is the other end, and serves each request inside like any
//! other, unless the component has `tunnel: true`.

use std::sync::Arc;
use std::time::Duration;

use http::uri::{Authority, Scheme};
use http::{HeaderMap, Method, Request, Response, Uri, header};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use thymus_autonomy::Level;
use thymus_pipeline::{Body, Component, RUN_HEADER, Refusal, Tunnelled, tunnel};
use thymus_privacy::Action;
use thymus_runtime::{Peer, Upgrading, converse};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tower::util::MapRequest;

use crate::caller::Agent;
use crate::cut::cut;
use crate::front::Front;
use crate::{Gateway, permissions, unknown_host};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The first byte of every TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;
/// The headers of a `CONNECT` that say who calls. They hold for each request inside.
const IDENTITY: [&str; 6] = [
    "proxy-authorization",
    "x-thymus-token",
    "x-thymus-agent",
    "x-forwarded-for",
    Peer::RELAY_HEADER,
    RUN_HEADER,
];

/// The headers that say who is calling.
pub(crate) fn identity(headers: &HeaderMap) -> HeaderMap {
    let own = headers
        .iter()
        .filter(|(name, _)| IDENTITY.contains(&name.as_str()));
    own.map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

impl Gateway {
    /// A call that will be read is refused only inside, since clients show no body of a refused
    /// `CONNECT`.
    pub(crate) async fn connect(
        self: &Arc<Self>,
        agent: &Agent,
        request: Request<Body>,
    ) -> Result<Response<Body>, Refusal> {
        if request.extensions().get::<Tunnelled>().is_some() {
            let why = "this is inside a tunnel already; send CONNECT to the gateway itself";
            return Err(Refusal::Withheld("no_tunnel", 403, why.to_owned()));
        }
        let authority = request.uri().authority().ok_or(Refusal::NoSuchHost)?;
        let component = self.components.load().at(authority);
        if let Some(component) = component.as_ref().filter(|it| !it.config.tunnel) {
            let is_plain = component
                .config
                .urls()
                .next()
                .is_none_or(|url| url.scheme() == "http");
            if is_plain || self.authority.load().is_some() {
                return self.read_inside(authority.clone(), request);
            }
        }
        self.check_agent(agent, component.as_ref().map(|it| &*it.config.name))?;
        if agent.restrictions.is_sandboxed {
            return self.answer_from_mocks(agent, request, None).await;
        }
        let component = component.ok_or_else(|| unknown_host::refusal(self, request.uri()))?;
        self.check_unseen(agent, &component, "a tunnel")?;
        if permissions::are_limited(agent) {
            let why = "a tunnel would hide the call from the token's `methods` and `tools`";
            return Err(Refusal::Withheld("no_tunnel", 403, why.to_owned()));
        }
        let (name, cut) = (
            agent.name.as_ref(),
            cut(self.tripwire.clone(), agent.name.clone()),
        );
        tunnel::open(&component, request, name, &self.faults, cut).await
    }

    /// Refuses a connection whose calls neither a privacy policy nor an approval could act on.
    pub(crate) fn check_unseen(
        &self,
        agent: &Agent,
        component: &Component,
        what: &str,
    ) -> Result<(), Refusal> {
        let strictest = self.privacy_action(agent.name.as_deref(), &component.config.name);
        let why = if strictest > Some(Action::Report) {
            "the call from gateway.privacy.policies"
        } else if agent
            .restrictions
            .level
            .is_some_and(|it| it < Level::Monitored)
        {
            "the agent's calls, which takes level 4 of autonomy"
        } else {
            return Ok(());
        };
        let why = format!("{what} would hide {why}; make plain calls through the gateway");
        Err(Refusal::Withheld("no_tunnel", 403, why))
    }

    fn read_inside(
        self: &Arc<Self>,
        authority: Authority,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, Refusal> {
        let extensions = request.extensions_mut();
        let (Some(upgrade), Some(upgrading), Some(peer)) = (
            extensions.remove(),
            extensions.remove(),
            extensions.remove(),
        ) else {
            return Err(Refusal::BadUpload);
        };
        let inside = Inside {
            authority,
            identity: identity(request.headers()),
        };
        tokio::spawn(self.clone().serve_inside(inside, upgrade, upgrading, peer));
        Ok(Response::default())
    }

    /// Some clients, such as Node's `fetch`, also send plain HTTP through a tunnel.
    async fn serve_inside(
        self: Arc<Self>,
        inside: Inside,
        upgrade: OnUpgrade,
        upgrading: Upgrading,
        peer: Peer,
    ) -> Option<()> {
        let mut socket = BufReader::with_capacity(1, TokioIo::new(upgrade.await.ok()?));
        let first = timeout(HANDSHAKE_TIMEOUT, socket.fill_buf());
        let first = upgrading
            .stop
            .run_until_cancelled(first)
            .await?
            .ok()?
            .ok()?;
        let (is_tls, host) = (first == [TLS_HANDSHAKE], inside.authority.clone());
        let (inside, stop) = (Arc::new(inside), upgrading.stop.clone());
        let front = MapRequest::new(Front::new(self.clone(), None), move |request| {
            inside.complete(request, is_tls)
        });
        if !is_tls {
            return converse(socket, peer, front, stop).await;
        }
        let settings = self.authority.load_full()?.settings_for(host.host());
        let settings =
            settings.inspect_err(|error| tracing::error!("cannot make a certificate: {error:#}"));
        let handshake = Box::pin(TlsAcceptor::from(settings.ok()?).accept(socket));
        match timeout(HANDSHAKE_TIMEOUT, handshake).await.ok()? {
            Ok(secured) => converse(Box::new(secured), peer, front, stop).await,
            Err(error) => {
                crate::authority::note_failed_handshake(&error);
                None
            }
        }
    }
}

/// What a `CONNECT` has settled for the requests inside it.
struct Inside {
    authority: Authority,
    identity: HeaderMap,
}

impl Inside {
    /// Makes `request` one to a proxy. Its own `Host` is ignored, so it reaches no other host.
    fn complete(&self, mut request: Request<Incoming>, is_tls: bool) -> Request<Incoming> {
        let mut parts = std::mem::take(request.uri_mut()).into_parts();
        parts.scheme = Some(if is_tls { Scheme::HTTPS } else { Scheme::HTTP });
        parts.authority = Some(self.authority.clone());
        if request.method() == Method::CONNECT || parts.path_and_query.is_none() {
            parts.path_and_query = Some(http::uri::PathAndQuery::from_static("/"));
        }
        *request.uri_mut() = Uri::from_parts(parts).unwrap_or_default();
        request.extensions_mut().insert(Tunnelled);
        let headers = request.headers_mut();
        if self.identity.contains_key(header::PROXY_AUTHORIZATION) {
            headers.remove("x-thymus-agent");
        }
        headers.remove("x-forwarded-for");
        for (name, value) in &self.identity {
            headers.insert(name, value.clone());
        }
        request
    }
}
