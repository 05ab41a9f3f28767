//! A model's tool calls, in the form of OpenAI's Chat Completions.
//!
//! A provider may add fields to a call that it wants back on the next turn, such as a signature of
//! its reasoning. Avro and protobuf carry those as one JSON object, in the field [`EXTRA`].

use serde_json::{Value, json};

use crate::embedded::EmbeddedJson;
use crate::fields::{invalid, quoted};
use crate::{BadMessage, json};

/// The field that holds a call's other fields, written as JSON.
pub const EXTRA: &str = "extra_json";

/// The calls of a model's answer as a result has them, or `None` if there are none.
///
/// Servers leave out ids and types, number their calls, and send arguments as objects. What this
/// returns fits every format of a result, and can be sent back as it is on the next turn.
pub fn normalized(calls: Value) -> Option<Value> {
    let calls = match calls {
        Value::Array(calls) => calls,
        call => vec![call],
    };
    let text = |value: Option<&Value>| value.filter(|value| !value.is_null()).map(json::to_text);
    let filled = |value: Option<&Value>| text(value).filter(|text| !text.is_empty());
    let normalize = |(index, call): (usize, Value)| {
        let Value::Object(mut call) = call else {
            return None;
        };
        let id = filled(call.get("id")).unwrap_or_else(|| format!("call_{index}"));
        let kind = filled(call.get("type")).unwrap_or_else(|| "function".to_owned());
        let mut normal = json!({"id": id, "type": kind});
        if let Some(function) = call.get("function").filter(|function| function.is_object()) {
            normal["function"] = json!({
                "name": text(function.get("name")).unwrap_or_default(),
                "arguments": filled(function.get("arguments")).unwrap_or_else(|| "{}".to_owned()),
            });
        }
        call.retain(|name, value| {
            !value.is_null() && !["id", "type", "function", "index", EXTRA].contains(&name.as_str())
        });
        normal.as_object_mut()?.append(&mut call);
        Some(normal)
    };
    let calls: Vec<_> = calls
        .into_iter()
        .enumerate()
        .filter_map(normalize)
        .collect();
    (!calls.is_empty()).then(|| calls.into())
}

/// A tool's name as one word, as the verifier and its reviewers read it in `name(arguments)`.
pub fn written_name(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_word = name.starts_with(|c: char| !c.is_ascii_digit());
    if is_word { name } else { format!("_{name}") }
}

/// Moves the fields in each call's [`EXTRA`] into the call. `holder` is a message or a result.
pub(crate) fn unfold(holder: &mut Value, embedded: &mut EmbeddedJson) -> Result<(), BadMessage> {
    let calls = holder.get_mut("tool_calls").and_then(Value::as_array_mut);
    for call in calls.into_iter().flatten().filter_map(Value::as_object_mut) {
        let extra = call.shift_remove(EXTRA).filter(|extra| extra != "");
        for (name, value) in embedded.object(EXTRA, extra)?.into_iter().flatten() {
            if call.contains_key(&name) {
                let name = quoted(&name);
                return Err(invalid(format!(
                    "a tool call has {name} in `{EXTRA}` too; keep one"
                )));
            }
            call.insert(name, value);
        }
    }
    Ok(())
}
