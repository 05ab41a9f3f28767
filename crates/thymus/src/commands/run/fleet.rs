//! Finds the router and the gateway, and calls them in the agent's name.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use axum::body::{Body, Bytes};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use reqwest::Url;
use thymus_api::Refusal;
use thymus_api::fleet::ShowSession;
use thymus_core::AgentName;
use thymus_gateway::{RUN_HEADER, RunReport};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::api::Api;
use crate::cli::Options;
use crate::config::Config;
use crate::exit::wrong_call;
use crate::services::Service;
use crate::token;

const MAX_WAIT: Duration = Duration::from_secs(10);
const ANSWER_BYTES: usize = 1 << 20;

/// A server that the relay connects to.
#[derive(Clone)]
pub struct Server {
    pub authority: Authority,
    port: u16,
    tls: Option<TlsConnector>,
}

impl Server {
    pub fn plain(authority: &Authority) -> Self {
        Self {
            port: authority.port_u16().unwrap_or(80),
            authority: authority.clone(),
            tls: None,
        }
    }

    fn at(url: &Url) -> Result<Self> {
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "it must begin with http:// or https://"
        );
        let (host, port) = (
            url.host_str().unwrap_or_default(),
            url.port_or_known_default(),
        );
        let authority = format!("{host}:{}", port.unwrap_or_default()).parse()?;
        let tls = (url.scheme() == "https").then(|| thymus_http::client_tls(Some(Vec::new())));
        Ok(Self {
            tls: tls.transpose()?.map(|tls| Arc::new(tls).into()),
            ..Self::plain(&authority)
        })
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    fn host(&self) -> &str {
        self.authority.host().trim_matches(['[', ']'])
    }

    /// Whether a call to `authority` is for it. This machine has several names.
    pub fn is_at(&self, authority: &Authority) -> bool {
        let other = Self::plain(authority);
        let is_here = |it: &Self| ["localhost", "127.0.0.1", "::1"].contains(&it.host());
        other.port == self.port
            && (other.host().eq_ignore_ascii_case(self.host())
                || (is_here(self) && is_here(&other)))
    }

    pub async fn dial(&self) -> Result<TcpStream> {
        let socket = timeout(MAX_WAIT, TcpStream::connect((self.host(), self.port))).await??;
        socket.set_nodelay(true)?;
        Ok(socket)
    }

    /// A connection that sends each request's address in the form in which it is given.
    pub async fn connect(&self) -> Result<SendRequest<Body>> {
        async fn begin(
            socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        ) -> Result<SendRequest<Body>> {
            let (sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
            tokio::spawn(connection.with_upgrades());
            Ok(sender)
        }
        let socket = self.dial().await?;
        let Some(tls) = &self.tls else {
            return begin(socket).await;
        };
        let handshake = tls.connect(self.host().to_owned().try_into()?, socket);
        begin(timeout(MAX_WAIT, handshake).await??).await
    }
}

pub struct Fleet {
    pub router: Server,
    pub gateway: Server,
    /// The token as it was at the start.
    pub token: Option<String>,
    identity: HeaderMap,
    run: String,
}

/// The services' URLs as the console at `THYMUS_URL` knows them, or else as the config has them.
async fn usual_urls(options: &Options) -> Result<[Url; 2]> {
    let Some(console) = std::env::var("THYMUS_URL").ok() else {
        let config = Config::load_for_client(options)?;
        let url = |service: Service| service.local_url(&config).parse();
        return Ok([url(Service::Router)?, url(Service::Gateway)?]);
    };
    let session = Api::of(Service::Console, options)?
        .call(&ShowSession {})
        .await;
    let session = session.context("THYMUS_URL must lead to a console")?;
    let console = Url::parse(&console)?;
    Ok([session.router_url, session.gateway_url].map(|mut url| {
        // The console's loopback is not ours.
        if thymus_http::is_loopback(&url) && !thymus_http::is_loopback(&console) {
            let _ = url.set_host(console.host_str());
        }
        url
    }))
}

impl Fleet {
    pub async fn find(options: &Options, agent: &AgentName) -> Result<Self> {
        let given = |name: &str| {
            let url = std::env::var(name)
                .ok()
                .map(|url| Server::at(&url.parse()?));
            url.transpose()
                .with_context(|| name.to_owned())
                .map_err(wrong_call)
        };
        let (router, gateway) = match (given("THYMUS_ROUTER_URL")?, given("THYMUS_GATEWAY_URL")?) {
            (Some(router), Some(gateway)) => (router, gateway),
            (router, gateway) => {
                let [usual_router, usual_gateway] = usual_urls(options).await?;
                let or = |given: Option<_>, usual| given.map_or_else(|| Server::at(usual), Ok);
                (or(router, &usual_router)?, or(gateway, &usual_gateway)?)
            }
        };
        let token = token::given()?;
        let run = format!("{:032x}", fastrand::u128(..));
        let mut identity = HeaderMap::new();
        identity.insert("x-thymus-agent", HeaderValue::from_bytes(agent.as_bytes())?);
        identity.insert(RUN_HEADER, run.parse()?);
        Ok(Self {
            router,
            gateway,
            token,
            identity,
            run,
        })
    }

    /// The headers that tell the gateway whose call it is, and of which run. A token's file is read
    /// each time, since it is renewed while the agent runs.
    pub fn identity(&self) -> Result<HeaderMap> {
        let mut identity = self.identity.clone();
        if let Some(token) = token::given()? {
            identity.insert("x-thymus-token", token.parse()?);
        }
        Ok(identity)
    }

    async fn ask_gateway(&self, method: Method, route: &str) -> Result<(StatusCode, Bytes)> {
        let request = Request::builder()
            .method(method)
            .uri(format!("/_thymus/v1/{route}"));
        let mut request = request
            .header(header::HOST, self.gateway.authority.as_str())
            .body(Body::empty())?;
        request.headers_mut().extend(self.identity()?);
        let exchange = async {
            let response = self.gateway.connect().await?.send_request(request).await?;
            let status = response.status();
            Ok((
                status,
                axum::body::to_bytes(Body::new(response.into_body()), ANSWER_BYTES).await?,
            ))
        };
        timeout(MAX_WAIT, exchange).await?
    }

    /// The gateway's authority in PEM, if it has one. It fails unless the gateway lets the agent in.
    pub async fn authority(&self) -> Result<Option<Bytes>> {
        let (status, body) = self
            .ask_gateway(Method::GET, "authority")
            .await
            .with_context(|| {
                format!(
                    "no gateway answers at {}; start `thymus dev`, or set THYMUS_URL, or set \
                 THYMUS_GATEWAY_URL and THYMUS_ROUTER_URL",
                    self.gateway.authority
                )
            })?;
        let why = || Refusal::read(&body).message;
        match status.as_u16() {
            200 => Ok(Some(body)),
            404 => {
                eprintln!(
                    "thymus: the gateway has no gateway.authority, so it will refuse HTTPS calls"
                );
                Ok(None)
            }
            401 | 403 => Err(wrong_call(anyhow!("{}. {}", why(), token::WHERE_FROM))),
            _ => Err(anyhow!("the gateway answered {status}: {}", why())),
        }
    }

    /// What one of the gateway's replicas has counted of this run.
    pub async fn report(&self) -> Result<RunReport> {
        let (_, body) = self
            .ask_gateway(Method::DELETE, &format!("runs/{}", self.run))
            .await?;
        Ok(serde_json::from_slice(&body)?)
    }
}
