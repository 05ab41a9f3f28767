//! One component's connections.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context as _, Result};
use http::{Request, Response, Version, header};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{self, Error};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::ClientConfig;
use thymus_http::PerRuntime;

use crate::{Body, ComponentConfig};

/// Shorter than servers keep an idle connection, so that a call is not sent on one that is being closed.
const POOL_IDLE: Duration = Duration::from_secs(4);

type Client = legacy::Client<HttpsConnector<HttpConnector>, Body>;

pub(crate) struct Clients {
    any: Client,
    http2: Client,
    /// It speaks HTTP/1.1, and opens a connection for each call.
    unpooled: Client,
    /// Whether `any` has had an answer since a new connection last broke, and so may have pooled one.
    may_have_pooled: AtomicBool,
}

impl Clients {
    pub fn per_runtime(config: &ComponentConfig) -> Result<PerRuntime<Self>> {
        let (tls, connect_timeout) = (tls(config)?, config.connect_timeout);
        Ok(PerRuntime::new(
            Self::new(&tls, connect_timeout),
            move || Some(Self::new(&tls, connect_timeout)),
        ))
    }

    fn new(tls: &ClientConfig, connect_timeout: Duration) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        tcp.set_connect_timeout(Some(connect_timeout));
        let connector = || {
            HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_or_http()
        };
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE)
            .http2_adaptive_window(true)
            .http1_max_buf_size(128 << 10);
        Self {
            any: builder.build(
                connector()
                    .enable_all_versions()
                    .wrap_connector(tcp.clone()),
            ),
            unpooled: builder
                .clone()
                .pool_max_idle_per_host(0)
                .build(connector().enable_http1().wrap_connector(tcp.clone())),
            http2: builder
                .http2_only(true)
                .build(connector().enable_http2().wrap_connector(tcp)),
            may_have_pooled: AtomicBool::new(false),
        }
    }

    /// Sends `request` in its own version. A safe one that breaks on what may be a pooled connection
    /// is sent once more, on a new connection.
    pub async fn send(&self, request: Request<Body>) -> Result<Response<Incoming>, Error> {
        if request.headers().contains_key(header::UPGRADE) {
            return self.unpooled.request(request).await;
        }
        let is_http2 = request.version() == Version::HTTP_2;
        let pooled = if is_http2 { &self.http2 } else { &self.any };
        let may_have_pooled = self.may_have_pooled.load(Relaxed);
        let (head, body) = request.into_parts();
        let is_repeatable = may_have_pooled && head.method.is_safe() && body.is_end_stream();
        let repeat = is_repeatable.then(|| head.clone());
        let answer = pooled.request(Request::from_parts(head, body)).await;
        match (answer, repeat) {
            (Err(error), Some(head)) if !error.is_connect() => {
                // HTTP/2 has one connection, which has left the pool by now.
                let fresh = if is_http2 { pooled } else { &self.unpooled };
                let again = fresh.request(Request::from_parts(head, Body::default()));
                again
                    .await
                    .inspect_err(|_| self.may_have_pooled.store(false, Relaxed))
            }
            (answer, _) => answer.inspect(|_| self.may_have_pooled.store(true, Relaxed)),
        }
    }
}

fn tls(config: &ComponentConfig) -> Result<ClientConfig> {
    if config.urls().all(|url| url.scheme() == "http") {
        return Ok(thymus_http::client_tls(None)?);
    }
    let roots = match &config.ca_file {
        Some(path) => thymus_http::read_certificates("ca_file", path)?,
        None => Vec::new(),
    };
    thymus_http::client_tls(Some(roots))
        .context("cannot set up TLS; install the system's CA certificates, or set ca_file")
}
