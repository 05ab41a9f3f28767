//! The breaker API: checks and outcome reports for calls that do not go through the gateway.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use thymus_breaker::{Breaker, MOST_BREAKERS, Outcome, State};
use thymus_core::{SeededRng, is_name};
use thymus_faults::{Denial, Hit};
use thymus_messages::ErrorCode;
use thymus_pipeline::inject;
use thymus_runtime::Problem;
use thymus_runtime::call_stats::Ending;

use crate::Gateway;
use crate::caller::Agent;

#[derive(Default, Serialize)]
pub(crate) struct Checked {
    pub allowed: bool,
    pub ticket: Option<String>,
    pub backup: Option<String>,
    pub cause: Option<String>,
    pub retry_after_seconds: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reported {
    pub outcome: String,
    pub ticket: Option<String>,
    pub duration_ms: Option<f64>,
    pub retry_after_seconds: Option<f64>,
}

impl Gateway {
    pub(crate) async fn check(&self, agent: Agent, component: &str) -> Result<Checked, Problem> {
        let denied = |ending, code, cause, seconds| {
            self.note_own_call(agent.name.as_deref(), component, ending, code);
            Checked {
                cause: Some(cause),
                retry_after_seconds: Some(seconds),
                ..Checked::default()
            }
        };
        let refused = |code, cause, seconds| denied(Ending::Refused, code, cause, seconds);
        agent.token.check_component(component)?;
        let breaker = self.breaker(component, &agent)?;
        if let Some(lock) = self.tripwire.lock_on(agent.name.as_deref()) {
            return Ok(refused("lockdown", Problem::from(lock).message, 60));
        }
        if let Some(reason) = &agent.halted {
            return Ok(refused("halted", format!("the agent is {reason}"), 60));
        }
        if let Err(problem) = self.check_tool_call(&agent, None) {
            return Ok(refused("forbidden", problem.message, 60));
        }
        // A sandboxed agent is refused, since an allowed check leads to a real call.
        if agent.restrictions.is_sandboxed {
            let cause = "the agent is sandboxed until it is promoted";
            return Ok(refused("sandboxed", cause.to_owned(), 60));
        }
        if self.is_supervised(&agent)?
            && let Err(refusal) = self.supervise_unseen(&agent, component).await
        {
            return Ok(refused(refusal.code(), refusal.message(), 5));
        }
        Ok(match breaker.admit(agent.name.as_ref()).await {
            Ok(permit) => {
                if let Some((hit, denial)) = self.fault_of(component, &breaker, &agent) {
                    let outcome = if denial == Denial::Blocked {
                        Outcome::Ignored
                    } else {
                        Outcome::FAILURE
                    };
                    permit.finish(outcome, Duration::ZERO);
                    let cause = format!("the chaos experiment {} makes the call fail", hit.run());
                    return Ok(denied(Ending::Failed, "chaos", cause, 1));
                }
                // The ticket holds all that a report needs, so the report may go to any replica.
                let (began, probe) = permit.detach();
                let ticket = format!("{}{began}", if probe { "probe-" } else { "call-" });
                Checked {
                    allowed: true,
                    ticket: Some(ticket),
                    backup: breaker.backup(),
                    ..Checked::default()
                }
            }
            Err(open) => refused(
                "breaker_open",
                open.cause.clone(),
                open.retry_after_seconds(),
            ),
        })
    }

    /// The call does not go through the gateway, so a fault can refuse it but not delay or corrupt
    /// it.
    fn fault_of(&self, component: &str, breaker: &Breaker, agent: &Agent) -> Option<(Hit, Denial)> {
        let pick = || {
            inject::pick(
                &self.faults,
                component,
                breaker.backup().as_deref(),
                agent.name.as_deref(),
                SeededRng::new(0),
                &HeaderMap::new(),
            )
        };
        let hit = self.faults.covers(component).then(pick)??;
        hit.denial().map(|denial| (hit, denial))
    }

    /// Records a call's outcome. A caller cannot report "unreachable", or one agent could open the
    /// breaker for all.
    pub(crate) fn report(
        &self,
        agent: Agent,
        component: &str,
        report: Reported,
    ) -> Result<State, Problem> {
        agent.token.check_component(component)?;
        let time = |seconds: f64| {
            Duration::try_from_secs_f64(seconds).map_err(|_| {
                Problem::invalid("`duration_ms` and `retry_after_seconds` must be 0 or more")
            })
        };
        let outcome = match report.outcome.to_ascii_lowercase().as_str() {
            "success" => Outcome::Success,
            "failure" => Outcome::Failure {
                retry_after: report.retry_after_seconds.map(time).transpose()?,
            },
            "cancelled" => Outcome::Ignored,
            _ => {
                return Err(Problem::invalid(
                    "`outcome` must be success, failure or cancelled",
                ));
            }
        };
        let ticket = report.ticket.map(|ticket| {
            let read = ticket
                .split_once('-')
                .and_then(|(kind, began)| Some((began.parse().ok()?, kind == "probe")));
            read.ok_or_else(|| Problem::invalid("`ticket` must be the one that the check gave"))
        });
        let breaker = self.breaker(component, &agent)?;
        let took = time(report.duration_ms.unwrap_or(0.0) / 1e3)?;
        if agent.restrictions.is_sandboxed {
            return Ok(breaker.status().state);
        }
        let count =
            |ending, reason| self.note_own_call(agent.name.as_deref(), component, ending, reason);
        match outcome {
            Outcome::Success => count(Ending::Succeeded, ""),
            Outcome::Ignored => {}
            _ => {
                self.faults.note_real_failure(component);
                count(Ending::Failed, "reported");
            }
        }
        breaker.record_detached(ticket.transpose()?, agent.name.as_ref(), outcome, took);
        Ok(breaker.status().state)
    }

    fn breaker(&self, name: &str, agent: &Agent) -> Result<Arc<Breaker>, Problem> {
        if let Some(component) = self.components.load().get(name) {
            return Ok(component.breaker.clone());
        }
        if !is_name(name) || self.tripwire.holds_secret(name) {
            return Err(Problem::invalid(
                "a component's name has up to 64 letters, digits, dots, dashes or underscores, begins with a letter or a digit, and is no secret",
            ));
        }
        self.breakers.on_demand(name, agent.known_as(), self.tuning.of(name)).ok_or_else(|| {
            let message = format!("this agent has its share of the {MOST_BREAKERS} breakers in use; name the service that is called, and not each call");
            Problem::new(ErrorCode::Overloaded, message)
        })
    }
}
