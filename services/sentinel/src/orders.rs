//! Engages and lifts lockdowns at an operator's request.

use std::collections::BTreeSet;
use std::sync::Arc;

use thymus_core::now;
use thymus_decoys::lockdown::{Case, CaseState, Incident, Lifted, OperatorCommand, Scope, Trigger};
use thymus_messages::ErrorCode;
use thymus_runtime::Problem;

use crate::Sentinel;

enum Attempt {
    Lifted(Box<Lifted>),
    /// These callers must be quarantined first.
    Uncontained(Vec<String>),
}

/// Fails if quarantining the incident's callers would do nothing.
fn check_has_callers(case: &Case, incident: &Incident) -> Result<(), Problem> {
    let why = match (&case.scope, &case.subject) {
        (Some(Scope::Agent(_)), _) => {
            "it is a quarantine already; leave it, or lift it without `quarantine`"
        }
        (_, Trigger::Drill { .. }) => {
            "a drill has no caller to quarantine; lift it without `quarantine`"
        }
        _ if incident.sources.is_empty() => {
            "an operator engaged it, so it has no caller to quarantine; run `thymus lockdown engage --agent NAME`, and then lift it"
        }
        _ => return Ok(()),
    };
    Err(Problem::invalid(why))
}

impl Sentinel {
    pub(crate) async fn engage(
        self: &Arc<Self>,
        scope: Scope,
        order: OperatorCommand,
    ) -> Result<CaseState, Problem> {
        self.link.case_states.sync().await?;
        let engage = |state: &mut CaseState| {
            state.engage(order.clone(), now());
            Ok(state.clone())
        };
        let case = Case {
            scope: Some(scope),
            subject: Trigger::Order,
        };
        self.decide(&case, engage).await
    }

    /// Ends one lockdown or alert. With no id, there must be only one lockdown. With `quarantine`,
    /// its callers are quarantined first, and are returned. Every replica reads the log in the same
    /// order, so none lets them work in between.
    pub(crate) async fn lift(
        self: &Arc<Self>,
        id: Option<&str>,
        order: OperatorCommand,
        quarantine: bool,
    ) -> Result<(Case, Lifted, BTreeSet<String>), Problem> {
        let case_states = self.case_states().await;
        let active = case_states
            .iter()
            .filter_map(|state| Some((&state.case, state.incident.as_ref()?.id.as_str())));
        let meant: Vec<_> = active
            .filter(|(case, own)| id.map_or(case.scope.is_some(), |id| id == *own))
            .collect();
        let (case, id) = match meant[..] {
            [only] => only,
            [] => {
                return Err(Problem::new(
                    ErrorCode::NotFound,
                    "there is no such lockdown to lift; see `thymus lockdown status`",
                ));
            }
            _ => {
                let ids: Vec<_> = meant.iter().take(10).map(|(_, id)| *id).collect();
                return Err(Problem::new(
                    ErrorCode::Conflict,
                    format!(
                        "{} lockdowns are engaged; name one, such as {}",
                        meant.len(),
                        ids.join(" or ")
                    ),
                ));
            }
        };
        let mut quarantined = BTreeSet::new();
        // Another caller may join the incident at any moment, up to the limit.
        loop {
            let lift = |state: &mut CaseState| {
                let active = state.incident.as_ref();
                if let Some(incident) = active.filter(|it| quarantine && it.id == id) {
                    check_has_callers(case, incident)?;
                    let agents = incident.agents().into_iter().map(str::to_owned);
                    let free: Vec<_> = agents.filter(|it| !quarantined.contains(it)).collect();
                    if !free.is_empty() {
                        return Ok(Attempt::Uncontained(free));
                    }
                }
                let sinks = self.sinks(&state.case);
                let is_ours = state.lift(id, order.clone(), &sinks, now());
                let beaten = || {
                    Problem::new(
                        ErrorCode::Conflict,
                        "it has just been lifted by someone else; see `thymus lockdown status --all`",
                    )
                };
                let lifted = state
                    .lifted
                    .clone()
                    .filter(|_| is_ours)
                    .ok_or_else(beaten)?;
                Ok(Attempt::Lifted(Box::new(lifted)))
            };
            match self.decide(case, lift).await? {
                Attempt::Lifted(lifted) => return Ok((case.clone(), *lifted, quarantined)),
                Attempt::Uncontained(agents) => {
                    let engage =
                        |agent: &String| self.engage(Scope::Agent(agent.clone()), order.clone());
                    futures_util::future::try_join_all(agents.iter().map(engage)).await?;
                    quarantined.extend(agents);
                }
            }
        }
    }
}
