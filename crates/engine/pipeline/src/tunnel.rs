//! A blind `CONNECT`, for components that opt in. Only the connecting is judged, since the rest cannot be seen.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::{Request, Response};
use hyper_util::rt::TokioIo;
use thymus_breaker::Outcome;
use thymus_core::SeededRng;
use thymus_faults::{Denial, Faults};
use thymus_http::ConnectFailure;
use tokio::io::{AsyncRead, AsyncWrite, copy_bidirectional_with_sizes};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};
use tokio_util::io::InspectReader;

use crate::guard::CallPermit;
use crate::{Body, Component, Refusal, inject};

const BUFFER_BYTES: usize = 16 << 10;

/// Connects to `component`, and carries bytes both ways once the response is sent,
/// until `cut` ends.
pub async fn open<B>(
    component: &Arc<Component>,
    request: Request<B>,
    agent: Option<&Arc<str>>,
    faults: &Faults,
    cut: impl Future + Send + 'static,
) -> Result<Response<Body>, Refusal> {
    let config = &component.config;
    if !config.tunnel {
        return Err(Refusal::NoTunnel(config.name.clone()));
    }
    let mut pass = CallPermit::take(component.clone(), None, agent).await?;
    let pick = || {
        inject::pick(
            faults,
            &config.name,
            component.backup().as_deref(),
            agent.map(|name| &**name),
            SeededRng::new(0),
            request.headers(),
        )
    };
    let hit = faults.covers(&config.name).then(pick).flatten();
    let upgrade = hyper::upgrade::on(request);
    if let Some(hit) = hit
        && let Some(denial) = timeout(config.connect_timeout, hit.strike())
            .await
            .unwrap_or(Some(Denial::Closed))
    {
        let refusal = inject::refusal(hit.run().clone(), denial);
        pass.settle(refusal.outcome());
        return Err(refusal);
    }
    let (endpoint, began) = (component.endpoint()?, Instant::now());
    let address = (endpoint.host().trim_matches(['[', ']']), endpoint.port);
    let connected = timeout(config.connect_timeout, TcpStream::connect(address)).await;
    let connected = connected
        .unwrap_or_else(|elapsed| Err(elapsed.into()))
        .inspect_err(|_| faults.note_real_failure(&config.name));
    pass.took = began.elapsed();
    pass.settle(if connected.is_ok() {
        Outcome::Success
    } else {
        Outcome::Unreachable
    });
    let server = connected.map_err(|error| ConnectFailure::of(&error))?;
    let _ = server.set_nodelay(true);
    tokio::spawn(async move {
        if let Ok(caller) = upgrade.await {
            tokio::select! {
                biased;
                _ = cut => {}
                () = carry(TokioIo::new(caller), server, pass.component.config.idle_timeout) => {}
            }
        }
        drop(pass);
    });
    Ok(Response::new(Body::default()))
}

/// Ends when both sides have, when one fails, or after a whole spell of `idle` with no byte.
async fn carry(caller: impl AsyncRead + AsyncWrite + Unpin, server: TcpStream, idle: Duration) {
    let moved = AtomicBool::new(true);
    let note = |_: &[u8]| moved.store(true, Relaxed);
    let mut caller = InspectReader::new(caller, note);
    let mut server = InspectReader::new(server, note);
    let silence = async {
        while moved.swap(false, Relaxed) {
            tokio::time::sleep(idle).await;
        }
    };
    tokio::select! {
        _ = copy_bidirectional_with_sizes(&mut caller, &mut server, BUFFER_BYTES, BUFFER_BYTES) => {}
        () = silence => {}
    }
}
