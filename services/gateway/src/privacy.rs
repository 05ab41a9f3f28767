//! Applies `gateway.privacy`'s policies to a tool call, and restores its response.
//!
//! The pipeline keeps private keys from public addresses, with or without a policy.

use std::io::Read as _;
use std::sync::Arc;

use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, header};
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use serde_json::Value;
use thymus_core::ANONYMOUS;
use thymus_fleet::privacy;
use thymus_messages::limits::MESSAGE_BYTES;
use thymus_pipeline::{Body, Refusal, Target, is_grpc, whole};
use thymus_privacy::{
    Action, Calls, Fields, Finding, Redactable, Restorer, Scan, Scannable, StandIns,
};

use crate::Gateway;
use crate::body::{self, Read};
use crate::record::CallRecord;

/// What of a tool call is scanned. Each value is a string.
#[derive(Clone)]
struct ToolCall {
    url: Value,
    headers: Vec<(HeaderName, Value)>,
    body: Value,
    is_form: bool,
    /// Whether the body is no text, so that nothing in it can be replaced.
    is_binary: bool,
    /// Why the body could not be read, if it could not.
    unread: Option<&'static str>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Scannable for ToolCall {
    fn scan(&self, scan: &mut Scan<'_>) {
        scan.text("URL", text(&self.url));
        self.headers
            .iter()
            .for_each(|(_, value)| scan.text("header", text(value)));
        scan.text("body", text(&self.body));
        if let Some(why) = self.unread {
            scan.unreadable("body", why);
        }
    }
}

impl Redactable for ToolCall {
    fn edit<'a>(&'a mut self, fields: &mut Fields<'a>) {
        fields.url("URL", &mut self.url);
        self.headers
            .iter_mut()
            .for_each(|(_, value)| fields.json("header", value));
        match (self.is_binary, self.is_form) {
            (true, _) => {}
            (_, true) => fields.url("body", &mut self.body),
            _ => fields.json("body", &mut self.body),
        }
    }
}

/// Whether a header says who calls, or is thymus's or HTTP's own. No policy applies to those.
fn is_exempt(name: &HeaderName) -> bool {
    let name = name.as_str();
    [
        "authorization",
        "cookie",
        "key",
        "token",
        "secret",
        "signature",
    ]
    .iter()
    .any(|it| name.ends_with(it))
        || ["x-thymus-", "content-", "x-amz-", "trace"]
            .iter()
            .any(|it| name.starts_with(it))
        || ["host", "user-agent"].contains(&name)
}

fn header<'a>(headers: &'a HeaderMap, name: &HeaderName) -> &'a str {
    headers
        .get(name)
        .map_or("", |value| value.to_str().unwrap_or("?"))
}

/// The body without its compression, unless that is unknown or too much.
fn inflated(headers: &HeaderMap, bytes: &Bytes) -> Option<Bytes> {
    let decoder: Box<dyn std::io::Read> =
        match &*header(headers, &header::CONTENT_ENCODING).to_ascii_lowercase() {
            "" | "identity" if !is_grpc(headers) || bytes.first() != Some(&1) => {
                return Some(bytes.clone());
            }
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&bytes[..])),
            "deflate" => Box::new(ZlibDecoder::new(&bytes[..])),
            _ => return None,
        };
    let mut plain = Vec::new();
    decoder
        .take(MESSAGE_BYTES as u64 + 1)
        .read_to_end(&mut plain)
        .ok()?;
    (plain.len() <= MESSAGE_BYTES).then(|| plain.into())
}

impl ToolCall {
    /// Reads the call, and leaves its body as it was. Nothing waits for a stream that is only counted.
    async fn read(
        request: &mut Request<Body>,
        url: &str,
        strictest: Action,
    ) -> Result<Self, Refusal> {
        let is_stream = is_grpc(request.headers()) && request.body().size_hint().exact().is_none();
        let plain = if is_stream && strictest == Action::Report {
            Err("a gRPC stream")
        } else {
            match body::read_up_to(std::mem::take(request.body_mut()), MESSAGE_BYTES).await? {
                Read::Whole(bytes) => {
                    let plain = inflated(request.headers(), &bytes);
                    *request.body_mut() = whole(bytes);
                    plain.ok_or("not plain, nor gzip or deflate of up to 4 MiB")
                }
                Read::TooLong(body) => {
                    *request.body_mut() = body;
                    Err("longer than 4 MiB")
                }
            }
        };
        let (headers, bytes) = (request.headers(), plain.clone().unwrap_or_default());
        let lossy = |bytes: &[u8]| Value::from(String::from_utf8_lossy(bytes));
        let scanned = headers.iter().filter(|(name, _)| !is_exempt(name));
        let kind = header(headers, &header::CONTENT_TYPE);
        Ok(Self {
            url: url.into(),
            headers: scanned
                .map(|(name, value)| (name.clone(), lossy(value.as_bytes())))
                .collect(),
            body: lossy(&bytes),
            is_form: kind.contains("x-www-form-urlencoded"),
            is_binary: is_grpc(headers)
                || kind.contains("protobuf")
                || str::from_utf8(&bytes).is_err(),
            unread: plain.err(),
        })
    }

    /// Makes `request` and `target` send this call in place of `original`.
    fn write(
        &self,
        original: &Self,
        request: &mut Request<Body>,
        target: &mut Target,
    ) -> Result<(), Refusal> {
        target.rest = text(&self.url).to_owned();
        let headers = request.headers_mut();
        if self.headers != original.headers {
            self.headers
                .iter()
                .for_each(|(name, _)| drop(headers.remove(name)));
            for (name, value) in &self.headers {
                headers.append(
                    name,
                    HeaderValue::try_from(text(value)).map_err(|_| Refusal::BadUpload)?,
                );
            }
        }
        // A compressed response could not be restored.
        headers.remove(header::ACCEPT_ENCODING);
        if self.body != original.body {
            let body = text(&self.body).to_owned();
            headers.remove(header::CONTENT_ENCODING);
            headers.remove(header::TRANSFER_ENCODING);
            headers.insert(header::CONTENT_LENGTH, body.len().into());
            *request.body_mut() = whole(body);
        }
        Ok(())
    }
}

fn refusal(finding: &Finding) -> Refusal {
    let Finding { rule, field, .. } = finding;
    let why = format!(
        "gateway.privacy.policies refuse {rule} in the request's {field}; leave it out, or change the policy"
    );
    match &**rule {
        "unreadable" => Refusal::Withheld("unreadable", 415, why),
        _ => Refusal::Withheld("sensitive", 403, why),
    }
}

impl Gateway {
    /// The strictest action of the policies that apply to an agent's calls to a component.
    pub(crate) fn privacy_action(&self, agent: Option<&str>, component: &str) -> Option<Action> {
        let policy = self.policy.load();
        policy
            .privacy
            .as_ref()?
            .strictest(agent.unwrap_or(ANONYMOUS), component)
    }

    /// Refuses or redacts the call as its policies say. Returns what restores its response.
    pub(crate) async fn apply_privacy(
        &self,
        agent: Option<&str>,
        strictest: Action,
        request: &mut Request<Body>,
        target: &mut Target,
        record: &CallRecord,
    ) -> Result<Option<Arc<StandIns>>, Refusal> {
        let (policy, component) = (
            self.policy.load_full(),
            target.component.config.name.clone(),
        );
        let Some(policies) = &policy.privacy else {
            return Ok(None);
        };
        let (call, name) = (
            ToolCall::read(request, &target.rest, strictest).await?,
            agent.unwrap_or(ANONYMOUS),
        );
        let is_slow = policies.reads_names(name) || text(&call.body).len() > 64 << 10;
        let inspect = || policies.inspect_for(call, name, &component);
        let inspected = if is_slow {
            privacy::reading_names(inspect).await
        } else {
            inspect()
        };
        let shown = agent.map(|name| policies.scanner().redacted(name));
        privacy::count(&self.tally, Calls::ToTools, shown, inspected.findings());
        record.note_findings(inspected.findings());
        if let Some(finding) = inspected
            .findings()
            .iter()
            .find(|it| it.action >= Action::Local)
        {
            return Err(refusal(finding));
        }
        let Some(cleared) = inspected.cleared().filter(|it| it.stand_ins().is_some()) else {
            return Ok(None);
        };
        cleared.write(inspected.content(), request, target)?;
        Ok(cleared.stand_ins().cloned())
    }
}

/// `response` with the values in place of their stand-ins, if it is text.
pub(crate) fn restored(mut response: Response<Body>, stand_ins: &Arc<StandIns>) -> Response<Body> {
    let kind = header(response.headers(), &header::CONTENT_TYPE);
    let is_text = kind.is_empty()
        || kind.starts_with("text/")
        || kind.contains("json")
        || kind.contains("xml")
        || kind.contains("form");
    if !is_text
        || is_grpc(response.headers())
        || response.headers().contains_key(header::CONTENT_ENCODING)
    {
        return response;
    }
    response.headers_mut().remove(header::CONTENT_LENGTH);
    let (mut restorer, mut unread) = (Restorer::new(stand_ins, None), Vec::new());
    response.map(|body| {
        let data = BodyStream::new(body).map(|frame| frame.map(|it| it.into_data().ok()));
        let pieces = data.chain(stream::iter([Ok(None)])).map(move |piece| {
            Ok(Frame::data(
                restore(&mut restorer, &mut unread, piece?).into(),
            ))
        });
        StreamBody::new(pieces).boxed_unsync()
    })
}

/// What can be passed on after `piece`, which is `None` at the end. Bytes that are no text pass as
/// they are, and `unread` keeps a character that is cut in two.
fn restore(restorer: &mut Restorer, unread: &mut Vec<u8>, piece: Option<Bytes>) -> Vec<u8> {
    let bytes = [
        &std::mem::take(unread),
        piece.as_deref().unwrap_or_default(),
    ]
    .concat();
    let (mut out, mut chunks) = (Vec::new(), bytes.utf8_chunks().peekable());
    while let Some(chunk) = chunks.next() {
        out.extend(restorer.push(chunk.valid()).bytes());
        if chunks.peek().is_none() && piece.is_some() {
            unread.extend(chunk.invalid());
        } else {
            out.extend(
                restorer
                    .flush()
                    .bytes()
                    .chain(chunk.invalid().iter().copied()),
            );
        }
    }
    if piece.is_none() {
        out.extend(restorer.flush().bytes());
    }
    out
}
