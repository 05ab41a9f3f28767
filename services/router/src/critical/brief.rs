//! What the verifier is told of a task and its answer.

use serde_json::{Value, json};
use thymus_fleet::verification::Outcome;
use thymus_messages::json::to_text;
use thymus_messages::{ErrorCode, VerificationRequest, limits};
use thymus_models::ChatRequest;
use thymus_service::Problem;

use crate::job::Terms;

/// Refuses a request whose answer could not be verified whole.
pub(super) fn check(chat: &ChatRequest) -> Result<(), Problem> {
    if chat.choices() > 1 {
        return Err(Problem::new(
            ErrorCode::InvalidField,
            "a critical call has one answer; leave `n` out",
        ));
    }
    if schema(chat).is_some_and(|schema| schema.to_string().len() > limits::ANSWER_SCHEMA_BYTES) {
        let limit = limits::ANSWER_SCHEMA_BYTES;
        return Err(Problem::new(
            ErrorCode::TooLarge,
            format!(
                "a critical call's JSON schema may have at most {limit} bytes; leave out its descriptions"
            ),
        ));
    }
    Ok(())
}

pub(super) fn request(
    terms: &Terms,
    chat: &ChatRequest,
    Outcome { result, tool_calls }: &Outcome,
) -> VerificationRequest {
    let calls: Vec<_> = tool_calls
        .iter()
        .filter_map(Value::as_array)
        .flatten()
        .collect();
    // What a tool is asked to do is part of the answer: that is where an order's amount stands.
    let arguments = calls
        .iter()
        .map(|call| to_text(call.pointer("/function/arguments").unwrap_or(call)));
    let parts: Vec<_> = result
        .output
        .clone()
        .filter(|text| !text.is_empty())
        .into_iter()
        .chain(arguments)
        .collect();
    let names = calls
        .iter()
        .filter_map(|call| call["function"]["name"].as_str());
    let called =
        names.map(|name| format!("\n(The answer holds the arguments of a call to {name}.)"));
    VerificationRequest {
        id: Some(terms.id.clone()),
        answer: parts.join("\n\n"),
        question: Some(
            [question(chat, terms.evidence.is_empty())]
                .into_iter()
                .chain(called)
                .collect(),
        ),
        evidence: terms.evidence.clone(),
        agent: Some(terms.agent.clone()),
        schema: schema(chat).filter(|_| calls.is_empty()),
        finish_reason: result.finish_reason.clone(),
    }
}

/// The last user message. With no evidence, the shadow model needs the `whole` conversation to judge by.
fn question(chat: &ChatRequest, whole: bool) -> String {
    let text = |message: &Value| match &message["content"] {
        Value::Array(parts) => parts
            .iter()
            .filter_map(|part| part["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n"),
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    if !whole || chat.messages.len() == 1 {
        return chat
            .messages
            .iter()
            .rfind(|message| message["role"] == "user")
            .or(chat.messages.last())
            .map(text)
            .unwrap_or_default();
    }
    let turns = chat
        .messages
        .iter()
        .map(|message| format!("{}: {}", to_text(&message["role"]), text(message)));
    turns.collect::<Vec<_>>().join("\n\n")
}

fn schema(chat: &ChatRequest) -> Option<Value> {
    let format = chat.params.get("response_format")?;
    match format["type"].as_str()? {
        "json_object" => Some(json!({"type": "object"})),
        "json_schema" => Some(format["json_schema"]["schema"].clone())
            .filter(Value::is_object)
            .or_else(|| Some(json!({}))),
        _ => None,
    }
}
