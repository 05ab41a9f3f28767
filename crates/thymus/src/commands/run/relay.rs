//! The proxy and the model API that the agent is given. It adds the agent's name or token to each call,
//! which not every client could. It never looks inside TLS.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::uri::Authority;
use http::{HeaderValue, Method, Request, StatusCode, Uri, Version, header};
use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use thymus_gateway::{REFUSAL_HEADER, origin_of};
use thymus_messages::ErrorCode;
use thymus_runtime::auth::Hosts;
use thymus_runtime::{Peer, Problem, converse};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, copy_bidirectional};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::fleet::{Fleet, Server};
use super::summary::Seen;

const CONNECTIONS: usize = 4096;
/// Says that a `CONNECT` is for plain HTTP. Only our preload for Node sends it.
const PLAIN_HEADER: &str = "x-thymus-plain";

/// Whom a request is for.
#[derive(Clone, Copy, PartialEq)]
enum Service {
    Router,
    Gateway,
}

pub struct Relay {
    pub fleet: Fleet,
    /// Where it stands for the router.
    pub models: SocketAddr,
    /// Where it stands for the gateway, which is also the agent's proxy.
    pub tools: SocketAddr,
    pub learns: bool,
    pub seen: Mutex<Seen>,
}

/// One connection of the agent's. It has one connection onward, so a decoy's user can be found.
struct Connection {
    relay: Arc<Relay>,
    peer: Peer,
    /// Whom a request that names no host is for.
    service: Service,
    onward: Mutex<Option<(Authority, SendRequest<Body>)>>,
}

impl Relay {
    pub async fn start(fleet: Fleet, learns: bool) -> Result<Arc<Self>> {
        let listen = || thymus_runtime::open_port((Ipv4Addr::LOCALHOST, 0).into());
        let (models, tools) = (listen()?, listen()?);
        let relay = Arc::new(Self {
            models: models.local_addr()?,
            tools: tools.local_addr()?,
            seen: Mutex::default(),
            fleet,
            learns,
        });
        tokio::spawn(relay.clone().accept(models, Service::Router));
        tokio::spawn(relay.clone().accept(tools, Service::Gateway));
        Ok(relay)
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, service: Service) {
        let places = Arc::new(Semaphore::new(CONNECTIONS));
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                continue;
            };
            // Another user of this machine must not get the use of the token.
            let may_call = |it: &Peer| {
                self.fleet.token.is_none() || thymus_host::is_own_user(it.remote, it.local)
            };
            if let Some(peer) = Peer::of(&socket).ok().filter(may_call) {
                let _ = socket.set_nodelay(true);
                tokio::spawn(
                    self.clone()
                        .serve(socket, peer, service)
                        .map(|()| drop(place)),
                );
            }
        }
    }

    fn serve(
        self: Arc<Self>,
        socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: Peer,
        service: Service,
    ) -> BoxFuture<'static, ()> {
        let connection = Arc::new(Connection {
            relay: self,
            peer,
            service,
            onward: Mutex::default(),
        });
        let app = tower::service_fn(move |request| connection.clone().answer(request).boxed());
        converse(socket, peer, app, CancellationToken::new())
            .map(drop)
            .boxed()
    }

    fn server(&self, service: Service) -> &Server {
        match service {
            Service::Router => &self.fleet.router,
            Service::Gateway => &self.fleet.gateway,
        }
    }

    /// The service that `authority` names, by the relay's address or by its own.
    fn service_at(&self, authority: &Authority) -> Option<Service> {
        let both = [
            (Service::Router, self.models),
            (Service::Gateway, self.tools),
        ];
        let is_named = |(service, own): &(Service, SocketAddr)| {
            let own = own.to_string().parse().map(|own| Server::plain(&own));
            self.server(*service).is_at(authority) || own.is_ok_and(|own| own.is_at(authority))
        };
        both.into_iter().find(is_named).map(|(service, _)| service)
    }
}

fn is_unknown_host<B>(response: &http::Response<B>) -> bool {
    let refusal = response.headers().get(REFUSAL_HEADER);
    refusal.is_some_and(|code| code == "unknown_host")
}

fn to_origin_form<B>(request: &mut Request<B>) {
    let path = request.uri().path_and_query().cloned();
    *request.uri_mut() = path.map(Uri::from).unwrap_or_default();
    request.headers_mut().remove(header::PROXY_AUTHORIZATION);
}

impl Connection {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        let answer = self.pass_on(request.map(Body::new)).await;
        let failed = |error| Problem::new(ErrorCode::Unavailable, format!("thymus run: {error:#}"));
        Ok(answer.unwrap_or_else(|error| failed(error).into_response()))
    }

    async fn pass_on(&self, mut request: Request<Body>) -> Result<Response> {
        let relay = &self.relay;
        let named = request
            .uri()
            .authority()
            .filter(|_| request.version() < Version::HTTP_2);
        let service = named.map_or(Some(self.service), |named| relay.service_at(named));
        let Some(service) = service else {
            return self.through_gateway(request).await;
        };
        let server = relay.server(service);
        if request.method() == Method::CONNECT {
            if server.has_tls() && named.is_some_and(|named| server.is_at(named)) {
                return self.past_gateway(request).await;
            }
            let (relay, peer, upgrade) = (relay.clone(), self.peer, hyper::upgrade::on(request));
            tokio::spawn(async move {
                relay
                    .serve(TokioIo::new(upgrade.await.ok()?), peer, service)
                    .await;
                Some(())
            });
            return Ok(Response::default());
        }
        if Hosts::default()
            .check(&request, |_| named.is_some())
            .is_err()
        {
            let why = "web pages may not call thymus through `thymus run`";
            return Ok(Problem::new(ErrorCode::Forbidden, why).into_response());
        }
        let called = request
            .uri()
            .authority()
            .map(|it| it.as_str().parse())
            .transpose()?;
        let is_model_call = service == Service::Router && request.method() == Method::POST;
        to_origin_form(&mut request);
        self.identify(&mut request)?;
        let headers = request.headers_mut();
        if service == Service::Gateway {
            // The addresses in its answers then lead back here.
            headers.extend(called.map(|called| (header::HOST, called)));
            headers.insert("x-forwarded-proto", HeaderValue::from_static("http"));
        } else {
            headers.insert(header::HOST, server.authority.as_str().parse()?);
            headers.remove(thymus_gateway::RUN_HEADER);
            if let Some(token) = headers
                .remove("x-thymus-token")
                .filter(|_| relay.fleet.token.is_some())
            {
                headers.insert(
                    header::AUTHORIZATION,
                    format!("Bearer {}", token.to_str()?).parse()?,
                );
            }
        }
        let response = self.send(server, request).await?;
        relay.seen.lock().note(&response, is_model_call);
        Ok(response)
    }

    fn identify(&self, request: &mut Request<Body>) -> Result<()> {
        let headers = request.headers_mut();
        headers.remove(header::PROXY_AUTHORIZATION);
        headers.extend(self.relay.fleet.identity()?);
        headers.insert(Peer::RELAY_HEADER, self.peer.to_header().parse()?);
        Ok(())
    }

    async fn through_gateway(&self, mut request: Request<Body>) -> Result<Response> {
        let (relay, uri) = (&self.relay, request.uri().clone());
        if relay.learns && self.is_unknown(&uri).await? {
            return self.past_gateway(request).await;
        }
        let is_plain = request.headers().contains_key(PLAIN_HEADER);
        self.identify(&mut request)?;
        let mut response = self.send(&relay.fleet.gateway, request).await?;
        relay.seen.lock().note(&response, false);
        if is_unknown_host(&response) {
            relay
                .seen
                .lock()
                .note_unknown(origin(&uri, is_plain), relay.learns);
            // Clients show no more of a refused `CONNECT` than this.
            let phrase =
                hyper::ext::ReasonPhrase::from_static(b"Not in thymus's gateway.components");
            response.extensions_mut().insert(phrase);
        }
        Ok(response)
    }

    /// Asks with a `CONNECT` of its own, since a request's body could not be sent twice.
    async fn is_unknown(&self, uri: &Uri) -> Result<bool> {
        let authority = uri
            .authority()
            .context("the request names no host")?
            .as_str();
        let mut probe = Request::connect(authority)
            .header(header::HOST, authority)
            .body(Body::empty())?;
        self.identify(&mut probe)?;
        let mut gateway = self.relay.fleet.gateway.connect().await?;
        Ok(is_unknown_host(&gateway.send_request(probe).await?))
    }

    /// Makes the call from this machine, as the agent could have done itself.
    async fn past_gateway(&self, mut request: Request<Body>) -> Result<Response> {
        let (relay, uri) = (self.relay.clone(), request.uri().clone());
        let authority = uri.authority().context("the request names no host")?;
        let (server, is_own) = (
            Server::plain(authority),
            relay.service_at(authority).is_some(),
        );
        let note = move |is_plain| {
            if !is_own {
                relay.seen.lock().note_unknown(origin(&uri, is_plain), true);
            }
        };
        if request.method() != Method::CONNECT {
            note(false);
            anyhow::ensure!(
                request.uri().scheme_str() == Some("http"),
                "HTTPS needs CONNECT"
            );
            to_origin_form(&mut request);
            return self.send(&server, request).await;
        }
        let mut onward = server.dial().await.inspect_err(|_| note(false))?;
        let upgrade = hyper::upgrade::on(request);
        tokio::spawn(async move {
            let mut agent = BufReader::new(TokioIo::new(upgrade.await.ok()?));
            note(
                agent
                    .fill_buf()
                    .await
                    .ok()?
                    .first()
                    .is_some_and(u8::is_ascii_alphabetic),
            );
            copy_bidirectional(&mut agent, &mut onward).await.ok()
        });
        Ok(Response::default())
    }

    /// Sends `request` as it is, and joins the two connections if it takes them over.
    async fn send(&self, server: &Server, mut request: Request<Body>) -> Result<Response> {
        let upgrade = request.extensions_mut().remove::<OnUpgrade>();
        let is_connect = request.method() == Method::CONNECT;
        *request.version_mut() = Version::HTTP_11;
        let kept = self.onward.lock().take();
        let mut kept = kept
            .filter(|(to, _)| *to == server.authority)
            .map(|(_, it)| it);
        if let Some(sender) = &mut kept
            && sender.ready().await.is_err()
        {
            kept = None;
        }
        let unreachable = || format!("nothing answers at {}", server.authority);
        let mut sender = match kept {
            Some(sender) => sender,
            None => server.connect().await.with_context(unreachable)?,
        };
        let mut response = sender
            .send_request(request)
            .await
            .with_context(unreachable)?;
        let status = response.status();
        let is_taken =
            status == StatusCode::SWITCHING_PROTOCOLS || (is_connect && status.is_success());
        match upgrade.filter(|_| is_taken) {
            Some(agent) => {
                let onward = hyper::upgrade::on(&mut response);
                tokio::spawn(async move {
                    let (agent, onward) = (agent.await.ok()?, onward.await.ok()?);
                    let (mut agent, mut onward) = (TokioIo::new(agent), TokioIo::new(onward));
                    copy_bidirectional(&mut agent, &mut onward).await.ok()
                });
            }
            None => *self.onward.lock() = Some((server.authority.clone(), sender)),
        }
        Ok(response.map(Body::new))
    }
}

fn origin(uri: &Uri, is_plain: bool) -> String {
    let plain = uri.authority().filter(|_| is_plain);
    let plain = plain.and_then(|authority| format!("http://{authority}").parse().ok());
    origin_of(plain.as_ref().unwrap_or(uri))
}
