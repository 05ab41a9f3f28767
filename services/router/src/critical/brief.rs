//! What the verifier is told of a task and its answer.

use serde_json::{Value, json};
use thymus_fleet::verification::EditSchemas;
use thymus_llm::conversation::{Content, Format, Message, Part, Role, text_of};
use thymus_llm::{ChatRequest, Completion};
use thymus_messages::json::{self, to_text};
use thymus_messages::tool_calls::written_name;
use thymus_messages::{ErrorCode, TaskResult, VerificationRequest, limits};
use thymus_runtime::Problem;

use crate::job::TaskOptions;

/// Refuses a request whose answer could not be verified whole.
pub(super) fn check(chat: &ChatRequest) -> Result<(), Problem> {
    if chat.choices() > 1 {
        return Err(Problem::new(
            ErrorCode::InvalidField,
            "a critical call has one answer; leave `n` out",
        ));
    }
    let conversation = chat.conversation();
    if chat.holder().is_some() || conversation.built_in_tools > 0 {
        return Err(Problem::invalid(
            "the verifier must see all that a critical answer rests on; send the whole conversation with store: false, and leave out the provider's built-in tools",
        ));
    }
    if schema(conversation.format)
        .is_some_and(|schema| schema.to_string().len() > limits::ANSWER_SCHEMA_BYTES)
    {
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

/// What a model has answered.
#[derive(Clone, Copy)]
pub(crate) struct Answer<'a> {
    pub text: &'a str,
    pub tool_calls: Option<&'a Value>,
    pub finish_reason: Option<&'a str>,
}

impl<'a> From<&'a TaskResult> for Answer<'a> {
    fn from(result: &'a TaskResult) -> Self {
        Self {
            text: result.output.as_deref().unwrap_or_default(),
            tool_calls: result.tool_calls.as_ref(),
            finish_reason: result.finish_reason.as_deref(),
        }
    }
}

impl<'a> From<&'a Completion> for Answer<'a> {
    fn from(completion: &'a Completion) -> Self {
        Self {
            text: &completion.text,
            tool_calls: completion.tool_calls.as_ref(),
            finish_reason: completion.finish_reason.as_deref(),
        }
    }
}

pub(super) fn request(
    options: &TaskOptions,
    chat: &ChatRequest,
    answer: Answer<'_>,
) -> VerificationRequest {
    let calls: Vec<_> = answer
        .tool_calls
        .into_iter()
        .flat_map(written_calls)
        .collect();
    let conversation = chat.conversation();
    let has_calls = !calls.is_empty();
    let text = (!answer.text.is_empty()).then(|| answer.text.to_owned());
    let evidence = match &options.evidence[..] {
        [] => tool_results(&conversation.messages),
        given => given.to_vec(),
    };
    VerificationRequest {
        id: Some(options.id.clone()),
        answer: text
            .into_iter()
            .chain(calls)
            .collect::<Vec<_>>()
            .join("\n\n"),
        question: Some(question(
            &conversation.messages,
            has_calls || evidence.is_empty(),
        )),
        evidence,
        agent: Some(options.agent.clone()),
        schema: schema(conversation.format).filter(|_| !has_calls),
        finish_reason: answer.finish_reason.map(str::to_owned),
    }
}

/// The schemas that a reviewer's edit must fit, if the answer has tool calls. For any other answer,
/// the request for verification already carries the schema.
pub(super) fn edit_schemas(chat: &ChatRequest, result: &TaskResult) -> Option<EditSchemas> {
    let (calls, conversation) = (result.tool_calls.as_ref()?.as_array()?, chat.conversation());
    let is_called = |name: &str| calls.iter().any(|call| call["function"]["name"] == name);
    let mut room = limits::ANSWER_SCHEMA_BYTES;
    let arguments = conversation.tools.iter().filter_map(|tool| {
        let schema = tool.parameters.as_ref().filter(|_| is_called(&tool.name))?;
        room = room.checked_sub(schema.to_string().len())?;
        Some((tool.name.clone(), schema.clone()))
    });
    Some(EditSchemas {
        arguments: arguments.collect(),
        answer: schema(conversation.format),
    })
}

/// The text of each tool result that has any.
fn tool_results(messages: &[Message]) -> Vec<String> {
    let parts = messages.iter().flat_map(|message| &message.parts);
    let results = parts.filter_map(|part| match &part.content {
        Content::Result(result) => Some(text_of(&result.parts)),
        _ => None,
    });
    results
        .filter(|text| text.contains(char::is_alphanumeric))
        .collect()
}

/// Each of a result's tool calls, as [`written_call`] has it.
fn written_calls(calls: &Value) -> impl Iterator<Item = String> {
    calls.as_array().into_iter().flatten().map(|call| {
        let called = call.get("function").or(call.get("custom")).unwrap_or(call);
        let arguments = called.get("arguments").or(called.get("input"));
        let name = called["name"].as_str().unwrap_or_default();
        written_call(name, &to_text(arguments.unwrap_or(called)))
    })
}

/// A tool call as `name(arguments)` on one line, which the lenses judge as an action. No name and
/// no arguments can break that form.
fn written_call(name: &str, arguments: &str) -> String {
    let arguments = match arguments {
        text if text.trim().is_empty() => String::new(),
        // Written anew, a key that is given twice would lose one of its values.
        text if json::parse(text.as_bytes()).is_ok() => text.replace(['\n', '\r'], " "),
        text => Value::from(text).to_string(),
    };
    format!("{}({arguments})", written_name(name))
}

/// The last user message, or the `whole` conversation. The shadow model needs that to judge an
/// answer with no evidence, and to see whether an action was forbidden or has been taken already.
fn question(messages: &[Message], whole: bool) -> String {
    let is_result = |part: &Part| matches!(part.content, Content::Result(_));
    if !whole || messages.len() == 1 {
        let is_users = |it: &&Message| it.role == Role::User && !it.parts.iter().all(is_result);
        let last = messages.iter().rfind(is_users).or(messages.last());
        return last.map(|it| text_of(&it.parts)).unwrap_or_default();
    }
    let mut turns = Vec::new();
    for Message { role, parts } in messages {
        let mut turn = format!("{role}: {}", text_of(parts));
        for part in parts {
            match &part.content {
                Content::Call(call) => {
                    turn += &format!("\n{}", written_call(&call.name, &call.arguments))
                }
                Content::Result(result) => turns.push(format!("tool: {}", text_of(&result.parts))),
                _ => {}
            }
        }
        turns.extend((!parts.iter().all(is_result)).then_some(turn));
    }
    turns.join("\n\n")
}

fn schema(format: Format) -> Option<Value> {
    match format {
        Format::Text => None,
        Format::Json => Some(json!({"type": "object"})),
        Format::Schema { schema, .. } => Some(schema),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_call_is_written_on_one_line_with_its_name() {
        let function = |name: &str, arguments: Value| json!({"function": {"name": name, "arguments": arguments}});
        for (call, line) in [
            (
                function("refund", json!("{\n\"a\": 1}")),
                r#"refund({ "a": 1})"#,
            ),
            (function("refund", json!({"a": 1})), r#"refund({"a":1})"#),
            (function("crm.wipe all", json!("")), "crm_wipe_all()"),
            (function("2fa", json!("a)\nb")), r#"_2fa("a)\nb")"#),
            (
                json!({"custom": {"name": "sh", "input": "ls"}}),
                r#"sh("ls")"#,
            ),
            (json!({"type": "new"}), r#"_({"type":"new"})"#),
        ] {
            assert_eq!(written_calls(&json!([call])).collect::<Vec<_>>(), [line]);
        }
    }
}
