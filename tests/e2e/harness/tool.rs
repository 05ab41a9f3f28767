//! A scripted tool, over HTTP/1.1 and HTTP/2, which records what it is sent.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU16, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use thymus_testbed::{Certificates, free_port};

use super::{RUNTIME, serve, until};

#[derive(Default)]
struct Shared {
    status: AtomicU16,
    calls: Mutex<Vec<(Instant, Parts)>>,
    body: Mutex<Option<&'static str>>,
    open: AtomicUsize,
}

/// It answers with the request's body, and with each `x-reply-NAME` header as `NAME`. Its status is
/// that in `x-status`, or else the one that was set. A path that ends in `/hang` gets no answer, and
/// one that ends in `/stall` gets no end to it.
pub struct Tool {
    pub url: String,
    shared: Arc<Shared>,
}

impl Tool {
    fn new(url: String) -> (Self, axum::Router) {
        let shared = Arc::new(Shared {
            status: 200.into(),
            ..Shared::default()
        });
        (
            Self {
                url,
                shared: shared.clone(),
            },
            axum::Router::new().fallback(answer).with_state(shared),
        )
    }

    pub fn start() -> Self {
        let port = free_port().unwrap();
        let (tool, routes) = Self::new(format!("http://127.0.0.1:{port}"));
        serve(port, routes);
        tool
    }

    pub fn start_tls(certs: &Certificates) -> Self {
        let chain = vec![CertificateDer::from_pem_file(certs.certificate()).unwrap()];
        let key = PrivateKeyDer::from_pem_file(certs.key()).unwrap();
        let tls = thymus_http::server_tls(chain, key).unwrap();
        let tls = tokio_rustls::TlsAcceptor::from(Arc::new(tls));
        let port = free_port().unwrap();
        let (tool, routes) = Self::new(format!("https://127.0.0.1:{port}"));
        let listener = super::http::listen(port);
        RUNTIME.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (handshake, routes) =
                    (tls.accept(socket), TowerToHyperService::new(routes.clone()));
                tokio::spawn(async move {
                    let socket = TokioIo::new(handshake.await.ok()?);
                    Builder::new(TokioExecutor::new())
                        .serve_connection(socket, routes)
                        .await
                        .ok()
                });
            }
        });
        tool
    }

    /// As an entry of `gateway.components`.
    pub fn component(&self, name: &str) -> Value {
        json!({"name": name, "url": self.url})
    }

    pub fn set_status(&self, status: u16) {
        self.shared.status.store(status, SeqCst);
    }

    /// Makes it answer with this JSON in place of the request's body.
    pub fn set_body(&self, json: &'static str) {
        *self.shared.body.lock().unwrap() = Some(json);
    }

    pub fn times(&self) -> Vec<Instant> {
        self.shared
            .calls
            .lock()
            .unwrap()
            .iter()
            .map(|(at, _)| *at)
            .collect()
    }

    pub fn calls(&self) -> usize {
        self.times().len()
    }

    pub fn last(&self) -> Parts {
        self.shared.calls.lock().unwrap().last().unwrap().1.clone()
    }

    /// Waits until exactly `count` calls hang or stall.
    #[track_caller]
    pub fn until_open(&self, count: usize) {
        until(&format!("{count} open calls"), || {
            self.shared.open.load(SeqCst) == count
        });
    }
}

async fn hang<T>(shared: Arc<Shared>) -> T {
    struct Open(Arc<Shared>);
    impl Drop for Open {
        fn drop(&mut self) {
            self.0.open.fetch_sub(1, SeqCst);
        }
    }
    shared.open.fetch_add(1, SeqCst);
    let _open = Open(shared);
    std::future::pending().await
}

async fn answer(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    shared
        .calls
        .lock()
        .unwrap()
        .push((Instant::now(), head.clone()));
    let asked = head
        .headers
        .get("x-status")
        .map(|status| status.to_str().unwrap().parse().unwrap());
    let status = StatusCode::from_u16(asked.unwrap_or(shared.status.load(SeqCst))).unwrap();
    let body: Bytes = axum::body::to_bytes(body, usize::MAX)
        .await
        .unwrap_or_default();
    let body = shared.body.lock().unwrap().map_or(body, Bytes::from);
    let body = match head.uri.path().rsplit('/').next() {
        Some("hang") => hang(shared).await,
        Some("stall") => Body::from_stream(
            stream::iter([std::io::Result::Ok(body)]).chain(stream::once(hang(shared))),
        ),
        _ => Body::from(body),
    };
    let mut response = (status, body).into_response();
    for (name, value) in &head.headers {
        if let Some(name) = name.as_str().strip_prefix("x-reply-") {
            response
                .headers_mut()
                .append(HeaderName::try_from(name).unwrap(), value.clone());
        }
    }
    response
}
