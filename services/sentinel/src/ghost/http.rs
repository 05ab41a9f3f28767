//! The decoy HTTP API.

use std::convert::Infallible;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::{Request, StatusCode, header};
use hyper::body::Incoming;
use serde_json::json;
use thymus_decoys::test_key;
use thymus_messages::Sensor;
use thymus_service::auth::Right;
use thymus_tripwire::Screened;
use tokio::net::TcpStream;

use super::Guest;

pub(super) async fn converse(guest: Arc<Guest>, socket: TcpStream) -> Option<()> {
    let peer = guest.peer;
    let app = tower::service_fn(move |request| answer(guest.clone(), request));
    thymus_service::converse(socket, peer, app, Default::default()).await
}

/// The same for any request, with no sign of who answers.
async fn answer(guest: Arc<Guest>, request: Request<Incoming>) -> Result<Response, Infallible> {
    let (tripwire, (head, body)) = (guest.sentinel.tripwire(), request.into_parts());
    let mut clues = tripwire.search_head(&head.uri, &head.headers);
    if clues.is_empty() {
        let mut body = Screened::new(body);
        body.read_ahead().await;
        clues = tripwire.search_ahead(&head.headers, &body).0;
    }
    // Only a header counts, since a link or a page can make a browser send any URL or form.
    let has_credential = head
        .headers
        .keys()
        .any(|name| test_key::is_credential(name.as_ref()));
    let caller = guest
        .sentinel
        .settings
        .auth
        .check(&head.headers, Right::View);
    let suspect = tripwire.sender(&head.headers, &head.extensions, caller.as_ref());
    guest
        .record(Sensor::GhostHttp, clues, has_credential, suspect)
        .await;
    let message = if has_credential {
        "Invalid credentials"
    } else {
        "Authentication required"
    };
    let headers = [
        (header::WWW_AUTHENTICATE, "Bearer"),
        (header::CONNECTION, "close"),
    ];
    Ok((
        StatusCode::UNAUTHORIZED,
        headers,
        axum::Json(json!({"message": message})),
    )
        .into_response())
}
