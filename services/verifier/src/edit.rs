//! Reads a reviewer's edit, and refuses one that its caller could not use.
//!
//! A review shows each tool call as `name(arguments)` on a line of its own. A call that an edit has
//! in that form is released as a call.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use thymus_fleet::verification::Submission;
use thymus_messages::json;
use thymus_messages::tool_calls::written_name;
use thymus_runtime::Problem;
use thymus_scoring::schema_violations;

/// An edit that has tool calls. It is stored, so fields are only ever added.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EditedCalls {
    /// What stands around the calls.
    pub text: String,
    pub tool_calls: Vec<Value>,
}

/// Returns the edit's tool calls, if it has any.
pub(crate) fn read(submission: &Submission, edit: &str) -> Result<Option<EditedCalls>, Problem> {
    let held = submission.held.as_ref();
    let made = held.and_then(|(result, _)| result.tool_calls.as_ref()?.as_array());
    let (mut unused, schemas) = (made.cloned().unwrap_or_default(), &submission.edit_schemas);
    let (mut text, mut tool_calls, mut rest) = (String::new(), Vec::new(), edit);
    while let Some(line) = rest.split_inclusive('\n').next().filter(|_| made.is_some()) {
        let Some((name, after)) = opening(rest, &unused) else {
            text += line;
            rest = &rest[line.len()..];
            continue;
        };
        let Some(place) = unused.iter().position(|call| is_called(call, name)) else {
            return Err(Problem::invalid(format!(
                "the edit has a call of {name} that the model did not make; change or remove calls, and add none"
            )));
        };
        let (arguments, after) = arguments(after).ok_or_else(|| {
            Problem::invalid(format!(
                "the call of {name} is not whole; write it as {name}({{…}}), with valid JSON"
            ))
        })?;
        let mut call = unused.remove(place);
        match call.get_mut("function") {
            Some(function) => {
                let schema = schemas.as_ref().zip(function["name"].as_str());
                let schema = schema.and_then(|(all, name)| all.arguments.get(name));
                let any_object = serde_json::json!({"type": "object"});
                let what = format!("the call of {name}");
                check(&what, arguments, schema.unwrap_or(&any_object))?;
                function["arguments"] = arguments.into();
            }
            None => {
                let input = serde_json::from_str::<String>(arguments);
                call["custom"]["input"] = input.unwrap_or_else(|_| arguments.to_owned()).into();
            }
        }
        tool_calls.push(call);
        rest = after;
    }
    if !tool_calls.is_empty() {
        let text = text.trim().to_owned();
        return Ok(Some(EditedCalls { text, tool_calls }));
    }
    let in_place_of_calls = schemas.as_ref().and_then(|all| all.answer.as_ref());
    let schema = submission.request.schema.as_ref().or(in_place_of_calls);
    schema.map_or(Ok(()), |schema| check("the answer", edit, schema))?;
    Ok(None)
}

fn is_called(call: &Value, written: &str) -> bool {
    let called = call.get("function").or(call.get("custom"));
    called.is_some_and(|it| written_name(it["name"].as_str().unwrap_or_default()) == written)
}

/// The name of the call that `text` begins with, and what follows its bracket.
fn opening<'a>(text: &'a str, made: &[Value]) -> Option<(&'a str, &'a str)> {
    let text = text.trim_start_matches([' ', '\t']);
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
    let (name, after) = text.split_at(end);
    let after = after.trim_start_matches(' ').strip_prefix('(')?;
    let is_call = made.iter().any(|call| is_called(call, name))
        || (!name.is_empty() && after.trim_start().starts_with('{'));
    is_call.then_some((name, after))
}

/// The JSON that `text` begins with, and what follows its closing bracket.
fn arguments(text: &str) -> Option<(&str, &str)> {
    if let Some(after) = text.trim_start().strip_prefix(')') {
        return Some(("{}", after));
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (value, after) = text.split_at(values.byte_offset());
    Some((value.trim(), after.trim_start().strip_prefix(')')?))
}

fn check(what: &str, text: &str, schema: &Value) -> Result<(), Problem> {
    let fault = match json::parse(text.as_bytes()) {
        Ok(_) => schema_violations(schema, text).into_iter().next(),
        Err(bad) => bad.message.split(';').next().map(str::to_owned),
    };
    fault.map_or(Ok(()), |fault| {
        Err(Problem::invalid(format!(
            "{what} does not fit the JSON schema that its caller gave: {fault}"
        )))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn submission(schema: Value, calls: Value) -> Submission {
        let amount = json!({"type": "object", "properties": {"amount": {"type": "integer"}}});
        let edit_schemas = calls
            .is_array()
            .then(|| json!({"arguments": {"shop.refund": amount}, "answer": schema}));
        let result = json!({"id": "t", "agent": "a", "status": "completed", "tool_calls": calls});
        serde_json::from_value(json!({
            "check": "c", "held": [result, {"topic": null}], "edit_schemas": edit_schemas,
            "request": {"answer": "theirs", "schema": calls.is_null().then_some(schema)},
        }))
        .unwrap()
    }

    fn with_calls(schema: Value) -> Submission {
        let calls = json!([
            {"id": "1", "function": {"name": "shop.refund", "arguments": "{}"}, "signature": "s"},
            {"id": "2", "custom": {"name": "shell", "input": "ls"}},
        ]);
        submission(schema, calls)
    }

    fn refusal(submission: &Submission, edit: &str) -> String {
        read(submission, edit).err().expect(edit).message
    }

    #[test]
    fn an_edit_must_fit_its_callers_schema() {
        let schema = json!({"type": "object", "required": ["balance"]});
        for asked in [submission(schema.clone(), Value::Null), with_calls(schema)] {
            assert!(read(&asked, r#"{"balance": 2400}"#).unwrap().is_none());
            for edit in [
                r#"{"balance": 2400"#,
                r#"{"balanse": 2400}"#,
                r#"{"balance": 1, "balance": 2}"#,
                "```json\n{\"balance\": 2400}\n```",
                "It is 2400.",
            ] {
                assert!(refusal(&asked, edit).contains("does not fit"), "{edit}");
            }
        }
    }

    #[test]
    fn edited_calls_keep_their_ids_and_digits_and_broken_ones_are_refused() {
        let asked = with_calls(Value::Null);
        let arguments = "{\n \"amount\": 1234567890123456789\n}";
        let edit = format!("Done (see below).\r\n shell(\"ls -l\")\nshop_refund ( {arguments} )\n");
        let edited = read(&asked, &edit).unwrap().unwrap();
        let calls = json!([
            {"id": "2", "custom": {"name": "shell", "input": "ls -l"}},
            {"id": "1", "function": {"name": "shop.refund", "arguments": arguments}, "signature": "s"},
        ]);
        assert_eq!(edited.text, "Done (see below).");
        assert_eq!(json!(edited.tool_calls), calls);
        assert!(read(&asked, "Refund (in full) denied.").unwrap().is_none());
        for (edit, why) in [
            (r#"shop_refund({"amount": 5)"#, "not whole"),
            (r#"shop_refund({"amount": 5}"#, "not whole"),
            ("shop_refund(amount=5)", "not whole"),
            (r#"shop_refund({"amount": "five"})"#, "does not fit"),
            (r#"shop_refnd({"amount": 5})"#, "did not make"),
            ("shop_refund({})\nshop_refund({})", "did not make"),
        ] {
            assert!(refusal(&asked, edit).contains(why), "{edit}");
        }
    }

    proptest! {
        #![proptest_config(thymus_seeded::config(28))]

        #[test]
        fn any_arguments_come_back_as_they_were_written(note in "\\PC*", text in "[a-zé .\n]*") {
            let arguments = json!({"note": note}).to_string();
            let edit = format!("{text}\nshop_refund({arguments})");
            let edited = read(&with_calls(Value::Null), &edit).unwrap().unwrap();
            prop_assert_eq!(&edited.tool_calls[0]["function"]["arguments"], &json!(arguments));
            prop_assert_eq!(edited.text, text.trim());
        }
    }
}
