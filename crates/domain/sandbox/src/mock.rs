//! The mocks that replace the tools.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::{HeaderName, HeaderValue, Response, StatusCode, Uri, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::label::{Label, Pattern, tool_of};
use crate::mcp::{self, MockTool};
use crate::{Request, har, openapi};

const MOST_MOCKS: usize = 1000;
const MOST_STUBS: usize = 10_000;
const FILE_BYTES: u64 = 32 << 20;

/// A mock stands in for one tool. The first stub, recording or OpenAPI operation that matches a
/// call answers it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MockSpec {
    /// The tool's name.
    pub name: String,
    /// Where the real tool is. It is never called.
    pub url: Option<Url>,
    /// Fixed answers to given calls.
    pub(crate) stubs: Vec<Stub>,
    /// The tools of an MCP server, by name. The mock then also answers the handshake and lists them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) tools: BTreeMap<String, MockTool>,
    /// A HAR file of recorded calls.
    recordings: Option<PathBuf>,
    /// An OpenAPI 3 document, whose examples are the answers.
    openapi: Option<PathBuf>,
    /// The fingerprints of the credentials that belong to this tool.
    pub(crate) credentials: Vec<String>,
}

/// A stub is a fixed answer to the calls that match it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Stub {
    /// The calls that it answers, as a pattern such as `GET /cards/{id}`.
    pub call: String,
    /// The query that a call must have, if it matters.
    pub query: Option<String>,
    /// The whole body that a call must have, if it matters.
    pub request: Option<Value>,
    /// The answer's status. The default is 200.
    pub status: Option<u16>,
    /// The answer's headers.
    pub headers: BTreeMap<String, String>,
    /// The answer's body. A JSON-RPC answer gets the request's id.
    pub body: Value,
}

impl MockSpec {
    /// A mock with no stubs.
    pub fn of(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    /// Turns its files, which are looked for in `folder`, into stubs behind its own.
    pub fn read_files(&mut self, folder: &Path) -> Result<()> {
        if let Some(file) = self.recordings.take() {
            self.stubs.extend(
                read(&folder.join(&file))
                    .and_then(|text| har::stubs(&text, self.url.as_ref()))
                    .with_context(|| file.display().to_string())?,
            );
        }
        if let Some(file) = self.openapi.take() {
            self.stubs.extend(
                read(&folder.join(&file))
                    .and_then(|text| openapi::stubs(&text))
                    .with_context(|| file.display().to_string())?,
            );
        }
        Ok(())
    }

    /// The path and the query of `url` within the real tool's.
    pub(crate) fn within(base: &Url, url: &Url) -> Option<String> {
        let rest = url[url::Position::BeforePath..url::Position::AfterQuery]
            .strip_prefix(base.path().trim_end_matches('/'))?;
        (url.host_str() == base.host_str()
            && url.port() == base.port()
            && (rest.is_empty() || rest.starts_with(['/', '?'])))
        .then(|| rest.to_owned())
    }
}

fn read(path: &Path) -> Result<String> {
    match thymus_rows::read_text(path, FILE_BYTES) {
        Err(error) if error.is_too_large() => {
            bail!("it passes the limit of {FILE_BYTES} bytes; keep only what the agent calls")
        }
        text => text.context("cannot read it"),
    }
}

/// The mocks of all tools, each stub's `call` with its tool's name in it.
#[derive(Default)]
pub struct Mocks(pub(crate) BTreeMap<String, MockSpec>);

impl Mocks {
    /// Validates the specs without opening any file. An error gives the cause and the fix.
    pub fn new(specs: &[MockSpec]) -> Result<Self> {
        ensure!(specs.len() <= MOST_MOCKS, "there may be {MOST_MOCKS} mocks");
        let mut all = BTreeMap::new();
        for mut spec in specs.iter().cloned() {
            let name = spec.name.clone();
            ensure!(
                thymus_core::is_name(&name),
                "a mock's `name` has up to 64 letters, digits, dots, dashes or underscores"
            );
            ensure!(
                spec.recordings.is_none() && spec.openapi.is_none(),
                "the mock `{name}` names a file, and the lab opens none; start it with `thymus \
                 backtest run`"
            );
            spec.stubs.extend(mcp::stubs(&spec));
            ensure!(
                spec.stubs.len() <= MOST_STUBS,
                "the mock `{name}` has more than {MOST_STUBS} stubs, recordings and examples"
            );
            ensure!(
                spec.credentials
                    .iter()
                    .all(|print| print.len() == crate::capture::FINGERPRINT_DIGITS
                        && print.bytes().all(|digit| digit.is_ascii_hexdigit())),
                "the `credentials` of `{name}` are fingerprints, as the audit shows them, and \
                 never values"
            );
            for (number, stub) in (1..).zip(&mut spec.stubs) {
                stub.call = stub.call.trim().replacen(" /", &format!(" {name}/"), 1);
                ensure!(
                    tool_of(&stub.call) == Some(&name),
                    "stub {number} of `{name}` needs a `call` of a method and a path with no \
                     query, such as `GET /orders/{{id}}`"
                );
                stub.respond(None).with_context(|| {
                    format!(
                        "stub {number} of `{name}` has a `status` or a header that HTTP cannot \
                         carry"
                    )
                })?;
            }
            ensure!(
                all.insert(name.clone(), spec).is_none(),
                "two mocks are called `{name}`; rename one"
            );
        }
        Ok(Self(all))
    }

    /// The tools.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Whether a pattern could pick a call to one of them.
    pub fn has_tool_of(&self, pattern: &str) -> bool {
        tool_of(pattern).is_some_and(|tool| {
            self.names().any(|name| {
                tool.strip_suffix('*')
                    .map_or(name == tool, |start| name.starts_with(start))
            })
        })
    }

    /// The tool that a request to a proxy is for, and the rest of its URL. With no such tool, its host.
    pub fn at(&self, uri: &Uri) -> (String, String) {
        let url = Url::parse(&uri.to_string()).ok();
        let found = self
            .0
            .values()
            .filter_map(|mock| {
                Some((
                    mock.name.clone(),
                    MockSpec::within(mock.url.as_ref()?, url.as_ref()?)?,
                ))
            })
            .min_by_key(|(_, rest)| rest.len());
        let host = uri
            .authority()
            .and_then(|whole| whole.as_str().rsplit('@').next())
            .unwrap_or_default();
        found.unwrap_or_else(|| {
            (
                host.to_owned(),
                uri.path_and_query()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
            )
        })
    }

    /// The answer of the first stub that matches.
    pub fn answer(&self, request: Request<'_>) -> Option<Response<Bytes>> {
        let (label, body) = (
            request.label(),
            request
                .json()
                .unwrap_or_else(|| String::from_utf8_lossy(request.body).into()),
        );
        let label = Label::parse(&label);
        let pairs = |query: &str| {
            url::form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect::<std::collections::BTreeSet<_>>()
        };
        let fits = |stub: &&Stub| {
            Pattern::parse(&stub.call).is_some_and(|pattern| pattern.fits(&label))
                && stub
                    .query
                    .as_ref()
                    .is_none_or(|query| pairs(query) == pairs(request.query()))
                && stub.request.as_ref().is_none_or(|whole| *whole == body)
        };
        self.0
            .get(request.tool)?
            .stubs
            .iter()
            .find(fits)?
            .respond(request.rpc().map(|mut call| call["id"].take()))
    }
}

impl Stub {
    /// A JSON-RPC answer must have its request's id.
    fn respond(&self, rpc_id: Option<Value>) -> Option<Response<Bytes>> {
        let (kind, text) = match (self.body.clone(), rpc_id) {
            (Value::Null, _) => (None, String::new()),
            (Value::String(text), _) => (Some("text/plain; charset=utf-8"), text),
            (mut body, id) => {
                if let Some(id) = id.filter(|_| body["jsonrpc"].is_string()) {
                    body["id"] = id;
                }
                (Some("application/json"), body.to_string())
            }
        };
        let mut response = Response::new(text.into());
        *response.status_mut() = StatusCode::from_u16(self.status.unwrap_or(200))
            .ok()
            .filter(|status| (200..600).contains(&status.as_u16()))?;
        response
            .headers_mut()
            .extend(kind.map(|kind| (header::CONTENT_TYPE, HeaderValue::from_static(kind))));
        for (name, value) in &self.headers {
            let name = HeaderName::try_from(name).ok().filter(|name| {
                ![header::CONTENT_LENGTH, header::TRANSFER_ENCODING].contains(name)
            })?;
            response.headers_mut().insert(name, value.parse().ok()?);
        }
        Some(response)
    }
}

#[cfg(test)]
mod tests {
    use http::Method;
    use serde_json::json;

    use super::*;

    const API: &str = "
openapi: 3.0.3
paths:
  /cards/{id}:
    get: {responses: {200: {content: {application/json: {schema: {$ref: \
                       '#/components/schemas/Card'}}}}}}
    delete: {responses: {404: {description: no}, 204: {description: gone}}}
  /cards/mine:
    get: {responses: {'200': {content: {application/json: {examples: {one: {value: [7]}}}}}}}
  /loans:
    get: {responses: {'200': {content: {application/json: {schema: {type: object}}}}}}
components:
  schemas:
    Card: {properties: {id: {example: 7}, state: {enum: [active]}, twins: {items: {$ref: \
                       '#/components/schemas/Card'}}}}
";

    #[test]
    fn stubs_come_before_recordings_and_those_before_examples_and_nothing_else_is_answered() {
        let entry = |method: &str, url: &str, sent: &str, content: Value| {
            json!({
                "request": {"method": method, "url": url, "postData": {"text": sent}},
                "response": {"status": 201, "content": content},
            })
        };
        let entries = [
            entry(
                "GET",
                "https://bank.test/v1/cards/1?a=1&b=2",
                "",
                json!({"text": "cmVjb3JkZWQ=", "encoding": "base64", "mimeType": "text/html"}),
            ),
            entry(
                "POST",
                "https://bank.test/v1/pay",
                "{\"to\": 1}",
                json!({"text": "paid"}),
            ),
            entry(
                "GET",
                "https://other.test/v1/loans",
                "",
                json!({"text": "another host's"}),
            ),
        ];
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(
            folder.path().join("r.har"),
            format!("\u{feff}{}", json!({"log": {"entries": entries}})),
        )
        .unwrap();
        std::fs::write(folder.path().join("api.yaml"), API).unwrap();
        let stubs = json!([{
            "call": "GET /cards/9", "status": 503,
        }, {"call": "POST /mcp tools/call:*", "body": {"jsonrpc": "2.0"}}]);
        let mut spec: MockSpec = serde_json::from_value(json!({
            "name": "bank", "url": "https://bank.test/v1", "stubs": stubs, "recordings": "r.har",
            "openapi": "api.yaml",
        }))
        .unwrap();
        assert!(Mocks::new(std::slice::from_ref(&spec)).is_err());
        spec.read_files(folder.path()).unwrap();
        let mocks = Mocks::new(&[spec]).unwrap();
        for (method, rest, body, expected) in [
            (Method::GET, "/cards/9", "", Some((503, ""))),
            (
                Method::POST,
                "/mcp",
                r#"{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"x"}}"#,
                Some((200, r#"{"jsonrpc":"2.0","id":4}"#)),
            ),
            (Method::GET, "/cards/1?b=2&a=1", "", Some((201, "recorded"))),
            (Method::POST, "/pay", r#"{"to":1}"#, Some((201, "paid"))),
            (Method::POST, "/pay", r#"{"to":2}"#, None),
            (
                Method::GET,
                "/cards/1",
                "",
                Some((200, r#"{"id":7,"state":"active"}"#)),
            ),
            (Method::GET, "/cards/mine", "", Some((200, "[7]"))),
            (Method::DELETE, "/cards/1", "", Some((204, ""))),
            (Method::GET, "/loans", "", None),
        ] {
            let read = |text: &str| text.parse().unwrap_or_else(|_| json!(text));
            let answer = mocks.answer(Request {
                method: &method,
                tool: "bank",
                rest,
                body: body.as_bytes(),
            });
            assert_eq!(
                answer.map(|answer| (
                    answer.status().as_u16(),
                    read(str::from_utf8(answer.body()).unwrap())
                )),
                expected.map(|(status, text)| (status, read(text))),
                "{rest}"
            );
        }
        let at = |uri: &str| mocks.at(&uri.parse().unwrap());
        assert_eq!(
            [
                at("http://bank.test/v1/pay?x"),
                at("http://me:pw@bank.test/v10")
            ],
            [("bank", "/pay?x"), ("bank.test", "/v10")]
                .map(|(tool, rest)| (tool.to_owned(), rest.to_owned()))
        );
    }
}
