//! Refuses an operator's command for an agent name that no caller can have.
//!
//! A token's name replaces the one that its holder claims. So where agents share a token, a command
//! for one of them would be stored and shown, but affect nobody.

use std::time::Duration;

use thymus_core::is_same_agent;
use thymus_kafka::{Access, Cluster, Kafka, Start, Tail, Tailed};
use thymus_messages::ErrorCode;
use thymus_runtime::Problem;
use thymus_runtime::auth::Auth;
use thymus_runtime::call_stats::CallStats;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

/// How long the replicas' call statistics are kept.
const RECENT: Duration = Duration::from_secs(3600);
/// A replica reports a call within a second.
const NEXT_STATS: Duration = Duration::from_millis(2500);
const READ_TIME: Duration = Duration::from_secs(20);
/// Bounds concurrent reads, since each has its own consumer.
static READERS: Semaphore = Semaphore::const_new(4);

/// The names that callers can have.
#[derive(Clone)]
pub struct KnownAgents {
    auth: Auth,
    bound: Vec<String>,
}

impl KnownAgents {
    /// `bound` are the agents that have a task topic of their own.
    pub fn new(auth: &Auth, bound: Vec<String>) -> Self {
        Self {
            auth: auth.clone(),
            bound,
        }
    }

    /// Whether a command for `name` affects HTTP and gRPC calls. Without tokens, any name does.
    pub fn binds_calls_of(&self, name: &str) -> bool {
        !self.auth.has_tokens() || self.auth.has_token_for(name)
    }

    /// Whether a token or a bound topic has `name`.
    pub fn is_configured(&self, name: &str) -> bool {
        self.auth.has_token_for(name) || self.bound.iter().any(|it| is_same_agent(it, name))
    }

    /// A notice for the operator, if a command for `name` affects only some of the agent's work.
    pub fn notice(&self, name: &str) -> Option<String> {
        (!self.binds_calls_of(name)).then(|| {
            format!(
                "no token is called {name}, so this binds only its Kafka tasks and its calls \
                 through a sidecar, and none that it makes with a shared token. {}",
                advice(name)
            )
        })
    }

    /// Fails unless a token, a bound topic, or a task or a call of the last hour has `name`.
    /// `group` is one that the caller's ACLs allow.
    pub async fn check(
        &self,
        name: &str,
        kafka: &Kafka,
        cluster: &Cluster,
        group: &str,
    ) -> Result<(), Problem> {
        if !self.auth.has_tokens() || self.is_configured(name) {
            return Ok(());
        }
        let _turn = READERS.try_acquire().map_err(|_| {
            let busy = "too many orders for agents with no token are being checked; try again";
            Problem::new(ErrorCode::Overloaded, busy)
        })?;
        let (code, cause) = match has_worked_lately(name, kafka, cluster, group).await {
            Ok(true) => return Ok(()),
            Ok(false) => (
                ErrorCode::NotFound,
                format!(
                    "no token, bound topic or task of the last hour has the name {name}, so the \
                     order would bind nobody: an agent that shares a token goes by that token's name"
                ),
            ),
            Err(error) => (
                ErrorCode::Unavailable,
                format!(
                    "no token or bound topic has the name {name}, and the recent tasks cannot be \
                     read ({error}); check Kafka, and apply `thymus topics acls`"
                ),
            ),
        };
        Err(Problem::new(code, format!("{cause}. {}", advice(name))))
    }
}

fn advice(name: &str) -> String {
    format!(
        "Give the agent its own token: add {{ name: {name}, role: agent, token: … }} to \
         auth.tokens_file, or set the chart's tokens.{name}.role to agent"
    )
}

async fn has_worked_lately(
    name: &str,
    kafka: &Kafka,
    cluster: &Cluster,
    group: &str,
) -> anyhow::Result<bool> {
    let began = Instant::now();
    let topic = crate::call_stats::topic(kafka.topics(), Access::Read).name;
    let since = Start::Since((jiff::Timestamp::now() - RECENT).as_millisecond());
    let mut call_stats = Tail::open(kafka, cluster, group, vec![topic], since).await?;
    let (mut deadline, mut is_caught_up) = (began + READ_TIME, false);
    while let Ok(next) = timeout_at(deadline, call_stats.next()).await {
        match next? {
            Tailed::Record(record) => {
                let call_stats =
                    serde_json::from_slice::<CallStats>(&record.value.unwrap_or_default());
                if call_stats.is_ok_and(|call_stats| {
                    call_stats.agents().any(|seen| is_same_agent(seen, name))
                }) {
                    return Ok(true);
                }
            }
            Tailed::CaughtUp => (deadline, is_caught_up) = (began + NEXT_STATS, true),
        }
    }
    anyhow::ensure!(is_caught_up, "it took more than {READ_TIME:?}");
    Ok(false)
}
