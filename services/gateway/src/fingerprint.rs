//! Tells a repeat of a call from another call.

use http::{HeaderMap, header};
use serde_json::Value;
use sha2::{Digest, Sha256};
use thymus_autonomy::Fingerprint;
use thymus_pipeline::mcp::Object;
use thymus_sandbox::Request;
use url::form_urlencoded;

/// Headers that differ between attempts or stop at the gateway. Any other header may change what a
/// call does. A trailing `*` is a wildcard.
#[rustfmt::skip]
const PER_ATTEMPT: [&str; 47] = [
    // The connection, and thymus's own.
    "host", "connection", "keep-alive", "te", "expect", "content-length", "transfer-encoding",
    "accept-encoding", "user-agent", "proxy-*", "x-thymus-*", "x-forwarded-for",
    // Traces.
    "traceparent", "tracestate", "baggage", "b3", "x-b3-*", "uber-trace-id", "sentry-trace",
    "newrelic", "x-datadog-*", "x-amzn-trace-id", "x-cloud-trace-context", "grpc-trace-bin",
    // Ids of one attempt. An approval lets one call through, whatever its idempotency key.
    "request-id", "x-request-id", "x-correlation-id", "client-request-id", "x-ms-client-request-id",
    "idempotency-key", "x-idempotency-key", "amz-sdk-*",
    // MCP's sessions, and the headers that its stateless version copies from the body.
    "mcp-session-id", "mcp-protocol-version", "mcp-method", "mcp-name",
    // Times, counts of retries and telemetry.
    "date", "x-amz-date", "x-ms-date", "grpc-timeout", "grpc-previous-rpc-attempts", "x-stainless-*",
    "x-stripe-client-*", "x-goog-api-client", "x-retry-count", "x-envoy-attempt-count",
    "x-envoy-expected-rq-timeout-ms",
];

/// `host` is the one that stands in the place of its component's wildcard.
pub(crate) fn of(request: Request<'_>, host: Option<&str>, headers: &HeaderMap) -> Fingerprint {
    let Request {
        method, tool, rest, ..
    } = request;
    let place = Request {
        body: b"",
        ..request
    };
    let json = thymus_messages::json::parse(request.body).ok();
    let rpc = json.as_ref().and_then(|json| rpc_call(json, request.body));
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    // MCP's older transport names its session in the query.
    let is_session = rpc.is_some() && query.starts_with("session") && !query.contains('&');
    let (rest, query) = if is_session {
        (path, "")
    } else {
        (rest, query)
    };
    let body = json.map_or_else(
        || sorted_pairs(request.body),
        |json| without_spelling(json).to_string(),
    );
    let host = host.map(str::as_bytes);
    let exact = [
        method.as_str().as_bytes(),
        tool.as_bytes(),
        rest.as_bytes(),
        &[u8::from(request.is_disguised(headers))],
        rpc.as_ref().map_or(request.body, String::as_bytes),
    ];
    let intent = [place.label(), sorted_pairs(query.as_bytes()), body];
    Fingerprint {
        request: digest(exact.into_iter().chain(host)),
        headers: digest_of_headers(headers),
        intent: digest(intent.iter().map(String::as_bytes).chain(host)),
    }
}

/// A JSON-RPC call without what a client writes anew for each attempt: its id, and MCP's `_meta`
/// with the progress token. A model may repeat its arguments in another order.
fn rpc_call(json: &Value, text: &[u8]) -> Option<String> {
    json["jsonrpc"].as_str().and(json["method"].as_str())?;
    let mut call = json.clone();
    call.as_object_mut()?.remove("id");
    if let Some(params) = call.get_mut("params").and_then(Value::as_object_mut) {
        params.remove("_meta");
    }
    call.sort_all_objects();
    // Whole numbers that are too long to be parsed exactly would otherwise pass for one another.
    let arguments = Object::parse(text)?
        .child("params")
        .raw("arguments")
        .map(|it| it.get().to_owned());
    let is_inexact = |text: &String| {
        text.split(|c: char| !c.is_ascii_digit())
            .any(|it| it.len() > 19)
    };
    Some(format!(
        "{call}{}",
        arguments.filter(is_inexact).unwrap_or_default()
    ))
}

/// The fingerprint of a call of which only the component is known.
pub(crate) fn of_unseen(component: &str) -> Fingerprint {
    Fingerprint {
        request: digest([component]),
        headers: String::new(),
        intent: digest([component]),
    }
}

fn digest_of_headers(headers: &HeaderMap) -> String {
    let is_per_attempt = |name: &str| {
        PER_ATTEMPT
            .iter()
            .any(|known| match known.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => name == *known,
            })
    };
    let mut kept = Vec::from_iter(
        headers
            .iter()
            .filter(|(name, _)| !is_per_attempt(name.as_str()))
            .map(|(name, value)| match *name {
                header::AUTHORIZATION => (name.as_str(), signer(value.as_bytes())),
                _ => (name.as_str(), value.as_bytes()),
            }),
    );
    // The sort is stable, since the order of one header's values may matter.
    kept.sort_by_key(|(name, _)| *name);
    digest(
        kept.iter()
            .flat_map(|(name, value)| [name.as_bytes(), value]),
    )
}

/// AWS's signature differs with each attempt. The key's id before it says whose account is used.
fn signer(authorization: &[u8]) -> &[u8] {
    let id = authorization.split(|byte| *byte == b'/').next();
    id.filter(|id| id.starts_with(b"AWS4-"))
        .unwrap_or(authorization)
}

fn sorted_pairs(form: &[u8]) -> String {
    let mut pairs = Vec::from_iter(form_urlencoded::parse(form));
    pairs.sort();
    format!("{pairs:?}")
}

/// Normalizes JSON, so that key order, number notation and the JSON-RPC id make no difference.
fn without_spelling(value: Value) -> Value {
    match value {
        Value::Object(mut fields) => {
            if fields.contains_key("jsonrpc") {
                fields.remove("id");
            }
            // MCP's progress token and trace context are here.
            fields.remove("_meta");
            fields.sort_keys();
            let plain = |(name, value)| (name, without_spelling(value));
            fields.into_iter().map(plain).collect()
        }
        Value::Array(items) => items.into_iter().map(without_spelling).collect(),
        // A whole number that is too large for a float stays as it is.
        Value::Number(number) => match number.as_f64() {
            Some(float) if float.abs() < 1e15 => float.into(),
            _ => number.into(),
        },
        other => other,
    }
}

fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let hash = parts.into_iter().fold(Sha256::new(), |hash, part| {
        let part = part.as_ref();
        hash.chain_update(part.len().to_le_bytes())
            .chain_update(part)
    });
    format!("{:x}", hash.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(rest: &str, headers: &[(&'static str, &str)], body: &str) -> Fingerprint {
        let request = Request {
            method: &http::Method::POST,
            tool: "bank",
            rest,
            body: body.as_bytes(),
        };
        let pair = |(name, value): &(&'static str, &str)| {
            (http::HeaderName::from_static(name), value.parse().unwrap())
        };
        of(request, None, &headers.iter().map(pair).collect())
    }

    #[test]
    fn a_header_counts_unless_clients_write_it_anew_for_each_attempt() {
        let signed = |key, signature| {
            format!("AWS4-HMAC-SHA256 Credential={key}/20300101/s3, Signature={signature}")
        };
        for (name, one, other, is_same) in [
            ("x-account", "test", "prod", false),
            ("authorization", "Bearer test", "Bearer prod", false),
            ("authorization", "Bearer a/1", "Bearer a/2", false),
            ("authorization", &signed("A", 1), &signed("B", 1), false),
            ("cookie", "tenant=1", "tenant=2", false),
            ("stripe-account", "acct_1", "acct_2", false),
            ("x-amz-target", "GetItem", "DeleteTable", false),
            ("x-http-method-override", "PUT", "DELETE", false),
            ("content-type", "text/plain", "application/json", false),
            ("x-forwarded-host", "test", "prod", false),
            ("authorization", &signed("A", 1), &signed("A", 2), true),
            ("traceparent", "1", "2", true),
            ("x-stainless-retry-count", "0", "1", true),
            ("idempotency-key", "1", "2", true),
            ("x-thymus-token", "1", "2", true),
        ] {
            let headers = |value| call("/pay", &[(name, value)], "").headers;
            assert_eq!(headers(one) == headers(other), is_same, "{name}: {one}");
        }
        let (a, b, second_a) = (("a", "1"), ("b", "1"), ("a", "2"));
        let headers = |all: &[_]| call("/pay", all, "").headers;
        assert_eq!(headers(&[a, b]), headers(&[b, a]));
        assert_ne!(headers(&[a]), headers(&[a, b]));
        assert_ne!(headers(&[a, second_a]), headers(&[second_a, a]));
    }

    #[test]
    fn an_mcp_call_is_the_same_request_in_any_session_and_under_any_id() {
        let pay = |rest, id: u8, arguments: &str| {
            let params = format!(
                r#"{{"name":"pay","arguments":{arguments},"_meta":{{"progressToken":{id}}}}}"#
            );
            let body =
                format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#);
            let print = call(rest, &[("mcp-session-id", &id.to_string())], &body);
            (print.request, print.headers)
        };
        let first = pay("/m?sessionId=1", 1, r#"{"usd":5,"to":"a"}"#);
        assert_eq!(
            first,
            pay("/m?sessionId=2", 2, r#"{ "to": "a", "usd": 5 }"#)
        );
        assert_ne!(first, pay("/m?sessionId=1", 1, r#"{"usd":6,"to":"a"}"#));
        assert_ne!(
            first,
            pay("/m?sessionId=1", 1, r#"{"usd":5,"to":"a","_meta":1}"#)
        );
        assert_ne!(
            first,
            pay("/m?sessionId=1&account=2", 1, r#"{"usd":5,"to":"a"}"#)
        );
        let huge = |last| {
            pay(
                "/m",
                1,
                &format!(r#"{{"wei":100000000000000000000{last}}}"#),
            )
        };
        assert_ne!(huge(1), huge(2));
    }

    #[test]
    fn another_spelling_is_another_request_with_the_same_intent() {
        let rpc = |id, amount| {
            format!(
                r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"pay","arguments":{{"usd":{amount}}},"_meta":{{"progressToken":{id}}}}}}}"#
            )
        };
        #[rustfmt::skip]
        let cases = [
            (("/pay", r#"{"a":5,"b":1}"#), ("/pay", r#"{ "b": 1, "a": 5.0 }"#), true),
            (("/pay?a=5&b=1", ""), ("//p%61y/?b=1&a=%35", ""), true),
            (("/pay", "a=5&b=x+y"), ("/pay", "b=x%20y&a=5"), true),
            (("/mcp", &rpc(1, 5)), ("/mcp", &rpc(1, 6)), false),
            (("/pay", r#"{"id":1}"#), ("/pay", r#"{"id":2}"#), false),
            (("/pay", "[1234567890123456789]"), ("/pay", "[1234567890123456788]"), false),
            (("/pay?a=5", ""), ("/pay?a=6", ""), false),
            (("/pay", "5"), ("/refund", "5"), false),
        ];
        for case @ (one, other, is_alike) in cases {
            let [one, other] = [one, other].map(|(rest, body)| call(rest, &[], body));
            assert_ne!(one.request, other.request, "{case:?}");
            assert_eq!(one.intent == other.intent, is_alike, "{case:?}");
        }
    }
}
