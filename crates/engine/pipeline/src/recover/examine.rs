//! Decides whether a response is a failure, and extracts the error's text. It reads as little of
//! the body as it can, and puts that back.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::request::Parts;
use http::{Method, Response, header};
use http_body::{Body as _, Frame};
use http_body_util::BodyExt;
use serde_json::Value;
use thymus_breaker::Outcome;
use thymus_faults::EXPERIMENT_HEADER;
use thymus_http::{ConnectFailure, EventParser, Framing};
use thymus_playbook::wording;
use tower::BoxError;

use super::call_traits::is_for_agent;
use super::grpc;
use super::keep::Kept;
use crate::judge::{self, Judge, MOST_BYTES};
use crate::{Body, REFUSAL_HEADER, Refusal, Target, is_grpc};

/// How much of an error's body is read, and how long to wait for it.
const ERROR_BYTES: usize = 8 << 10;
const ERROR_TIME: Duration = Duration::from_secs(1);

/// A failed attempt.
#[derive(Default)]
pub(super) struct FailedAttempt {
    pub status: u16,
    pub error: String,
    pub retry_after: Option<Duration>,
    pub never_left: bool,
    pub experiment: Option<String>,
}

/// Returns no failure for a success, or for a refusal that has nothing to do with the component.
pub(super) async fn examine(
    answer: Result<Response<Body>, Refusal>,
    asked: &Parts,
    target: &Target,
    kept: &Kept,
) -> (Result<Response<Body>, Refusal>, Option<FailedAttempt>) {
    let response = match answer {
        Ok(response) => response,
        Err(refusal) => {
            let failure = of_refusal(&refusal);
            return (Err(refusal), failure);
        }
    };
    if is_grpc(response.headers()) && response.status().is_success() {
        let max_wait = kept.is_complete().then(|| target.timeout());
        let (response, failure) = Box::pin(look_into_grpc(response, max_wait)).await;
        return (Ok(response), failure);
    }
    let is_error =
        response.status().as_u16() >= 400 && !response.headers().contains_key(REFUSAL_HEADER);
    let is_rpc = || {
        asked.method == Method::POST
            && (kept.is_rpc() || is_for_agent(target.rest.split('?').next().unwrap_or_default()))
    };
    if !(is_error || (response.status().is_success() && is_rpc())) {
        return (Ok(response), None);
    }
    let (response, failure) = Box::pin(look_into(response, target.timeout())).await;
    (Ok(response), failure)
}

/// Whether no byte of the call reached its component.
pub fn never_left(refusal: &Refusal) -> bool {
    of_refusal(refusal).is_some_and(|failure| failure.never_left)
}

fn of_refusal(refusal: &Refusal) -> Option<FailedAttempt> {
    let (error, never_left, retry_after) = match refusal {
        Refusal::Injected(run, like) => {
            return Some(FailedAttempt {
                experiment: Some(run.to_string()),
                ..of_refusal(like)?
            });
        }
        Refusal::Open(refused) => (wording::BREAKER_OPEN, true, Some(refused.retry_after)),
        Refusal::Unreachable(failure, _) => {
            let error = match failure {
                ConnectFailure::Refused => wording::REFUSED,
                ConnectFailure::TimedOut => wording::CONNECT_TIMED_OUT,
                ConnectFailure::Untrusted => wording::UNTRUSTED,
                ConnectFailure::Handshake => wording::NO_HANDSHAKE,
                ConnectFailure::Other => wording::NO_HOST,
            };
            (error, true, None)
        }
        Refusal::Broken => (wording::RESET, false, None),
        Refusal::Timeout(_) => (wording::TIMED_OUT, false, None),
        _ => return None,
    };
    Some(FailedAttempt {
        status: refusal.status(),
        error: error.to_owned(),
        retry_after,
        never_left,
        experiment: None,
    })
}

async fn look_into(
    response: Response<Body>,
    max_wait: Duration,
) -> (Response<Body>, Option<FailedAttempt>) {
    let (head, body) = response.into_parts();
    let status = head.status;
    let mut held = Held {
        pieces: VecDeque::new(),
        rest: Some(body),
    };
    let text = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok());
    let plain = |bytes: Vec<u8>| {
        if text(header::CONTENT_ENCODING.as_str()) == Some("gzip") {
            judge::unzipped(&bytes)
        } else {
            bytes
        }
    };
    let error = if status.is_success() {
        let mut judge = Judge::new(&Method::POST, status, &head.headers, true);
        let is_stream = judge.is_stream();
        let parser = || EventParser::new(Framing::ServerSentEvents);
        let has_event = |bytes: &[u8]| is_stream && parser().events(bytes).next().is_some();
        let is_enough = |bytes: &[u8]| bytes.len() > MOST_BYTES || has_event(bytes);
        let bytes = if matches!(judge, Judge::Opaque) {
            Vec::new()
        } else {
            held.read(max_wait, is_enough).await
        };
        judge.see(&Frame::data(Bytes::copy_from_slice(&bytes)));
        match if held.rest.is_none() {
            Some(judge.at_end())
        } else {
            judge.so_far()
        } {
            Some(Outcome::Failure { .. }) if is_stream => {
                let last = parser().events(&bytes).last().unwrap_or_default();
                Some(complaint(&last.data))
            }
            Some(Outcome::Failure { .. }) => Some(complaint(&plain(bytes))),
            _ => (held.is_broken() && !has_event(&bytes)).then(|| wording::RESET.to_owned()),
        }
    } else {
        let bytes = plain(
            held.read(ERROR_TIME, |bytes| bytes.len() >= ERROR_BYTES)
                .await,
        );
        let body = String::from_utf8_lossy(&bytes[..bytes.len().min(ERROR_BYTES)]);
        let line = format!(
            "HTTP {} {}",
            status.as_str(),
            status.canonical_reason().unwrap_or_default()
        );
        // An experiment's note about itself is not part of the failure that it simulates.
        Some(
            if body.trim().is_empty() || text(EXPERIMENT_HEADER).is_some() {
                line
            } else {
                format!("{line}: {body}")
            },
        )
    };
    let failure = error.map(|error| FailedAttempt {
        status: status.as_u16(),
        error,
        retry_after: thymus_http::retry_after(&head.headers, SystemTime::now()),
        never_left: false,
        experiment: text(EXPERIMENT_HEADER).map(str::to_owned),
    });
    (Response::from_parts(head, held.boxed_unsync()), failure)
}

/// A gRPC call has failed if its status comes before any message. That may be in its trailers, for
/// which only a call with a `max_wait` is held.
async fn look_into_grpc(
    response: Response<Body>,
    max_wait: Option<Duration>,
) -> (Response<Body>, Option<FailedAttempt>) {
    let (head, body) = response.into_parts();
    let mut held = Held {
        pieces: VecDeque::new(),
        rest: Some(body),
    };
    if let Some(max_wait) = max_wait.filter(|_| !held.is_end_stream()) {
        held.read(max_wait, |bytes| !bytes.is_empty()).await;
    }
    let failure = match held.pieces.front() {
        Some(Ok(frame)) => frame.trailers_ref().and_then(grpc::failure),
        Some(Err(_)) => of_refusal(&Refusal::Broken),
        None => grpc::failure(&head.headers),
    };
    (Response::from_parts(head, held.boxed_unsync()), failure)
}

/// The error text of a failed MCP or A2A message.
fn complaint(json: &[u8]) -> String {
    let message = thymus_messages::json::parse(json).unwrap_or_default();
    let result = message.get("result").unwrap_or(&message);
    let task = result
        .get("task")
        .or(result.get("statusUpdate"))
        .unwrap_or(result);
    let parts = [&result["content"], &task["status"]["message"]["parts"]]
        .into_iter()
        .filter_map(Value::as_array)
        .flatten();
    let texts = [&message["error"]["message"], &message["error"]["data"]]
        .into_iter()
        .chain(parts.map(|part| &part["text"]));
    let mut all = Vec::from_iter(texts.filter_map(Value::as_str)).join(": ");
    all.truncate(all.floor_char_boundary(ERROR_BYTES));
    all
}

/// What has been read of a body, and then the rest of it.
struct Held {
    pieces: VecDeque<Result<Frame<Bytes>, BoxError>>,
    rest: Option<Body>,
}

impl Held {
    async fn read(&mut self, max_wait: Duration, is_enough: impl Fn(&[u8]) -> bool) -> Vec<u8> {
        let mut bytes = Vec::new();
        let read = async {
            while let Some(rest) = &mut self.rest {
                let piece = rest.frame().await;
                self.rest
                    .take_if(|rest| rest.is_end_stream() || !matches!(piece, Some(Ok(_))));
                if let Some(data) = piece.iter().flatten().find_map(Frame::data_ref) {
                    bytes.extend_from_slice(data);
                }
                self.pieces.extend(piece);
                if is_enough(&bytes) {
                    return;
                }
            }
        };
        let _ = tokio::time::timeout(max_wait, read).await;
        bytes
    }

    fn is_broken(&self) -> bool {
        self.pieces.back().is_some_and(Result::is_err)
    }
}

impl http_body::Body for Held {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        match (self.pieces.pop_front(), &mut self.rest) {
            (None, Some(rest)) => Pin::new(rest).poll_frame(cx),
            (piece, _) => Poll::Ready(piece),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.pieces.is_empty() && self.rest.as_ref().is_none_or(Body::is_end_stream)
    }
}
