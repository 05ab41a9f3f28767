//! What an HTTP or gRPC call asks for outside its body: in its headers and its query string.

use http::HeaderMap;
use serde_json::{Map, Value};
use thymus_core::nearest;
use thymus_messages::{BadMessage, ErrorCode, Fields, Safeguards};

const PREFIX: &str = "x-thymus-";
const OPTIONS: &[&str] = &[
    "id",
    "agent",
    "session",
    "privacy",
    "critical",
    "kind",
    "max-cost-usd",
    "deadline",
];

/// Returns the safeguards that the call asks for, and its other `x-thymus-` headers as fields.
pub(crate) fn read(
    headers: &HeaderMap,
    query: Option<&str>,
) -> Result<(Safeguards, Fields), BadMessage> {
    let (mut asked, mut options) = (Safeguards::default(), Map::new());
    for (header, value) in headers {
        // The token is the gateway's, and an agent may send it everywhere. The tripwire reads a
        // relay's header.
        let option = header.as_str().strip_prefix(PREFIX);
        match option.filter(|name| !["token", "relayed-for"].contains(name)) {
            None | Some("privacy" | "critical" | "session") => {
                asked.read_header(header.as_str(), value.as_bytes())?
            }
            Some(name) => add_option(&mut options, name, value.as_bytes())?,
        }
    }
    for (name, value) in url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()) {
        asked.read_parameter(&name, &value)?;
    }
    Ok((asked, Fields::new(Value::Object(options))?))
}

/// An unknown option is refused, since a misspelt `privacy` must not pass.
fn add_option(
    options: &mut Map<String, Value>,
    name: &str,
    value: &[u8],
) -> Result<(), BadMessage> {
    if !OPTIONS.contains(&name) {
        let fix = nearest(name, OPTIONS).map_or_else(
            || format!("after {PREFIX} may come {}", OPTIONS.join(", ")),
            |meant| format!("did you mean {PREFIX}{meant}?"),
        );
        return Err(BadMessage::new(
            ErrorCode::UnknownField,
            format!("unknown header {PREFIX}{name}; {fix}"),
        ));
    }
    let invalid = |fault: &str| {
        let message = format!("the header {PREFIX}{name} {fault}");
        BadMessage::new(ErrorCode::InvalidField, message)
    };
    let text = str::from_utf8(value).map_err(|_| invalid("is not UTF-8"))?;
    let value = match name {
        "max-cost-usd" => text
            .parse()
            .ok()
            .and_then(serde_json::Number::from_f64)
            .map_or_else(|| text.into(), Value::Number),
        _ => text.into(),
    };
    match options.insert(name.to_owned(), value) {
        Some(_) => Err(invalid("is given twice; keep one")),
        None => Ok(()),
    }
}
