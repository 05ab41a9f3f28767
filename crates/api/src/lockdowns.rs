//! Lockdowns, and the drills that prove them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use thymus_messages::{Fields, Lockdown, Sensor, SpatialMap};
use utoipa::ToSchema;

use crate::All;
use crate::operation::fields::{Taken, whole};

operations! {
    tag "decoys";

    /// The lockdowns, and the hits that only alert.
    GET "/v1/lockdowns" on Sentinel needs View
    ListLockdowns { query: All } -> Lockdowns;

    /// Lock the fleet down, or one agent.
    POST "/v1/lockdowns/engage" on Sentinel needs Operate
    EngageLockdown { body: EngageOrder } -> LockdownView;

    /// Lift a lockdown.
    POST "/v1/lockdowns/lift" on Sentinel needs Operate
    LiftLockdown { body: LiftOrder } -> LockdownView;

    /// Prove the chain from the use of a decoy to the event.
    POST "/v1/lockdowns/drill" on Sentinel needs Operate
    RunDrill { body: DrillOrder } -> DrillReport;
}

request! {
    pub struct EngageOrder {
        /// The one agent to put in quarantine. By default the whole fleet is locked down.
        pub agent: Option<String> = Fields::text,
        pub reason: String = reason,
    }

    pub struct LiftOrder {
        /// It is needed only when several lockdowns are engaged.
        pub id: Option<String> = Fields::text,
        pub reason: String = reason,
        /// Quarantines its callers first.
        #[schema(required = false)]
        pub quarantine: bool = Fields::flag,
    }

    pub struct DrillOrder {
        /// For how long work is refused, up to 60. By default it is not.
        pub stop_traffic_seconds: Option<u32> = whole,
        /// How many routers and gateways must confirm it; by default 1.
        pub expect: Option<u32> = whole,
    }
}

/// The sentinel refuses a missing reason as it does an empty one, with the limits.
fn reason(fields: &mut Fields, name: &str) -> Taken<String> {
    Ok(fields.text(name)?.unwrap_or_default())
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Lockdowns {
    pub lockdowns: Vec<LockdownView>,
    /// The incidents that stop nothing.
    pub alerts: Vec<LockdownView>,
}

/// A lockdown or an alert, as it stands. An alert has the scope `none`.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Lockdown)]
pub struct LockdownView {
    #[serde(flatten)]
    pub lockdown: Lockdown,
    /// Each caller of each value, up to 64.
    pub callers: Vec<CallerView>,
    /// The hits that were refused after the lift, and did not lock again.
    pub repeats: u64,
    /// The agents that a lift has put in quarantine.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub quarantined: BTreeSet<String>,
    /// How a lifted one began. Its own time, operator and reason are those of the lift.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub began: Option<Beginning>,
    /// After an order, which work a new quarantine does not stop, or what a lift leaves stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub notice: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Beginning {
    pub at: Timestamp,
    /// The operator, unless a decoy began it.
    pub by: Option<String>,
    pub reason: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Caller)]
pub struct CallerView {
    pub hits: u64,
    #[schema(value_type = String)]
    pub sensor: Sensor,
    pub spatial_map: SpatialMap,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct DrillReport {
    pub passed: bool,
    /// The lockdown's id.
    pub id: Option<String>,
    /// The step that failed, and how.
    pub problem: Option<String>,
    /// The time from the value's use until the event was read from its topic.
    pub event_ms: Option<u64>,
    pub replicas: Vec<Confirmation>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Confirmation {
    pub replica: String,
    /// Whether it would have recognised the value.
    pub armed: bool,
    /// The time from the value's use until the replica heard of it, by their two clocks.
    pub ms: u64,
}
