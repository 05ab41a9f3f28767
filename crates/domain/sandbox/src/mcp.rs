//! Turns the tools of a mocked MCP server into stubs, with the handshake that a client needs first.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::MockSpec;
use crate::mock::Stub;

/// A mocked tool gives one result to every call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MockTool {
    /// What the model is told of it.
    description: String,
    /// The JSON schema of its arguments. By default it takes any.
    input_schema: Option<Value>,
    /// Its result, as text or as any JSON.
    result: Value,
    /// Whether the result is an error.
    is_error: bool,
}

fn stub(call: &str, status: Option<u16>, body: Value) -> Stub {
    Stub {
        call: call.to_owned(),
        status,
        body,
        ..Stub::default()
    }
}

fn answer(method: &str, result: Value) -> Stub {
    let body = json!({"jsonrpc": "2.0", "result": result});
    stub(&format!("POST /* {method}"), None, body)
}

/// The stubs that follow the mock's own. There are none unless it has a tool, or a stub for one.
pub(crate) fn stubs(spec: &MockSpec) -> Vec<Stub> {
    let stubbed = spec.stubs.iter().filter_map(|stub| {
        let (_, name) = stub.call.trim().split_once(" tools/call:")?;
        (!name.ends_with('*')).then(|| (name.to_owned(), MockTool::default()))
    });
    let all: BTreeMap<_, _> = stubbed.chain(spec.tools.clone()).collect();
    if all.is_empty() {
        return Vec::new();
    }
    let listed = all.iter().map(|(name, tool)| {
        let schema = tool
            .input_schema
            .clone()
            .unwrap_or(json!({"type": "object"}));
        json!({"name": name, "description": tool.description, "inputSchema": schema})
    });
    let greeting = json!({
        "protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
        "serverInfo": {"name": spec.name, "version": "1"},
    });
    let unknown =
        json!({"jsonrpc": "2.0", "error": {"code": -32601, "message": "Method not found"}});
    let mut stubs = vec![
        stub("POST /* server/discover", None, unknown),
        answer("initialize", greeting),
        stub("POST /* notifications/*", Some(202), Value::Null),
        answer("ping", json!({})),
        answer("tools/list", json!({"tools": Value::from_iter(listed)})),
    ];
    stubs.extend(spec.tools.iter().map(|(name, tool)| {
        let text = tool
            .result
            .as_str()
            .map_or_else(|| tool.result.to_string(), str::to_owned);
        let result = json!({"content": [{"type": "text", "text": text}], "isError": tool.is_error});
        answer(&format!("tools/call:{name}"), result)
    }));
    stubs
}
