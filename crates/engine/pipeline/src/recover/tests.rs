//! Calls to a scripted component, behind the real guard and in virtual time.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::stream;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use serde_json::json;
use thymus_http::ConnectFailure;
use thymus_playbook::Playbook;
use tower::ServiceExt;

use super::*;
use crate::{Component, Guard};

const RETRY: &str = "{id: any, then: {strategy: retry, delay: 1s, jitter: 0}}";
const TOOL_CALL: &str =
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"stock"}}"#;
const TOOL_ERROR: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"isError":true,"content":[{"type":"text","text":"ECONNRESET"}]}}"#;
const TOOL_RESULT: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"content":[]}}"#;

/// Answers by its script, and then with 200.
struct Bench {
    component: Arc<Component>,
    playbooks: Vec<Arc<Rules>>,
    script: Arc<Mutex<VecDeque<String>>>,
    /// The second, the address and the body of each request that arrived.
    arrived: Arc<Mutex<Vec<(u64, String, Bytes)>>>,
    began: Instant,
}

fn in_pieces(bytes: &[u8], size: usize) -> Body {
    let frames = Vec::from_iter(
        bytes
            .chunks(size)
            .map(|piece| Ok(Frame::data(Bytes::copy_from_slice(piece)))),
    );
    StreamBody::new(stream::iter(frames)).boxed_unsync()
}

impl Bench {
    fn new(rules: &str, script: &[&str]) -> Self {
        let config = json!({"name": "shop", "url": "http://shop.test", "backups": {"west": "http://west.test"}});
        let playbook = Playbook::parse(&format!("rules: [{rules}]"), "").unwrap();
        Self {
            component: Arc::new(Component::apart(serde_json::from_value(config).unwrap()).unwrap()),
            playbooks: vec![Arc::new(Rules::new(playbook, None, None))],
            script: Arc::new(Mutex::new(
                script.iter().map(|step| (*step).to_owned()).collect(),
            )),
            arrived: Arc::default(),
            began: Instant::now(),
        }
    }

    /// The status, the body and the end.
    async fn call(&self, request: Request<Body>) -> (u16, String, &'static str) {
        let (script, arrived, began) = (self.script.clone(), self.arrived.clone(), self.began);
        let tool = tower::service_fn(move |call: Call| {
            let step = script.lock().pop_front().unwrap_or("200".to_owned());
            let arrived = arrived.clone();
            async move {
                if step == "refuse" {
                    return Err(ConnectFailure::Refused.into());
                }
                let body = call.request.into_body().collect().await.unwrap().to_bytes();
                arrived.lock().push((
                    began.elapsed().as_secs(),
                    call.target.component.backup().unwrap_or_default(),
                    body,
                ));
                if step == "hang" {
                    sleep(Duration::from_secs(3600)).await;
                }
                let (status, body) = step.split_once(' ').unwrap_or((&step, ""));
                let kind = if body.contains("data:") {
                    "text/event-stream"
                } else {
                    "application/json"
                };
                let response = Response::builder()
                    .status(status.parse::<u16>().map_err(|_| Refusal::Broken)?)
                    .header("content-type", kind);
                let response = if status == "429" {
                    response.header("retry-after", "7")
                } else {
                    response
                };
                Ok(response.body(in_pieces(body.as_bytes(), 5)).unwrap())
            }
        });
        let target = Target::within(self.component.clone(), request.uri().path()).unwrap();
        let call = Call {
            request,
            target,
            agent: None,
            faults: None,
            observer: None,
        };
        let options = RecoveryOptions {
            playbooks: &self.playbooks,
            read_only: &["POST shop/search".to_owned()],
            can_hand_off: true,
            rng: SeededRng::new(0),
        };
        let (answer, applied) =
            recover(options, call, |call| Guard::new(tool.clone()).oneshot(call)).await;
        let (head, body) = answer
            .unwrap_or_else(|refusal| refusal.response(false))
            .into_parts();
        let end = applied.map_or("", |applied| applied.end.as_str());
        (
            head.status.as_u16(),
            String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap(),
            end,
        )
    }

    fn arrivals(&self) -> String {
        Vec::from_iter(
            self.arrived
                .lock()
                .iter()
                .map(|(second, address, _)| format!("{second}{address}")),
        )
        .join(" ")
    }

    /// Whether every attempt arrived with this body.
    fn got_only(&self, body: &str) -> bool {
        self.arrived.lock().iter().all(|(.., got)| got == body)
    }
}

/// `METHOD PATH`, and perhaps a header's name.
fn request(line: &str, body: &str) -> Request<Body> {
    let mut words = line.split(' ');
    let builder = Request::builder()
        .method(words.next().unwrap())
        .uri(words.next().unwrap());
    words
        .fold(builder, |builder, name| builder.header(name, "x"))
        .body(in_pieces(body.as_bytes(), 16 << 10))
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_call_is_repeated_only_if_that_can_do_no_harm() {
    let vouched = "{id: pay, then: {strategy: retry, delay: 1s, jitter: 0, idempotent: true}}";
    let failover = "{id: any, then: {strategy: failover}}";
    let list = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
    let slow_agent = "{id: a, when: {like: agent timeout}, then: {strategy: hand_off}}";
    let only_503 = "{id: a, when: {status: 503}, then: {strategy: retry, delay: 0s}}";
    let (get, put, pay) = (("GET /a", ""), ("PUT /a", "{}"), ("POST /pay", "{}"));
    let (patch, search) = (("PATCH /pay", "{}"), ("POST /search", "{}"));
    let (list, tool) = (("POST /mcp", list), ("POST /mcp", TOOL_CALL));
    let disguised = ("GET /pay x-http-method-override", "");
    let keyed = ("POST /pay idempotency-key", "{}");
    let message = ("POST /v1/message:send idempotency-key", "{}");
    for (rules, (line, body), script, expected) in [
        (RETRY, get, "", (200, "0", "")),
        (RETRY, get, "503 reset", (200, "0 1 3", "recovered")),
        (RETRY, get, "hang", (200, "0 31", "recovered")),
        (
            RETRY,
            put,
            "500 500 500 500",
            (500, "0 1 3 7", "retries_spent"),
        ),
        (RETRY, get, "429", (200, "0 7", "recovered")),
        (RETRY, pay, "503", (503, "0", "not_idempotent")),
        (RETRY, pay, "reset", (502, "0", "not_idempotent")),
        (RETRY, pay, "hang", (504, "0", "not_idempotent")),
        (RETRY, patch, "503", (503, "0", "not_idempotent")),
        (RETRY, disguised, "503", (503, "0", "not_idempotent")),
        (RETRY, pay, "refuse refuse", (200, "3", "recovered")),
        (RETRY, pay, "refuse 503", (503, "1", "not_idempotent")),
        (RETRY, keyed, "503", (200, "0 1", "recovered")),
        (RETRY, search, "503", (200, "0 1", "recovered")),
        (RETRY, list, "503", (200, "0 1", "recovered")),
        (RETRY, tool, "503", (503, "0", "not_idempotent")),
        (vouched, pay, "503", (200, "0 1", "recovered")),
        (failover, get, "503", (200, "0 0west", "recovered")),
        (failover, pay, "503", (503, "0", "not_idempotent")),
        (only_503, get, "503 404", (404, "0 0", "unmatched")),
        (slow_agent, message, "hang", (504, "0", "handed_off")),
    ] {
        let bench = Bench::new(rules, &Vec::from_iter(script.split_whitespace()));
        let (status, _, end) = bench.call(request(line, body)).await;
        assert_eq!(
            (status, bench.arrivals().as_str(), end),
            expected,
            "{line} {script:?}"
        );
        assert!(bench.got_only(body));
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_inside_a_200_finds_its_rule_by_its_words() {
    let rule = "{id: a, when: {operation: stock, like: connection reset by peer}, then: {strategy: retry, delay: 0s, idempotent: true}}";
    let progress = r#"data: {"jsonrpc":"2.0","method":"notifications/progress"}"#;
    let task = r#"{"jsonrpc":"2.0","id":1,"result":{"task":{"status":{"state":"TASK_STATE_FAILED","message":{"parts":[{"text":"read ECONNRESET"}]}}}}}"#;
    for (first, is_repeated) in [
        (TOOL_ERROR.to_owned(), true),
        (task.to_owned(), true),
        (
            r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"ECONNRESET"}}"#.to_owned(),
            true,
        ),
        (
            format!(
                "id: 0\r\ndata:\r\n\r\n: ping\r\n\r\nevent: message\r\ndata: {TOOL_ERROR}\r\n\r\n"
            ),
            true,
        ),
        (TOOL_ERROR.replace("ECONNRESET", "no such product"), false),
        (TOOL_ERROR.replace("true", "false"), false),
        // The caller has had the first event by then, and two answers are never spliced.
        (format!("{progress}\n\ndata: {TOOL_ERROR}\n\n"), false),
    ] {
        let bench = Bench::new(
            rule,
            &[&format!("200 {first}"), &format!("200 {TOOL_RESULT}")],
        );
        let (_, body, _) = bench.call(request("POST /mcp", TOOL_CALL)).await;
        assert_eq!(body, if is_repeated { TOOL_RESULT } else { &first });
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_is_repeated_whole_up_to_the_limit_and_an_error_comes_back_whole() {
    let long = format!("500 {}", "e".repeat(20_000));
    for (bytes, script, expected) in [
        (keep::KEPT_BYTES, "refuse", (200, 0, "recovered", 1)),
        (keep::KEPT_BYTES, &long, (200, 0, "recovered", 2)),
        (
            keep::KEPT_BYTES + 1,
            &long,
            (500, 20_000, "body_not_kept", 1),
        ),
    ] {
        let bench = Bench::new(RETRY, &[script]);
        let sent = String::from_iter((0..bytes).map(|at| char::from(b'a' + (at % 23) as u8)));
        let (status, body, end) = bench.call(request("PUT /file", &sent)).await;
        assert_eq!(
            (status, body.len(), end, bench.arrived.lock().len()),
            expected
        );
        assert!(bench.got_only(&sent));
    }
}

#[tokio::test(start_paused = true)]
async fn each_attempt_asks_the_breaker_and_a_failover_goes_round_an_open_one() {
    let bench = Bench::new(
        "{id: a, then: {strategy: retry, max_retries: 9, delay: 0s, otherwise: {strategy: failover}}}",
        &["503"; 5],
    );
    assert_eq!(bench.call(request("GET /a", "")).await.0, 200);
    assert_eq!(bench.call(request("POST /pay", "{}")).await.0, 200);
    assert_eq!(bench.arrivals(), "0 0 0 0 0 0west 0west");
}

#[tokio::test(start_paused = true)]
async fn calls_that_met_a_lock_try_again_one_at_a_time() {
    let rule = "{id: a, when: {status: 423}, then: {strategy: wait_for_lock, backoff: constant, delay: 1s, jitter: 0}}";
    let bench = Bench::new(rule, &["423"; 6]);
    let call = || bench.call(request("PUT /row", "{}"));
    let answers = futures_util::future::join_all([call(), call(), call()]).await;
    assert!(answers.iter().all(|answer| answer.0 == 200));
    assert_eq!(bench.arrivals(), "0 0 0 1 2 3 4 4 4");
}

#[tokio::test(start_paused = true)]
async fn retries_end_with_the_budget() {
    let bench = Bench::new(
        "{id: a, then: {strategy: retry, delay: 0s}}",
        &["409"; 2000],
    );
    for _ in 0..500 {
        bench.call(request("GET /a", "")).await;
    }
    assert_eq!(bench.arrived.lock().len(), 500 + 100 + 499 / 5);
}
