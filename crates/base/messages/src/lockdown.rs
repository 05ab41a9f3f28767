//! What the sentinel tells users.

use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::fields::invalid;
use crate::words::words;
use crate::{BadMessage, Message};

words! {
    /// Whether a lockdown begins or ends.
    #[derive(ToSchema)]
    LockdownState {
        /// Work is refused.
        Engaged = "engaged",
        /// It is over. The id is that of the lockdown that this ends.
        Lifted = "lifted",
    }
}

words! {
    /// What the use of a decoy sets off, from the least to the most.
    #[derive(schemars::JsonSchema, ToSchema)]
    Response {
        /// An amber alert. Nothing is stopped.
        Alert = "alert",
        /// The caller's agent is locked down.
        Quarantine = "quarantine",
        /// The whole fleet is locked down.
        Total = "total",
    }
}

words! {
    /// Where a decoy was noticed.
    Sensor {
        /// In a request's header.
        Header = "header",
        /// In its URL.
        Url = "url",
        /// In its body.
        Body = "body",
        /// In a Kafka record.
        Record = "record",
        /// At the decoy HTTP API.
        GhostHttp = "ghost_http",
        /// At the decoy PostgreSQL login.
        GhostPostgres = "ghost_postgres",
        /// A watched file was opened.
        File = "file",
        /// A decoy tool was called.
        Tool = "tool",
    }
}

/// Where a Kafka record is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RecordPosition {
    /// Its topic.
    pub topic: String,
    /// Its partition.
    pub partition: i32,
    /// Its offset.
    pub offset: i64,
}

/// Who used a decoy, and where. What is unknown is `None`, and never guessed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct SpatialMap {
    /// The caller's address.
    #[schema(value_type = Option<String>)]
    pub ip: Option<IpAddr>,
    /// Its port.
    pub port: Option<u16>,
    /// Its process, if that is on the host that saw it.
    pub pid: Option<u32>,
    /// That process's executable.
    pub exe: Option<String>,
    /// Its user.
    pub user: Option<String>,
    /// The name of that host.
    pub host: Option<String>,
    /// Its pod.
    pub pod: Option<String>,
    /// That pod's namespace.
    pub namespace: Option<String>,
    /// Its agent.
    pub agent: Option<String>,
    /// The record that held the decoy.
    pub record: Option<RecordPosition>,
    /// Where the value had been planted.
    pub planted_at: Option<String>,
    /// The replica or the watcher that saw it.
    pub seen_by: Option<String>,
}

/// A lockdown begins or ends. `docs/reference/lockdowns.md` describes each field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = LockdownEvent)]
pub struct Lockdown {
    /// Shared by the event that engages and the one that lifts.
    pub id: String,
    /// When it happened.
    pub at: Timestamp,
    /// Whether it begins or ends.
    pub state: LockdownState,
    /// `fleet`, or `agent:NAME`.
    pub scope: String,
    /// Whether it is a drill.
    pub drill: bool,
    /// The name of the decoy. None if an operator engaged it.
    pub decoy: Option<String>,
    /// Who used the decoy first.
    pub spatial_map: SpatialMap,
    /// False only in a drill that lets traffic go on.
    pub stops_traffic: bool,
    /// A [`Sensor`]. It is text because later releases may add some.
    pub sensor: Option<String>,
    /// Which of the placement's values was used, counting from 1.
    pub generation: Option<u32>,
    /// The uses so far.
    pub hits: u64,
    /// The operator who engaged or lifted it.
    pub by: Option<String>,
    /// What happened, or the operator's reason.
    pub reason: String,
}

impl Message for Lockdown {
    const SCHEMA: &'static str = include_str!("../../../../schemas/lockdown.avsc");

    fn from_value(value: Value) -> Result<Self, BadMessage> {
        serde_json::from_value(value).map_err(|_| invalid("the record is not a Lockdown"))
    }
}
