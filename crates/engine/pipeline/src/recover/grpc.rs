//! Puts a gRPC status in the terms that playbooks' rules use.

use std::time::SystemTime;

use http::HeaderMap;
use percent_encoding::percent_decode;

use super::examine::FailedAttempt;
use crate::REFUSAL_HEADER;

/// The codes from 1 up, each with the HTTP status that `google.rpc.Code` gives it.
const CODES: [(&str, u16); 16] = [
    ("CANCELLED", 499),
    ("UNKNOWN", 500),
    ("INVALID_ARGUMENT", 400),
    ("DEADLINE_EXCEEDED", 504),
    ("NOT_FOUND", 404),
    ("ALREADY_EXISTS", 409),
    ("PERMISSION_DENIED", 403),
    ("RESOURCE_EXHAUSTED", 429),
    ("FAILED_PRECONDITION", 400),
    ("ABORTED", 409),
    ("OUT_OF_RANGE", 400),
    ("UNIMPLEMENTED", 501),
    ("INTERNAL", 500),
    ("UNAVAILABLE", 503),
    ("DATA_LOSS", 500),
    ("UNAUTHENTICATED", 401),
];

/// The failure that a response's headers or trailers report, if they report one.
pub(super) fn failure(headers: &HeaderMap) -> Option<FailedAttempt> {
    let code: usize = headers.get("grpc-status")?.to_str().ok()?.parse().ok()?;
    let (name, status) = CODES.get(code.checked_sub(1)?)?;
    let message = headers.get("grpc-message").map(|text| text.as_bytes());
    let message = percent_decode(message.unwrap_or_default()).decode_utf8_lossy();
    (!headers.contains_key(REFUSAL_HEADER)).then(|| FailedAttempt {
        status: *status,
        error: format!("gRPC {name}: {message}"),
        retry_after: thymus_http::retry_after(headers, SystemTime::now()),
        ..FailedAttempt::default()
    })
}
