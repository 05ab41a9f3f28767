//! Scripted models, which note what they are sent: two of OpenAI's API, and a shadow of Ollama's.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Script;
use crate::history::{Event, Server};

const MARK: &str = "[job ";
/// A task that is run again gets another of these, so that a swap of answers shows.
const ANSWERS: [&str; 4] = [
    "The capital of France is Paris.",
    "The capital of France is Lyon.",
    "Paris is the capital of France.",
    "France's capital is Paris.",
];

/// What tells the models which task a prompt belongs to.
pub(crate) fn mark(n: u64) -> String {
    format!("{MARK}{n}]")
}

fn number(request: &str) -> Option<u64> {
    request.split_once(MARK)?.1.split_once(']')?.0.parse().ok()
}

pub(super) fn routes(script: &Arc<Script>, server: Server) -> Router {
    let (script, attempts) = (script.clone(), Arc::new(Mutex::new(HashMap::new())));
    if server == Server::Shadow {
        return Router::new().route(
            "/api/chat",
            post(move |Json(request)| async move { judge(&script, &request) }),
        );
    }
    let answer = move |request: String| async move {
        let n = number(&request);
        let attempt = *attempts
            .lock()
            .entry(n)
            .and_modify(|count| *count += 1)
            .or_insert(0);
        answer(&script, server, &request, n, attempt).await
    };
    Router::new().route("/v1/chat/completions", post(answer))
}

async fn answer(
    script: &Script,
    server: Server,
    request: &str,
    n: Option<u64>,
    attempt: u64,
) -> Response {
    let mut lines = script
        .secret
        .lines()
        .filter(|line| line.len() >= 32 && !line.starts_with('-'));
    let secret = lines.any(|line| request.contains(line));
    let failed = n.is_some_and(|n| script.happens(3, n, attempt));
    script.history.note(Event::Arrived {
        n,
        server,
        failed,
        secret,
    });
    // Long enough that a kill finds calls under way.
    let n = n.unwrap_or_default();
    tokio::time::sleep(Duration::from_millis(20 + n * 37 % 280)).await;
    if failed {
        let error = json!({"error": {"message": "a scripted failure", "type": "server_error"}});
        return (StatusCode::INTERNAL_SERVER_ERROR, Json(error)).into_response();
    }
    let text = ANSWERS[fastrand::Rng::with_seed(n)
        .usize(..ANSWERS.len())
        .wrapping_add(attempt as usize)
        % ANSWERS.len()];
    Json(json!({
        "id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "scripted",
        "usage": {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150},
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
    }))
    .into_response()
}

/// It doubts any answer with Lyon in it.
fn judge(script: &Script, request: &Value) -> Json<Value> {
    let asked = request["messages"][1]["content"]
        .as_str()
        .unwrap_or_default();
    let shown = asked.split_once("<answer>").unwrap_or_default().1;
    let correct = ANSWERS
        .into_iter()
        .find(|answer| shown.contains(answer) && !answer.contains("Lyon"));
    if let Some((n, answer)) = number(asked).zip(correct) {
        script.history.note(Event::Cleared {
            n,
            answer: answer.to_owned(),
        });
    }
    let (verdict, rival) = if correct.is_some() {
        ("correct", "wrong")
    } else {
        ("wrong", "correct")
    };
    let tokens = [
        r#"{"critique": "I compared it.", "verdict": ""#,
        verdict,
        r#"", "sentence": 1}"#,
    ];
    let odds = json!([{"token": verdict, "logprob": -0.01}, {"token": rival, "logprob": -4.6}]);
    let logprobs = tokens.map(|token| {
        let rivals = if token == verdict {
            odds.clone()
        } else {
            json!([])
        };
        json!({"token": token, "logprob": -0.01, "top_logprobs": rivals})
    });
    let message = json!({"role": "assistant", "content": tokens.concat()});
    Json(json!({"done": true, "done_reason": "stop", "message": message, "logprobs": logprobs}))
}
