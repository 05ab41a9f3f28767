//! What a service is handed when it starts, and how it opens its ports.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::ServingStatus;

use crate::auth::{Auth, AuthConfig};
use crate::cores::Cores;
use crate::tls::Tls;
use crate::{App, Health, Lifecycle, TlsConfig, is_grpc, listener};

/// What all services in one process share.
#[derive(Clone)]
pub struct Runtime {
    /// Supervises the services' tasks.
    pub lifecycle: Lifecycle,
    /// Authenticates the services' callers.
    pub auth: Auth,
    tls: Option<Tls>,
    cores: Cores,
}

/// A service's two ports, bound but not yet served.
pub struct Ports {
    runtime: Runtime,
    health: Health,
    api: TcpListener,
    probes: TcpListener,
}

impl Runtime {
    /// Reads the tokens and the certificate.
    pub fn start(lifecycle: Lifecycle, auth: &AuthConfig, tls: Option<&TlsConfig>) -> Result<Self> {
        let auth = Auth::start(auth, &lifecycle)?;
        let tls = tls.map(|tls| tls.start(&lifecycle)).transpose()?;
        Ok(Self {
            lifecycle,
            auth,
            tls,
            cores: Cores::start()?,
        })
    }

    /// Binds `address`, which the config key `key` set, and the next port up for `health`.
    pub fn bind(&self, key: &str, address: SocketAddr, health: &Health) -> Result<Ports> {
        Ok(Ports {
            runtime: self.clone(),
            health: health.clone(),
            api: self.listen(key, address)?,
            probes: listen(key, SocketAddr::new(address.ip(), address.port() + 1))?,
        })
    }

    /// Binds `address` alone.
    pub fn listen(&self, key: &str, address: SocketAddr) -> Result<TcpListener> {
        check_address(key, address, self.auth.has_tokens())?;
        listen(key, address)
    }

    /// Whether the services' ports speak TLS.
    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// The URL of a service that listens on `address`.
    pub fn url(&self, address: SocketAddr) -> String {
        format!(
            "{}://{address}",
            if self.has_tls() { "https" } else { "http" }
        )
    }
}

/// Fails if a service may not listen on `address`, which the config key `key` set.
pub fn check_address(key: &str, address: SocketAddr, has_tokens: bool) -> Result<()> {
    ensure!(
        address.ip().is_loopback() || has_tokens,
        "{key} is {address}, which other machines can reach, and there are no tokens; set auth.tokens_file, or listen on 127.0.0.1"
    );
    ensure!(
        (1..u16::MAX).contains(&address.port()),
        "{key} needs a port from 1 to 65534, since the next one serves health"
    );
    Ok(())
}

fn listen(key: &str, address: SocketAddr) -> Result<TcpListener> {
    open_port(address)
        .with_context(|| format!("cannot listen on {address}; free the port or change {key}"))
}

/// Listens on `address`, with a long backlog.
pub fn open_port(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()?
    } else {
        TcpSocket::new_v6()?
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // The default of 128 drops connections when a fleet connects at once.
    socket.listen(4096)
}

async fn refuse_web_pages(State(auth): State<Auth>, request: Request, next: Next) -> Response {
    match auth.check_site(&request, |_| false) {
        Ok(()) => next.run(request).await,
        Err(problem) if is_grpc(request.headers()) => tonic::Status::from(problem).into_http(),
        Err(problem) => problem.into_response(),
    }
}

impl Ports {
    /// Serves `http` and `grpc`, whose service is called `grpc_name`, with gRPC health and
    /// reflection beside them, and the health routes on the next port.
    pub fn serve(self, http: Router, grpc: Routes, grpc_name: &'static str) -> Result<()> {
        let auth = self.runtime.auth.clone();
        self.serve_behind(http, grpc, grpc_name, |routes| {
            routes.layer(from_fn_with_state(auth, refuse_web_pages))
        })
    }

    /// Like `serve`, with `front` wrapped around the routes. `front` must refuse web pages itself,
    /// as [`Auth::check_site`] does.
    pub fn serve_behind<A: App>(
        self,
        http: Router,
        grpc: Routes,
        grpc_name: &'static str,
        front: impl FnOnce(Router) -> A,
    ) -> Result<()> {
        let Runtime {
            lifecycle,
            tls,
            cores,
            auth,
        } = self.runtime;
        let health = self.health;
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(thymus_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .with_service_name(grpc_name)
                .with_service_name("grpc.health.v1.Health")
        };
        let (reporter, grpc_health) = tonic_health::server::health_reporter();
        let grpc = grpc
            .add_service(grpc_health)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        let app = front(
            http.merge(grpc.into_axum_router().reset_fallback())
                .with_state(()),
        );

        let (stop, grace, watched) = (
            lifecycle.stopping().clone(),
            lifecycle.grace(),
            health.clone(),
        );
        lifecycle.background("gRPC health", async move {
            loop {
                for (status, until_ready) in [
                    (ServingStatus::NotServing, true),
                    (ServingStatus::Serving, false),
                ] {
                    reporter.set_service_status("", status).await;
                    reporter.set_service_status(grpc_name, status).await;
                    watched.until(until_ready).await;
                }
            }
        });
        let health_routes = health
            .routes()
            .layer(from_fn_with_state(auth, refuse_web_pages));
        // Probes and scrapes are still answered while the service drains.
        lifecycle.background("health listener", async move {
            listener::serve(
                self.probes,
                health_routes,
                None,
                Cores::here(),
                CancellationToken::new(),
                grace,
            )
            .await;
            Ok(())
        });
        let stopping = stop.clone();
        lifecycle.worker("listener", async move {
            let unready = async {
                stopping.cancelled().await;
                health.gate("shutdown", "the service is stopping");
            };
            tokio::join!(
                unready,
                listener::serve(self.api, app, tls, cores, stop, grace)
            );
            Ok(())
        });
        Ok(())
    }
}
