//! Classifies a call for the rules, and decides whether it is safe to repeat.

use http::request::Parts;
use thymus_playbook::{Failed, wording};
use thymus_sandbox::is_match;

use super::examine::FailedAttempt;
use crate::Target;

/// Names a REST call for a rule's `operation`.
pub const OPERATION_HEADER: &str = "x-thymus-operation";
const KEY_HEADERS: [&str; 2] = ["idempotency-key", "x-idempotency-key"];
/// The methods of MCP and of A2A that only read.
const READS: [&str; 17] = [
    "initialize",
    "ping",
    "server/discover",
    "tools/list",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/read",
    "resources/templates/list",
    "completion/complete",
    "tasks/get",
    "tasks/list",
    "tasks/result",
    "agent/getAuthenticatedExtendedCard",
    "GetTask",
    "ListTasks",
    "GetExtendedAgentCard",
];
/// The ways to give an A2A agent work.
const MESSAGES: [&str; 6] = [
    "message/send",
    "message/stream",
    "SendMessage",
    "SendStreamingMessage",
    "message:send",
    "message:stream",
];

pub(super) struct CallTraits {
    component: String,
    pub label: String,
    operation: Option<String>,
    pub is_idempotent: bool,
}

/// Whether a method of MCP's or of A2A's changes nothing.
pub fn only_reads(method: &str) -> bool {
    READS.contains(&method)
}

/// Whether a label or a path is that of a message to an agent.
pub(super) fn is_for_agent(name: &str) -> bool {
    MESSAGES.iter().any(|method| name.ends_with(method))
}

impl CallTraits {
    pub fn of(head: &Parts, target: &Target, body: Option<&[u8]>, read_only: &[String]) -> Self {
        let component = target.component.config.name.clone();
        let request = thymus_sandbox::Request {
            method: &head.method,
            tool: &component,
            rest: &target.rest,
            body: body.unwrap_or_default(),
        };
        let label = request.label();
        let text = |name: &str| {
            head.headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .filter(|text| !text.trim().is_empty())
        };
        let rpc = label
            .split(' ')
            .nth(2)
            .and_then(|rpc| rpc.split(':').next());
        let only_reads = rpc.is_some_and(only_reads)
            || read_only.iter().any(|pattern| is_match(pattern, &label));
        let has_key = KEY_HEADERS.into_iter().any(|name| text(name).is_some());
        Self {
            is_idempotent: has_key
                || ((head.method.is_idempotent() || only_reads)
                    && !request.is_disguised(&head.headers)),
            operation: text(OPERATION_HEADER).map(str::to_owned),
            component,
            label,
        }
    }

    pub fn failed(&self, failure: &FailedAttempt) -> Failed {
        let is_agent_slow = failure.error == wording::TIMED_OUT && is_for_agent(&self.label);
        Failed {
            component: self.component.clone(),
            call: self.label.clone(),
            operation: self.operation.clone(),
            status: Some(failure.status),
            error: if is_agent_slow {
                wording::AGENT_TIMED_OUT.to_owned()
            } else {
                failure.error.clone()
            },
        }
    }
}
