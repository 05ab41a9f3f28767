//! The answers that the gateway gives in a component's place.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use serde_json::json;
use thymus_breaker::{Outcome, Refused};
use thymus_http::ConnectFailure;
use thymus_messages::ErrorCode;
use thymus_messages::limits::MESSAGE_BYTES;
use thymus_runtime::Problem;
use tower::BoxError;

use crate::Body;

/// Marks a refusal of thymus's own, which no breaker further out counts.
pub const REFUSAL_HEADER: &str = "x-thymus-refusal";
/// Marks a gateway's response that represents a component's failure.
pub const FAILURE_HEADER: &str = "x-thymus-failure";

/// Why a call has no response from its component.
#[derive(Debug)]
pub enum Refusal {
    /// The caller was refused, or the server is not ready.
    Problem(Problem),
    /// The path or the header names no component.
    NoSuchComponent,
    /// A request to a proxy names no configured URL.
    NoSuchHost,
    /// The path climbs out of the component's.
    BadPath,
    /// `CONNECT` to a component, here by name, that can be neither inspected nor tunnelled to.
    NoTunnel(String),
    /// The fleet has failed over to a backup that this replica's config lacks.
    NoSuchBackup(String),
    /// A metric rule has halted the agent, for this reason.
    Halted(String),
    /// The breaker is open.
    Open(Refused),
    /// The component has as many calls as it may.
    Full,
    /// The request's body passes this limit.
    TooLarge(u64),
    /// The request's body broke off, or did not come in time.
    BadUpload,
    /// No connection was made, for this cause, which the text explains to the caller.
    Unreachable(ConnectFailure, &'static str),
    /// The connection broke before a response came.
    Broken,
    /// No response came in this time.
    Timeout(Duration),
    /// The sandbox, the agent's level of autonomy or a secret in it keeps the call back, with this
    /// code, status and message.
    Withheld(&'static str, u16, String),
    /// An experiment keeps the agent from the component.
    Blocked,
    /// The experiment with this id made the call fail in this way.
    Injected(Arc<str>, Box<Refusal>),
    /// A playbook has been applied to this, as the headers say.
    Noted(Box<HeaderMap>, Box<Refusal>),
}

impl Refusal {
    /// Why a response's body broke off.
    pub fn of_broken_body(error: BoxError) -> Self {
        error.downcast().map_or(Self::Broken, |refusal| *refusal)
    }

    /// A message to an MCP server passes the limit.
    pub fn mcp_message_too_large() -> Self {
        let why = format!("an MCP message may have {MESSAGE_BYTES} bytes; send less in one call");
        Self::Withheld("too_large", 413, why)
    }

    /// The machine-readable code.
    pub fn code(&self) -> &'static str {
        self.kind().0
    }

    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.kind().1
    }

    /// What it means for the component's breaker.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Unreachable(..) => Outcome::Unreachable,
            Self::Broken | Self::Timeout(_) => Outcome::FAILURE,
            Self::Injected(_, like) | Self::Noted(_, like) => like.outcome(),
            _ => Outcome::Ignored,
        }
    }

    /// The code, and the status in HTTP and in gRPC.
    fn kind(&self) -> (&'static str, u16, u16) {
        match self {
            Self::Problem(problem) => (
                problem.code.as_str(),
                problem.statuses().0.as_u16(),
                problem.statuses().1 as u16,
            ),
            Self::NoSuchComponent => ("unknown_component", 404, 12),
            Self::NoSuchHost => ("unknown_host", 403, 7),
            Self::BadPath => ("bad_path", 400, 3),
            Self::NoTunnel(_) => ("no_tunnel", 403, 7),
            Self::NoSuchBackup(_) => ("unknown_backup", 503, 14),
            Self::Halted(_) => ("halted", 503, 14),
            Self::Open(_) => ("breaker_open", 503, 14),
            Self::Full => ("overloaded", 503, 8),
            Self::TooLarge(_) => ("too_large", 413, 8),
            Self::BadUpload => ("bad_upload", 408, 1),
            Self::Unreachable(..) => ("unreachable", 502, 14),
            Self::Broken => ("broken", 502, 14),
            Self::Timeout(_) => ("timeout", 504, 4),
            Self::Withheld(code, status, _) => (code, *status, 9),
            Self::Blocked => ("blocked", 403, 7),
            Self::Injected(_, like) | Self::Noted(_, like) => like.kind(),
        }
    }

    /// The cause and the fix. It quotes nothing from the request.
    pub fn message(&self) -> String {
        match self {
            Self::Problem(problem) => problem.message.clone(),
            Self::NoSuchComponent => "no component has that name; call /NAME/…, or send the name \
                                      in x-thymus-component, and list it in gateway.components"
                .to_owned(),
            Self::NoSuchHost => "the gateway calls only configured URLs; add this one to \
                                 gateway.components"
                .to_owned(),
            Self::BadPath => {
                "the path holds `..`, which could leave the component's URL; remove it".to_owned()
            }
            Self::NoTunnel(name) => format!(
                "the gateway has no certificate authority, so CONNECT would hide the call from its \
                 breaker. Set gateway.authority, or call /{name}/ on the gateway, or set `tunnel: \
                 true` on the component"
            ),
            Self::NoSuchBackup(name) => format!(
                "the component has been failed over to {name}, which this gateway's config lacks; \
                 add it to its backups"
            ),
            Self::Halted(reason) => format!("the agent is {reason}"),
            Self::Open(refused) => format!(
                "{refused}; try again in {} s",
                refused.retry_after_seconds()
            ),
            Self::Full => "the component has as many calls as its `concurrency` allows this \
                           agent; try again shortly"
                .to_owned(),
            Self::TooLarge(limit) => format!(
                "the request passes the limit of {limit} bytes; raise the component's \
                 max_request_bytes"
            ),
            Self::BadUpload => "the request's body broke off, or did not arrive within the \
                                component's timeout"
                .to_owned(),
            Self::Unreachable(_, why) => format!("cannot connect to the component: {why}"),
            Self::Broken => "the component closed the connection, or did not speak HTTP".to_owned(),
            Self::Timeout(limit) => {
                format!("the component gave no answer within its timeout of {limit:?}")
            }
            Self::Withheld(.., why) => why.clone(),
            Self::Blocked => "the agent may not call the component for now".to_owned(),
            Self::Injected(run, like) => {
                format!("{}, by the chaos experiment {run}", like.message())
            }
            Self::Noted(_, like) => like.message(),
        }
    }

    /// The response, in gRPC's form if the request was in it.
    pub fn response(&self, grpc: bool) -> Response<Body> {
        if let Self::Noted(notes, like) = self {
            let mut response = like.response(grpc);
            response.headers_mut().extend(HeaderMap::clone(notes));
            return response;
        }
        let ((code, status, grpc_status), message) = (self.kind(), self.message());
        let (cause, wait) = match self {
            Self::Open(refused) => (Some(&refused.cause), Some(refused.retry_after_seconds())),
            Self::Halted(reason) => (Some(reason), Some(60)),
            Self::Problem(problem) if problem.code == ErrorCode::Lockdown => (None, Some(60)),
            _ => (None, (status == 503).then_some(1)),
        };
        let mark = if self.outcome() == Outcome::Ignored {
            REFUSAL_HEADER
        } else {
            FAILURE_HEADER
        };
        let mut headers = vec![(mark, code.to_owned())];
        headers.extend(wait.map(|seconds| ("retry-after", seconds.to_string())));
        if let Self::Injected(run, _) = self {
            headers.push((thymus_faults::EXPERIMENT_HEADER, escaped(run)));
        }
        // Clients show no body of a refused CONNECT.
        let is_connect = matches!(code, "no_tunnel" | "unknown_host");
        headers.extend(
            cause
                .or(is_connect.then_some(&message))
                .map(|cause| ("x-thymus-cause", escaped(cause))),
        );
        let (status, body) = if grpc {
            headers.extend([
                ("content-type", "application/grpc".to_owned()),
                ("grpc-status", grpc_status.to_string()),
                ("grpc-message", escaped(&message)),
            ]);
            headers.extend(
                wait.map(|seconds| ("grpc-retry-pushback-ms", (seconds * 1000).to_string())),
            );
            (200, Bytes::new())
        } else {
            headers.push(("content-type", "application/json".to_owned()));
            let error = json!({"code": code, "message": message, "cause": cause, "retry_after_seconds": wait});
            (status, json!({"error": error}).to_string().into())
        };
        let mut response = Response::new(crate::whole(body));
        *response.status_mut() = StatusCode::from_u16(status).unwrap_or_default();
        for (name, value) in headers {
            response.headers_mut().extend(
                HeaderValue::try_from(value)
                    .ok()
                    .map(|value| (header::HeaderName::from_static(name), value)),
            );
        }
        response
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message())
    }
}

impl std::error::Error for Refusal {}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl From<ConnectFailure> for Refusal {
    fn from(failure: ConnectFailure) -> Self {
        let why = match failure {
            ConnectFailure::Refused => "nothing listens at its url",
            ConnectFailure::TimedOut => "its connect_timeout passed",
            ConnectFailure::Untrusted => {
                "its certificate is not trusted; check its url, or set ca_file"
            }
            ConnectFailure::Handshake => "the TLS handshake failed; check that it speaks https",
            ConnectFailure::Other => "check the host in its url, and the network",
        };
        Self::Unreachable(failure, why)
    }
}

/// Percent-encodes what a header cannot carry, as gRPC requires.
pub fn escaped(text: &str) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
    percent_encode(&text.as_bytes()[..text.len().min(1000)], ESCAPED).to_string()
}
