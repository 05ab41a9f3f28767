use std::io::Write;
use std::time::Duration;

use proptest::prelude::*;

use super::*;

const OWN_ERRORS: &[&str] = &[
    r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"東京"}],"isError":true}}"#,
    r#"{"jsonrpc":"2.0","id":1,"error":{"code":0,"message":"no such order"}}"#,
];
const FAILED: &[&str] = &[
    r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"Internal error"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32001,"message":"Request timed out"}}"#,
    r#"[{"jsonrpc":"2.0","id":1,"result":{}},{"jsonrpc":"2.0","id":2,"error":{"code":-32000}}]"#,
    r#"{"jsonrpc":"2.0","id":1,"result":{"kind":"task","status":{"state":"failed"}}}"#,
    r#"{"jsonrpc":"2.0","id":1,"result":{"statusUpdate":{"status":{"state":"TASK_STATE_FAILED"}}}}"#,
    r#"{"task":{"id":"1","status":{"state":"TASK_STATE_FAILED"}}}"#,
];
const FINE: &[&str] = &[
    r#"{"jsonrpc":"2.0","id":1,"error":null,"result":{"isError":false,"structuredContent":{"isError":true}}}"#,
    r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"text":"\"isError\":true"}],"status":"failed"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"Unknown tool"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32001,"message":"Task not found"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"result":{"task":{"status":{"state":"TASK_STATE_REJECTED"}}}}"#,
    r#"{"tasks":[{"status":{"state":"TASK_STATE_FAILED"}}]}"#,
    r#"{"error":"an ordinary API's own field","status":{"state":"failed"}}"#,
    r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32042,"message":"Sign in first"}}"#,
    r#"{"jsonrpc":"#,
];
const PROGRESS: &str = concat!(
    ": ping\n\n",
    r#"data: {"jsonrpc":"2.0","method":"notifications/progress"}"#,
    "\n\n",
    r#"data: {"jsonrpc":"2.0","id":1,"result":{"status":{"state":"working"}}}"#,
    "\n\n",
    r#"data: {"jsonrpc":"2.0","id":1,"result":{"kind":"artifact-update","artifact":{}}}"#,
    "\n\n",
);

fn judge(status: u16, headers: &[(&'static str, &str)], pieces: &[&[u8]]) -> Outcome {
    let headers = headers.iter().map(|(name, value)| {
        (
            header::HeaderName::from_static(name),
            value.parse().unwrap(),
        )
    });
    let mut judge = Judge::new(
        &Method::POST,
        StatusCode::from_u16(status).unwrap(),
        &headers.collect(),
        false,
    );
    for piece in pieces {
        judge.see(&Frame::data(Bytes::copy_from_slice(piece)));
    }
    judge.at_end()
}

#[test]
fn a_status_is_a_failure_unless_it_is_the_callers_mistake_or_a_refusal_of_ours() {
    for status in [200, 204, 302, 400, 401, 404, 422, 501] {
        assert_eq!(judge(status, &[], &[]), Outcome::Success, "{status}");
    }
    for status in [429, 500, 502, 503, 504, 529] {
        assert_eq!(judge(status, &[], &[]), Outcome::FAILURE, "{status}");
    }
    assert_eq!(
        judge(503, &[(REFUSAL_HEADER, "breaker_open")], &[]),
        Outcome::Ignored
    );
    let retry_after = Some(Duration::from_secs(120));
    assert_eq!(
        judge(503, &[("retry-after", "120")], &[]),
        Outcome::Failure { retry_after }
    );
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(900));
    assert!(
        matches!(judge(503, &[("retry-after", &date)], &[]), Outcome::Failure { retry_after } if retry_after > Some(Duration::from_secs(600)))
    );

    let kind = ("content-type", "application/grpc");
    let grpc = |status| judge(200, &[kind, ("grpc-status", status)], &[]);
    assert_eq!(
        ["0", "3", "14"].map(grpc),
        [Outcome::Success, Outcome::Success, Outcome::FAILURE]
    );
}

#[test]
fn an_error_inside_a_200_is_found_wherever_the_body_is_split() {
    for (messages, expected) in [
        (FAILED, Outcome::FAILURE),
        (FINE, Outcome::Success),
        (OWN_ERRORS, Outcome::Success),
    ] {
        for message in messages {
            let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            zipped.write_all(message.as_bytes()).unwrap();
            let stream = format!(
                "{PROGRESS}event: message\ndata: {}\n\n",
                message.replacen('{', "{\ndata:", 1)
            );
            let (json, events) = ("application/json; charset=utf-8", "text/event-stream");
            for (kind, encoding, body) in [
                (json, "identity", message.as_bytes().to_vec()),
                (json, "gzip", zipped.finish().unwrap()),
                (
                    events,
                    "identity",
                    stream.replace('\n', "\r\n").into_bytes(),
                ),
                (events, "identity", stream.into_bytes()),
            ] {
                for (first, second) in (0..body.len()).map(|at| body.split_at(at)) {
                    let headers = [("content-type", kind), ("content-encoding", encoding)];
                    assert_eq!(
                        judge(200, &headers, &[first, second]),
                        expected,
                        "{message} as {kind}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_tools_own_error_is_a_failure_only_where_that_is_asked_for() {
    let headers =
        HeaderMap::from_iter([(header::CONTENT_TYPE, "application/json".parse().unwrap())]);
    for message in OWN_ERRORS {
        let mut judge = Judge::new(&Method::POST, StatusCode::OK, &headers, true);
        judge.see(&Frame::data(Bytes::from_static(message.as_bytes())));
        assert_eq!(judge.at_end(), Outcome::FAILURE, "{message}");
    }
}

#[test]
fn what_is_too_large_or_deep_is_passed_over_and_hides_nothing_after_it() {
    let huge = format!(
        r#"{{"jsonrpc":"2.0","error":{{"code":-32603}},"x":"{}"}}"#,
        "a".repeat(MOST_BYTES)
    );
    let deep = format!(r#"{{"jsonrpc":"2.0","result":{}"#, "[".repeat(500_000));
    for body in [huge, deep] {
        let json = [("content-type", "application/json")];
        assert_eq!(judge(200, &json, &[body.as_bytes()]), Outcome::Success);
        let stream = format!("data: {body}\n\ndata: {}\n\n", FAILED[0]);
        let events = [("content-type", "text/event-stream")];
        assert_eq!(judge(200, &events, &[stream.as_bytes()]), Outcome::FAILURE);
    }
}

proptest! {
    #![proptest_config(thymus_seeded::config(11))]

    #[test]
    fn any_stream_is_judged_the_same_whole_and_byte_by_byte(
        parts in prop::collection::vec(prop::sample::select(vec!["data:", "\n", "\r", "\r\n", ":", " ", FAILED[0], FINE[2]]), 0..16),
    ) {
        let (stream, kind) = (parts.concat(), [("content-type", "text/event-stream")]);
        let bytes: Vec<_> = stream.as_bytes().chunks(1).collect();
        prop_assert_eq!(
            judge(200, &kind, &bytes),
            judge(200, &kind, &[stream.as_bytes()])
        );
    }
}
