//! What can be asked of a sentinel. The REST and gRPC handlers both call it.

mod decoys;
pub mod grpc;
pub mod rest;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use thymus_api::lockdowns::{
    DrillOrder, DrillReport, EngageOrder, LiftOrder, LockdownView, Lockdowns,
};
use thymus_core::{AgentName, is_same_agent};
use thymus_decoys::lockdown::{Case, OperatorCommand, Scope};
use thymus_fleet::KnownAgents;
use thymus_messages::{ErrorCode, Lockdown, SpatialMap};
use thymus_runtime::auth::{Caller, Right};
use thymus_runtime::{Problem, in_time, run_to_completion};
use tokio::sync::Semaphore;

use crate::Sentinel;
use crate::drill::{Drill, LONGEST_STOP};

const REASON_BYTES: usize = 500;
static DRILLS: Semaphore = Semaphore::const_new(4);

pub(crate) type ApiState = thymus_runtime::ApiState<Sentinel>;
type Call = thymus_api::Call<Sentinel>;

impl Sentinel {
    /// An agent may be the intruder, so it is told only what stops it.
    async fn status(self: &Arc<Self>, caller: &Caller, all: bool) -> Lockdowns {
        let (mut status, is_agent) = (Lockdowns::default(), !caller.may(Right::Oversee));
        for state in self.case_states().await {
            let list = if state.case.scope.is_some() {
                &mut status.lockdowns
            } else {
                &mut status.alerts
            };
            list.extend(self.incident_views(&state, all));
        }
        if is_agent {
            status.alerts.clear();
            for view in &mut status.lockdowns {
                view.callers.clear();
                view.began = None;
                view.lockdown = Lockdown {
                    decoy: None,
                    spatial_map: SpatialMap::default(),
                    sensor: None,
                    generation: None,
                    reason: String::new(),
                    ..view.lockdown.clone()
                };
            }
        }
        status.lockdowns.sort_by_key(|view| view.lockdown.at);
        status.alerts.sort_by_key(|view| view.lockdown.at);
        status
    }

    fn order(&self, caller: &Caller, reason: &str) -> Result<OperatorCommand, Problem> {
        if !(1..=REASON_BYTES).contains(&reason.trim().len()) {
            return Err(Problem::invalid(format!(
                "give a `reason` of 1 to {REASON_BYTES} bytes"
            )));
        }
        Ok(OperatorCommand {
            by: caller.name.to_string(),
            reason: self.tripwire().redacted(reason.trim().to_owned()),
        })
    }

    /// The scope that quarantines `name`, and which of its work that would not stop.
    async fn quarantine_of(&self, name: &AgentName) -> Result<(Scope, Option<String>), Problem> {
        if self.tripwire().holds_secret(name) {
            return Err(Problem::invalid("an agent's name may be no secret"));
        }
        let bound = self.settings.config.naming.agent_topics.values();
        let known = KnownAgents::new(&self.settings.auth, bound.cloned().collect());
        // An order for another spelling joins the quarantine that stands, so that one lift ends it.
        let earlier = self.link.case_states.read(|all| {
            let active = all.entries().filter(|state| state.incident.is_some());
            let mut scopes = active.filter_map(|state| state.case.scope.clone());
            scopes.find(|scope| scope.is_of(name))
        });
        // A task that holds a decoy is refused before a router counts it.
        let was_seen = self.link.case_states.read(|all| {
            let mut incidents = all.entries().flat_map(|state| &state.incident);
            incidents.any(|incident| {
                incident
                    .agents()
                    .iter()
                    .any(|seen| is_same_agent(seen, name))
            })
        });
        if !was_seen {
            let group = crate::group(self.kafka.topics());
            known
                .check(name, &self.kafka, &self.cluster, &group)
                .await?;
        }
        let scope = earlier.unwrap_or_else(|| Scope::Agent(name.to_string()));
        Ok((scope, known.notice(name)))
    }

    async fn order_engage(
        self: &Arc<Self>,
        caller: &Caller,
        EngageOrder { agent, reason }: EngageOrder,
    ) -> Result<LockdownView, Problem> {
        let (this, order) = (self.clone(), self.order(caller, &reason)?);
        let (scope, notice) = match agent {
            Some(name) => self.quarantine_of(&name.parse()?).await?,
            None => (Scope::Fleet, None),
        };
        let state = in_time(run_to_completion(
            async move { this.engage(scope, order).await },
        ))
        .await?;
        let view = self.incident_views(&state, false).next();
        let view = view.map(|view| LockdownView { notice, ..view });
        view.ok_or_else(|| {
            Problem::new(
                ErrorCode::Internal,
                "the lockdown was not engaged; please report this",
            )
        })
    }

    async fn order_lift(
        self: &Arc<Self>,
        caller: &Caller,
        lift: LiftOrder,
    ) -> Result<LockdownView, Problem> {
        let (this, order) = (self.clone(), self.order(caller, &lift.reason)?);
        // A lift that took effect long after the operator was told of a failure would be a surprise.
        self.link.case_states.sync().await?;
        let (case, lifted, quarantined) = in_time(run_to_completion(async move {
            this.lift(lift.id.as_deref(), order, lift.quarantine).await
        }))
        .await?;
        Ok(LockdownView {
            quarantined,
            notice: self.still_stopped(&case),
            ..self.incident_view(&case, &lifted.incident, &lifted.event(), 0)
        })
    }

    /// What other lockdowns stop of the work that the lift of `lifted` would have let go on.
    fn still_stopped(&self, lifted: &Case) -> Option<String> {
        let scopes: BTreeSet<_> = self.link.case_states.read(|all| {
            let active = all.entries().filter(|state| state.incident.is_some());
            let scopes = active.filter_map(|state| state.case.stops());
            scopes.cloned().collect()
        });
        if scopes.contains(&Scope::Fleet) {
            return Some("The fleet is still stopped, by another lockdown.".to_owned());
        }
        let agents = scopes
            .iter()
            .filter_map(|scope| match (scope, &lifted.scope) {
                (Scope::Agent(name), Some(own)) if *own == Scope::Fleet || own.is_of(name) => {
                    Some(name.as_str())
                }
                _ => None,
            });
        let agents = Vec::from_iter(agents);
        let named = agents[..agents.len().min(10)].join(", ");
        let more = if agents.len() > 10 { " and others" } else { "" };
        (!agents.is_empty()).then(|| format!("A quarantine still stops {named}{more}."))
    }

    async fn order_drill(
        self: &Arc<Self>,
        caller: &Caller,
        order: DrillOrder,
    ) -> Result<DrillReport, Problem> {
        let seconds = order.stop_traffic_seconds.filter(|seconds| *seconds > 0);
        let stop_traffic = seconds.map(|seconds| Duration::from_secs(seconds.into()));
        if stop_traffic > Some(LONGEST_STOP) {
            return Err(Problem::invalid(
                "a drill may stop traffic for at most 60 s",
            ));
        }
        let turn = DRILLS.try_acquire().map_err(|_| {
            Problem::new(
                ErrorCode::Overloaded,
                "four drills are running; wait for one to end",
            )
        })?;
        let this = self.clone();
        let drill = Drill {
            stop_traffic,
            expect: order.expect.unwrap_or(1) as usize,
            by: caller.name.to_string(),
        };
        run_to_completion(async move { this.drill(drill).await.inspect(|_| drop(turn)) }).await
    }
}
