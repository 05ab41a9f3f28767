//! Who is calling. `Authorization` belongs to the tool, so the token comes another way.

use std::sync::Arc;

use base64::prelude::*;
use http::request::Parts;
use http::{HeaderMap, header};
use thymus_fleet::trust::Trust;
use thymus_messages::{ANONYMOUS, limits};
use thymus_service::Problem;
use thymus_service::auth::{Caller, Denied, Right};
use thymus_tripwire::Suspect;
use thymus_trust::Standing;

use crate::Gateway;

/// An agent that has been let in.
pub(crate) struct Agent {
    /// None if it gave no name, since many agents may be behind that.
    pub name: Option<Arc<str>>,
    /// Why a metric rule keeps it from making calls.
    pub halted: Option<String>,
    /// The one that its token names.
    pub version: Option<Arc<str>>,
    pub standing: Standing,
}

impl Agent {
    pub fn known_as(&self) -> &str {
        self.name.as_deref().unwrap_or(ANONYMOUS)
    }
}

impl Gateway {
    fn caller(&self, headers: &HeaderMap, right: Right) -> Result<Caller, Denied> {
        let from_proxy = headers
            .get(header::PROXY_AUTHORIZATION)
            .and_then(|value| proxy_token(value.to_str().ok()?));
        let token = headers
            .get("x-thymus-token")
            .and_then(|token| token.to_str().ok());
        self.auth
            .check_token(token.or(from_proxy.as_deref()), headers, right)
    }

    pub(crate) fn trust(&self) -> Result<&Trust, Problem> {
        self.trust.get().ok_or_else(Problem::not_ready)
    }

    pub(crate) fn standing(&self, name: &str, version: Option<&str>) -> Result<Standing, Problem> {
        Ok(self
            .trust()?
            .standing(name, version, self.restraints.load().require_promotion))
    }

    pub(crate) fn suspect(&self, head: &Parts) -> Suspect {
        self.tripwire.sender(
            &head.headers,
            &head.extensions,
            self.caller(&head.headers, Right::View).as_ref(),
        )
    }

    pub(crate) fn let_in(&self, headers: &HeaderMap, right: Right) -> Result<Agent, Problem> {
        let text = |name: &str| {
            headers
                .get(name)
                .and_then(|value| str::from_utf8(value.as_bytes()).ok())
        };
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
        let name = match text("x-thymus-agent").filter(|name| !name.is_empty()) {
            _ if caller.proven => Some(caller.name),
            Some(name) if name.len() > limits::NAME_BYTES => {
                return Err(Problem::invalid(format!(
                    "x-thymus-agent may have at most {} bytes",
                    limits::NAME_BYTES
                )));
            }
            claimed => claimed.map(|name| self.tripwire.redacted(name.to_owned()).into()),
        };
        Ok(Agent {
            standing: self.standing(
                name.as_deref().unwrap_or(ANONYMOUS),
                caller.version.as_deref(),
            )?,
            version: caller.version,
            halted: self.breakers.halted(name.as_deref().unwrap_or(ANONYMOUS)),
            name,
        })
    }
}

/// What a client makes of `HTTP_PROXY=http://agent:TOKEN@gateway`.
fn proxy_token(header: &str) -> Option<String> {
    let (scheme, credentials) = header.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("basic") {
        return Some(credentials.trim().to_owned());
    }
    let pair = String::from_utf8(BASE64_STANDARD.decode(credentials.trim()).ok()?).ok()?;
    Some(pair.split_once(':')?.1.to_owned())
}
