//! Reads an OpenAI request, and the headers that carry what it lacks.

use axum::body::Body;
use axum::extract::Request;
use http::{HeaderMap, header};
use http_body_util::BodyExt;
use serde_json::{Map, Value};
use thymus_messages::{
    ANONYMOUS, ErrorCode, Fields, Kind, Message, Privacy, Sensor, Task, check_chat_messages, json,
    limits, nearest,
};
use thymus_models::{ChatRequest, EmbedRequest};
use thymus_service::auth::Right;
use thymus_service::{Problem, TraceParent, in_body_time};

use crate::door::{Door, Pass};
use crate::job::{self, Terms};
use crate::operation;
use crate::run::{Run, Via};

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

/// A request that has been let in and parsed.
pub(super) struct Call {
    pass: Pass,
    parent: Option<TraceParent>,
    terms: Terms,
    body: Fields,
    headers: HeaderMap,
}

pub(super) struct StreamOptions {
    pub include_usage: bool,
}

impl Call {
    /// The body, once it has been searched for decoys.
    async fn let_in(door: &Door, request: Request) -> Result<(Pass, HeaderMap, Value), Problem> {
        let (head, body) = request.into_parts();
        let mut pass = door.enter(&head.headers, Right::Work)?;
        let bytes = in_body_time(read_body(&head.headers, body, &mut pass)).await??;
        let clues = door
            .tripwire
            .search_message(&bytes, Sensor::Body, || json::parse(&bytes).ok());
        door.tripwire
            .weigh(clues, || door.suspect(&head.headers, &head.extensions))
            .await?;
        Ok((pass, head.headers, json::parse(&bytes)?))
    }

    /// Begins the run of a body that is a task.
    pub async fn read_task(
        door: &Door,
        request: Request,
    ) -> Result<(Run<ChatRequest>, Pass), Problem> {
        let (pass, headers, body) = Self::let_in(door, request).await?;
        Ok((
            Run::of_task(&pass, Via::Http, &headers, Task::from_value(body)?),
            pass,
        ))
    }

    pub async fn read(door: &Door, request: Request) -> Result<Self, Problem> {
        let (pass, headers, body) = Self::let_in(door, request).await?;
        let (mut options, mut body) = (options(&headers)?, Fields::new(body)?);

        // An SDK's `extra_body` is an easy place to put these, and passing them on would ignore them.
        let privacy = [&mut options, &mut body]
            .map(|fields| fields.word("privacy", Privacy::WORDS, Privacy::parse));
        let [by_header, by_body] = privacy;
        let id = options.name("id")?;
        let terms = Terms {
            named: id.is_some(),
            id: id.unwrap_or_else(job::fresh_id),
            agent: pass
                .caller
                .agent(options.name("agent")?)
                .unwrap_or_else(|| ANONYMOUS.to_owned()),
            session: options.name("session")?,
            kind: options.word("kind", Kind::WORDS, Kind::parse)?,
            privacy: by_header?.max(by_body?).unwrap_or(Privacy::Auto),
            critical: options.flag("critical")? | body.flag("critical")?,
            model: body.name("model")?.filter(|model| model != "auto"),
            max_cost: options.money("max-cost-usd")?,
            deadline: options.time("deadline")?,
            reply_to: None,
            evidence: body.texts("evidence")?,
            metadata: Map::new(),
            from_chaos: headers.contains_key(thymus_faults::EXPERIMENT_HEADER),
        };
        Ok(Self {
            pass,
            parent: TraceParent::of(&headers),
            terms,
            body,
            headers,
        })
    }

    /// The chat request, and how to stream it if it is to be streamed.
    pub fn chat(&mut self) -> Result<(ChatRequest, Option<StreamOptions>), Problem> {
        let messages = self.body.list("messages")?.unwrap_or_default();
        check_chat_messages(&messages)?;
        let include_usage = self.body.take("stream_options", "an object", |options| {
            options
                .is_object()
                .then(|| options["include_usage"] == true)
        })?;
        let stream = self.body.flag("stream")?.then_some(StreamOptions {
            include_usage: include_usage.unwrap_or(false),
        });
        let params = self.rest();
        // Cost is bounded by these, so one that backends could read differently is refused.
        for name in ["max_tokens", "max_completion_tokens", "n"] {
            if let Some(value) = params.get(name) {
                Fields::new(Value::Object(Map::from_iter([(
                    name.to_owned(),
                    value.clone(),
                )])))?
                .count(name)?;
            }
        }
        Ok((ChatRequest { messages, params }, stream))
    }

    pub fn embed(&mut self) -> Result<EmbedRequest, Problem> {
        if self.terms.critical {
            return Err(Problem::invalid(
                "an embedding cannot be verified; send it without `critical`",
            ));
        }
        let usable = |input: &Value| {
            input.is_string() || input.as_array().is_some_and(|items| !items.is_empty())
        };
        let input = self.body.take(
            "input",
            "a string, or an array that is not empty",
            |input| usable(&input).then_some(input),
        )?;
        Ok(EmbedRequest {
            input: input.ok_or_else(|| Problem::invalid("the request has no `input`"))?,
            params: self.rest(),
        })
    }

    fn rest(&mut self) -> Map<String, Value> {
        std::mem::take(&mut self.body).rest()
    }

    pub fn begin<R: operation::Request>(self, request: R) -> (Run<R>, Pass) {
        let mut run = Run::begin(
            self.pass.router.clone(),
            Via::Http,
            self.parent,
            self.pass.weight(),
            self.terms,
            request,
        );
        run.note_http_headers(&self.headers);
        (run, self.pass)
    }
}

/// The `x-thymus-` headers as fields. An unknown one is refused, since a misspelt `privacy` must not pass.
pub(super) fn options(headers: &HeaderMap) -> Result<Fields, Problem> {
    let mut options = Map::new();
    for (header, value) in headers {
        // The token is the gateway's, and an agent may send it everywhere.
        let Some(name) = header
            .as_str()
            .strip_prefix(PREFIX)
            .filter(|name| *name != "token")
        else {
            continue;
        };
        if !OPTIONS.contains(&name) {
            let fix = nearest(name, OPTIONS).map_or_else(
                || format!("after {PREFIX} may come {}", OPTIONS.join(", ")),
                |meant| format!("did you mean {PREFIX}{meant}?"),
            );
            return Err(Problem::new(
                ErrorCode::UnknownField,
                format!("unknown header {header}; {fix}"),
            ));
        }
        let text = std::str::from_utf8(value.as_bytes())
            .map_err(|_| Problem::invalid(format!("the header {header} is not UTF-8")))?;
        let value = match (name, text.to_ascii_lowercase().as_str()) {
            ("critical", "true" | "1" | "yes") => true.into(),
            ("critical", "false" | "0" | "no") => false.into(),
            ("max-cost-usd", _) => text
                .parse()
                .ok()
                .and_then(serde_json::Number::from_f64)
                .map_or_else(|| text.into(), Value::Number),
            _ => text.into(),
        };
        if options.insert(name.to_owned(), value).is_some() {
            return Err(Problem::invalid(format!(
                "the header {header} is given twice; keep one"
            )));
        }
    }
    Ok(Fields::new(Value::Object(options))?)
}

async fn read_body(
    headers: &HeaderMap,
    mut body: Body,
    pass: &mut Pass,
) -> Result<Vec<u8>, Problem> {
    if headers
        .get(header::CONTENT_ENCODING)
        .is_some_and(|encoding| encoding != "identity")
    {
        return Err(Problem::new(
            ErrorCode::Malformed,
            "compressed requests are not read; send plain JSON",
        ));
    }
    let mut make_room = |bytes: usize| {
        if bytes > limits::MESSAGE_BYTES {
            return Err(Problem::new(
                ErrorCode::TooLarge,
                format!(
                    "the request passes the limit of {} bytes; split it",
                    limits::MESSAGE_BYTES
                ),
            ));
        }
        pass.grow_to(bytes)
    };
    let declared = headers
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse().ok())
        .unwrap_or(0);
    make_room(declared)?;
    let mut bytes = Vec::with_capacity(declared);
    while let Some(frame) = body.frame().await {
        let frame =
            frame.map_err(|_| Problem::new(ErrorCode::Malformed, "the body was cut off"))?;
        if let Some(data) = frame.data_ref() {
            make_room(bytes.len() + data.len())?;
            bytes.extend_from_slice(data);
        }
    }
    Ok(bytes)
}
