//! One tool of an MCP server, which has a breaker and a time-out of its own.

use std::sync::Arc;
use std::time::Duration;

use thymus_breaker::{Breaker, Breakers, Settings, Tuning};
use thymus_core::{SeededRng, is_name};

use crate::Component;

/// What is left of a name that is too long, beside its hash.
const KEPT_BYTES: usize = 55;

/// The tool that a call is for.
#[derive(Clone)]
pub struct Tool {
    /// `SERVER.TOOL`, by which breakers and faults know it.
    pub key: String,
    /// `None` if the agent has its share of breakers, so that only the server's guards the call.
    pub(crate) breaker: Option<Arc<Breaker>>,
    pub(crate) timeout: Duration,
    pub(crate) errors_are_failures: bool,
}

impl Tool {
    /// The tool `name` of `server`, for a call by `agent`.
    pub fn new(
        server: &Component,
        name: &str,
        agent: &str,
        breakers: &Breakers,
        tuning: &Tuning,
    ) -> Self {
        let (config, key) = (&server.config, Self::key(&server.config.name, name));
        let own = [name, "*"].map(|name| config.tools.get(name));
        let own = || own.into_iter().flatten();
        let timeout = own().find_map(|tool| tool.timeout).or(config.timeout);
        let timeout = timeout.unwrap_or(config.idle_timeout);
        let mut base = tuning.defaults;
        // A tool that is given minutes is not slow after seconds.
        if base.slow_call == Settings::default().slow_call {
            base.slow_call = base.slow_call.max(timeout / 3);
        }
        let settings = Settings {
            probe_timeout: timeout + Duration::from_secs(1),
            ..tuning.over(&key, tuning.over(&config.name, base))
        };
        Self {
            breaker: breakers.on_demand(&key, agent, settings),
            errors_are_failures: own().find_map(|tool| tool.errors_are_failures) == Some(true),
            timeout,
            key,
        }
    }

    /// `SERVER.TOOL`. If that is no valid name, it is shortened and ends with a hash.
    pub fn key(server: &str, tool: &str) -> String {
        let whole = format!("{server}.{tool}");
        if is_name(&whole) {
            return whole;
        }
        let is_allowed = |c: &char| c.is_ascii_alphanumeric() || "._-".contains(*c);
        let start = String::from_iter(whole.chars().filter(is_allowed).take(KEPT_BYTES));
        format!(
            "{start}-{:08x}",
            SeededRng::new(0).with(&whole).roll() >> 32
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_has_a_key_of_its_own_that_is_a_valid_name() {
        let long = "x".repeat(70);
        let names = [
            "refund",
            "a/b",
            "a b",
            "ab",
            "東京",
            "大阪",
            &long,
            &format!("{long}y"),
        ];
        let keys = std::collections::BTreeSet::from(names.map(|name| Tool::key("crm", name)));
        assert!(keys.len() == names.len() && keys.contains("crm.refund"));
        assert!(
            keys.iter()
                .all(|key| is_name(key) && key.starts_with("crm."))
        );
    }
}
