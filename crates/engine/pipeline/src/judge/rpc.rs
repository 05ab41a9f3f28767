//! What an MCP or A2A message says of the call that it answers.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::value::RawValue;
use thymus_breaker::Outcome;

/// One of these is in every message that is worth parsing: JSON-RPC's own, or A2A's over plain HTTP.
static MARKS: LazyLock<[Finder<'static>; 2]> =
    LazyLock::new(|| [Finder::new("\"jsonrpc\""), Finder::new("TASK_STATE_FAILED")]);

/// What a message is, from the least grave to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    /// A request of the server's, such as an elicitation.
    Question,
    Success,
    /// An error that the tool has chosen to report, such as "no such order".
    OwnError,
    Failure,
}

impl Verdict {
    pub fn outcome(self, counts_errors: bool) -> Option<Outcome> {
        match self {
            Self::Question => None,
            Self::OwnError if counts_errors => Some(Outcome::FAILURE),
            Self::Success | Self::OwnError => Some(Outcome::Success),
            Self::Failure => Some(Outcome::FAILURE),
        }
    }
}

/// The fields that matter at any level. Values stay unparsed, so one of an unexpected type does no harm.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    method: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
    code: Option<&'a RawValue>,
    message: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    is_error: Option<&'a RawValue>,
    task: Option<&'a RawValue>,
    status_update: Option<&'a RawValue>,
    artifact_update: Option<&'a RawValue>,
    artifact: Option<&'a RawValue>,
    status: Option<&'a RawValue>,
    state: Option<&'a RawValue>,
}

fn object(value: Option<&RawValue>) -> Object<'_> {
    let text = value
        .map(RawValue::get)
        .filter(|text| text.starts_with('{'));
    text.and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

fn text(value: Option<&RawValue>) -> &str {
    value.map_or("", |value| value.get().trim_matches('"'))
}

/// The verdict on a message, or `None` if it is no such message or only reports progress.
pub(super) fn verdict(json: &[u8]) -> Option<Verdict> {
    MARKS.iter().find_map(|mark| mark.find(json))?;
    let whole: &RawValue = serde_json::from_slice(json).ok()?;
    if !whole.get().starts_with('[') {
        return of_message(whole);
    }
    let batch: Vec<&RawValue> = serde_json::from_str(whole.get()).ok()?;
    batch.into_iter().filter_map(of_message).max()
}

fn of_message(message: &RawValue) -> Option<Verdict> {
    let message = object(Some(message));
    if message.jsonrpc.is_none() {
        return of_result(&message).filter(|verdict| *verdict != Verdict::Success);
    }
    if message.method.is_some() {
        return message.id.map(|_| Verdict::Question);
    }
    if message.error.is_none() {
        return of_result(&object(Some(message.result?)));
    }
    let error = object(message.error);
    Some(match text(error.code).parse::<i64>() {
        // JSON-RPC's own, then MCP's unknown resource and A2A's list of wrong requests.
        Ok(-32700 | -32602..=-32600 | -32009..=-32007 | -32005..=-32002) => Verdict::Success,
        // MCP's wrong headers, capabilities and versions, and its call for a URL elicitation.
        Ok(-32022..=-32020 | -32042) => Verdict::Success,
        // A2A's unknown task, unless it is the time-out of MCP's SDKs.
        Ok(-32001) if !text(error.message).to_ascii_lowercase().contains("time") => {
            Verdict::Success
        }
        // JSON-RPC leaves all other codes to the application.
        Ok(-32768..=-32000) | Err(_) => Verdict::Failure,
        Ok(_) => Verdict::OwnError,
    })
}

fn of_result(result: &Object<'_>) -> Option<Verdict> {
    let task = object(result.task.or(result.status_update));
    let state = text(object(task.status.or(result.status)).state).to_ascii_lowercase();
    match state.trim_start_matches("task_state_") {
        "failed" => Some(Verdict::Failure),
        "submitted" | "working" => None,
        _ if text(result.is_error) == "true" => Some(Verdict::OwnError),
        _ => result
            .artifact_update
            .or(result.artifact)
            .is_none()
            .then_some(Verdict::Success),
    }
}
