//! What any agent may ask: who it is, how the fleet and its components stand, and for a task.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use thymus_coordination::BreakerSummary;
use thymus_messages::{Locality, Message, Task, TaskResult, words};
use thymus_runtime::Problem;
use thymus_runtime::auth::Role;
use url::Url;
use utoipa::ToSchema;

use crate::FromJson;
use crate::operation::fields::agent;

operations! {
    tag "fleet";

    /// Who is calling.
    GET "/v1/session" on Console needs View
    ShowSession {} -> Session;

    /// What an agent may know of the fleet.
    GET "/v1/health" on Console needs View
    ShowHealth { query: Asker } -> Health;

    /// What is degraded, and the latest changes.
    GET "/v1/events" on Console needs View
    ListEvents { query: Asker } -> Events;

    /// Whether a call would pass.
    GET "/v1/components/{name}" on Console needs View
    CheckComponent { name: String, query: Asker } -> Component;

    /// Run one task, and wait for its result.
    POST "/v1/tasks" on Router needs Work
    RunTask { body: TaskBody } -> TaskResult;
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Session {
    pub name: String,
    pub role: Role,
    /// False where no tokens are configured.
    pub has_token: bool,
    pub version: String,
    /// Where the console reaches the router.
    pub router_url: Url,
    /// Where it would reach the gateway. `thymus run` sends an agent's calls to these two.
    pub gateway_url: Url,
}

request! {
    #[derive(Default)]
    pub struct Asker {
        /// Whom it is asked for, where there are no tokens.
        pub agent: Option<String> = agent,
    }
}

#[derive(Serialize, ToSchema)]
pub struct Health {
    pub status: FleetStatus,
    pub components: Vec<Component>,
    pub services: Vec<Service>,
    pub incidents: Vec<Narrative>,
}

words! {
    #[derive(ToSchema)]
    FleetStatus {
        Healthy = "healthy",
        Degraded = "degraded",
        LockedDown = "locked_down",
    }
}

/// What those whom an incident affects should know.
#[derive(Serialize, ToSchema)]
pub struct Narrative {
    pub id: String,
    pub narrative: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Component {
    /// Whether a call would pass.
    pub available: bool,
    #[serde(flatten)]
    pub summary: BreakerSummary,
    /// Whether it is in the config or in use. If not, its name may be misspelt.
    pub known: bool,
    pub backups: Vec<String>,
    /// Only a model backend has one.
    pub locality: Option<Locality>,
    pub simulated_failure: bool,
    /// The faults that affect the address in use.
    pub faults: Vec<Fault>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Fault {
    pub experiment: String,
    /// What it does, in words.
    pub fault: String,
    pub percent: f64,
}

/// One of thymus's own services.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Service {
    pub name: String,
    pub status: ServiceStatus,
    pub replicas: usize,
    /// Why it is degraded.
    pub reasons: Vec<String>,
}

words! {
    /// A service is `absent` if it has not been heard of, and `unknown` while the console hears
    /// nothing from Kafka.
    #[derive(ToSchema)]
    ServiceStatus {
        Healthy = "healthy",
        Degraded = "degraded",
        Down = "down",
        Absent = "absent",
        Unknown = "unknown",
    }
}

#[derive(Serialize, ToSchema)]
pub struct Events {
    pub degraded: Vec<Component>,
    /// Newest first.
    pub events: Vec<Change>,
}

#[derive(Serialize, ToSchema)]
pub struct Change {
    pub at: Timestamp,
    pub kind: String,
    pub subject: String,
    pub what: String,
}

/// A task, with the fields that it has on Kafka.
#[derive(Serialize, ToSchema)]
#[schema(as = Task, value_type = Object)]
pub struct TaskBody(pub Task);

impl FromJson for TaskBody {
    fn from_json(value: Value) -> Result<Self, Problem> {
        Ok(Self(Task::from_value(value)?))
    }
}
