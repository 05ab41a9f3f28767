//! Identifies the calling agent. `Authorization` belongs to the tool, so the token comes
//! separately.

use std::sync::Arc;

use http::request::Parts;
use http::{HeaderMap, header};
use thymus_autonomy::Restrictions;
use thymus_core::{ANONYMOUS, is_same_agent};
use thymus_fleet::tripwire::Suspect;
use thymus_fleet::trust::Trust;
use thymus_messages::ErrorCode;
use thymus_runtime::Problem;
use thymus_runtime::auth::{Caller, Denied, Right, claimed_agent, proxy_login};

use crate::Gateway;

#[derive(Clone)]
pub(crate) struct Agent {
    /// `None` if the caller gave no name, in which case it may be any of several agents.
    pub name: Option<Arc<str>>,
    /// Why a metric rule keeps it from making calls.
    pub halted: Option<String>,
    /// The token's identity and rights, or the default rights if no tokens are configured.
    pub token: Caller,
    pub restrictions: Restrictions,
}

impl Agent {
    pub fn known_as(&self) -> &str {
        self.name.as_deref().unwrap_or(ANONYMOUS)
    }

    pub fn version(&self) -> Option<&str> {
        self.token.version.as_deref()
    }
}

impl Gateway {
    fn caller(&self, headers: &HeaderMap, right: Right) -> Result<Caller, Denied> {
        let from_proxy = proxy_token(headers);
        let token = headers
            .get("x-thymus-token")
            .and_then(|token| token.to_str().ok());
        self.auth
            .check_token(token.or(from_proxy.as_deref()), right)
    }

    pub(crate) fn trust(&self) -> Result<&Trust, Problem> {
        self.trust.get().ok_or_else(Problem::not_ready)
    }

    pub(crate) fn restrictions(
        &self,
        name: &str,
        version: Option<&str>,
    ) -> Result<Restrictions, Problem> {
        Ok(self
            .trust()?
            .restrictions(name, version, self.policy.load().require_promotion))
    }

    pub(crate) fn suspect(&self, head: &Parts) -> Suspect {
        self.tripwire.sender(
            &head.headers,
            &head.extensions,
            self.caller(&head.headers, Right::View).as_ref(),
        )
    }

    pub(crate) fn let_in(&self, headers: &HeaderMap, right: Right) -> Result<Agent, Problem> {
        let caller = self.caller(headers, right).map_err(|denied| {
            let problem = Problem::from(denied);
            Problem {
                message: format!(
                    "{}. The gateway reads it from x-thymus-token",
                    problem.message
                ),
                ..problem
            }
        })?;
        if self.trace.get().is_none() {
            return Err(Problem::not_ready());
        }
        let name = if caller.proven {
            Some(caller.name.clone())
        } else {
            claimed_agent(headers)?.map(|name| self.tripwire.redacted(name.into()).into())
        };
        let known_as = name.as_deref().unwrap_or(ANONYMOUS);
        Ok(Agent {
            restrictions: self.restrictions(known_as, caller.version.as_deref())?,
            halted: self.breakers.halted(known_as),
            name,
            token: caller,
        })
    }

    /// Refuses a tool call that the agent's token does not allow, or by which an agent could escape
    /// the sandbox or its approvals.
    pub(crate) fn check_tool_call(
        &self,
        agent: &Agent,
        component: Option<&str>,
    ) -> Result<(), Problem> {
        component.map_or(Ok(()), |name| agent.token.check_component(name))?;
        if !agent.token.proven
            && !agent.restrictions.is_sandboxed
            && self.trust()?.restricts_anyone()
            && is_same_agent(agent.known_as(), ANONYMOUS)
        {
            return Err(Problem::new(
                ErrorCode::Forbidden,
                "while an agent is sandboxed or at level 1, a tool call must say whose it is; send \
                 the name in x-thymus-agent, or as the user in http://NAME@gateway",
            ));
        }
        Ok(())
    }
}

/// The token that a client sends when given `HTTP_PROXY=http://agent:TOKEN@gateway`.
fn proxy_token(headers: &HeaderMap) -> Option<String> {
    let header = headers.get(header::PROXY_AUTHORIZATION)?.to_str().ok()?;
    match proxy_login(headers) {
        Some((_, password)) => Some(password),
        None => Some(header.split_once(' ')?.1.trim().to_owned()),
    }
}
