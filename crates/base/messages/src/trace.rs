//! The trace log: what happened, when, to whom and why.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fields::invalid;
use crate::words::words;
use crate::{BadMessage, Message};

words! {
    /// What a trace event reports.
    TraceKind {
        /// A task or a call ended, with this route.
        RouteDecision = "ROUTE_DECISION",
        /// A record was set aside as bad.
        DeadLetter = "DEAD_LETTER",
        /// A session held a secret, and stays local from now on.
        SessionMarked = "SESSION_MARKED",
        /// A replica stopped using a backend.
        BackendDown = "BACKEND_DOWN",
        /// A replica uses a backend again.
        BackendUp = "BACKEND_UP",
        /// One replica's breaker opened, or closed again.
        BreakerChanged = "BREAKER_CHANGED",
        /// An operator opened, closed or failed over a breaker.
        BreakerOrdered = "BREAKER_ORDERED",
        /// A replica was given the fleet's probe.
        ProbeGranted = "PROBE_GRANTED",
        /// The fleet's breaker stays open for longer, or for more agents.
        BreakerExtended = "BREAKER_EXTENDED",
        /// An amber alert was raised.
        AmberRaised = "AMBER_RAISED",
        /// An amber alert was cleared.
        AmberCleared = "AMBER_CLEARED",
        /// An answer was checked.
        ShadowVerification = "SHADOW_VERIFICATION",
        /// An answer that was not held was scored.
        SampleVerification = "SAMPLE_VERIFICATION",
        /// A review was decided, or expired.
        ReviewDecided = "REVIEW_DECIDED",
        /// A decoy was made, changed or retired.
        DecoyChanged = "DECOY_CHANGED",
        /// A value was put in its place, or could not be.
        DecoyPlanted = "DECOY_PLANTED",
        /// A decoy got new values.
        DecoyRotated = "DECOY_ROTATED",
        /// An operator was shown a value.
        DecoyRevealed = "DECOY_REVEALED",
        /// A decoy was used or touched.
        DecoyHit = "DECOY_HIT",
        /// A lockdown began.
        LockdownEngaged = "LOCKDOWN_ENGAGED",
        /// A lockdown ended.
        LockdownLifted = "LOCKDOWN_LIFTED",
        /// An experiment began.
        ChaosStarted = "CHAOS_STARTED",
        /// One of its steps began or ended.
        ChaosStep = "CHAOS_STEP",
        /// An operator changed which calls it hits.
        ChaosAdjusted = "CHAOS_ADJUSTED",
        /// An operator stopped it.
        ChaosStopped = "CHAOS_STOPPED",
        /// A quota that it had left behind was taken back.
        ChaosReverted = "CHAOS_REVERTED",
        /// It ended, with this verdict.
        ChaosEnded = "CHAOS_ENDED",
        /// The lab began a run of the gym.
        GymStarted = "GYM_STARTED",
        /// It ended, in this state.
        GymEnded = "GYM_ENDED",
        /// A version of a playbook was filed, promoted or rolled back.
        PlaybookChanged = "PLAYBOOK_CHANGED",
        /// A gateway began to apply other playbooks.
        PlaybooksSwapped = "PLAYBOOKS_SWAPPED",
        /// A failed call met a rule.
        PlaybookApplied = "PLAYBOOK_APPLIED",
        /// A backtest began, was labelled, or ended.
        BacktestChanged = "BACKTEST_CHANGED",
        /// An agent was registered, promoted or sandboxed, or its level changed.
        AgentChanged = "AGENT_CHANGED",
        /// An enrolled agent made a side-effecting call, or asked to, or gave a critical answer.
        AgentActed = "AGENT_ACTED",
        /// A call to a component ended.
        ToolCall = "TOOL_CALL",
        /// The gateway refused a tool call.
        CallRefused = "CALL_REFUSED",
        /// A person approved or rejected an agent's action.
        ActionDecided = "ACTION_DECIDED",
        /// An incident was opened.
        IncidentOpened = "INCIDENT_OPENED",
        /// Another cause joined it, or a person worked on it.
        IncidentChanged = "INCIDENT_CHANGED",
        /// A person closed it.
        IncidentClosed = "INCIDENT_CLOSED",
        /// A person overruled thymus.
        OverrideOrdered = "OVERRIDE_ORDERED",
        /// A router applied an override to its task.
        OverrideApplied = "OVERRIDE_APPLIED",
        /// A person ended an override early.
        OverrideEnded = "OVERRIDE_ENDED",
        /// A replica applied a changed config.
        ConfigReloaded = "CONFIG_RELOADED",
        /// A replica refused a changed config, and kept the old one.
        ConfigRejected = "CONFIG_REJECTED",
    }
}

/// One entry in the trace log. It never holds a task's content or a secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TraceEvent {
    /// Unique to the event.
    pub id: String,
    /// When it happened.
    pub at: Timestamp,
    /// A [`TraceKind`]. It is text because later releases add kinds.
    pub kind: String,
    /// The service that reports it.
    pub service: String,
    /// The agent, person or replica that caused it.
    pub actor: String,
    /// What it happened to: a task's id, a backend, a record.
    pub subject: String,
    /// Why, in words.
    pub reason: String,
    /// The W3C trace id of the work, if it has one.
    pub trace_id: Option<String>,
    /// Further facts, which depend on the kind.
    #[serde(default)]
    #[schema(required = true)]
    pub details: BTreeMap<String, String>,
}

impl Message for TraceEvent {
    const SCHEMA: &'static str = include_str!("../../../../schemas/trace_event.avsc");

    fn from_value(value: Value) -> Result<Self, BadMessage> {
        serde_json::from_value(value).map_err(|_| invalid("the record is not a TraceEvent"))
    }
}
