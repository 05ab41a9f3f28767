//! Models that nginx cannot play.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use axum::body::{Body, Bytes};
use futures_util::{StreamExt, stream};
use serde_json::json;

/// Writes one word of each answer, and then nothing.
pub fn stalling() -> SocketAddr {
    let answer = |_: Bytes| async {
        let choice = json!({"index": 0, "delta": {"content": "First"}});
        let event = json!({"id": "1", "object": "chat.completion.chunk", "choices": [choice]});
        let first = std::io::Result::Ok(format!("data: {event}\n\n"));
        let body = Body::from_stream(stream::iter([first]).chain(stream::pending()));
        let headers = [
            ("content-type", "text/event-stream"),
            ("x-accel-buffering", "no"),
        ];
        (headers, body)
    };
    serve(axum::Router::new().fallback(answer))
}

/// Answers any number of calls at once, each after `time`.
pub fn slow(time: Duration) -> SocketAddr {
    let answer = move |_: Bytes| async move {
        tokio::time::sleep(time).await;
        axum::Json(crate::answer())
    };
    serve(axum::Router::new().fallback(answer))
}

fn serve(routes: axum::Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(listener, routes).await
        })
    });
    address
}
