//! Edits a server's list of tools for one agent, and notes what the server says of each.

use std::sync::Arc;

use http::Response;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use thymus_core::now;
use thymus_faults::EXPERIMENT_HEADER;
use thymus_fleet::known_tools::{Definition, KnownTools, MOST_TOOLS};
use thymus_pipeline::mcp::{self, Object};
use thymus_pipeline::{Body, Refusal, Target, Tool};
use thymus_runtime::auth::Caller;
use tokio::sync::Semaphore;

use super::{Message, is_declared_endpoint};
use crate::Gateway;
use crate::caller::Agent;

/// The parts that a model reads. The first two count as empty where they are missing.
const PARTS: [&str; 5] = [
    "description",
    "inputSchema",
    "outputSchema",
    "title",
    "annotations",
];
/// Bounds the listings that wait for Kafka. One that finds no room is noted when it is next asked for.
static NOTING: Semaphore = Semaphore::const_new(32);

pub(crate) struct Listing {
    gateway: Arc<Gateway>,
    target: Target,
    token: Caller,
    is_first_page: bool,
    /// Whether the list is the server's own, and not a mock's or a fault's.
    is_real: bool,
}

fn digest(text: impl AsRef<[u8]>) -> String {
    format!("{:.24x}", Sha256::digest(text))
}

/// One component may hold several servers, at different paths or hosts.
pub(super) fn key_of(target: &Target, tool: &str) -> String {
    let is_only_one = is_declared_endpoint(target) || target.component.config.mcp.is_some();
    let path = target.rest.split('?').next().filter(|_| !is_only_one);
    let host = target.component.chosen_host();
    digest(json!([host, path.unwrap_or_default(), tool]).to_string())
}

impl Gateway {
    /// What is to be done to the response, if `message` asks for a list of tools.
    pub(crate) fn listing(
        self: &Arc<Self>,
        agent: &Agent,
        target: &Target,
        message: &Message,
    ) -> Option<Box<Listing>> {
        (message.method == "tools/list").then(|| {
            Box::new(Listing {
                gateway: self.clone(),
                target: target.clone(),
                token: agent.token.clone(),
                is_first_page: !message.has_cursor,
                is_real: !agent.restrictions.is_sandboxed,
            })
        })
    }
}

impl Listing {
    pub async fn apply(
        mut self: Box<Self>,
        response: Response<Body>,
    ) -> Result<Response<Body>, Refusal> {
        if !response.status().is_success() {
            return Ok(response);
        }
        self.is_real &= !response.headers().contains_key(EXPERIMENT_HEADER);
        let edit = move |message: &mut Object| {
            message.replace(&["result", "tools"], |tools| {
                Some(self.edited(serde_json::from_str(tools.get()).ok()?))
            });
        };
        mcp::edit_messages(response, edit).await
    }

    fn edited(&self, mut tools: Vec<Object>) -> Vec<Object> {
        if self.is_real {
            self.note(&tools);
        }
        let server = &self.target.component.config.name;
        let marks = self.gateway.tripwire.marks();
        for decoy in marks.listed_tools(server).filter(|_| self.is_first_page) {
            if tools.iter().all(|tool| tool.text("name") != decoy.name) {
                let tool = Object::default()
                    .with("name", &decoy.name)
                    .with("description", &decoy.description)
                    .with("inputSchema", json!({"type": "object", "properties": {}}));
                tools.push(tool);
            }
        }
        tools.retain(|tool| self.token.may_call_tool(server, &tool.text("name")));
        tools
    }

    fn definition(&self, tool: &Object) -> Definition {
        let part = |(index, part): (usize, &'static str)| {
            let mut value = tool.get(part).or((index < 2).then_some(Value::Null))?;
            value.sort_all_objects();
            Some((part, digest(value.to_string())))
        };
        let (name, server) = (tool.text("name"), &self.target.component.config.name);
        Definition {
            key: key_of(&self.target, &name),
            name: Tool::key(server, &self.gateway.tripwire.redacted(name)),
            parts: PARTS.into_iter().enumerate().filter_map(part).collect(),
        }
    }

    /// The caller does not wait for Kafka.
    fn note(&self, tools: &[Object]) {
        let (Ok(place), gateway) = (NOTING.try_acquire(), self.gateway.clone()) else {
            return;
        };
        let listed = Vec::from_iter(tools.iter().take(MOST_TOOLS).map(|it| self.definition(it)));
        let server = self.target.component.config.name.clone();
        tokio::spawn(async move {
            let note = |known: &mut KnownTools| {
                known.note(&listed, now());
                Ok(())
            };
            if let Err(problem) = gateway.known_tools.get()?.update(&server, note).await {
                tracing::error!(
                    component = server,
                    "cannot record its tools: {}",
                    problem.message
                );
            }
            drop(place);
            Some(())
        });
    }
}
