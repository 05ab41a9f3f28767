//! Serves HTTP/1.1, HTTP/2 and gRPC on one port.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::util::MapRequest;

use crate::cores::Cores;
use crate::tls::Tls;

const CONNECTIONS: u32 = 10_000;
const STREAMS_PER_CONNECTION: u32 = 1024;
const HEADER_BYTES: usize = 64 << 10;
/// The time limit for a connection's first byte and its TLS handshake.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than clients and load balancers keep an idle connection, so that they close it first.
const IDLE: Duration = Duration::from_secs(120);
/// Left to itself, Linux queues megabytes for a connection and takes more only once a third of them
/// has been read, so a slow reader would look like one that has stopped.
#[cfg(target_os = "linux")]
const UNSENT_BYTES: u32 = 128 << 10;

/// The two ends of a connection. Every request has it as an extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    /// The caller's address.
    pub remote: SocketAddr,
    /// This server's address.
    pub local: SocketAddr,
}

impl Peer {
    /// The header in which a relay on this host names its own caller's connection.
    pub const RELAY_HEADER: &str = "x-thymus-relayed-for";

    /// The value of [`Self::RELAY_HEADER`] for this connection.
    pub fn to_header(self) -> String {
        format!("{} {}", self.remote, self.local)
    }

    /// The connection that a request claims to have been relayed for.
    pub fn relayed_for(headers: &http::HeaderMap) -> Option<Self> {
        let (remote, local) = headers
            .get(Self::RELAY_HEADER)?
            .to_str()
            .ok()?
            .split_once(' ')?;
        Some(Self {
            remote: remote.parse().ok()?,
            local: local.parse().ok()?,
        })
    }

    /// The addresses of `socket`. It fails if the caller has already disconnected.
    pub fn of(socket: &TcpStream) -> std::io::Result<Self> {
        let plain = |at: SocketAddr| SocketAddr::new(at.ip().to_canonical(), at.port());
        Ok(Self {
            remote: plain(socket.peer_addr()?),
            local: plain(socket.local_addr()?),
        })
    }
}

/// The extension of a request that may take its connection over, as `CONNECT` does. For as long as it
/// is kept, the connection counts as open, and a shutdown waits for it.
#[derive(Clone)]
pub struct Upgrading {
    /// Cancelled when the service begins to stop.
    pub stop: CancellationToken,
    _open: mpsc::Sender<()>,
}

/// What answers the requests on a port.
pub trait App:
    tower::Service<http::Request<Incoming>, Response = Response, Error = Infallible, Future: Send>
    + Clone
    + Send
    + 'static
{
}

impl<S> App for S where
    S: tower::Service<
            http::Request<Incoming>,
            Response = Response,
            Error = Infallible,
            Future: Send,
        > + Clone
        + Send
        + 'static
{
}

/// Serves until `stop`, then waits up to `grace` for the calls in flight, and a little longer so
/// that the errors of those that are cut then still reach their callers.
pub(crate) async fn serve(
    listener: TcpListener,
    app: impl App,
    tls: Option<Tls>,
    cores: Cores,
    stop: CancellationToken,
    grace: Duration,
) {
    let open = Arc::new(Semaphore::new(CONNECTIONS as usize));
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let socket = match accepted {
            Ok((socket, _)) => socket.into_std(),
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let Ok(place) = open.clone().try_acquire_owned() else {
            continue;
        };
        // A token of its own spares every poll a lock that all connections would share.
        let connection = greet(socket, app.clone(), tls.clone(), stop.child_token());
        cores.spawn(async move {
            connection.await;
            drop(place);
        });
    }
    drop(listener);
    let _ = timeout(grace + grace / 12, open.acquire_many(CONNECTIONS)).await;
}

async fn greet(
    socket: std::io::Result<std::net::TcpStream>,
    app: impl App,
    tls: Option<Tls>,
    stop: CancellationToken,
) -> Option<()> {
    // From here on, the runtime that this runs on is the one that watches the socket.
    let socket = socket.and_then(TcpStream::from_std).ok()?;
    socket.set_nodelay(true).ok()?;
    // A kernel that lacks the option serves all the same.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&socket).set_tcp_notsent_lowat(UNSENT_BYTES);
    let peer = Peer::of(&socket).ok()?;
    stop.run_until_cancelled(timeout(HANDSHAKE_TIMEOUT, socket.peek(&mut [0])))
        .await?
        .ok()?
        .ok()?;
    match tls {
        None => converse(socket, peer, app, stop).await,
        Some(tls) => {
            let handshake = Box::pin(TlsAcceptor::from(tls.load_full()).accept(socket));
            let secured = Box::new(timeout(HANDSHAKE_TIMEOUT, handshake).await.ok()?.ok()?);
            converse(secured, peer, app, stop).await
        }
    }
}

/// Serves one connection until it ends, or until `stop` and the end of its calls.
pub async fn converse<S>(
    socket: S,
    peer: Peer,
    app: impl App,
    stop: CancellationToken,
) -> Option<()>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let (open, mut closed) = mpsc::channel(1);
    let ended = serve_requests(socket, peer, app, Upgrading { stop, _open: open }).await;
    closed.recv().await;
    ended
}

async fn serve_requests<S>(socket: S, peer: Peer, app: impl App, upgrading: Upgrading) -> Option<()>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let stop = upgrading.stop.clone();
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE)
        .max_buf_size(HEADER_BYTES);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE)
        .max_header_list_size(HEADER_BYTES as u32)
        .max_concurrent_streams(STREAMS_PER_CONNECTION);
    let upgrading = Arc::new(upgrading);
    let app = MapRequest::new(app, move |mut request: http::Request<Incoming>| {
        request.extensions_mut().insert(peer);
        if request.extensions().get::<OnUpgrade>().is_some() {
            request
                .extensions_mut()
                .insert(Upgrading::clone(&upgrading));
        }
        request
    });
    let mut connection = pin!(
        builder.serve_connection_with_upgrades(TokioIo::new(socket), TowerToHyperService::new(app))
    );
    if let Some(ended) = stop.run_until_cancelled(connection.as_mut()).await {
        return ended.ok();
    }
    connection.as_mut().graceful_shutdown();
    connection.await.ok()
}
