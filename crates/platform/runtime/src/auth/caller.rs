//! What the holder of a token may do.

use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thymus_messages::ErrorCode;

use crate::Problem;

/// The role of a token's holder.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, utoipa::ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Sends tasks and calls tools.
    Agent,
    /// Reads the fleet's state, and no task's content.
    Viewer,
    /// An agent that may also act on components.
    Responder,
    /// May do everything.
    Operator,
}

/// The permission that a call needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    /// To send tasks and call tools.
    Work,
    /// To read the config and the components' status.
    View,
    /// To read about other agents, decoy hits and incidents. No agent may, since one may be the intruder.
    Oversee,
    /// To open, close and fail over components. See [`Caller::may_act_on`].
    Respond,
    /// To publish samples for metric rules, which can halt the fleet.
    PublishMetrics,
    /// To handle decoys, to engage and lift lockdowns, and to read and decide reviews.
    Operate,
}

/// Someone whose token was accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// The token's name, or the OS user's when there are no tokens.
    pub name: Arc<str>,
    /// The token's role.
    pub role: Role,
    /// Whether a token proved the name.
    pub proven: bool,
    /// The agent's version, if the token names one.
    pub version: Option<Arc<str>>,
    pub(super) components: Option<Arc<[String]>>,
    /// The patterns of the calls that it may make through the gateway, if they are limited.
    pub methods: Option<Arc<[String]>>,
    /// The MCP tools that it may call, as `SERVER.TOOL`, if they are limited.
    pub tools: Option<Arc<[String]>>,
    pub(super) publishes_metrics: bool,
}

impl Caller {
    /// The agent that this caller acts as. A token overrules what the caller claims.
    pub fn agent(&self, claimed: Option<String>) -> Option<String> {
        if self.proven {
            Some(self.name.to_string())
        } else {
            claimed
        }
    }

    /// Whether the caller's token allows `component`.
    pub fn may_act_on(&self, component: &str) -> bool {
        self.components
            .as_ref()
            .is_none_or(|names| names.iter().any(|name| name == component))
    }

    /// Whether the caller's token allows the MCP tool `tool` of `server`.
    pub fn may_call_tool(&self, server: &str, tool: &str) -> bool {
        let is_listed = |tools| thymus_core::is_listed(tools, &format!("{server}.{tool}"));
        self.tools.as_deref().is_none_or(is_listed)
    }

    /// Fails unless the caller's token allows `component`.
    pub fn check_component(&self, component: &str) -> Result<(), Problem> {
        let fix = "the token's `components` lacks this one; ask an operator to add it";
        self.may_act_on(component)
            .then_some(())
            .ok_or_else(|| Problem::new(ErrorCode::Forbidden, fix))
    }

    /// Whether its token gives it `right`.
    pub fn may(&self, right: Right) -> bool {
        match right {
            Right::Work => self.role != Role::Viewer,
            Right::View => true,
            Right::Oversee => matches!(self.role, Role::Viewer | Role::Operator),
            Right::Respond => matches!(self.role, Role::Responder | Role::Operator),
            Right::PublishMetrics => self.publishes_metrics || self.role == Role::Operator,
            Right::Operate => self.role == Role::Operator,
        }
    }
}
